# Read, not run: rook/rook d0c3b9ce6d (after 1.20), under pkg/operator/ceph: disruption/clusterdisruption/{osd,pools}.go,
# cluster/{mon,mgr}/drain.go, cluster/osd/labels.go, cluster/nodedaemon/reconcile.go.
# The pack `rook` says when a CephCluster is rolling out.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: rook-ceph-cluster
spec:
  resource: {apiVersion: ceph.rook.io/v1, kind: CephCluster}
  guarded: false
  operators:
    # The toolbox runs its image too.
    - name: the Rook operator
      selectors: [{matchLabels: {app: rook-ceph-operator}}]
  pods:
    # Exporters and crash collectors serve only their own node.
    dispensable: >-
      pod.labels.app == 'rook-ceph-mon' ?
        [peers.filter(p, p.labels.app == 'rook-ceph-mon').map(p, p.ready)].all(mons,
          size(mons.filter(ready, ready)) * 2 > size(mons) + 1) :
      pod.labels.app == 'rook-ceph-mgr' ? peers.exists(p, p.labels.app == 'rook-ceph-mgr' && p.ready) :
      pod.labels.app != 'rook-ceph-osd' ||
        !related.?pools.orValue([]).exists(pool, pool.spec.?replicated.?size.orValue(0) == 1 ||
          pool.spec.?failureDomain.orValue('') == 'osd') &&
        [related.?pools.orValue([]).map(pool, pool.spec.?failureDomain.orValue('host'))].all(levels,
          ['topology-location-' + (size(levels) > 0 && levels.all(l, l == levels[0]) ? levels[0] : 'host')].all(domain,
            [peers.filter(p, p.labels.app == 'rook-ceph-osd').map(p,
              {'ready': p.ready, 'near': p.labels[?domain].orValue('') == pod.labels[?domain].orValue('none')})].all(osds,
              osds.exists(o, !o.near) && osds.all(o, o.ready || o.near) &&
              (osds.exists(o, !o.ready) || !object.?status.?ceph.?details.?PG_DEGRADED.hasValue()))))
  budgets:
    - names: [rook-ceph-mon-pdb]
      help: Bring every mon back into quorum before you drain another node
    - names: [rook-ceph-mgr-pdb]
      help: Repair the other mgr, or give it a node
  related:
    pools:
      resource: {apiVersion: ceph.rook.io/v1, kind: CephBlockPool}
  drain:
    - when: pod.labels.app != 'rook-ceph-osd'
      then: Budget
    - when: >-
        object.?status.?ceph.?details.?PG_DEGRADED.hasValue() ||
        object.?status.?ceph.?details.?PG_AVAILABILITY.hasValue()
      then: Budget
      cause: Rook keeps these OSDs until the placement groups are clean, and Ceph reports
      detail: object.status.ceph.health
      help: >-
        Repair the OSDs that are down, or return their node, and let Ceph recover. To stop more OSDs now can take away
        the last copy of some data
    # Once one OSD is down, Rook opens its whole failure domain and closes the others.
    - when: >-
        [related.?pools.orValue([]).map(pool, pool.spec.?failureDomain.orValue('host'))].all(levels,
          ['topology-location-' + (size(levels) > 0 && levels[0] != 'osd' && levels.all(l, l == levels[0]) ? levels[0] : 'host')].all(domain,
            peers.all(p, p.ready || p.labels.app != 'rook-ceph-osd' ||
              p.labels[?domain].orValue('') == pod.labels[?domain].orValue('none'))))
      then: Release
      help: Keep each pool's copies on several nodes, with spec.replicated.size 3 and spec.failureDomain host
    - then: Budget
      cause: Rook lets only one failure domain be down at a time, and waits for
      detail: peers.filter(p, !p.ready && p.labels.app == 'rook-ceph-osd').map(p, p.name)
      help: >-
        Drain one failure domain at a time, and bring its OSDs back before the next. Rook enforces that while
        spec.disruptionManagement.managePodBudgets is true
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: rook-ceph-filesystem
spec:
  resource: {apiVersion: ceph.rook.io/v1, kind: CephFilesystem}
  guarded: false
  pods:
    # Each MDS has its own Deployment, and half of them stand by.
    dispensable: size(peers.filter(p, p.ready)) * 2 > size(peers)
  budgets:
    - names: ["rook-ceph-mds-*"]
      help: Repair the other MDS, or give it a node that spec.metadataServer.placement allows
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: rook-ceph-object-store
spec:
  resource: {apiVersion: ceph.rook.io/v1, kind: CephObjectStore}
  guarded: false
  pods: {}
  budgets:
    - names: ["rook-ceph-rgw-*"]
      help: Repair the other gateway, or give it a node that spec.gateway.placement allows
