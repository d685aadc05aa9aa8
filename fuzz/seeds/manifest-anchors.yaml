apiVersion: apps/v1
kind: Deployment
metadata: {name: a, annotations: {keelhold.dev/leader-election: b=--x}}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  selector: &own {matchLabels: {a: b}}
  template:
    metadata: {labels: {a: b}}
    spec:
      affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: *own, topologyKey: z}]}}
      topologySpreadConstraints: [{labelSelector: *own, topologyKey: z, maxSkew: 1, whenUnsatisfiable: DoNotSchedule}]
      containers:
      - &c
        name: a
        image: sig-storage/csi-attacher:v4.0
        args:
        - -v # é
      - <<: *c
        name: b
        args: ["-v"]
        readinessProbe: {initialDelaySeconds: 400}
---
{"apiVersion": "v1", "kind": "List", "items": [
  {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n", "labels": {"z": "1"}}},
  {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "p"}, "spec": {"minAvailable": "51%", "selector": {"matchLabels": {"c": "d"}}}}]}
