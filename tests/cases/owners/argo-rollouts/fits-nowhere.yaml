# An Argo Rollout's only pod fits on no other node. Its ReplicaSet replaces pods just as a Deployment's does.
# run: rehearse drain n1 --from fits-nowhere.yaml
# want: {"workload": "team/web", "outcome": ["down"]}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {disk: fast}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-r1, namespace: team, uid: web-r1, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web, uid: web, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-r1-a, namespace: team, labels: {app: web}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-r1, uid: web-r1, controller: true}]}, spec: {nodeName: n1, nodeSelector: {disk: fast}, containers: [{name: main, image: 'example.com/app:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
