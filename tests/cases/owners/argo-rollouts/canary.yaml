# A canary serves beside the stable pod.
# run: rehearse drain n1 --from canary.yaml
# want: {"workload": "shop/web", "outcome": ["safe"]}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web, namespace: shop, uid: rollout-web}, spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'example.com/web:1'}]}}}, status: {stableRS: old, currentPodHash: new}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-old, namespace: shop, uid: replicaset-web-old, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web, uid: rollout-web, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-old-0, namespace: shop, labels: {app: web, rollouts-pod-template-hash: old}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-old, uid: replicaset-web-old, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/web:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-new, namespace: shop, uid: replicaset-web-new, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web, uid: rollout-web, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-new-0, namespace: shop, labels: {app: web, rollouts-pod-template-hash: new}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-new, uid: replicaset-web-new, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/web:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
