# One has replicas, one has no budget, and the third is another project's Cluster.
# run: check --fail-on warn database-that-can-be-drained.yaml
# want: {"exit": 0, "never": "disruption-budget|not judged"}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: team}
spec:
  instances: 3
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: scratch, namespace: team}
spec:
  instances: 1
  enablePDB: false
---
apiVersion: cluster.x-k8s.io/v1beta1
kind: Cluster
metadata: {name: edge, namespace: team}
spec:
  instances: 1
