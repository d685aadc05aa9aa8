# Read, not run: argoproj/argo-rollouts 9f8d111d8f (1.10): pkg/apis/rollouts/v1alpha1/types.go, manifests/crds/rollout-crd.yaml.
# A ReplicaSet replaces the pods, so a drain does not need Argo's controller.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: argo-rollout
spec:
  resource: {apiVersion: argoproj.io/v1alpha1, kind: Rollout}
  guarded: false
  rollingOut: >-
    !(object.?status.?stableRS.orValue('') in ['', object.?status.?currentPodHash.orValue('')]) &&
    !object.status.?abort.orValue(false)
  pods:
    scale: spec.replicas
    template: spec.template
    templateRef:
      path: spec.workloadRef
      scalesDown: object.spec.workloadRef.?scaleDown.orValue('never') != 'never'
    # In a blue-green update only the active revision serves.
    dispensable: >-
      [pod.labels[?'rollouts-pod-template-hash'].orValue('')].all(revision,
        peers.exists(p, p.ready && p.labels[?'rollouts-pod-template-hash'].orValue('') == revision) ||
        peers.exists(p, p.labels[?'rollouts-pod-template-hash'].orValue('') != revision) &&
          (object.?status.?blueGreen.?activeSelector.hasValue() ?
            object.status.blueGreen.activeSelector != revision : peers.exists(p, p.ready)))
  drain:
    - when: peers.exists(p, p.labels[?'rollouts-pod-template-hash'].orValue('') != pod.labels[?'rollouts-pod-template-hash'].orValue(''))
      then: Budget
      help: Finish or abort the update first. A budget over both revisions also counts preview pods, which do not serve
