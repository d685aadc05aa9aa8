# Strimzi, 3 brokers, maxUnavailable 0, with Drain Cleaner in legacy mode. Drain Cleaner annotates the pod, and the
# operator deletes it at its next reconciliation while kubectl retries.
# run: rehearse drain node-1 --from cleaner-allows.yaml
# want: {"finishes": true, "says": "events", "never": "(?i)\\b(set|edit|lower|patch|delete)\\b[^\"\\n.;]{0,60}\\b(in|of|on) budget events-kafka|\"outcome\":\\s*\"stuck\"", "outcome": ["safe", "gap"]}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: strimzi, labels: {kubernetes.io/metadata.name: strimzi}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: strimzi-cluster-operator, namespace: strimzi, uid: c6a50b21, labels: {name: strimzi-cluster-operator}}, spec: {replicas: 1, strategy: {type: RollingUpdate}, selector: {matchLabels: {name: strimzi-cluster-operator}}, template: {metadata: {labels: {name: strimzi-cluster-operator}}, spec: {containers: [{name: strimzi-cluster-operator, image: 'quay.io/strimzi/operator:0.49.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: strimzi-cluster-operator-238fba44d, namespace: strimzi, uid: 72a0e36e, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: strimzi-cluster-operator, uid: c6a50b21, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: strimzi-cluster-operator-238fba44d-294dd, namespace: strimzi, labels: {name: strimzi-cluster-operator, pod-template-hash: 238fba44d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: strimzi-cluster-operator-238fba44d, uid: 72a0e36e, controller: true}]}, spec: {nodeName: node-3, containers: [{name: strimzi-cluster-operator, image: 'quay.io/strimzi/operator:0.49.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: strimzi-drain-cleaner, labels: {kubernetes.io/metadata.name: strimzi-drain-cleaner}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: strimzi-drain-cleaner, namespace: strimzi-drain-cleaner, uid: e62fc118, labels: {app: strimzi-drain-cleaner}}, spec: {replicas: 1, strategy: {type: RollingUpdate}, selector: {matchLabels: {app: strimzi-drain-cleaner}}, template: {metadata: {labels: {app: strimzi-drain-cleaner}}, spec: {containers: [{name: strimzi-drain-cleaner, image: 'quay.io/strimzi/drain-cleaner:1.4.0', env: [{name: STRIMZI_DENY_EVICTION, value: 'false'}]}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: strimzi-drain-cleaner-c7d78d59d, namespace: strimzi-drain-cleaner, uid: 200b9ee9, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: strimzi-drain-cleaner, uid: e62fc118, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: strimzi-drain-cleaner-c7d78d59d-1de9d, namespace: strimzi-drain-cleaner, labels: {app: strimzi-drain-cleaner, pod-template-hash: c7d78d59d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: strimzi-drain-cleaner-c7d78d59d, uid: 200b9ee9, controller: true}]}, spec: {nodeName: node-2, containers: [{name: strimzi-drain-cleaner, image: 'quay.io/strimzi/drain-cleaner:1.4.0', env: [{name: STRIMZI_DENY_EVICTION, value: 'false'}]}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: strimzi-drain-cleaner, namespace: strimzi-drain-cleaner}, spec: {selector: {app: strimzi-drain-cleaner}, ports: [{port: 443, targetPort: 8443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: strimzi-drain-cleaner}, webhooks: [{name: strimzi-drain-cleaner.strimzi.io, failurePolicy: Ignore, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], clientConfig: {service: {namespace: strimzi-drain-cleaner, name: strimzi-drain-cleaner}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: streams, labels: {kubernetes.io/metadata.name: streams}}}
---
{apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {name: events, namespace: streams, uid: 538a750d}, spec: {kafka: {version: 4.1.0, config: {default.replication.factor: 3, min.insync.replicas: 2}, template: {podDisruptionBudget: {maxUnavailable: 0}}}}, status: {kafkaVersion: 4.1.0, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, metadata: {name: main, namespace: streams, uid: 0f7f6c01, labels: {strimzi.io/cluster: events}}, spec: {replicas: 3, roles: [controller, broker], storage: {type: persistent-claim, size: 20Gi}}, status: {replicas: 3, nodeIds: [0, 1, 2]}}
---
{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, metadata: {name: events-main, namespace: streams, uid: 0fcc857e, labels: {strimzi.io/cluster: events, strimzi.io/kind: Kafka, strimzi.io/name: events-kafka, strimzi.io/pool-name: main}, ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, name: main, uid: 0f7f6c01, controller: false}]}, spec: {selector: {matchLabels: {strimzi.io/cluster: events, strimzi.io/kind: Kafka, strimzi.io/name: events-kafka, strimzi.io/pool-name: main}}}, status: {pods: 3, readyPods: 3, currentPods: 3}}
---
{apiVersion: v1, kind: Pod, metadata: {name: events-main-0, namespace: streams, labels: {strimzi.io/cluster: events, strimzi.io/kind: Kafka, strimzi.io/name: events-kafka, strimzi.io/pool-name: main, strimzi.io/controller: strimzipodset}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: events-main, uid: 0fcc857e, controller: true}]}, spec: {nodeName: node-1, containers: [{name: kafka, image: 'quay.io/strimzi/kafka:0.49.0-kafka-4.1.0'}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-events-main-0}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-events-main-0, namespace: streams}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-463aeb2d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-463aeb2d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: streams, name: data-events-main-0}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-463aeb2d}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: events-main-1, namespace: streams, labels: {strimzi.io/cluster: events, strimzi.io/kind: Kafka, strimzi.io/name: events-kafka, strimzi.io/pool-name: main, strimzi.io/controller: strimzipodset}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: events-main, uid: 0fcc857e, controller: true}]}, spec: {nodeName: node-2, containers: [{name: kafka, image: 'quay.io/strimzi/kafka:0.49.0-kafka-4.1.0'}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-events-main-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-events-main-1, namespace: streams}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-f663c08d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-f663c08d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: streams, name: data-events-main-1}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-f663c08d}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: events-main-2, namespace: streams, labels: {strimzi.io/cluster: events, strimzi.io/kind: Kafka, strimzi.io/name: events-kafka, strimzi.io/pool-name: main, strimzi.io/controller: strimzipodset}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: events-main, uid: 0fcc857e, controller: true}]}, spec: {nodeName: node-3, containers: [{name: kafka, image: 'quay.io/strimzi/kafka:0.49.0-kafka-4.1.0'}], volumes: [{name: data, persistentVolumeClaim: {claimName: data-events-main-2}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-events-main-2, namespace: streams}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-04c0f19d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-04c0f19d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: streams, name: data-events-main-2}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-04c0f19d}}, status: {phase: Bound}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: events-kafka, namespace: streams, ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: Kafka, name: events, uid: 538a750d, controller: false}]}, spec: {minAvailable: 3, selector: {matchLabels: {strimzi.io/cluster: events, strimzi.io/kind: Kafka, strimzi.io/name: events-kafka}}}}
