# The machine config operator. It never gives up.
# Read, not run: openshift/machine-config-operator 7ff337a4f, pkg/controller/drain and pkg/controller/node.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: openshift
spec:
  title: OpenShift
  signs:
    - annotation: machineconfiguration.openshift.io/currentConfig
    - annotation: machineconfiguration.openshift.io/desiredConfig
    - annotation: machineconfiguration.openshift.io/state
  precedence: -6
  users: ["system:serviceaccount:openshift-machine-config-operator:*"]
  usedUpBy: [notReady, cordoned]
  closesFirst: soft
  nodeTakes: 30s
  asksAgain: always
  attemptLasts: 90s
  # It marks the pool as degraded after an hour, and pauses for up to five minutes.
  longestHold: 50m
  settings:
    - resource: {apiVersion: machineconfiguration.openshift.io/v1, kind: MachineConfigPool}
      selectorField: spec.nodeSelector
      set:
        atOnce: "object.?spec.?paused.orValue(false) ? 0 : object.?spec.?maxUnavailable.orValue(null)"
      help: Set its spec.paused to false
