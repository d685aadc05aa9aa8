# An older release labels its primary master.
# run: rehearse drain n1 --from postgres-master.yaml
# want: {"workload": "shop/db-a-x", "outcome": ["gap"], "finishes": true}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, metadata: {name: db, namespace: shop, uid: perconapgcluster-db}, spec: {instances: [{name: a, replicas: 2}]}}
---
{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: db, namespace: shop, uid: postgrescluster-db, ownerReferences: [{apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster, name: db, uid: perconapgcluster-db, controller: true}]}, spec: {instances: [{name: a, replicas: 2}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-a-x, namespace: shop, uid: statefulset-db-a-x, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-x, app.kubernetes.io/name: percona-postgresql}}, template: {metadata: {labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-x, app.kubernetes.io/name: percona-postgresql}}, spec: {containers: [{name: main, image: 'example.com/postgres:17'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-a-x-0, namespace: shop, labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-x, app.kubernetes.io/name: percona-postgresql, postgres-operator.crunchydata.com/role: master}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-a-x, uid: statefulset-db-a-x, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/postgres:17'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-a-y, namespace: shop, uid: statefulset-db-a-y, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-y, app.kubernetes.io/name: percona-postgresql}}, template: {metadata: {labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-y, app.kubernetes.io/name: percona-postgresql}}, spec: {containers: [{name: main, image: 'example.com/postgres:17'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-a-y-0, namespace: shop, labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-y, app.kubernetes.io/name: percona-postgresql, postgres-operator.crunchydata.com/role: replica}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-a-y, uid: statefulset-db-a-y, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/postgres:17'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db-set-a, namespace: shop, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {minAvailable: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a}}}}
