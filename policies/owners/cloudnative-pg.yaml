# Read, not run: cloudnative-pg/cloudnative-pg a95a534dbe (after 1.30.0): internal/controller/{replicas,cluster_create}.go,
# pkg/specs/poddisruptionbudget.go, api/v1/{cluster_types,base_funcs}.go, config/manager/manager.yaml.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: cloudnative-pg
spec:
  resource: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}
  guarded: false
  rollingOut: >-
    object.?status.?phase.orValue('') in
      ['Upgrading cluster', 'Upgrading Postgres major version', 'Online upgrade in progress', 'Switchover in progress']
  operators:
    - name: the CloudNativePG operator
      images: ["*/cloudnative-pg"]
      selectors: [{matchLabels: {app.kubernetes.io/name: cloudnative-pg}}]
  pods:
    remade: SameName
    scale: spec.instances
    role: {labels: [cnpg.io/instanceRole, role], primary: primary, replica: replica}
  drain:
    - when: pod.primary && size(peers) == 0
      then: Budget
      cause: &alone its only instance has no replica to hand over to
      help: &add-instance >-
        Set spec.instances to 2 or more. With spec.enablePDB false the drain goes on, but the database is down until
        its only instance is back
    # The operator waits for every replica, unless one has failed. A Pending pod counts as failed; a crashing one does not.
    - when: >-
        pod.primary && peers.exists(p, !p.ready || p.node == pod.node) && peers.all(p, p.node != '') &&
        size(object.?status.?instancesStatus.?failed.orValue([])) == 0
      then: Budget
      cause: the operator switches over only when every replica is Ready on another node. It waits for
      detail: peers.filter(p, !p.ready || p.node == pod.node).map(p, p.name)
      help: Repair the replica first. Leave spec.enablePDB on, since the primary may hold the only current copy of the data
    - when: pod.primary
      then: Switch
      cause: no replica is Ready on an open node to take over from the primary
      help: >-
        Keep a replica Ready on an open node, which may take more spec.instances. Keep spec.enablePDB true, so that the
        primary stays until it has handed over
    - then: Budget
      cause: only one replica may be away at a time. Not Ready
      detail: peers.filter(p, !p.ready).map(p, p.name)
      help: Repair that replica, or uncordon the node that holds its volume, before you drain another node
  blocksDrains:
    - when: >-
        object.?spec.?instances.orValue(1) == 1 && object.?spec.?enablePDB.orValue(true) &&
        !(object.?spec.?nodeMaintenanceWindow.?inProgress.orValue(false) &&
          object.?spec.?nodeMaintenanceWindow.?reusePVC.orValue(true))
      path: spec.instances
      cause: *alone
      help: *add-instance
