# The usual budgets, and a closed one for a proxy that is off.
# run: check --fail-on warn check-no-hold.yaml
# want: {"exit": 0, "never": "disruption-budget"}
---
{apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster, metadata: {name: db, namespace: shop, uid: perconaxtradbcluster-db}, spec: {pxc: {size: 3, podDisruptionBudget: {maxUnavailable: 1}}, proxysql: {enabled: false, size: 1, podDisruptionBudget: {maxUnavailable: 0}}}}
---
{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, metadata: {name: db, namespace: shop, uid: perconaservermongodb-db}, spec: {replsets: [{name: rs0, size: 3, podDisruptionBudget: {minAvailable: 2}}]}}
