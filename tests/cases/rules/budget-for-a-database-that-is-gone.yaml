# A described resource in the files does not excuse a budget for another.
# run: check --fail-on warn budget-for-a-database-that-is-gone.yaml
# want: {"rule": "unused-disruption-budget"}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: team}
spec:
  instances: 3
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: old, namespace: team}
spec:
  minAvailable: 1
  selector: {matchLabels: {cnpg.io/cluster: invoices}}
