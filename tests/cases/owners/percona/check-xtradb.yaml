# The budget asks for every member.
# run: check --fail-on warn check-xtradb.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "spec.pxc.podDisruptionBudget"}
---
{apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: db, namespace: shop, uid: perconaxtradbcluster-db}, spec: {pxc: {size: 3, podDisruptionBudget: {minAvailable: 3}}}}
