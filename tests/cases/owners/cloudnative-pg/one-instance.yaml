# CloudNativePG, 1 instance. There is no replica to promote. The operator rewrites its budget, so the remedy is in the
# Cluster: spec.instances or spec.enablePDB.
# run: rehearse drain node-1 --from one-instance.yaml
# want: {"finishes": false, "says": "enablePDB|spec\\.instances", "never": "(?i)\\b(set|edit|lower|patch|delete)\\b[^\"\\n.;]{0,60}\\b(in|of|on) budget orders-db"}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cnpg-system, labels: {kubernetes.io/metadata.name: cnpg-system}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: cnpg-controller-manager, namespace: cnpg-system, uid: 05ba6d7d, labels: {app.kubernetes.io/name: cloudnative-pg}}, spec: {replicas: 1, strategy: {type: RollingUpdate}, selector: {matchLabels: {app.kubernetes.io/name: cloudnative-pg}}, template: {metadata: {labels: {app.kubernetes.io/name: cloudnative-pg}}, spec: {containers: [{name: manager, image: 'ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0', args: [controller, --leader-elect]}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: cnpg-controller-manager-a26e4f2bd, namespace: cnpg-system, uid: 16cc06f7, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: cnpg-controller-manager, uid: 05ba6d7d, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: cnpg-controller-manager-a26e4f2bd-1c29d, namespace: cnpg-system, labels: {app.kubernetes.io/name: cloudnative-pg, pod-template-hash: a26e4f2bd}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: cnpg-controller-manager-a26e4f2bd, uid: 16cc06f7, controller: true}]}, spec: {nodeName: node-3, containers: [{name: manager, image: 'ghcr.io/cloudnative-pg/cloudnative-pg:1.27.0', args: [controller, --leader-elect]}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
---
{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: orders-db, namespace: shop, uid: 97fe6567}, spec: {instances: 1, enablePDB: true, storage: {size: 20Gi}}, status: {phase: Cluster in healthy state, instances: 1, readyInstances: 1, currentPrimary: orders-db-1, targetPrimary: orders-db-1, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: orders-db-1, namespace: shop, labels: {cnpg.io/cluster: orders-db, cnpg.io/instanceName: orders-db-1, cnpg.io/podRole: instance, cnpg.io/instanceRole: primary}, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders-db, uid: 97fe6567, controller: true}]}, spec: {nodeName: node-1, containers: [{name: postgres, image: 'ghcr.io/cloudnative-pg/postgresql:17.5'}], volumes: [{name: pgdata, persistentVolumeClaim: {claimName: orders-db-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: orders-db-1, namespace: shop}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-c822fe1d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-c822fe1d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: shop, name: orders-db-1}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-c822fe1d}}, status: {phase: Bound}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: orders-db-primary, namespace: shop, ownerReferences: [{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, name: orders-db, uid: 97fe6567, controller: true}]}, spec: {minAvailable: 1, selector: {matchLabels: {cnpg.io/cluster: orders-db, cnpg.io/instanceRole: primary}}}}
