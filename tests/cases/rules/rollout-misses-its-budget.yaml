# A budget's selector has a typo, and the only workload is a Rollout.
# run: check --fail-on warn rollout-misses-its-budget.yaml
# want: {"rule": "unused-disruption-budget", "says": "that of Rollout cart is app=cart"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart, namespace: team}
spec:
  replicas: 3
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: team}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: card}}
