# The catalog operator makes the pod again, although its reference is not a controlling one.
# run: rehearse drain n1 --from healthy.yaml
# want: {"workload": "olm/community", "outcome": ["gap"]}
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '4', pods: '110'}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '4', pods: '110'}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: catalog-operator, namespace: olm}, spec: {replicas: 1, selector: {matchLabels: {app: catalog-operator}}, template: {metadata: {labels: {app: catalog-operator}}, spec: {containers: [{name: main, image: example.com/image}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: catalog-operator-1-a, namespace: olm, labels: {app: catalog-operator}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: catalog-operator-1, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: example.com/image}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: community-a, namespace: olm, labels: {olm.catalogSource: community}, ownerReferences: [{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, name: community, controller: false}]}, spec: {nodeName: n1, containers: [{name: main, image: example.com/image}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
