# ECK, 3 nodes, green. The budget allows one pod while the cluster is green.
# run: rehearse drain node-1 --from green.yaml
# want: {"finishes": true, "says": "catalog", "never": "(?i)\\b(set|edit|lower|patch|delete)\\b[^\"\\n.;]{0,60}\\b(in|of|on) budget catalog-es|\"outcome\":\\s*\"stuck\"", "outcome": ["safe", "gap"]}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: elastic-system, labels: {kubernetes.io/metadata.name: elastic-system}}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: elastic-operator, namespace: elastic-system, uid: 90f77d70, labels: {control-plane: elastic-operator}}, spec: {replicas: 1, serviceName: elastic-operator, podManagementPolicy: OrderedReady, updateStrategy: {type: RollingUpdate}, selector: {matchLabels: {control-plane: elastic-operator}}, template: {metadata: {labels: {control-plane: elastic-operator}}, spec: {containers: [{name: manager, image: 'docker.elastic.co/eck/eck-operator:3.1.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: elastic-operator-0, namespace: elastic-system, labels: {control-plane: elastic-operator, statefulset.kubernetes.io/pod-name: elastic-operator-0}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: elastic-operator, uid: 90f77d70, controller: true}]}, spec: {nodeName: node-3, containers: [{name: manager, image: 'docker.elastic.co/eck/eck-operator:3.1.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: search, labels: {kubernetes.io/metadata.name: search}}}
---
{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, metadata: {name: catalog, namespace: search, uid: ff6d648d}, spec: {version: 9.1.0, nodeSets: [{name: main, count: 3}]}, status: {health: green, phase: Ready, availableNodes: 3, version: 9.1.0}}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: catalog-es-main, namespace: search, uid: aa3d278d, labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: catalog, elasticsearch.k8s.elastic.co/statefulset-name: catalog-es-main}, ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: catalog, uid: ff6d648d, controller: true}]}, spec: {replicas: 3, serviceName: catalog-es-main, podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}, selector: {matchLabels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: catalog, elasticsearch.k8s.elastic.co/statefulset-name: catalog-es-main}}, template: {metadata: {labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: catalog, elasticsearch.k8s.elastic.co/statefulset-name: catalog-es-main}}, spec: {containers: [{name: elasticsearch, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}]}}, volumeClaimTemplates: [{metadata: {name: elasticsearch-data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 20Gi}}}}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: catalog-es-main-0, namespace: search, labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: catalog, elasticsearch.k8s.elastic.co/statefulset-name: catalog-es-main, statefulset.kubernetes.io/pod-name: catalog-es-main-0}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: catalog-es-main, uid: aa3d278d, controller: true}]}, spec: {nodeName: node-1, containers: [{name: elasticsearch, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}], volumes: [{name: elasticsearch-data, persistentVolumeClaim: {claimName: elasticsearch-data-catalog-es-main-0}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: elasticsearch-data-catalog-es-main-0, namespace: search}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-d20376cd, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-d20376cd}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: search, name: elasticsearch-data-catalog-es-main-0}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-d20376cd}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: catalog-es-main-1, namespace: search, labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: catalog, elasticsearch.k8s.elastic.co/statefulset-name: catalog-es-main, statefulset.kubernetes.io/pod-name: catalog-es-main-1}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: catalog-es-main, uid: aa3d278d, controller: true}]}, spec: {nodeName: node-2, containers: [{name: elasticsearch, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}], volumes: [{name: elasticsearch-data, persistentVolumeClaim: {claimName: elasticsearch-data-catalog-es-main-1}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: elasticsearch-data-catalog-es-main-1, namespace: search}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-0f07e51d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-0f07e51d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: search, name: elasticsearch-data-catalog-es-main-1}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-0f07e51d}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: Pod, metadata: {name: catalog-es-main-2, namespace: search, labels: {common.k8s.elastic.co/type: elasticsearch, elasticsearch.k8s.elastic.co/cluster-name: catalog, elasticsearch.k8s.elastic.co/statefulset-name: catalog-es-main, statefulset.kubernetes.io/pod-name: catalog-es-main-2}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: catalog-es-main, uid: aa3d278d, controller: true}]}, spec: {nodeName: node-3, containers: [{name: elasticsearch, image: 'docker.elastic.co/elasticsearch/elasticsearch:9.1.0'}], volumes: [{name: elasticsearch-data, persistentVolumeClaim: {claimName: elasticsearch-data-catalog-es-main-2}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: elasticsearch-data-catalog-es-main-2, namespace: search}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-d19f143d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-d19f143d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: search, name: elasticsearch-data-catalog-es-main-2}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-d19f143d}}, status: {phase: Bound}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: catalog-es-default, namespace: search, ownerReferences: [{apiVersion: elasticsearch.k8s.elastic.co/v1, kind: Elasticsearch, name: catalog, uid: ff6d648d, controller: true}]}, spec: {minAvailable: 2, selector: {matchLabels: {elasticsearch.k8s.elastic.co/cluster-name: catalog}}}}
