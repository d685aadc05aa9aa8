# A pack: turn it on with the chart value `packs={rook}`. Its gates protect only with `failurePolicy: Fail`.
# They are a second line behind Rook's own checks, against restart loops and hand edits, and are set
# so that Rook's own requests pass.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: ceph-cluster
spec:
  resource: {apiVersion: ceph.rook.io/v1, kind: CephCluster}
  # The phase is Progressing at every reconcile, so an upgrade is told by the image in force.
  rollingOut: >-
    object.?status.?phase.orValue('') == 'Progressing' &&
    object.?status.?version.?image.orValue('') != '' &&
    object.status.version.image != object.spec.cephVersion.image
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
    - name: Ceph is not in HEALTH_ERR
      expression: >-
        owner.?spec.?continueUpgradeAfterChecksEvenIfNotHealthy.orValue(false) ||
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
        owner.status.ceph.health != 'HEALTH_ERR'
