# The operator's budget would keep the only instance on its node.
# run: check --fail-on warn database-of-one-instance.yaml
# want: {"exit": 1, "rule": "blocking-disruption-budget", "says": "\"path\": \"spec.instances\""}
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: orders, namespace: team}
spec:
  instances: 1
