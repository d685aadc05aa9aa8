# Nothing can take over from the master.
# run: rehearse drain n1 --from no-running-replica.yaml
# want: {"workload": "shop/acid-db", "outcome": ["stuck"], "says": "Repair a replica"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: postgres-operator, namespace: ops, uid: deployment-postgres-operator}, spec: {replicas: 1, selector: {matchLabels: {name: postgres-operator}}, template: {metadata: {labels: {name: postgres-operator}}, spec: {containers: [{name: main, image: 'ghcr.io/zalando/postgres-operator:v2.0.1'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: postgres-operator-5d8, namespace: ops, uid: replicaset-postgres-operator-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: postgres-operator, uid: deployment-postgres-operator, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: postgres-operator-5d8-a, namespace: ops, labels: {name: postgres-operator, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: postgres-operator-5d8, uid: replicaset-postgres-operator-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'ghcr.io/zalando/postgres-operator:v2.0.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: acid.zalan.do/v1, kind: postgresql, metadata: {name: acid-db, namespace: shop}, spec: {numberOfInstances: 2}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: acid-db, namespace: shop, uid: statefulset-acid-db}, spec: {replicas: 2, selector: {matchLabels: {application: spilo, cluster-name: acid-db}}, template: {metadata: {labels: {application: spilo, cluster-name: acid-db}}, spec: {containers: [{name: main, image: 'ghcr.io/zalando/spilo-17:4.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: acid-db-0, namespace: shop, labels: {application: spilo, cluster-name: acid-db, spilo-role: master}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: acid-db, uid: statefulset-acid-db, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'ghcr.io/zalando/spilo-17:4.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: acid-db-1, namespace: shop, labels: {application: spilo, cluster-name: acid-db, spilo-role: replica}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: acid-db, uid: statefulset-acid-db, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'ghcr.io/zalando/spilo-17:4.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: postgres-acid-db-pdb, namespace: shop}, spec: {minAvailable: 1, selector: {matchLabels: {application: spilo, cluster-name: acid-db, spilo-role: master}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: postgres-acid-db-critical-op-pdb, namespace: shop}, spec: {maxUnavailable: 0, selector: {matchLabels: {application: spilo, cluster-name: acid-db, critical-operation: 'true'}}}}
