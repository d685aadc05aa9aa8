# Argo Rollout, 1 replica, no budget. Its ReplicaSet remakes the pod elsewhere: a gap, exactly as for a Deployment.
# run: rehearse drain node-1 --from one-replica.yaml
# want: {"finishes": true, "says": "\"outcome\":\\s*\"gap\"", "never": "\"outcome\":\\s*\"(unknown|stuck|down)\"", "outcome": ["safe", "gap"]}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: argo-rollouts, labels: {kubernetes.io/metadata.name: argo-rollouts}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: argo-rollouts, namespace: argo-rollouts, uid: c786125f, labels: {app.kubernetes.io/name: argo-rollouts}}, spec: {replicas: 1, strategy: {type: RollingUpdate}, selector: {matchLabels: {app.kubernetes.io/name: argo-rollouts}}, template: {metadata: {labels: {app.kubernetes.io/name: argo-rollouts}}, spec: {containers: [{name: argo-rollouts, image: 'quay.io/argoproj/argo-rollouts:v1.8.3'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: argo-rollouts-74fc29f4d, namespace: argo-rollouts, uid: d4fbb4a2, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: argo-rollouts, uid: c786125f, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: argo-rollouts-74fc29f4d-4111d, namespace: argo-rollouts, labels: {app.kubernetes.io/name: argo-rollouts, pod-template-hash: 74fc29f4d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: argo-rollouts-74fc29f4d, uid: d4fbb4a2, controller: true}]}, spec: {nodeName: node-3, containers: [{name: argo-rollouts, image: 'quay.io/argoproj/argo-rollouts:v1.8.3'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: checkout, namespace: shop, uid: '8e291652', labels: {app: checkout}}, spec: {replicas: 1, selector: {matchLabels: {app: checkout}}, template: {metadata: {labels: {app: checkout}}, spec: {containers: [{name: main, image: 'example.com/checkout:1.4'}]}}, strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 5m}}]}}}, status: {phase: Healthy, replicas: 1, HPAReplicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, stableRS: d5491e7ed, currentPodHash: d5491e7ed, selector: app=checkout}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: checkout-d5491e7ed, namespace: shop, uid: aeba141c, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: checkout, uid: '8e291652', controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: checkout-d5491e7ed-3720d, namespace: shop, labels: {app: checkout, rollouts-pod-template-hash: d5491e7ed}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: checkout-d5491e7ed, uid: aeba141c, controller: true}]}, spec: {nodeName: node-1, containers: [{name: main, image: 'example.com/checkout:1.4'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
