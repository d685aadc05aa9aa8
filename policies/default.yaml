# Built into the binary. A document of the same kind and name in your own files replaces the one here.
# Where policies overlap the strictest action wins, so replacing is also the way to loosen a rule.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default
spec:
  match:
    workloads: controllers
  rules:
    single-replica-recreate: deny
    missing-leader-election: fix
    missing-disruption-budget: fix
    delete-during-rollout: deny
    abandoned-lease: fix
    eviction-gap: fix
    rollout-outage: warn
    rollout-deadlock: warn
    unsafe-overlap: warn
    missing-lease-access: warn
    fragile-webhook: warn
    tolerates-cordon: warn
    version-in-selector: warn
    rollout-breaks-mounts: warn
    slow-rollout: warn
    delete-then-create: warn
    controller-down: warn
    stuck-rollout: audit
    single-replica: audit
    missing-readiness-probe: audit
    replicas-not-spread: audit
    missing-shutdown-delay: audit
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-workloads
spec:
  match:
    workloads: all
  rules:
    hasty-drain: fix
    single-replica-recreate: warn
    rollout-deadlock: warn
    blocking-disruption-budget: warn
    overlapping-disruption-budgets: warn
    unused-disruption-budget: warn
    webhook-lockout: warn
    version-in-claim-template: warn
---
# Programs that drain nodes and do not wait for long. A drain is held for less time than they allow.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-drainers
spec:
  drainers:
    - taints: ["aws-node-termination-handler/*"]
      users: ["system:serviceaccount:*:*aws-node-termination-handler*"]
      givesUpAfter: 2m
    # These ask once in each cycle, and the cycles are far apart.
    - users: ["system:serviceaccount:*:*descheduler*", "system:serviceaccount:*:vpa-updater"]
      givesUpAfter: 0s
---
# What well-known operators do on purpose, and must not be flagged or held for.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-operators
spec:
  users:
    autoscalers: ["system:serviceaccount:*:keda-operator"]
  exemptions:
    - match:
        owners: ["Ceph*.ceph.rook.io"]
      rules: &rook-daemon-rules
        - single-replica-recreate
        - single-replica
        - eviction-gap
        - hasty-drain
        - rollout-outage
        - missing-disruption-budget
        - missing-readiness-probe
        - replicas-not-spread
        - delete-during-rollout
        - delete-then-create
      reason: &rook-daemon-reason Rook runs one Deployment for each Ceph daemon, makes their budgets, and repairs them by deleting them
    - match:
        selector:
          matchExpressions:
            - key: app
              operator: In
              values: [rook-ceph-mon, rook-ceph-osd, rook-ceph-mgr, rook-ceph-mds, rook-ceph-rgw, rook-ceph-exporter, rook-ceph-crashcollector]
      rules: *rook-daemon-rules
      reason: *rook-daemon-reason
    - match:
        kinds: [PodDisruptionBudget]
        names: ["rook-ceph-osd*", "rook-ceph-mon-pdb", "rook-ceph-mgr-pdb", "rook-ceph-mds-*", "rook-ceph-rgw-*"]
      rules: [blocking-disruption-budget, overlapping-disruption-budgets, unused-disruption-budget]
      reason: Rook closes and swaps its budgets on purpose while a failure domain is down
    - match:
        names: [csi-attacher, csi-provisioner]
        images: ["*longhornio/csi-*"]
      rules: [missing-disruption-budget]
      reason: Longhorn makes and removes these budgets itself
---
# Before 1.9.0, Flux's kustomize-controller forgets an object whose prune was refused, and nothing ever deletes it.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-pruners
spec:
  users:
    pruners:
      - names: ["system:serviceaccount:*:kustomize-controller"]
      # For a tenant it acts as the tenant's service account.
      - names: ["system:serviceaccount:*"]
        selector:
          matchExpressions:
            - {key: kustomize.toolkit.fluxcd.io/name, operator: Exists}
