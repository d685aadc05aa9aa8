# A budget requires every pod of an Argo Rollout.
# run: check --fail-on warn argo-blocking-manifest.yaml
# want: {"exit": 1, "rule": "blocking-disruption-budget"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: cart
  namespace: shop
  labels: {app: cart}
spec:
  replicas: 2
  selector:
    matchLabels: {app: cart}
  strategy:
    canary:
      steps:
      - {setWeight: 20}
      - pause: {}
  template:
    metadata:
      labels: {app: cart}
    spec:
      containers:
      - name: main
        image: example.com/cart:3
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        readinessProbe:
          tcpSocket: {port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: shop}
spec:
  minAvailable: 2
  selector:
    matchLabels: {app: cart}
