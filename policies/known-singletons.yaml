# A pack: turn it on with the chart value `packs={known-singletons}`, or `--pack known-singletons`.
# It accepts the well-known controllers that have no safe alternative to one replica and Recreate.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: known-singletons
spec:
  exemptions:
    - match: {images: ["*netapp/trident", "*/trident"]}
      rules: [single-replica-recreate]
      reason: Trident's controller keeps its state in memory, and a second one rolls back the first one's volume operations
    - match: {images: ["*netapp/trident-operator", "*/trident-operator"]}
      rules: [single-replica-recreate]
      reason: the Trident operator has no election, and only one may run in a cluster
    - match: {images: ["*rook/ceph"], names: ["*operator*"]}
      rules: [single-replica-recreate]
      reason: the Rook operator has leader election turned off in its code
    - match: {images: ["*fluxcd/source-controller", "*fluxcd/source-watcher"]}
      rules: [single-replica-recreate]
      reason: only the leader becomes Ready, so a rolling update would never finish
    - match: {images: ["*external-dns/external-dns"]}
      rules: [single-replica-recreate]
      reason: ExternalDNS has no election, and two copies would both write the same records
    - match: {images: ["*argoproj/argocd"], names: ["*notifications-controller"]}
      rules: [single-replica-recreate]
      reason: Argo CD's notifications controller has no election, so two copies would each send every notification
    - match: {images: ["*calico/kube-controllers"]}
      rules: [single-replica-recreate]
      reason: Calico's controllers allow only one active instance
    - match: {images: ["*velero/velero"]}
      rules: [single-replica-recreate]
      reason: a starting Velero server fails the backups and restores that are in progress
    - match: {images: ["*sig-storage/hostpathplugin"]}
      rules: [single-replica-recreate]
      reason: its volumes are directories on the node that its one pod runs on
