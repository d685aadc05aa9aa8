# Read, not run: longhorn/longhorn-manager 5ddaa369fa (after 1.12): controller/{instance_manager,kubernetes_pdb,node,
# volume_attachment,share_manager,backing_image_manager}_controller.go, datastore/longhorn.go, k8s/pkg/apis/longhorn/v1beta2.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: longhorn-instance-manager
spec:
  resource: {apiVersion: longhorn.io/v1beta2, kind: InstanceManager}
  guarded: false
  operators:
    # Other workloads run its image too.
    - name: longhorn-manager
      selectors: [{matchLabels: {app: longhorn-manager}}]
  pods:
    remade: WhenNodeReturns
    # Each volume with data on this node has a healthy replica on an open one.
    dispensable: &has-other-copies >-
      related.replicas.all(volume,
        volume.exists(r, r.spec.?healthyAt.orValue('') != '' && r.spec.?failedAt.orValue('') == '' &&
          r.spec.nodeID != pod.node && r.spec.nodeID in openNodes) ||
        volume.all(r, r.spec.?nodeID.orValue('') != pod.node ||
          r.spec.?healthyAt.orValue('') + r.spec.?failedAt.orValue('') == ''))
  budgets:
    - names: ["instance-manager-*"]
      selects: {longhorn.io/component: instance-manager}
    - names: [csi-attacher]
      selects: {app: csi-attacher}
      help: Set CSI_ATTACHER_REPLICA_COUNT of longhorn-driver-deployer to 2 or more
    - names: [csi-provisioner]
      selects: {app: csi-provisioner}
      help: Set CSI_PROVISIONER_REPLICA_COUNT of longhorn-driver-deployer to 2 or more
  related:
    replicas:
      resource: {apiVersion: longhorn.io/v1beta2, kind: Replica}
      nodeField: spec.nodeID
      groupBy: spec.volumeName
    attached:
      resource: {apiVersion: longhorn.io/v1beta2, kind: Volume}
      nodeField: status.currentNodeID
    attachments:
      resource: {apiVersion: longhorn.io/v1beta2, kind: VolumeAttachment}
    drainPolicy:
      resource: {apiVersion: longhorn.io/v1beta2, kind: Setting}
      names: [node-drain-policy]
    detachWhenCordoned:
      resource: {apiVersion: longhorn.io/v1beta2, kind: Setting}
      names: [detach-manually-attached-volumes-when-cordoned]
  drain:
    # The attachments of the whole cluster are read only for a volume that no pod uses.
    - when: >-
        related.?attached.orValue([]).exists(v, size(v.status.?kubernetesStatus.?workloadsStatus.orValue([])) == 0 ||
          v.status.kubernetesStatus.?lastPodRefAt.orValue('') != '') &&
        !related.?detachWhenCordoned.orValue([]).exists(s, s.value == 'true') &&
        related.?attachments.orValue([]).exists(a, a.spec.?attachmentTickets.orValue({}).exists(id,
          a.spec.attachmentTickets[id].type == 'longhorn-api' && a.spec.attachmentTickets[id].nodeID == pod.node))
      then: Hold
      cause: a volume was attached to the node by hand
      help: Detach it, or set the Setting detach-manually-attached-volumes-when-cordoned to true
    - when: >-
        related.?attached.orValue([]).exists(v, v.status.?kubernetesStatus.?lastPodRefAt.orValue('') == '' &&
          v.status.?kubernetesStatus.?workloadsStatus.orValue([]).exists(w, w.?workloadType.orValue('') == 'DaemonSet'))
      then: Hold
      cause: a volume stays attached for a DaemonSet's pod, which a drain does not evict
      help: Take that pod off the node first, through its DaemonSet's nodeSelector
    - when: size(related.replicas) > 0 && related.?drainPolicy.orValue([]).exists(s, s.value == 'block-for-eviction')
      then: Unknown
      cause: Longhorn first moves every replica off the node, and each needs a disk with room on a node that has no replica of its volume
      help: Keep a spare node, or set the Setting node-drain-policy to block-for-eviction-if-contains-last-replica
    - when: *has-other-copies
      then: Release
    - when: related.?drainPolicy.orValue([]).exists(s, s.value == 'block-for-eviction-if-contains-last-replica')
      then: Unknown
      cause: Longhorn first needs a disk with room on another node for a volume's last healthy replica
      detail: &last-copies >-
        related.replicas.filter(volume,
          !volume.exists(r, r.spec.?healthyAt.orValue('') != '' && r.spec.?failedAt.orValue('') == '' &&
            r.spec.nodeID != pod.node && r.spec.nodeID in openNodes) &&
          volume.exists(r, r.spec.?nodeID.orValue('') == pod.node &&
            r.spec.?healthyAt.orValue('') + r.spec.?failedAt.orValue('') != '')
        ).map(volume, volume[0].spec.volumeName)
      help: Raise the Volume's spec.numberOfReplicas, and wait until it is healthy
    # A replica stops when its volume detaches, as those attached to this node do.
    - when: >-
        related.?drainPolicy.orValue([]).exists(s, s.value == 'always-allow' ||
          s.value == 'allow-if-replica-is-stopped' && related.replicas.all(volume,
            related.attached.exists(v, v.metadata.name == volume[0].spec.volumeName) ||
            volume.all(r, r.spec.?nodeID.orValue('') != pod.node || r.?status.?currentState.orValue('') == 'stopped') ||
            volume.exists(r, r.spec.?healthyAt.orValue('') != '' && r.spec.?failedAt.orValue('') == '' &&
              r.spec.nodeID != pod.node && r.spec.nodeID in openNodes)))
      then: Release
      help: >-
        Raise the Volume's spec.numberOfReplicas, and set the Setting node-drain-policy back to
        block-if-contains-last-replica
      note: Longhorn's node-drain-policy lets a volume's last healthy replica go. Its data is lost if the node does not return
    - then: Hold
      cause: the node has the last healthy replica of a volume
      detail: *last-copies
      help: >-
        Raise the Volume's spec.numberOfReplicas and wait until it is healthy, or uncordon a node that has another
        replica. With the Setting node-drain-policy at block-for-eviction-if-contains-last-replica, Longhorn copies it first
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: longhorn-share-manager
spec:
  resource: {apiVersion: longhorn.io/v1beta2, kind: ShareManager}
  guarded: false
  operators: [{name: longhorn-manager, selectors: [{matchLabels: {app: longhorn-manager}}]}]
  pods: {remade: SameName}
  drain:
    - then: Budget
      help: Longhorn runs one server for a ReadWriteMany volume. Drain its node when the volume's clients can wait
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: longhorn-backing-image-manager
spec:
  resource: {apiVersion: longhorn.io/v1beta2, kind: BackingImageManager}
  guarded: false
  pods: {remade: SameNode, dispensable: "true"}
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: longhorn-volume
spec:
  resource: {apiVersion: longhorn.io/v1beta2, kind: Volume}
  guarded: false
  rollingOut: >-
    object.?status.?currentImage.orValue('') != '' && object.?spec.?image.orValue('') != object.status.currentImage
