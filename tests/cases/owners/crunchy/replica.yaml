# A replica is the only pod of its StatefulSet, as is the backups' repository. Queries go on without them.
# run: rehearse drain n2 --from replica.yaml
# want: {"outcome": ["safe"], "finishes": true}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, metadata: {name: db, namespace: shop, uid: postgrescluster-db}, spec: {instances: [{name: a, replicas: 2}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-a-x, namespace: shop, uid: statefulset-db-a-x, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-x}}, template: {metadata: {labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-x}}, spec: {containers: [{name: main, image: 'example.com/postgres:17'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-a-x-0, namespace: shop, labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-x, postgres-operator.crunchydata.com/role: master}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-a-x, uid: statefulset-db-a-x, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/postgres:17'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-a-y, namespace: shop, uid: statefulset-db-a-y, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-y}}, template: {metadata: {labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-y}}, spec: {containers: [{name: main, image: 'example.com/postgres:17'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-a-y-0, namespace: shop, labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a, postgres-operator.crunchydata.com/instance: db-a-y, postgres-operator.crunchydata.com/role: replica}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-a-y, uid: statefulset-db-a-y, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/postgres:17'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db-repo-host, namespace: shop, uid: statefulset-db-repo-host, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/pgbackrest-dedicated: ''}}, template: {metadata: {labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/pgbackrest-dedicated: ''}}, spec: {containers: [{name: main, image: 'example.com/pgbackrest:2'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-repo-host-0, namespace: shop, labels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/pgbackrest-dedicated: ''}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db-repo-host, uid: statefulset-db-repo-host, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/pgbackrest:2'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db-set-a, namespace: shop, ownerReferences: [{apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster, name: db, uid: postgrescluster-db, controller: true}]}, spec: {minAvailable: 1, selector: {matchLabels: {postgres-operator.crunchydata.com/cluster: db, postgres-operator.crunchydata.com/instance-set: a}}}}
