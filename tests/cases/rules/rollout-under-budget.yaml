# A budget over an Argo Rollout's pods is in use.
# run: check --fail-on warn rollout-under-budget.yaml
# want: {"exit": 0, "never": "(?i)selects no|unused|dangling"}
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: cart
  namespace: shop
  labels: {app: cart}
spec:
  replicas: 3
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
apiVersion: v1
kind: Service
metadata: {name: cart, namespace: shop}
spec:
  selector: {app: cart}
  ports:
  - {port: 443, targetPort: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: cart, namespace: shop}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: cart}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mailer
  namespace: shop
  labels: {app: mailer}
spec:
  replicas: 2
  selector:
    matchLabels: {app: mailer}
  template:
    metadata:
      labels: {app: mailer}
    spec:
      containers:
      - name: main
        image: example.com/mailer:1
        resources:
          requests: {cpu: 100m, memory: 128Mi}
        readinessProbe:
          tcpSocket: {port: 8080}
