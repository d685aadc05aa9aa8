# Right answer: beside three replicas that each need a node, no budget is made: one has no room, so it would allow no eviction.
apiVersion: v1
kind: Node
metadata:
  labels:
    kubernetes.io/hostname: cp
    kubernetes.io/os: linux
    node-role.kubernetes.io/control-plane: ''
  name: cp
spec:
  taints:
  - effect: NoSchedule
    key: node-role.kubernetes.io/control-plane
status:
  conditions:
  - status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  labels:
    kubernetes.io/hostname: w1
    kubernetes.io/os: linux
  name: w1
spec:
  taints: []
status:
  conditions:
  - status: 'True'
    type: Ready
---
apiVersion: v1
kind: Node
metadata:
  labels:
    kubernetes.io/hostname: w2
    kubernetes.io/os: linux
  name: w2
spec:
  taints: []
status:
  conditions:
  - status: 'True'
    type: Ready
