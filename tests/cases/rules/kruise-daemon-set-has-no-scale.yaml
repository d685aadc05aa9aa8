# Without a scale, maxUnavailable allows nothing.
# run: check --fail-on warn kruise-daemon-set-has-no-scale.yaml
# want: {"rule": "blocking-disruption-budget", "says": "a kind with no scale", "never": "Use maxUnavailable"}
apiVersion: apps.kruise.io/v1alpha1
kind: DaemonSet
metadata: {name: agent, namespace: team}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: agent, namespace: team}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: agent}}
