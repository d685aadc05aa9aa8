# One master beside other nodes holds every drain.
# run: check --fail-on warn check-sole-master.yaml
# want: {"rule": "blocking-disruption-budget", "exit": 1, "says": "only one master"}
---
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: logs, namespace: shop, uid: elasticsearch-logs}, spec: {nodeSets: [{name: master, count: 1, config: {node.roles: [master]}}, {name: data, count: 3, config: {node.roles: [data, ingest]}}]}}
