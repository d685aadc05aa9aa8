# Without the catalog operator nothing makes the pod again.
# run: rehearse drain n1 --from operator-stopped.yaml
# want: {"workload": "olm/community", "outcome": ["down"], "says": "catalog operator"}
{apiVersion: v1, kind: Node, metadata: {name: n1}, status: {allocatable: {cpu: '4', pods: '110'}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}, status: {allocatable: {cpu: '4', pods: '110'}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: catalog-operator, namespace: olm}, spec: {replicas: 0, selector: {matchLabels: {app: catalog-operator}}, template: {metadata: {labels: {app: catalog-operator}}, spec: {containers: [{name: main, image: example.com/image}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: community-a, namespace: olm, labels: {olm.catalogSource: community}, ownerReferences: [{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, name: community, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: example.com/image}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
