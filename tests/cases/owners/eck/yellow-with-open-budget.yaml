# The user's podDisruptionBudget lets a pod go that may have a shard's only copy.
# run: rehearse drain n1 --from yellow-with-open-budget.yaml
# want: {"workload": "shop/logs-es-main", "outcome": ["gap"], "says": "last copy"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: logs, namespace: shop, uid: elasticsearch-logs}, spec: {nodeSets: [{name: main, count: 3}]}, status: {health: yellow}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: logs-es-main, namespace: shop, uid: statefulset-logs-es-main, ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: logs, uid: elasticsearch-logs, controller: true}]}, spec: {replicas: 3, selector: {matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-main, elasticsearch.k8s.elastic.co/node-master: 'true', elasticsearch.k8s.elastic.co/node-data: 'true'}}, template: {metadata: {labels: {elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-main, elasticsearch.k8s.elastic.co/node-master: 'true', elasticsearch.k8s.elastic.co/node-data: 'true'}}, spec: {containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: logs-es-main-0, namespace: shop, labels: {elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-main, elasticsearch.k8s.elastic.co/node-master: 'true', elasticsearch.k8s.elastic.co/node-data: 'true'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: logs-es-main, uid: statefulset-logs-es-main, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: logs-es-main-1, namespace: shop, labels: {elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-main, elasticsearch.k8s.elastic.co/node-master: 'true', elasticsearch.k8s.elastic.co/node-data: 'true'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: logs-es-main, uid: statefulset-logs-es-main, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: logs-es-main-2, namespace: shop, labels: {elasticsearch.k8s.elastic.co/cluster-name: logs, elasticsearch.k8s.elastic.co/statefulset-name: logs-es-main, elasticsearch.k8s.elastic.co/node-master: 'true', elasticsearch.k8s.elastic.co/node-data: 'true'}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: logs-es-main, uid: statefulset-logs-es-main, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: logs-es-default, namespace: shop, ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: logs, uid: elasticsearch-logs, controller: true}]}, spec: {minAvailable: 2, selector: {matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: logs}}}}
