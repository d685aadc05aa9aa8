apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: zalando-postgresql
spec:
  resource: {apiVersion: acid.zalan.do/v1, kind: postgresql}
  guarded: false
  operators:
    - name: the Zalando operator
      images: ["*/zalando/postgres-operator", "*/acid/postgres-operator"]
  pods:
    selector: {matchLabels: {application: spilo}}
    nameLabel: cluster-name
    role: {labels: [spilo-role], primary: master, replica: replica}
  budgets:
    - selects: {application: spilo, spilo-role: master}
    - selects: {application: spilo, critical-operation: "true"}
  drain:
    - when: pod.primary && size(peers) == 0
      then: Release
      help: Set spec.numberOfInstances to 2 or more
    - when: pod.primary
      then: Switch
      cause: no replica can take over from the master
      help: Repair a replica, and then cordon the node anew
