# Two budgets cover a Rollout's pods.
# run: check --fail-on warn rollout-under-two-budgets.yaml
# want: {"rule": "overlapping-disruption-budgets", "says": "the pods of Rollout cart"}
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
metadata: {name: one, namespace: team}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: cart}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: two, namespace: team}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: cart}}
