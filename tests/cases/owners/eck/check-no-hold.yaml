# Neither one node nor three masters hold a drain.
# run: check --fail-on warn check-no-hold.yaml
# want: {"exit": 0, "never": "disruption-budget"}
---
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: one, namespace: shop, uid: elasticsearch-one}, spec: {nodeSets: [{name: main, count: 1}]}}
---
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: three, namespace: shop, uid: elasticsearch-three}, spec: {nodeSets: [{name: master, count: 3, config: {node.roles: [master]}}, {name: data, count: 2, config: {node.roles: [data, ingest]}}]}}
