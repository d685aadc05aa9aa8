# With the standby down, the budget keeps the active MDS.
# run: rehearse drain n1 --from mds-standby-down.yaml
# want: {"workload": "rook-ceph/rook-ceph-mds-files-a", "outcome": ["stuck"], "says": "Repair the other MDS"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: ceph.rook.io/v1, kind: CephFilesystem, metadata: {name: files, namespace: rook-ceph, uid: cephfilesystem-files}, spec: {metadataServer: {activeCount: 1, activeStandby: true}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-mds-files-a, namespace: rook-ceph, uid: deployment-rook-ceph-mds-files-a, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephFilesystem, name: files, uid: cephfilesystem-files, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-mds, rook_file_system: files, mds: files-a}}, template: {metadata: {labels: {app: rook-ceph-mds, rook_file_system: files, mds: files-a}}, spec: {containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-mds-files-a-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-mds-files-a-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-mds-files-a, uid: deployment-rook-ceph-mds-files-a, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-mds-files-a-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-mds, rook_file_system: files, mds: files-a, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-mds-files-a-5d8, uid: replicaset-rook-ceph-mds-files-a-5d8, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: rook-ceph-mds-files-b, namespace: rook-ceph, uid: deployment-rook-ceph-mds-files-b, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephFilesystem, name: files, uid: cephfilesystem-files, controller: true}]}, spec: {replicas: 1, selector: {matchLabels: {app: rook-ceph-mds, rook_file_system: files, mds: files-b}}, template: {metadata: {labels: {app: rook-ceph-mds, rook_file_system: files, mds: files-b}}, spec: {containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: rook-ceph-mds-files-b-5d8, namespace: rook-ceph, uid: replicaset-rook-ceph-mds-files-b-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: rook-ceph-mds-files-b, uid: deployment-rook-ceph-mds-files-b, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: rook-ceph-mds-files-b-5d8-a, namespace: rook-ceph, labels: {app: rook-ceph-mds, rook_file_system: files, mds: files-b, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: rook-ceph-mds-files-b-5d8, uid: replicaset-rook-ceph-mds-files-b-5d8, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/ceph/ceph:v19'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: rook-ceph-mds-files, namespace: rook-ceph, ownerReferences: [{apiVersion: ceph.rook.io/v1, kind: CephFilesystem, name: files, uid: cephfilesystem-files, controller: false}]}, spec: {minAvailable: 1, selector: {matchLabels: {rook_file_system: files}}}}
