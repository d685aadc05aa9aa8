# The ReplicationController replaces one pod at a time.
# run: rehearse upgrade --from upgrade.yaml
# want: {"workload": "shop/web", "outcome": ["safe"], "finishes": true}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: web, namespace: shop, uid: deploymentconfig-web}, spec: {replicas: 2, selector: {app: web}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'example.com/web:1'}]}}}}
---
{apiVersion: v1, kind: ReplicationController, metadata: {name: web-1, namespace: shop, uid: replicationcontroller-web-1, ownerReferences: [{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web, uid: deploymentconfig-web, controller: true}]}, spec: {replicas: 2, selector: {app: web, deployment: web-1, deploymentconfig: web}, template: {metadata: {labels: {app: web, deployment: web-1, deploymentconfig: web}}, spec: {containers: [{name: main, image: 'example.com/web:1'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-1-0, namespace: shop, labels: {app: web, deployment: web-1, deploymentconfig: web}, ownerReferences: [{apiVersion: v1, kind: ReplicationController, name: web-1, uid: replicationcontroller-web-1, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/web:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-1-1, namespace: shop, labels: {app: web, deployment: web-1, deploymentconfig: web}, ownerReferences: [{apiVersion: v1, kind: ReplicationController, name: web-1, uid: replicationcontroller-web-1, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/web:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web}}}}
