# A pack: turn it on with the chart value `packs={rook}`. Its gates protect only with `failurePolicy: Fail`.
# They are a second line behind Rook's own checks, against restart loops and hand edits, and are set
# so that Rook's own requests pass.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: ceph-cluster
spec:
  resource: {apiVersion: ceph.rook.io/v1, kind: CephCluster}
  # The phase is Progressing at every reconcile, and status.version.image is set before any daemon is touched.
  # For the rest of an upgrade, the daemons report more than one version.
  rollingOut: >-
    size(object.?status.?ceph.?versions.?overall.orValue({})) > 1 ||
    (object.?status.?phase.orValue('') == 'Progressing' &&
     object.?status.?version.?image.orValue('') != '' &&
     object.status.version.image != object.spec.cephVersion.image)
---
apiVersion: keelhold.dev/v1
kind: Gate
metadata:
  name: ceph-mons
spec:
  match:
    selector:
      matchLabels: {app: rook-ceph-mon}
      matchExpressions:
        - {key: mon_canary, operator: DoesNotExist}
  maxInFlight: 1
  skipWhen: owner.?spec.?skipUpgradeChecks.orValue(false)
  # Ceph asks only that a majority stays, so one dead mon of five does not hold the rest.
  requireHealthyGroup: false
  okToStop:
    - name: a majority of mons stays up
      expression: >-
        owner.?spec.?continueUpgradeAfterChecksEvenIfNotHealthy.orValue(false) ||
        (group.filter(mon, mon.healthy).size() - 1) * 2 > group.size()
    # Rook's own updates are often what clears the error, so it holds only others, and not while Rook is at work.
    - name: Ceph is not in HEALTH_ERR
      expression: >-
        owner.?spec.?continueUpgradeAfterChecksEvenIfNotHealthy.orValue(false) ||
        user.startsWith('system:serviceaccount:' + owner.metadata.namespace + ':') ||
        user.endsWith(':rook-ceph-system') ||
        owner.?status.?phase.orValue('') == 'Progressing' ||
        owner.status.ceph.health != 'HEALTH_ERR'
---
apiVersion: keelhold.dev/v1
kind: Gate
metadata:
  name: ceph-osds
spec:
  match:
    selector:
      matchLabels: {app: rook-ceph-osd}
  # Rook updates together up to osdMaxUpdatesInParallel OSDs that Ceph calls safe to stop.
  maxInFlight: 20
  failureDomain: failure-domain
  skipWhen: owner.?spec.?skipUpgradeChecks.orValue(false)
  requireHealthyGroup: false
  okToStop:
    - name: Ceph is not in HEALTH_ERR
      expression: >-
        owner.?spec.?continueUpgradeAfterChecksEvenIfNotHealthy.orValue(false) ||
        user.startsWith('system:serviceaccount:' + owner.metadata.namespace + ':') ||
        user.endsWith(':rook-ceph-system') ||
        owner.?status.?phase.orValue('') == 'Progressing' ||
        owner.status.ceph.health != 'HEALTH_ERR'
    - name: another OSD stays up
      expression: size(inFlight) + 1 < size(group)
    # Rook has asked Ceph which OSDs may stop together. Nobody else has.
    - name: the OSDs in flight share one failure domain
      expression: >-
        user.startsWith('system:serviceaccount:' + member.metadata.namespace + ':') ||
        user.endsWith(':rook-ceph-system') ||
        inFlight.all(osd, osd.labels[?'failure-domain'].orValue('') ==
          member.metadata.labels[?'failure-domain'].orValue('none'))
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: rook
spec:
  exemptions:
    - match:
        owners: [Driver.csi.ceph.io]
      rules: [single-replica-recreate]
      reason: the Ceph CSI operator gives its controller plugin Recreate, and one replica on a cluster of one node
