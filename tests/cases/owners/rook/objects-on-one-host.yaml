# With the failure domain `osd`, all copies of an object may be on one host.
# run: rehearse drain n1 --from objects-on-one-host.yaml
# want: {"workload": "rook-ceph/rook-ceph-osd-0", "outcome": ["down"], "says": "replicated.size"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-operator, namespace: rook-ceph, uid: deployment-rook-ceph-operator}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-operator}}, template: {metadata: {labels: {app: rook-ceph-operator}}, spec: {containers: [{name: main, image: 'rook/ceph:v1.20.6'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-operator-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-operator-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-operator, uid: deployment-rook-ceph-operator, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-operator-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-operator, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-operator-5d8, uid: replicaset-rook-ceph-operator-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'rook/ceph:v1.20.6'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: ceph.rook.io/v1, kind: CephCluster, metadata: {name: ceph, namespace: rook-ceph, uid: cephcluster-ceph}, spec: {disruptionManagement: {managePodBudgets: true}}, status: {ceph: {health: HEALTH_OK}}}
---
{apiVersion: ceph.rook.io/v1, kind: CephObjectStore, metadata: {name: objects, namespace: rook-ceph}, spec: {metadataPool: {replicated: {size: 3}}, dataPool: {failureDomain: osd, replicated: {size: 2}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-osd-0, namespace: rook-ceph, uid: deployment-rook-ceph-osd-0, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephCluster, name: ceph, uid: cephcluster-ceph, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-osd, osd: '0'}}, template: {metadata: {labels: {app: rook-ceph-osd, osd: '0', topology-location-host: n1}}, spec: {containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n1}}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-osd-0-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-osd-0-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-osd-0, uid: deployment-rook-ceph-osd-0, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-osd-0-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-osd, osd: '0', topology-location-host: n1, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-osd-0-5d8, uid: replicaset-rook-ceph-osd-0-5d8, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n1}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-osd-1, namespace: rook-ceph, uid: deployment-rook-ceph-osd-1, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephCluster, name: ceph, uid: cephcluster-ceph, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-osd, osd: '1'}}, template: {metadata: {labels: {app: rook-ceph-osd, osd: '1', topology-location-host: n1}}, spec: {containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n1}}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-osd-1-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-osd-1-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-osd-1, uid: deployment-rook-ceph-osd-1, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-osd-1-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-osd, osd: '1', topology-location-host: n1, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-osd-1-5d8, uid: replicaset-rook-ceph-osd-1-5d8, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n1}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-osd-2, namespace: rook-ceph, uid: deployment-rook-ceph-osd-2, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephCluster, name: ceph, uid: cephcluster-ceph, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-osd, osd: '2'}}, template: {metadata: {labels: {app: rook-ceph-osd, osd: '2', topology-location-host: n2}}, spec: {containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n2}}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-osd-2-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-osd-2-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-osd-2, uid: deployment-rook-ceph-osd-2, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-osd-2-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-osd, osd: '2', topology-location-host: n2, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-osd-2-5d8, uid: replicaset-rook-ceph-osd-2-5d8, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n2}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-osd-3, namespace: rook-ceph, uid: deployment-rook-ceph-osd-3, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephCluster, name: ceph, uid: cephcluster-ceph, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-osd, osd: '3'}}, template: {metadata: {labels: {app: rook-ceph-osd, osd: '3', topology-location-host: n3}}, spec: {containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n3}}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-osd-3-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-osd-3-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-osd-3, uid: deployment-rook-ceph-osd-3, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-osd-3-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-osd, osd: '3', topology-location-host: n3, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-osd-3-5d8, uid: replicaset-rook-ceph-osd-3-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}], nodeSelector: {kubernetes.io/hostname: n3}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: rook-ceph-osd, namespace: rook-ceph, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephCluster, name: ceph, uid: cephcluster-ceph, controller: true}]}, spec: {maxUnavailable: 1, selector: {matchExpressions: [{key: app, operator: In, values: [rook-ceph-osd]}]}}}
