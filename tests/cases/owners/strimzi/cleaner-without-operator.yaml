# AKS: Strimzi's drain cleaner denies each broker's eviction and moves it itself, and the upgrade hung on the denial.
# run: rehearse upgrade --from cleaner-without-operator.yaml
# want: {"says": "\"(cause|help|notes)\": \\[?\"[^\"]*(?i:drain.?cleaner)"}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, kubernetes.azure.com/agentpool: general, kubernetes.azure.com/cluster: group}}, spec: {providerID: 'azure:///vmss/node-1'}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-b, kubernetes.azure.com/agentpool: general, kubernetes.azure.com/cluster: group}}, spec: {providerID: 'azure:///vmss/node-2'}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-c, kubernetes.azure.com/agentpool: general, kubernetes.azure.com/cluster: group}}, spec: {providerID: 'azure:///vmss/node-3'}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-4, labels: {kubernetes.io/hostname: node-4, kubernetes.io/os: linux, topology.kubernetes.io/zone: zone-a, kubernetes.azure.com/agentpool: general, kubernetes.azure.com/cluster: group}}, spec: {providerID: 'azure:///vmss/node-4'}, status: {allocatable: {cpu: 3920m, memory: 15Gi, pods: '58'}, conditions: [{type: Ready, status: 'True', lastTransitionTime: '2026-11-02T08:00:00Z'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: streams, labels: {kubernetes.io/metadata.name: streams}}, status: {phase: Active}}
---
{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, metadata: {name: bus, namespace: streams, uid: b8eb684b}}
---
{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, metadata: {name: bus-kafka, namespace: streams, uid: a3b0e938, ownerReferences: [{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, name: bus, uid: b8eb684b, controller: true}]}, spec: {selector: {matchLabels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka}}}, status: {pods: 3, readyPods: 3, currentPods: 3}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: bus-kafka, namespace: streams, ownerReferences: [{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, name: bus, uid: b8eb684b, controller: true}]}, spec: {minAvailable: 2, selector: {matchLabels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-kafka-0, namespace: streams, labels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka}, ownerReferences: [{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, name: bus-kafka, uid: a3b0e938, controller: true}]}, spec: {nodeName: node-1, containers: [{name: main, image: 'quay.io/strimzi/kafka:0.44.0-kafka-3.8.0', readinessProbe: {tcpSocket: {port: 8080}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-bus-kafka-0}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-bus-kafka-0, namespace: streams}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-data-bus-kafka-0, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-bus-kafka-0}, spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], storageClassName: standard, claimRef: {namespace: streams, name: data-bus-kafka-0}, csi: {driver: disk.csi.example.com, volumeHandle: pv-data-bus-kafka-0}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-kafka-1, namespace: streams, labels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka}, ownerReferences: [{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, name: bus-kafka, uid: a3b0e938, controller: true}]}, spec: {nodeName: node-2, containers: [{name: main, image: 'quay.io/strimzi/kafka:0.44.0-kafka-3.8.0', readinessProbe: {tcpSocket: {port: 8080}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-bus-kafka-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-bus-kafka-1, namespace: streams}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-data-bus-kafka-1, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-bus-kafka-1}, spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], storageClassName: standard, claimRef: {namespace: streams, name: data-bus-kafka-1}, csi: {driver: disk.csi.example.com, volumeHandle: pv-data-bus-kafka-1}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-kafka-2, namespace: streams, labels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka}, ownerReferences: [{apiVersion: core.strimzi.io/v1beta2, kind: StrimziPodSet, name: bus-kafka, uid: a3b0e938, controller: true}]}, spec: {nodeName: node-3, containers: [{name: main, image: 'quay.io/strimzi/kafka:0.44.0-kafka-3.8.0', readinessProbe: {tcpSocket: {port: 8080}}}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-bus-kafka-2}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-bus-kafka-2, namespace: streams}, spec: {accessModes: [ReadWriteOnce], storageClassName: standard, volumeName: pv-data-bus-kafka-2, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pv-data-bus-kafka-2}, spec: {capacity: {storage: 20Gi}, accessModes: [ReadWriteOnce], storageClassName: standard, claimRef: {namespace: streams, name: data-bus-kafka-2}, csi: {driver: disk.csi.example.com, volumeHandle: pv-data-bus-kafka-2}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: cleaner, labels: {kubernetes.io/metadata.name: cleaner}}, status: {phase: Active}}
---
{apiVersion: v1, kind: Service, metadata: {name: drain-cleaner, namespace: cleaner}, spec: {selector: {app: drain-cleaner}, ports: [{port: 443, targetPort: 8080}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: drain-cleaner, namespace: cleaner, uid: 55fd3bd9, labels: {app: drain-cleaner}}, spec: {replicas: 2, selector: {matchLabels: {app: drain-cleaner}}, template: {metadata: {labels: {app: drain-cleaner}}, spec: {containers: [{name: main, image: 'quay.io/strimzi/drain-cleaner:1.2.0', readinessProbe: {tcpSocket: {port: 8080}}}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: drain-cleaner}}}]}}}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: drain-cleaner-6c9d7, namespace: cleaner, uid: 0fa109dc, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: drain-cleaner, uid: 55fd3bd9, controller: true}]}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: drain-cleaner-6c9d7-b, namespace: cleaner, labels: {app: drain-cleaner, pod-template-hash: 6c9d7}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: drain-cleaner-6c9d7, uid: 0fa109dc, controller: true}]}, spec: {nodeName: node-1, containers: [{name: main, image: 'quay.io/strimzi/drain-cleaner:1.2.0', readinessProbe: {tcpSocket: {port: 8080}}}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: drain-cleaner}}}]}}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: drain-cleaner-6c9d7-c, namespace: cleaner, labels: {app: drain-cleaner, pod-template-hash: 6c9d7}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: drain-cleaner-6c9d7, uid: 0fa109dc, controller: true}]}, spec: {nodeName: node-2, containers: [{name: main, image: 'quay.io/strimzi/drain-cleaner:1.2.0', readinessProbe: {tcpSocket: {port: 8080}}}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: drain-cleaner}}}]}}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: drain-cleaner, namespace: cleaner}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: drain-cleaner}}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: strimzi-drain-cleaner}, webhooks: [{name: strimzi-drain-cleaner.strimzi.io, failurePolicy: Ignore, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: cleaner, name: drain-cleaner, path: /drainer}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced}]}]}
