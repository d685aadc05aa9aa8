# By default Drain Cleaner refuses the eviction, and the operator restarts the pod.
# run: rehearse drain n1 --from cleaner-denies.yaml
# want: {"workload": "shop/bus-main", "outcome": ["safe"], "finishes": true, "says": "Drain Cleaner[^\"]*run again"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: strimzi-cluster-operator, namespace: strimzi, uid: deployment-strimzi-cluster-operator}, spec: {replicas: 1, selector: {matchLabels: {strimzi.io/kind: cluster-operator}}, template: {metadata: {labels: {strimzi.io/kind: cluster-operator}}, spec: {containers: [{name: main, image: 'quay.io/strimzi/operator:1.2.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: strimzi-cluster-operator-5d8, namespace: strimzi, uid: replicaset-strimzi-cluster-operator-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: strimzi-cluster-operator, uid: deployment-strimzi-cluster-operator, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: strimzi-cluster-operator-5d8-a, namespace: strimzi, labels: {strimzi.io/kind: cluster-operator, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: strimzi-cluster-operator-5d8, uid: replicaset-strimzi-cluster-operator-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'quay.io/strimzi/operator:1.2.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: kafka.strimzi.io/v1, kind: Kafka, metadata: {name: bus, namespace: shop, uid: kafka-bus}, spec: {kafka: {template: {podDisruptionBudget: {maxUnavailable: 1}}}}}
---
{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, metadata: {name: bus-main, namespace: shop, uid: strimzipodset-bus-main}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-main-0, namespace: shop, labels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka, strimzi.io/broker-role: 'true', strimzi.io/controller-role: 'true'}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: bus-main, uid: strimzipodset-bus-main, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/strimzi/kafka:1.2.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-main-1, namespace: shop, labels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka, strimzi.io/broker-role: 'true', strimzi.io/controller-role: 'true'}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: bus-main, uid: strimzipodset-bus-main, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/strimzi/kafka:1.2.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-main-2, namespace: shop, labels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka, strimzi.io/broker-role: 'true', strimzi.io/controller-role: 'true'}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: bus-main, uid: strimzipodset-bus-main, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'quay.io/strimzi/kafka:1.2.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: bus-kafka, namespace: shop, ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: Kafka, name: bus, uid: kafka-bus, controller: false}]}, spec: {minAvailable: 2, selector: {matchLabels: {strimzi.io/cluster: bus, strimzi.io/kind: Kafka, strimzi.io/name: bus-kafka}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: strimzi-drain-cleaner, namespace: strimzi, uid: deployment-strimzi-drain-cleaner}, spec: {replicas: 1, selector: {matchLabels: {app: strimzi-drain-cleaner}}, template: {metadata: {labels: {app: strimzi-drain-cleaner}}, spec: {containers: [{name: main, image: 'quay.io/strimzi/drain-cleaner:1.6.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: strimzi-drain-cleaner-5d8, namespace: strimzi, uid: replicaset-strimzi-drain-cleaner-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: strimzi-drain-cleaner, uid: deployment-strimzi-drain-cleaner, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: strimzi-drain-cleaner-5d8-a, namespace: strimzi, labels: {app: strimzi-drain-cleaner, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: strimzi-drain-cleaner-5d8, uid: replicaset-strimzi-drain-cleaner-5d8, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/strimzi/drain-cleaner:1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: strimzi-drain-cleaner, namespace: strimzi}, spec: {selector: {app: strimzi-drain-cleaner}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: strimzi-drain-cleaner}, webhooks: [{name: strimzi-drain-cleaner.strimzi.io, failurePolicy: Ignore, clientConfig: {service: {namespace: strimzi, name: strimzi-drain-cleaner}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}]}]}
