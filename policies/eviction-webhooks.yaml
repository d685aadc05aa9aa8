# Other programs' webhooks that are sent evictions. A rehearsal takes these to let them pass, and says so.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-eviction-webhooks
spec:
  harmlessWebhooks:
    # Policy engines ask for every subresource, and refuse an eviction only if a policy was written for that.
    - names: [validation.gatekeeper.sh, mutation.gatekeeper.sh, "*.kyverno.svc*"]
    # OpenKruise refuses only the pods that one of its own budgets covers.
    - names: [vpodeviction.kb.io]
      unless: {apiVersion: policy.kruise.io/v1alpha1, kind: PodUnavailableBudget}
