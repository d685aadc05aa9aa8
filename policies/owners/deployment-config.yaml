# Read, not run: openshift/api 2a3d73913b: apps/v1/{types,consts}.go. A ReplicationController replaces the pods.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openshift-deployment-config
spec:
  resource: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig}
  guarded: false
  rollingOut: >-
    object.?status.?conditions.orValue([]).exists(c, c.type == 'Progressing' && c.?reason.orValue('') in
      ['NewReplicationControllerCreated', 'ReplicationControllerUpdated'])
  pods:
    scale: spec.replicas
    template: spec.template
