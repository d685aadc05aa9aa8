# Read, not run: elastic/cloud-on-k8s 7b93383d8e (after 3.5.0): pkg/controller/elasticsearch/pdb/reconcile_{default,with_roles}.go,
# pkg/controller/elasticsearch/label/label.go, pkg/apis/elasticsearch/v1/status.go.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: eck-elasticsearch
spec:
  resource: {apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch}
  guarded: false
  # A cluster that never started is ApplyingChanges too.
  rollingOut: >-
    object.?status.?phase.orValue('') in ['ApplyingChanges', 'MigratingData'] && object.status.?availableNodes.orValue(0) > 0
  pods:
    # Each node set has its own StatefulSet. Masters need a majority, and data a green cluster and another pod of its tier.
    dispensable: >-
      peers.exists(p, p.ready) &&
      (pod.labels[?'elasticsearch.k8s.elastic.co/node-master'].orValue('') != 'true' ||
        [peers.filter(p, p.labels[?'elasticsearch.k8s.elastic.co/node-master'].orValue('') == 'true')].all(masters,
          size(masters.filter(p, p.ready)) * 2 > size(masters) + 1)) &&
      ['elasticsearch.k8s.elastic.co/node-data', 'elasticsearch.k8s.elastic.co/node-data_content',
       'elasticsearch.k8s.elastic.co/node-data_hot', 'elasticsearch.k8s.elastic.co/node-data_warm',
       'elasticsearch.k8s.elastic.co/node-data_cold'].all(tier,
        pod.labels[?tier].orValue('') != 'true' ||
          peers.exists(p, p.ready && p.labels[?tier].orValue('') == 'true') && object.?status.?health.orValue('') == 'green')
  drain:
    - when: >-
        ['elasticsearch.k8s.elastic.co/node-master', 'elasticsearch.k8s.elastic.co/node-data',
         'elasticsearch.k8s.elastic.co/node-ingest'].exists(role,
          size((peers + [pod]).filter(p, p.labels[?role].orValue('') == 'true')) == 1)
      then: Budget
      cause: ECK lets no pod go while the cluster has only one master, data or ingest node
      help: &add-nodes Raise spec.nodeSets[].count to 3 master nodes, and 2 or more data and ingest nodes
    - then: Budget
      cause: ECK lets a pod go only while the others are Ready and the cluster is green. Its health
      detail: object.?status.?health.orValue('unknown')
      help: >-
        Get every pod Ready and every shard assigned, which may take a higher spec.nodeSets[].count. A looser
        spec.podDisruptionBudget can take away the last copy of a shard
  blocksDrains:
    - when: >-
        !object.?spec.?podDisruptionBudget.hasValue() &&
        [object.?spec.?nodeSets.orValue([]).filter(s, s.?count.orValue(0) > 0)].all(sets,
          size(sets) > 1 && ['master', 'data', 'ingest'].exists(role,
            sets.filter(s, role in s.?config.orValue({})[?'node.roles'].or(s.?config.?node.?roles).orValue([role]))
              .map(s, s.count) == [1]))
      path: spec.nodeSets
      cause: without an Enterprise licence, ECK lets no pod go while the cluster has only one master, data or ingest node
      help: *add-nodes
