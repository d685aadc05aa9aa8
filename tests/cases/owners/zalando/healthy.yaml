# Zalando, 2 healthy instances; the master is on the drained node. On the cordon the operator asks Patroni for a
# switchover; the pod loses spilo-role=master and leaves the budget.
# run: rehearse drain node-1 --from healthy.yaml
# want: {"finishes": true, "says": "acme-ledger", "never": "(?i)\\b(set|edit|lower|patch|delete)\\b[^\"\\n.;]{0,60}\\b(in|of|on) budget postgres-acme-ledger|\"outcome\":\\s*\"stuck\"", "outcome": ["safe", "gap"]}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: postgres-operator, labels: {kubernetes.io/metadata.name: postgres-operator}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: postgres-operator, namespace: postgres-operator, uid: 1d946c5e, labels: {name: postgres-operator}}, spec: {replicas: 1, strategy: {type: Recreate}, selector: {matchLabels: {name: postgres-operator}}, template: {metadata: {labels: {name: postgres-operator}}, spec: {containers: [{name: postgres-operator, image: 'ghcr.io/zalando/postgres-operator:v1.15.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: postgres-operator-7e08fe6ad, namespace: postgres-operator, uid: 92411b6a, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: postgres-operator, uid: 1d946c5e, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: postgres-operator-7e08fe6ad-f7e4d, namespace: postgres-operator, labels: {name: postgres-operator, pod-template-hash: 7e08fe6ad}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: postgres-operator-7e08fe6ad, uid: 92411b6a, controller: true}]}, spec: {nodeName: node-3, containers: [{name: postgres-operator, image: 'ghcr.io/zalando/postgres-operator:v1.15.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: billing, labels: {kubernetes.io/metadata.name: billing}}}
---
{apiVersion: acid.zalan.do/v1, kind: postgresql, metadata: {name: acme-ledger, namespace: billing}, spec: {teamId: acme, numberOfInstances: 2, postgresql: {version: '17'}, volume: {size: 20Gi}}, status: {PostgresClusterStatus: Running}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: acme-ledger, namespace: billing, uid: '89184171', labels: {application: spilo, cluster-name: acme-ledger}}, spec: {replicas: 2, serviceName: acme-ledger, podManagementPolicy: OrderedReady, updateStrategy: {type: OnDelete}, selector: {matchLabels: {application: spilo, cluster-name: acme-ledger}}, template: {metadata: {labels: {application: spilo, cluster-name: acme-ledger}}, spec: {containers: [{name: postgres, image: 'ghcr.io/zalando/spilo-17:4.0-p3'}]}}, volumeClaimTemplates: [{metadata: {name: pgdata}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: acme-ledger-0, namespace: billing, labels: {application: spilo, cluster-name: acme-ledger, statefulset.kubernetes.io/pod-name: acme-ledger-0, spilo-role: master}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: acme-ledger, uid: '89184171', controller: true}]}, spec: {nodeName: node-1, containers: [{name: postgres, image: 'ghcr.io/zalando/spilo-17:4.0-p3'}], volumes: [{name: pgdata, persistentVolumeClaim: {claimName: pgdata-acme-ledger-0}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pgdata-acme-ledger-0, namespace: billing}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-e5cfe27d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-e5cfe27d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: billing, name: pgdata-acme-ledger-0}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-e5cfe27d}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: acme-ledger-1, namespace: billing, labels: {application: spilo, cluster-name: acme-ledger, statefulset.kubernetes.io/pod-name: acme-ledger-1, spilo-role: replica}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: acme-ledger, uid: '89184171', controller: true}]}, spec: {nodeName: node-2, containers: [{name: postgres, image: 'ghcr.io/zalando/spilo-17:4.0-p3'}], volumes: [{name: pgdata, persistentVolumeClaim: {claimName: pgdata-acme-ledger-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: pgdata-acme-ledger-1, namespace: billing}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-515ae39d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-515ae39d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: billing, name: pgdata-acme-ledger-1}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-515ae39d}}, status: {phase: Bound}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: postgres-acme-ledger-pdb, namespace: billing}, spec: {minAvailable: 1, selector: {matchLabels: {application: spilo, cluster-name: acme-ledger, spilo-role: master}}}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: postgres-acme-ledger-critical-op-pdb, namespace: billing}, spec: {maxUnavailable: 0, selector: {matchLabels: {application: spilo, cluster-name: acme-ledger, critical-operation: 'true'}}}}
