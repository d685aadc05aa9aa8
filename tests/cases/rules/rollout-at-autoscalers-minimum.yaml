# An autoscaler may take a Rollout down to what its budget requires.
# run: check --fail-on warn rollout-at-autoscalers-minimum.yaml
# want: {"rule": "blocking-disruption-budget", "says": "at the autoscaler's minimum, minAvailable 2 allows no eviction of Rollout cart"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart, namespace: team}
spec:
  replicas: 4
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: cart, namespace: team}
spec:
  scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: cart}
  minReplicas: 2
  maxReplicas: 9
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: team}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: cart}}
