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
    # Mons need a majority. An OSD needs clean data and the OSDs of the other failure domains, as in the rules below.
    # Exporters and crash collectors serve only their own node.
    dispensable: >-
      pod.labels.app == 'rook-ceph-mon' ?
        [peers.filter(p, p.labels.app == 'rook-ceph-mon')].all(mons, size(mons.filter(p, p.ready)) * 2 > size(mons) + 1) :
      pod.labels.app == 'rook-ceph-mgr' ? peers.exists(p, p.labels.app == 'rook-ceph-mgr' && p.ready) :
      pod.labels.app != 'rook-ceph-osd' ||
        !related.?pools.orValue([]).exists(x, x.spec.?replicated.?size.orValue(0) == 1 || x.spec.?failureDomain.orValue('') == 'osd') &&
        !related.?filesystems.orValue([]).exists(x,
          x.spec.?metadataPool.?replicated.?size.orValue(0) == 1 || x.spec.?metadataPool.?failureDomain.orValue('') == 'osd' ||
          x.spec.?dataPools.orValue([]).exists(d, d.?replicated.?size.orValue(0) == 1 || d.?failureDomain.orValue('') == 'osd')) &&
        !related.?stores.orValue([]).exists(x,
          x.spec.?metadataPool.?replicated.?size.orValue(0) == 1 || x.spec.?metadataPool.?failureDomain.orValue('') == 'osd' ||
          x.spec.?dataPool.?replicated.?size.orValue(0) == 1 || x.spec.?dataPool.?failureDomain.orValue('') == 'osd') &&
        (!object.?status.?ceph.?details.?PG_DEGRADED.hasValue() ||
          !pod.ready || peers.exists(p, !p.ready && p.labels.app == 'rook-ceph-osd')) &&
        peers.exists(p, p.ready && p.labels.app == 'rook-ceph-osd' &&
          p.labels['topology-location-host'] != pod.labels['topology-location-host']) &&
        [related.?pools.orValue([]).map(x, x.spec.?failureDomain.orValue('')) +
         related.?filesystems.orValue([]).map(x, x.spec.?metadataPool.?failureDomain.orValue('')) +
         related.?stores.orValue([]).map(x, x.spec.?dataPool.?failureDomain.orValue(''))].all(domains,
          peers.all(p, p.ready || p.labels.app != 'rook-ceph-osd' ||
            p.labels['topology-location-host'] == pod.labels['topology-location-host'] ||
            p.node != '' && !p.cordoned && object.status.ceph.health == 'HEALTH_OK' ||
            size(domains) > 0 &&
              (domains.all(d, d == 'zone') && p.labels['topology-location-zone'] == pod.labels['topology-location-zone'] ||
               domains.all(d, d == 'rack') && p.labels['topology-location-rack'] == pod.labels['topology-location-rack'])))
  budgets:
    - names: [rook-ceph-mon-pdb, rook-ceph-mgr-pdb]
  related:
    pools:
      resource: {apiVersion: ceph.rook.io/v1, kind: CephBlockPool}
    filesystems:
      resource: {apiVersion: ceph.rook.io/v1, kind: CephFilesystem}
    stores:
      resource: {apiVersion: ceph.rook.io/v1, kind: CephObjectStore}
  drain:
    - when: pod.labels.app == 'rook-ceph-mon'
      then: Budget
      help: Keep a spec.mon.count of 3 or more on different nodes, and bring every mon back into quorum before you drain another
    - when: pod.labels.app == 'rook-ceph-mgr'
      then: Budget
      help: Keep a spec.mgr.count of 2 Ready on different nodes
    - when: pod.labels.app != 'rook-ceph-osd'
      then: Budget
    - when: >-
        object.?status.?ceph.?health.orValue('') != 'HEALTH_OK' &&
        (!object.?status.?ceph.?details.hasValue() || object.status.ceph.details.exists(check,
          check in ['PG_DEGRADED', 'PG_AVAILABILITY', 'PG_DAMAGED', 'PG_BACKFILL_FULL', 'PG_RECOVERY_FULL', 'OBJECT_MISPLACED']))
      then: Budget
      cause: Rook keeps these OSDs until the placement groups are clean. Ceph reports
      detail: object.status.ceph.health
      help: >-
        Repair the OSDs that are down, or return their node, and let Ceph recover. To stop more OSDs now can take away
        the last copy of some data
    # Once one OSD is down, Rook opens its whole failure domain, the smallest that a pool names, and closes the others.
    # An OSD that is down on an open node of a healthy cluster holds no data.
    - when: >-
        [related.?pools.orValue([]).map(x, x.spec.?failureDomain.orValue('')) +
         related.?filesystems.orValue([]).map(x, x.spec.?metadataPool.?failureDomain.orValue('')) +
         related.?stores.orValue([]).map(x, x.spec.?dataPool.?failureDomain.orValue(''))].all(domains,
          peers.all(p, p.ready || p.labels.app != 'rook-ceph-osd' ||
            p.labels['topology-location-host'] == pod.labels['topology-location-host'] ||
            p.node != '' && !p.cordoned && object.status.ceph.health == 'HEALTH_OK' ||
            size(domains) > 0 &&
              (domains.all(d, d == 'zone') && p.labels['topology-location-zone'] == pod.labels['topology-location-zone'] ||
               domains.all(d, d == 'rack') && p.labels['topology-location-rack'] == pod.labels['topology-location-rack'])))
      then: Release
      help: >-
        Keep the data on several nodes, with replicated.size 3 and failureDomain host in each CephBlockPool, and in the
        pools of each CephFilesystem and CephObjectStore
    - then: Budget
      cause: Rook lets only one failure domain be down at a time. It waits for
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
