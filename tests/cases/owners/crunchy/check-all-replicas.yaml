# The set asks for both of its replicas.
# run: check --fail-on warn check-all-replicas.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "minAvailable"}
---
{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: db, namespace: shop}, spec: {instances: [{name: a, replicas: 2, minAvailable: 2}]}}
