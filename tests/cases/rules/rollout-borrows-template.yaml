# A Rollout uses the template of a Deployment that comes after it, and scales that one to zero.
# run: check --fail-on warn rollout-borrows-template.yaml
# want: {"rule": "blocking-disruption-budget", "says": "no eviction of Rollout cart \\(2 Ready"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart, namespace: team}
spec:
  replicas: 2
  workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web, scaleDown: onsuccess}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: team}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: web}}
