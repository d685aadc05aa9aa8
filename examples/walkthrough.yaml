# The controller of docs/walkthrough.md. Its image is a stand-in, which ignores its arguments and only waits.
apiVersion: v1
kind: ServiceAccount
metadata: {name: volume-controller, namespace: demo}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: leader-election, namespace: demo}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: leader-election, namespace: demo}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader-election}
subjects:
  - {kind: ServiceAccount, name: volume-controller, namespace: demo}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: volume-controller
  namespace: demo
  annotations:
    # Well-known images need no annotation: Keelhold knows their flags.
    keelhold.dev/leader-election: manager=--leader-elect
spec:
  replicas: 1
  minReadySeconds: 10
  strategy:
    type: Recreate
  selector:
    matchLabels: {app: volumes}
  template:
    metadata:
      labels: {app: volumes}
    spec:
      serviceAccountName: volume-controller
      containers:
        - name: manager
          image: registry.k8s.io/pause:3.10
          args: [--workers=2]
