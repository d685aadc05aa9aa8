# Read, not run, all under percona/:
# percona-xtradb-cluster-operator b3b0b10a7c (after 1.19.0): pkg/controller/pxc/controller.go, pkg/apis/pxc/v1/pxc_types.go.
# percona-server-mongodb-operator b15af50030 (after 1.22.0): pkg/controller/perconaservermongodb, pkg/apis/psmdb/v1, pkg/naming.
# percona-postgresql-operator adafb34ff1 (after 3.0.0): pkg/apis/pgv2.percona.com/v2, internal/naming/labels.go.
# These operators have no part in a drain.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: percona-xtradb
spec:
  resource: {apiVersion: pxc.percona.com/v1, kind: PerconaXtraDBCluster}
  guarded: false
  rollingOut: >-
    object.?status.?state.orValue('') == 'initializing' &&
    !(object.status.?pxc.?image.orValue('') in ['', object.?spec.?pxc.?image.orValue('')])
  pods: {}
  drain:
    - when: pod.labels[?'app.kubernetes.io/component'].orValue('') in ['haproxy', 'proxysql']
      then: Budget
      help: In spec.haproxy or spec.proxysql, keep a size of 2 or more Ready, with podDisruptionBudget.maxUnavailable at 1
    - then: Budget
      help: >-
        Keep a spec.pxc.size of 3 or more Ready, with spec.pxc.podDisruptionBudget.maxUnavailable at 1. A looser budget
        can cost the quorum
  blocksDrains:
    - when: >-
        object.?spec.?pxc.?podDisruptionBudget.hasValue() && [object.spec.pxc.podDisruptionBudget].exists(b,
          string(b.?maxUnavailable.orValue(1)) in ['0', '0%'] || has(b.minAvailable) &&
          (type(b.minAvailable) == string ? b.minAvailable == '100%' : b.minAvailable >= object.spec.pxc.size))
      path: spec.pxc.podDisruptionBudget
      cause: the budget of its database pods lets none go
      help: Set spec.pxc.podDisruptionBudget to maxUnavailable 1, with a size of 3 or more
    - when: >-
        object.?spec.?haproxy.?enabled.orValue(false) &&
        object.?spec.?haproxy.?podDisruptionBudget.hasValue() && [object.spec.haproxy.podDisruptionBudget].exists(b,
          string(b.?maxUnavailable.orValue(1)) in ['0', '0%'] || has(b.minAvailable) &&
          (type(b.minAvailable) == string ? b.minAvailable == '100%' : b.minAvailable >= object.spec.haproxy.size))
      path: spec.haproxy.podDisruptionBudget
      cause: the budget of its HAProxy pods lets none go
      help: Set spec.haproxy.podDisruptionBudget to maxUnavailable 1, with a size of 2 or more
    - when: >-
        object.?spec.?proxysql.?enabled.orValue(false) &&
        object.?spec.?proxysql.?podDisruptionBudget.hasValue() && [object.spec.proxysql.podDisruptionBudget].exists(b,
          string(b.?maxUnavailable.orValue(1)) in ['0', '0%'] || has(b.minAvailable) &&
          (type(b.minAvailable) == string ? b.minAvailable == '100%' : b.minAvailable >= object.spec.proxysql.size))
      path: spec.proxysql.podDisruptionBudget
      cause: the budget of its ProxySQL pods lets none go
      help: Set spec.proxysql.podDisruptionBudget to maxUnavailable 1, with a size of 2 or more
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: percona-mongodb
spec:
  resource: {apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB}
  guarded: false
  rollingOut: >-
    object.?status.?state.orValue('') == 'initializing' &&
    !(object.status.?mongoImage.orValue('') in ['', object.?spec.?image.orValue('')])
  pods:
    # A replica set needs a majority of its voters, which are in several StatefulSets.
    dispensable: >-
      pod.labels['app.kubernetes.io/component'] in ['mongod', 'cfg', 'arbiter', 'hidden'] ?
        [peers.filter(p, p.labels[?'app.kubernetes.io/component'].orValue('') in ['mongod', 'cfg', 'arbiter', 'hidden'] &&
          p.labels['app.kubernetes.io/replset'] == pod.labels['app.kubernetes.io/replset'])].all(voters,
          size(voters.filter(p, p.ready)) * 2 > size(voters) + 1) :
      pod.labels['app.kubernetes.io/component'] == 'nonVoting' ||
        peers.exists(p, p.ready && p.labels['app.kubernetes.io/component'] == pod.labels['app.kubernetes.io/component'])
  drain:
    - when: pod.labels[?'app.kubernetes.io/component'].orValue('') == 'mongos'
      then: Budget
      help: In spec.sharding.mongos, keep a size of 2 or more Ready, with podDisruptionBudget.maxUnavailable at 1
    - then: Budget
      help: >-
        In spec.replsets or spec.sharding.configsvrReplSet, keep a size of 3 or more Ready, with
        podDisruptionBudget.maxUnavailable at 1. A looser budget can cost the majority
      note: No label shows which MongoDB member is the primary. When that one goes, writes wait for an election
  blocksDrains:
    - when: >-
        object.?spec.?replsets.orValue([]).exists(r, has(r.podDisruptionBudget) && [r.podDisruptionBudget].exists(b,
          string(b.?maxUnavailable.orValue(1)) in ['0', '0%'] || has(b.minAvailable) &&
          (type(b.minAvailable) == string ? b.minAvailable == '100%' : b.minAvailable >= r.size)))
      path: spec.replsets
      cause: the budget of a replica set lets no member go
      help: Set spec.replsets[].podDisruptionBudget to maxUnavailable 1, with a size of 3 or more
---
# A fork of Crunchy's operator. It makes a PostgresCluster, which owns the pods and the budgets.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: percona-postgres
spec:
  resource: {apiVersion: pgv2.percona.com/v2, kind: PerconaPGCluster}
  guarded: false
  rollingOut: >-
    object.?status.?state.orValue('') == 'initializing' &&
    !(object.status.?postgres.?version.orValue(0) in [0, object.?spec.?postgresVersion.orValue(0)])
  pods:
    selector: {matchLabels: {app.kubernetes.io/name: percona-postgresql}}
    nameLabel: postgres-operator.crunchydata.com/cluster
    role: {labels: [postgres-operator.crunchydata.com/role], primary: primary, replica: replica}
    # Each instance has its own StatefulSet. Queries go on without the backups' repository.
    # Before Patroni 4 the primary is labelled master.
    dispensable: >-
      pod.labels[?'postgres-operator.crunchydata.com/role'].orValue('') == 'master' ? false :
      pod.labels[?'postgres-operator.crunchydata.com/role'].orValue('') == 'pgbouncer' ?
        peers.exists(p, p.ready && p.labels[?'postgres-operator.crunchydata.com/role'].orValue('') == 'pgbouncer') :
      !pod.primary && !('postgres-operator.crunchydata.com/instance-set' in pod.labels) ||
        peers.exists(p, p.ready && 'postgres-operator.crunchydata.com/instance-set' in p.labels)
  budgets:
    - names: ["*-set-*", "*-pgbouncer"]
      selects: {postgres-operator.crunchydata.com/cluster: "*"}
  drain:
    - when: pod.labels[?'postgres-operator.crunchydata.com/role'].orValue('') == 'pgbouncer'
      then: Budget
      help: Keep more spec.proxy.pgBouncer.replicas Ready than its minAvailable, and at least 2
    - when: pod.primary && peers.exists(p, p.ready && 'postgres-operator.crunchydata.com/instance-set' in p.labels)
      then: Budget
      help: >-
        Hand over ahead of the drain with spec.patroni.switchover, and keep more spec.instances[].replicas Ready than
        the set's minAvailable
    - then: Budget
      cause: too few of the other instances in its set are Ready
      help: >-
        Keep more spec.instances[].replicas Ready than the set's minAvailable, and at least 2. A minAvailable of 0 lets
        the last copy of the data go
  blocksDrains:
    - when: >-
        object.?spec.?instances.orValue([]).exists(s, has(s.minAvailable) &&
          (type(s.minAvailable) == string ? s.minAvailable == '100%' : s.minAvailable >= s.?replicas.orValue(1)))
      path: spec.instances
      cause: the minAvailable of an instance set asks for all of its replicas
      help: Raise spec.instances[].replicas above the set's minAvailable, which must be less than 100%
