apiVersion: apps/v1
kind: Deployment
metadata:
  name: volume-controller
spec:
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {app: volumes}
  template:
    metadata:
      labels: {app: volumes}
    spec:
      containers:
        - name: manager
          image: example.com/volume-controller:1.0.0
