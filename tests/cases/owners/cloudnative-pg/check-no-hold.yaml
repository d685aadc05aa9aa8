# These hold no drain: three instances, no budgets, and a maintenance window.
# run: check --fail-on warn check-no-hold.yaml
# want: {"exit": 0, "never": "disruption-budget"}
---
{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: three, namespace: shop}, spec: {instances: 3}}
---
{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: open, namespace: shop}, spec: {instances: 1, enablePDB: false}}
---
{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: window, namespace: shop}, spec: {instances: 1, nodeMaintenanceWindow: {inProgress: true}}}
