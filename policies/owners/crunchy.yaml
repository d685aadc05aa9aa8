# Read, not run: CrunchyData/postgres-operator 0fbac3062d (6.0.3): internal/controller/postgrescluster/{instance,
# pod_disruption_budget}.go, internal/naming/{labels,names}.go, pkg/apis/postgres-operator.crunchydata.com/v1beta1.
# The operator has no part in a drain: Patroni fails over when the primary ends.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: crunchy-postgres
spec:
  resource: {apiVersion: postgres-operator.crunchydata.com/v1beta1, kind: PostgresCluster}
  guarded: false
  rollingOut: object.?status.?instances.orValue([]).exists(s, s.?updatedReplicas.orValue(0) < s.?replicas.orValue(0))
  pods:
    role: {labels: [postgres-operator.crunchydata.com/role], primary: master, replica: replica}
    # Each instance has its own StatefulSet. Queries go on without the backups' repository.
    dispensable: >-
      pod.labels[?'postgres-operator.crunchydata.com/role'].orValue('') == 'pgbouncer' ?
        peers.exists(p, p.ready && p.labels[?'postgres-operator.crunchydata.com/role'].orValue('') == 'pgbouncer') :
      !pod.primary && !('postgres-operator.crunchydata.com/instance-set' in pod.labels) ||
        peers.exists(p, p.ready && 'postgres-operator.crunchydata.com/instance-set' in p.labels)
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
