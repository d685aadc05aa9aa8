# Each of these lets a pod go.
# run: check --fail-on warn check-no-hold.yaml
# want: {"exit": 0, "never": "disruption-budget"}
---
{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: one, namespace: shop}, spec: {instances: [{name: a}]}}
---
{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: three, namespace: shop}, spec: {instances: [{name: a, replicas: 3, minAvailable: 2}]}}
---
{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: half, namespace: shop}, spec: {instances: [{name: a, replicas: 2, minAvailable: 50%}]}}
