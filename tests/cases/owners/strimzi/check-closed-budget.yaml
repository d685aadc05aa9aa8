# The budget that the operator makes of this lets no broker go.
# run: check --fail-on warn check-closed-budget.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "spec.kafka.template.podDisruptionBudget"}
---
{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, metadata: {name: bus, namespace: shop}, spec: {kafka: {template: {podDisruptionBudget: {maxUnavailable: 0}}}}}
