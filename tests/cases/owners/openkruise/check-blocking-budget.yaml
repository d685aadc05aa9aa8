# The user's budget asks for every pod of a CloneSet.
# run: check --fail-on warn check-blocking-budget.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "minAvailable"}
---
{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {name: web, namespace: shop, uid: cloneset-web}, spec: {replicas: 2, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'example.com/web:1'}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}
