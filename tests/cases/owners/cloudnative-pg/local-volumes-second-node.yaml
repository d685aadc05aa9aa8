# One replica waits for its cordoned node, so the other may not go.
# run: rehearse drain n2 --from local-volumes-second-node.yaml
# want: {"workload": "shop/db", "outcome": ["stuck"], "says": "db-3.*uncordon"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}, spec: {unschedulable: true}}
---
{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db, namespace: shop, uid: cluster-db}, spec: {instances: 3}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: cnpg, namespace: cnpg-system, uid: deployment-cnpg}, spec: {replicas: 1, selector: {matchLabels: {app.kubernetes.io/name: cloudnative-pg}}, template: {metadata: {labels: {app.kubernetes.io/name: cloudnative-pg}}, spec: {containers: [{name: main, image: 'ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: cnpg-5d8, namespace: cnpg-system, uid: replicaset-cnpg-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: cnpg, uid: deployment-cnpg, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cnpg-5d8-a, namespace: cnpg-system, labels: {app.kubernetes.io/name: cloudnative-pg, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cnpg-5d8, uid: replicaset-cnpg-5d8, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'ghcr.io/cloudnative-pg/cloudnative-pg:1.30.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-1, namespace: shop, labels: {cnpg.io/cluster: db, cnpg.io/instanceRole: primary}, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: cluster-db, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'ghcr.io/cloudnative-pg/postgresql:17'}], volumes: [{name: pgdata, persistentVolumeClaim: {claimName: db-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: db-1, namespace: shop}, spec: {accessModes: [ReadWriteOnce], volumeName: db-1}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: db-1}, spec: {local: {path: /data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n1]}]}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-2, namespace: shop, labels: {cnpg.io/cluster: db, cnpg.io/instanceRole: replica}, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: cluster-db, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'ghcr.io/cloudnative-pg/postgresql:17'}], volumes: [{name: pgdata, persistentVolumeClaim: {claimName: db-2}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: db-2, namespace: shop}, spec: {accessModes: [ReadWriteOnce], volumeName: db-2}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: db-2}, spec: {local: {path: /data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n2]}]}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: db-3, namespace: shop, labels: {cnpg.io/cluster: db, cnpg.io/instanceRole: replica}, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: cluster-db, controller: true}]}, spec: {containers: [{name: main, image: 'ghcr.io/cloudnative-pg/postgresql:17'}], volumes: [{name: pgdata, persistentVolumeClaim: {claimName: db-3}}]}, status: {phase: Pending, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: db-3, namespace: shop}, spec: {accessModes: [ReadWriteOnce], volumeName: db-3}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: db-3}, spec: {local: {path: /data}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [n3]}]}]}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db-primary, namespace: shop, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: cluster-db, controller: true}]}, spec: {minAvailable: 1, selector: {matchLabels: {cnpg.io/cluster: db, cnpg.io/instanceRole: primary}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: db, namespace: shop, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: db, uid: cluster-db, controller: true}]}, spec: {minAvailable: 1, selector: {matchLabels: {cnpg.io/cluster: db, cnpg.io/instanceRole: replica}}}}
