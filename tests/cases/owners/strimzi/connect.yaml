# The operator makes a worker's pod again.
# run: rehearse drain n1 --from connect.yaml
# want: {"workload": "shop/bus-connect", "outcome": ["safe"], "finishes": true}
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
{apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect, metadata: {name: bus, namespace: shop, uid: kafkaconnect-bus}, spec: {template: {podDisruptionBudget: {maxUnavailable: 1}}}}
---
{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, metadata: {name: bus-connect, namespace: shop, uid: strimzipodset-bus-connect}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-connect-0, namespace: shop, labels: {strimzi.io/cluster: bus, strimzi.io/kind: KafkaConnect, strimzi.io/name: bus-connect}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: bus-connect, uid: strimzipodset-bus-connect, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/strimzi/kafka:1.2.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: bus-connect-1, namespace: shop, labels: {strimzi.io/cluster: bus, strimzi.io/kind: KafkaConnect, strimzi.io/name: bus-connect}, ownerReferences: [{apiVersion: core.strimzi.io/v1, kind: StrimziPodSet, name: bus-connect, uid: strimzipodset-bus-connect, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/strimzi/kafka:1.2.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: bus-connect, namespace: shop, ownerReferences: [{apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect, name: bus, uid: kafkaconnect-bus, controller: false}]}, spec: {minAvailable: 1, selector: {matchLabels: {strimzi.io/cluster: bus, strimzi.io/kind: KafkaConnect, strimzi.io/name: bus-connect}}}}
