# Read, not run: strimzi/strimzi-kafka-operator 8541da1e33 (after 1.2.0): PodDisruptionBudgetUtils, KafkaQuorumCheck,
# KafkaAvailability, Labels, packaging/; and strimzi/drain-cleaner 81dbda4516 (1.6): ValidatingWebhook, packaging/.
# Up to 0.48 the kinds are served only as v1beta2, with the same fields.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: strimzi-kafka
spec:
  resource: {apiVersion: kafka.strimzi.io/v1, kind: Kafka}
  guarded: false
  rollingOut: >-
    object.?status.?kafkaVersion.hasValue() && object.?spec.?kafka.?version.hasValue() &&
    object.status.kafkaVersion != object.spec.kafka.version
  operators:
    # The entity operator runs its image too.
    - name: the Strimzi operator
      selectors: [{matchLabels: {strimzi.io/kind: cluster-operator}}, {matchLabels: {name: strimzi-cluster-operator}}]
  # Each node pool has its own StrimziPodSet, and one budget covers them all.
  pods:
    selector: {matchLabels: {strimzi.io/kind: Kafka}}
    nameLabel: strimzi.io/cluster
    remade: SameName
    # Controllers and ZooKeeper need a majority, and the rest another pod of their sort.
    dispensable: >-
      [peers.filter(p, p.labels['strimzi.io/name'] == pod.labels['strimzi.io/name'])].all(alike,
        (pod.labels[?'strimzi.io/broker-role'].orValue('') == 'false' ||
          alike.exists(p, p.ready && p.labels[?'strimzi.io/broker-role'].orValue('') != 'false')) &&
        (pod.labels[?'strimzi.io/controller-role'].orValue('') != 'true' && !pod.labels['strimzi.io/name'].endsWith('-zookeeper') ||
          [alike.filter(p, p.labels[?'strimzi.io/controller-role'].orValue('') != 'false')].all(voters,
            size(voters.filter(p, p.ready)) * 2 > size(voters) + 1)))
  webhooks: [strimzi-drain-cleaner.strimzi.io]
  drain:
    - when: "!pod.labels['strimzi.io/name'].endsWith('-kafka') && !pod.labels['strimzi.io/name'].endsWith('-zookeeper')"
      then: Budget
    - when: size(webhooks) > 0 && !operatorReady
      then: Hold
      cause: Drain Cleaner leaves the pod's restart to the Strimzi operator, which is not running
      help: Start the operator, or give it a node
    - when: size(webhooks) > 0 && peers.all(p, p.ready || p.labels['strimzi.io/name'] != pod.labels['strimzi.io/name'])
      then: Release
      help: Raise spec.replicas of the KafkaNodePool to 3 or more
      note: >-
        Drain Cleaner has the Strimzi operator restart Kafka's pods. By default it refuses the eviction, so the first
        `kubectl drain` fails and has to be run again
    - when: size(webhooks) > 0
      then: Hold
      cause: Drain Cleaner leaves the pod's restart to the operator, which keeps enough replicas in sync, and another pod is not Ready
      detail: peers.filter(p, !p.ready && p.labels['strimzi.io/name'] == pod.labels['strimzi.io/name']).map(p, p.name)
      help: &repair Repair the pod that is not Ready, or give it a node. To stop another can take partitions offline
    - when: peers.exists(p, !p.ready && p.labels['strimzi.io/name'] == pod.labels['strimzi.io/name'])
      then: Budget
      help: *repair
    - when: pod.labels['strimzi.io/name'].endsWith('-zookeeper')
      then: Budget
      cause: &closed Strimzi's budget lets no pod go, and no Drain Cleaner is running to move it
      help: Run 3 or more spec.zookeeper.replicas, with spec.zookeeper.template.podDisruptionBudget.maxUnavailable at 1
    - then: Budget
      cause: *closed
      help: >-
        Run 3 or more brokers and controllers, with spec.kafka.template.podDisruptionBudget.maxUnavailable at 1. At 0 a
        drain needs Drain Cleaner
  blocksDrains:
    - when: object.?spec.?kafka.?template.?podDisruptionBudget.?maxUnavailable.orValue(1) == 0 && size(webhooks) == 0
      path: spec.kafka.template.podDisruptionBudget.maxUnavailable
      cause: its budget lets no broker go, unless Drain Cleaner moves it
      help: Set spec.kafka.template.podDisruptionBudget.maxUnavailable to 1. Drain Cleaner needs 0 only with STRIMZI_DENY_EVICTION=false
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: strimzi-connect
spec:
  resource: {apiVersion: kafka.strimzi.io/v1, kind: KafkaConnect}
  guarded: false
  operators:
    - name: the Strimzi operator
      selectors: [{matchLabels: {strimzi.io/kind: cluster-operator}}, {matchLabels: {name: strimzi-cluster-operator}}]
  pods: {selector: {matchLabels: {strimzi.io/kind: KafkaConnect}}, nameLabel: strimzi.io/cluster, remade: SameName}
  drain:
    - then: Budget
      help: Run 2 or more Ready spec.replicas, with spec.template.podDisruptionBudget.maxUnavailable at 1
  blocksDrains:
    - when: object.?spec.?template.?podDisruptionBudget.?maxUnavailable.orValue(1) == 0
      path: spec.template.podDisruptionBudget.maxUnavailable
      cause: its budget lets no pod go, and Drain Cleaner moves only Kafka's own
      help: Set spec.template.podDisruptionBudget.maxUnavailable to 1
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: strimzi-mirror-maker
spec:
  resource: {apiVersion: kafka.strimzi.io/v1, kind: KafkaMirrorMaker2}
  guarded: false
  operators:
    - name: the Strimzi operator
      selectors: [{matchLabels: {strimzi.io/kind: cluster-operator}}, {matchLabels: {name: strimzi-cluster-operator}}]
  pods: {selector: {matchLabels: {strimzi.io/kind: KafkaMirrorMaker2}}, nameLabel: strimzi.io/cluster, remade: SameName}
  drain:
    - then: Budget
      help: Run 2 or more Ready spec.replicas, with spec.template.podDisruptionBudget.maxUnavailable at 1
  blocksDrains:
    - when: object.?spec.?template.?podDisruptionBudget.?maxUnavailable.orValue(1) == 0
      path: spec.template.podDisruptionBudget.maxUnavailable
      cause: its budget lets no pod go, and Drain Cleaner moves only Kafka's own
      help: Set spec.template.podDisruptionBudget.maxUnavailable to 1
