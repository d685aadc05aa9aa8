# A DeploymentConfig's selector is a plain map, and no rule reads its strategy.
# run: check --fail-on warn deployment-config-has-own-strategy.yaml
# want: {"rule": "blocking-disruption-budget", "says": "of DeploymentConfig db-operator", "never": "single-replica"}
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: db-operator, namespace: team}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {app: db}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: db, namespace: team}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: db}}
