# Nothing moves a broker past a budget of zero.
# run: check --fail-on warn kafka-without-drain-cleaner.yaml
# want: {"exit": 1, "rule": "blocking-disruption-budget"}
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: events, namespace: team}
spec:
  kafka: {template: {podDisruptionBudget: {maxUnavailable: 0}}}
