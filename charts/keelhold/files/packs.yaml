# What the pack of each file in policies/owners guards: the kinds that have `rollingOut` there, and their plural names.
# A test keeps this file, those files and values.schema.json in step.
argo-rollouts:
  - {group: argoproj.io, kind: Rollout, resource: rollouts}
cloudnative-pg:
  - {group: postgresql.cnpg.io, kind: Cluster, resource: clusters}
crunchy:
  - {group: postgres-operator.crunchydata.com, kind: PostgresCluster, resource: postgresclusters}
deployment-config:
  - {group: apps.openshift.io, kind: DeploymentConfig, resource: deploymentconfigs}
eck:
  - {group: elasticsearch.k8s.elastic.co, kind: Elasticsearch, resource: elasticsearches}
kubevirt:
  - {group: kubevirt.io, kind: VirtualMachine, resource: virtualmachines}
longhorn:
  - {group: longhorn.io, kind: Volume, resource: volumes}
openkruise:
  - {group: apps.kruise.io, kind: CloneSet, resource: clonesets}
  - {group: apps.kruise.io, kind: StatefulSet, resource: statefulsets}
  - {group: apps.kruise.io, kind: DaemonSet, resource: daemonsets}
percona:
  - {group: pxc.percona.com, kind: PerconaXtraDBCluster, resource: perconaxtradbclusters}
  - {group: psmdb.percona.com, kind: PerconaServerMongoDB, resource: perconaservermongodbs}
  - {group: pgv2.percona.com, kind: PerconaPGCluster, resource: perconapgclusters}
strimzi:
  - {group: kafka.strimzi.io, kind: Kafka, resource: kafkas}
zalando:
  - {group: acid.zalan.do, kind: postgresql, resource: postgresqls}
