# Longhorn, one attached volume with 3 healthy replicas. Once the node is cordoned and the volume has detached,
# longhorn-manager deletes the instance manager budget.
# run: rehearse drain node-1 --from healthy.yaml
# want: {"finishes": true, "says": "wiki", "never": "(?i)\\b(set|edit|lower|patch|delete)\\b[^\"\\n.;]{0,60}\\b(in|of|on) budget instance-manager|\"outcome\":\\s*\"stuck\"", "outcome": ["safe", "gap"]}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: longhorn-system, labels: {kubernetes.io/metadata.name: longhorn-system}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: longhorn-manager, namespace: longhorn-system, uid: 2beaca3f, labels: {app: longhorn-manager}}, spec: {selector: {matchLabels: {app: longhorn-manager}}, template: {metadata: {labels: {app: longhorn-manager}}, spec: {containers: [{name: longhorn-manager, image: 'longhornio/longhorn-manager:v1.10.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: longhorn-manager-9038d, namespace: longhorn-system, labels: {app: longhorn-manager}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: longhorn-manager, uid: 2beaca3f, controller: true}]}, spec: {nodeName: node-1, containers: [{name: longhorn-manager, image: 'longhornio/longhorn-manager:v1.10.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: longhorn-manager-39c3d, namespace: longhorn-system, labels: {app: longhorn-manager}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: longhorn-manager, uid: 2beaca3f, controller: true}]}, spec: {nodeName: node-2, containers: [{name: longhorn-manager, image: 'longhornio/longhorn-manager:v1.10.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: longhorn-manager-0ccad, namespace: longhorn-system, labels: {app: longhorn-manager}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: longhorn-manager, uid: 2beaca3f, controller: true}]}, spec: {nodeName: node-3, containers: [{name: longhorn-manager, image: 'longhornio/longhorn-manager:v1.10.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: longhorn.io/v1beta2, kind: Setting, metadata: {name: node-drain-policy, namespace: longhorn-system}, value: block-if-contains-last-replica}
---
{apiVersion: v1, kind: Namespace, metadata: {name: docs, labels: {kubernetes.io/metadata.name: docs}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: wiki, namespace: docs, uid: f9fb95f3, labels: {app: wiki}}, spec: {replicas: 1, serviceName: wiki, podManagementPolicy: OrderedReady, updateStrategy: {type: RollingUpdate}, selector: {matchLabels: {app: wiki}}, template: {metadata: {labels: {app: wiki}}, spec: {containers: [{name: wiki, image: 'example.com/wiki:2.1'}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: wiki-0, namespace: docs, labels: {app: wiki, statefulset.kubernetes.io/pod-name: wiki-0}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: wiki, uid: f9fb95f3, controller: true}]}, spec: {nodeName: node-1, containers: [{name: wiki, image: 'example.com/wiki:2.1'}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-wiki-0}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-wiki-0, namespace: docs}, spec: {accessModes: [ReadWriteOnce], storageClassName: longhorn, volumeName: pvc-f1c024ed, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-f1c024ed}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: longhorn, claimRef: {namespace: docs, name: data-wiki-0}, csi: {driver: driver.longhorn.io, volumeHandle: pvc-f1c024ed}}, status: {phase: Bound}}
---
{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: pvc-f1c024ed, namespace: longhorn-system, uid: f933e96c}, spec: {numberOfReplicas: 3, nodeID: node-1, dataLocality: disabled}, status: {state: attached, robustness: healthy, currentNodeID: node-1}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: pvc-f1c024ed-r-b368283d, namespace: longhorn-system, labels: {longhornvolume: pvc-f1c024ed, longhornnode: node-1}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: Volume, name: pvc-f1c024ed, uid: f933e96c, controller: false}]}, spec: {volumeName: pvc-f1c024ed, nodeID: node-1, healthyAt: '2026-03-02T09:00:00Z', failedAt: '', desireState: running}, status: {currentState: running, instanceManagerName: instance-manager-b36828398e5d}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: pvc-f1c024ed-r-c0932e5d, namespace: longhorn-system, labels: {longhornvolume: pvc-f1c024ed, longhornnode: node-2}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: Volume, name: pvc-f1c024ed, uid: f933e96c, controller: false}]}, spec: {volumeName: pvc-f1c024ed, nodeID: node-2, healthyAt: '2026-03-02T09:00:00Z', failedAt: '', desireState: running}, status: {currentState: running, instanceManagerName: instance-manager-c0932e562c3d}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: pvc-f1c024ed-r-87dedecd, namespace: longhorn-system, labels: {longhornvolume: pvc-f1c024ed, longhornnode: node-3}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: Volume, name: pvc-f1c024ed, uid: f933e96c, controller: false}]}, spec: {volumeName: pvc-f1c024ed, nodeID: node-3, healthyAt: '2026-03-02T09:00:00Z', failedAt: '', desireState: running}, status: {currentState: running, instanceManagerName: instance-manager-87dedec92e0d}}
---
{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-b36828398e5d, namespace: longhorn-system, uid: e775c81b, labels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-1, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}}, spec: {nodeID: node-1, type: aio, dataEngine: v1}, status: {currentState: running, instanceEngines: {pvc-f1c024ed-e-0: {status: {state: running}}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: instance-manager-b36828398e5d, namespace: longhorn-system, labels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-1, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: instance-manager-b36828398e5d, uid: e775c81b, controller: true}]}, spec: {nodeName: node-1, containers: [{name: instance-manager, image: 'longhornio/longhorn-instance-manager:v1.10.0'}], restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-b36828398e5d, namespace: longhorn-system}, spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-1, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}}}}
---
{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-c0932e562c3d, namespace: longhorn-system, uid: 410034c5, labels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-2, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}}, spec: {nodeID: node-2, type: aio, dataEngine: v1}, status: {currentState: running, instanceEngines: {}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: instance-manager-c0932e562c3d, namespace: longhorn-system, labels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-2, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: instance-manager-c0932e562c3d, uid: 410034c5, controller: true}]}, spec: {nodeName: node-2, containers: [{name: instance-manager, image: 'longhornio/longhorn-instance-manager:v1.10.0'}], restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-c0932e562c3d, namespace: longhorn-system}, spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-2, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}}}}
---
{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-87dedec92e0d, namespace: longhorn-system, uid: 1a5569f7, labels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-3, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}}, spec: {nodeID: node-3, type: aio, dataEngine: v1}, status: {currentState: running, instanceEngines: {}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: instance-manager-87dedec92e0d, namespace: longhorn-system, labels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-3, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: instance-manager-87dedec92e0d, uid: 1a5569f7, controller: true}]}, spec: {nodeName: node-3, containers: [{name: instance-manager, image: 'longhornio/longhorn-instance-manager:v1.10.0'}], restartPolicy: Never}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-87dedec92e0d, namespace: longhorn-system}, spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/instance-manager-type: aio, longhorn.io/node: node-3, longhorn.io/data-engine: v1, longhorn.io/managed-by: longhorn-manager, longhorn.io/instance-manager-image: imi-42a0d3068dfd}}}}
