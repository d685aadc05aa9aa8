apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: argo-rollout
spec:
  resource: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
  guarded: false
  pods:
    scale: spec.replicas
    template: spec.template
