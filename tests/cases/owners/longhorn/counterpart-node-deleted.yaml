# The volume's other replica is on a node that has been deleted, and is not yet marked as failed.
# run: rehearse drain n1 --from counterpart-node-deleted.yaml
# want: {"workload": "longhorn-system/instance-manager-n1", "outcome": ["stuck"], "says": "last healthy replica of.*pvc-wiki.*numberOfReplicas", "never": "always-allow"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: longhorn-manager, namespace: longhorn-system, uid: daemonset-longhorn-manager}, spec: {selector: {matchLabels: {app: longhorn-manager}}, template: {metadata: {labels: {app: longhorn-manager}}, spec: {containers: [{name: main, image: 'longhornio/longhorn-manager:v1.12.1'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: longhorn-manager-n1, namespace: longhorn-system, labels: {app: longhorn-manager}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: longhorn-manager, uid: daemonset-longhorn-manager, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'longhornio/longhorn-manager:v1.12.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: longhorn-manager-n2, namespace: longhorn-system, labels: {app: longhorn-manager}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: longhorn-manager, uid: daemonset-longhorn-manager, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'longhornio/longhorn-manager:v1.12.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: longhorn-manager-n3, namespace: longhorn-system, labels: {app: longhorn-manager}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: longhorn-manager, uid: daemonset-longhorn-manager, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'longhornio/longhorn-manager:v1.12.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: longhorn.io/v1beta2, kind: Setting, metadata: {name: node-drain-policy, namespace: longhorn-system}, value: block-if-contains-last-replica}
---
{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-n1, namespace: longhorn-system, uid: instancemanager-instance-manager-n1}, spec: {nodeID: n1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: instance-manager-n1, namespace: longhorn-system, labels: {longhorn.io/component: instance-manager, longhorn.io/node: n1}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: instance-manager-n1, uid: instancemanager-instance-manager-n1, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'longhornio/longhorn-instance-manager:v1.12.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-n1, namespace: longhorn-system}, spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/node: n1}}}}
---
{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-n2, namespace: longhorn-system, uid: instancemanager-instance-manager-n2}, spec: {nodeID: n2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: instance-manager-n2, namespace: longhorn-system, labels: {longhorn.io/component: instance-manager, longhorn.io/node: n2}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: instance-manager-n2, uid: instancemanager-instance-manager-n2, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'longhornio/longhorn-instance-manager:v1.12.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-n2, namespace: longhorn-system}, spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/node: n2}}}}
---
{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, metadata: {name: instance-manager-n3, namespace: longhorn-system, uid: instancemanager-instance-manager-n3}, spec: {nodeID: n3}}
---
{apiVersion: v1, kind: Pod, metadata: {name: instance-manager-n3, namespace: longhorn-system, labels: {longhorn.io/component: instance-manager, longhorn.io/node: n3}, ownerReferences: [{apiVersion: longhorn.io/v1beta2, kind: InstanceManager, name: instance-manager-n3, uid: instancemanager-instance-manager-n3, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'longhornio/longhorn-instance-manager:v1.12.1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: instance-manager-n3, namespace: longhorn-system}, spec: {minAvailable: 1, selector: {matchLabels: {longhorn.io/component: instance-manager, longhorn.io/node: n3}}}}
---
{apiVersion: longhorn.io/v1beta2, kind: Volume, metadata: {name: pvc-wiki, namespace: longhorn-system}, spec: {numberOfReplicas: 2}, status: {state: detached, currentNodeID: ''}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: pvc-wiki-r-n1, namespace: longhorn-system}, spec: {volumeName: pvc-wiki, nodeID: n1, healthyAt: '2026-03-02T09:00:00Z', failedAt: ''}, status: {currentState: stopped}}
---
{apiVersion: longhorn.io/v1beta2, kind: Replica, metadata: {name: pvc-wiki-r-n2, namespace: longhorn-system}, spec: {volumeName: pvc-wiki, nodeID: n9, healthyAt: '2026-03-02T09:00:00Z', failedAt: ''}, status: {currentState: stopped}}
