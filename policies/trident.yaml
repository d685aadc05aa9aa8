# A pack: turn it on with the chart value `packs={trident}`.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: trident-orchestrator
spec:
  resource: {apiVersion: trident.netapp.io/v1, kind: TridentOrchestrator}
  # "Updating" is set only when Kubernetes changes version. A Trident upgrade stays "Installed",
  # and shows only in the workloads that the resource owns.
  rollingOut: object.?status.?status.orValue('') == 'Updating'
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: trident
spec:
  exemptions:
    - match: {owners: [TridentOrchestrator.trident.netapp.io]}
      rules: [single-replica-recreate]
      reason: TridentOrchestrator has no field for replicas or strategy, and two controllers must never run
    # The operator has replaced the service account by then, and each retry would replace it again.
    - match: {owners: [TridentOrchestrator.trident.netapp.io]}
      rules: [delete-during-rollout]
      reason: the Trident operator upgrades by deleting, and cannot recover from a refusal half-way
