# A Rollout that cannot be read is noted, and fails nothing.
# run: check --fail-on warn rollout-cannot-be-read.yaml
# want: {"exit": 0, "says": "cannot be read, on which findings may depend: Rollout cart"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart, namespace: team}
spec:
  replicas: ${REPLICAS}
  selector: {matchLabels: {app: cart}}
  template:
    metadata: {labels: {app: cart}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
