# Each budget is for pods that no workload's template shows, or is an operator's.
# run: check --fail-on warn budgets-that-select-nothing-by-design.yaml
# want: {"exit": 0, "never": "disruption-budget|not judged"}
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web-leader, namespace: team}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: web, role: leader}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: postgres-db-critical-op-pdb, namespace: team}
spec:
  maxUnavailable: 0
  selector: {matchLabels: {application: spilo, cluster-name: db, critical-operation: "true"}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: import, namespace: team}
spec:
  template:
    metadata: {labels: {app: import}}
    spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: import, namespace: team}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: import}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup, namespace: team}
spec:
  jobTemplate:
    spec:
      template:
        metadata: {labels: {app: backup}}
        spec: {containers: [{name: main, image: example.com/app:1}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: backup, namespace: team}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: backup}}
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: team}
spec:
  instances: 3
  enablePDB: false
  inheritedMetadata: {labels: {tier: data}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: orders, namespace: team}
spec:
  minAvailable: 2
  selector: {matchLabels: {cnpg.io/cluster: orders}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: data, namespace: team}
spec:
  minAvailable: 2
  selector: {matchLabels: {tier: data}}
