# It removes a node only if there is room for its pods, which is played as a replacement. It upgrades nothing, so it has
# no sign. Read, not run: kubernetes/autoscaler f7bb0c3623, core/scaledown and simulator/drainability.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: cluster-autoscaler
spec:
  taints: [ToBeDeletedByClusterAutoscaler]
  nodes: replaced
  passesOver:
    - closedBudget
    - unplaceablePod
    - barePod
    - emptyDir
    - unbudgetedSystemPod
    - nodeAnnotation: cluster-autoscaler.kubernetes.io/scale-down-disabled=true
    - podAnnotation: cluster-autoscaler.kubernetes.io/safe-to-evict=false
    - unlessPodAnnotation: cluster-autoscaler.kubernetes.io/safe-to-evict=true
  asksAgain: always
  asksEvery: 10s
  longestGrace: 10m
  givesUpAfter: 2m
  limitsOnlyEvictions: true
