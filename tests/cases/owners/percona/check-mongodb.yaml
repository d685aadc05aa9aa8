# The budget lets no member go.
# run: check --fail-on warn check-mongodb.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "spec.replsets"}
---
{apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB, metadata: {name: db, namespace: shop, uid: perconaservermongodb-db}, spec: {replsets: [{name: rs0, size: 3, podDisruptionBudget: {maxUnavailable: 0}}]}}
