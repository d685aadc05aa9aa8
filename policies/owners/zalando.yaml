# Read, not run: zalando/postgres-operator a7aaad0a0b (2.0.1): pkg/controller/node.go, pkg/cluster/{pod,k8sres,util}.go,
# manifests/postgres-operator.yaml, charts/postgres-operator.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: zalando-postgresql
spec:
  resource: {apiVersion: acid.zalan.do/v1, kind: postgresql}
  guarded: false
  rollingOut: object.?status.?PostgresClusterStatus.orValue('') == 'Updating'
  operators:
    # Crunchy's image is also called postgres-operator, so a mirrored one is found by its labels.
    - name: the Zalando operator
      images: ["*zalando/postgres-operator", "*/acid/postgres-operator"]
      selectors:
        - matchLabels: {name: postgres-operator}
        - matchLabels: {app.kubernetes.io/name: postgres-operator}
          matchExpressions: [{key: postgres-operator.crunchydata.com/control-plane, operator: DoesNotExist}]
  # By default nothing has an owner reference.
  pods:
    selector: {matchLabels: {application: spilo}}
    nameLabel: cluster-name
    role: {labels: [spilo-role], primary: master, replica: replica}
  budgets:
    - selects: {application: spilo, critical-operation: "true"}
      help: Wait until the bootstrap or the major upgrade has ended
    - selects: {application: spilo, spilo-role: master}
    # With pdb_master_label_selector off, it covers all of a cluster's pods.
    - names: ["postgres-*-pdb"]
      selects: {application: spilo}
      help: Repair the replicas, or raise spec.numberOfInstances
  drain:
    - when: pod.primary && size(peers) == 0
      then: Release
      help: Set spec.numberOfInstances to 2 or more
      note: The Zalando operator deletes a lone master itself when its node is cordoned, whatever its budget says
    - when: pod.primary && peers.exists(p, p.ready) && size(object.?spec.?maintenanceWindows.orValue([])) > 0
      then: Unknown
      cause: outside spec.maintenanceWindows the operator only schedules the switchover, and the master stays until then
      help: Drain within spec.maintenanceWindows, or switch over first with patronictl
    - when: pod.primary
      then: Switch
      cause: no replica is running on an open node to take over from the master
      help: >-
        Repair a replica, or raise spec.numberOfInstances. Then uncordon the node and drain it again, since the operator
        acts on a new cordon
