apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: cloudnative-pg
spec:
  resource: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}
  guarded: false
  operators:
    - name: the CloudNativePG operator
      images: ["*/cloudnative-pg"]
      selectors: [{matchLabels: {app.kubernetes.io/name: cloudnative-pg}}]
  pods:
    remade: SameName
    scale: spec.instances
    role: {labels: [cnpg.io/instanceRole, role], primary: primary, replica: replica}
  drain:
    - when: pod.primary
      then: Switch
      cause: no replica can take over from the primary
      help: Set spec.instances to 2 or more, or set spec.enablePDB to false and accept a gap
  blocksDrains:
    - when: object.?spec.?instances.orValue(1) == 1 && object.?spec.?enablePDB.orValue(true)
      path: spec.instances
      cause: its only instance has no replica to hand over to, and the operator's budget keeps it on its node
      help: Set spec.instances to 2 or more, or set spec.enablePDB to false and accept a gap
