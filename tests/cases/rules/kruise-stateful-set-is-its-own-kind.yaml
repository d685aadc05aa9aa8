# OpenKruise's StatefulSet, at an older version, does not get the autoscaler of Kubernetes' own of the same name.
# run: check --fail-on warn kruise-stateful-set-is-its-own-kind.yaml
# want: {"rule": "blocking-disruption-budget", "says": "of StatefulSet db \\(2 Ready"}
apiVersion: apps.kruise.io/v1alpha1
kind: StatefulSet
metadata: {name: db, namespace: team}
spec:
  replicas: 2
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: db, namespace: team}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: StatefulSet, name: db}
  minReplicas: 5
  maxReplicas: 9
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: team}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: db}}
