# A lone instance holds every drain.
# run: check --fail-on warn check-one-instance.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "spec.instances"}
---
{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db, namespace: shop, uid: cluster-db}, spec: {instances: 1}}
