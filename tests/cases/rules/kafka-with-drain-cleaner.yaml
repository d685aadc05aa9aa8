# Drain Cleaner moves the brokers past a budget of zero.
# run: check --fail-on warn kafka-with-drain-cleaner.yaml
# want: {"exit": 0, "never": "disruption-budget|not judged"}
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: events, namespace: team}
spec:
  kafka: {template: {podDisruptionBudget: {maxUnavailable: 0}}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: strimzi-drain-cleaner}
webhooks:
- name: strimzi-drain-cleaner.strimzi.io
  failurePolicy: Ignore
  clientConfig: {service: {namespace: cleaner, name: strimzi-drain-cleaner}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods/eviction]}]
