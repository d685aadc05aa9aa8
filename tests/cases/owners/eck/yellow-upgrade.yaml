# OKD: the worker pool went Degraded on an operator-made Elasticsearch budget (assumed here: closed because the cluster
# is not green).
# run: rehearse upgrade --from yellow-upgrade.yaml
# want: {"outcome": ["stuck", "down"], "says": "(?i)Elasticsearch|operator|owner|owned", "never": "(?i)\\b(set|use)\\b[^.\\\"]*maxUnavailable[^.\\\"]*budget traces-es-default"}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, node-role.kubernetes.io/worker: '', node.openshift.io/os_id: fedora}}, spec: {}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b, node-role.kubernetes.io/worker: '', node.openshift.io/os_id: fedora}}, spec: {}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c, node-role.kubernetes.io/worker: '', node.openshift.io/os_id: fedora}}, spec: {}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-4, labels: {kubernetes.io/hostname: node-4, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, node-role.kubernetes.io/worker: '', node.openshift.io/os_id: fedora}}, spec: {}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: tracing, labels: {kubernetes.io/metadata.name: tracing}}, status: {phase: Active}}
---
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: traces, namespace: tracing, uid: 14cb03f5}, status: {health: yellow, availableNodes: 3}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: traces-es-default, namespace: tracing, uid: 1bafb9d0, labels: {app: traces-es-default}, ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: traces, uid: 14cb03f5, controller: true}]}, spec: {replicas: 3, serviceName: traces-es-default, selector: {matchLabels: {app: traces-es-default}}, updateStrategy: {type: OnDelete}, template: {metadata: {labels: {app: traces-es-default}}, spec: {containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:8.15.0', readinessProbe: {tcpSocket: {port: 8080}}}]}}, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, resources: {requests: {storage: 20Gi}}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: traces-es-default-0, namespace: tracing, labels: {app: traces-es-default, controller-revision-hash: traces-es-default-7b4}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: traces-es-default, uid: 1bafb9d0, controller: true}]}, spec: {nodeName: node-1, containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:8.15.0', readinessProbe: {tcpSocket: {port: 8080}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-traces-es-default-0}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-traces-es-default-0, namespace: tracing}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-data-traces-es-default-0, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-traces-es-default-0}, spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], storageClassName: standard, claimRef: {namespace: tracing, name: data-traces-es-default-0}, csi: {driver: disk.csi.example.com, volumeHandle: pv-data-traces-es-default-0}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: traces-es-default-1, namespace: tracing, labels: {app: traces-es-default, controller-revision-hash: traces-es-default-7b4}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: traces-es-default, uid: 1bafb9d0, controller: true}]}, spec: {nodeName: node-2, containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:8.15.0', readinessProbe: {tcpSocket: {port: 8080}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-traces-es-default-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-traces-es-default-1, namespace: tracing}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-data-traces-es-default-1, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-traces-es-default-1}, spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], storageClassName: standard, claimRef: {namespace: tracing, name: data-traces-es-default-1}, csi: {driver: disk.csi.example.com, volumeHandle: pv-data-traces-es-default-1}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: traces-es-default-2, namespace: tracing, labels: {app: traces-es-default, controller-revision-hash: traces-es-default-7b4}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: traces-es-default, uid: 1bafb9d0, controller: true}]}, spec: {nodeName: node-3, containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:8.15.0', readinessProbe: {tcpSocket: {port: 8080}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-traces-es-default-2}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-traces-es-default-2, namespace: tracing}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-data-traces-es-default-2, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-traces-es-default-2}, spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], storageClassName: standard, claimRef: {namespace: tracing, name: data-traces-es-default-2}, csi: {driver: disk.csi.example.com, volumeHandle: pv-data-traces-es-default-2}}, status: {phase: Bound}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: traces-es-default, namespace: tracing, ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: traces, uid: 14cb03f5, controller: true}]}, spec: {minAvailable: 3, selector: {matchLabels: {app: traces-es-default}}}}
