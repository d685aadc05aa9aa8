# The budget asks for every pod.
# run: check --fail-on warn check-blocking-budget.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "minAvailable"}
---
{apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, metadata: {name: web, namespace: shop, uid: deploymentconfig-web}, spec: {replicas: 2, selector: {app: web}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'example.com/web:1'}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}
