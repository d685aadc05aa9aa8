# The upgrade that runs on the node, up to Talos 1.12. It asks as the kubelet, and reboots whatever the answers.
# Read, not run: siderolabs/talos v1.11.0, pkg/kubernetes.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: talos
spec:
  title: Talos
  signs:
    - osImage: Talos*
    - annotation: talos.dev/owned-labels
    - annotation: talos.dev/owned-annotations
  precedence: -8
  users: ["system:node:*"]
  nodeTakes: 30s
  leaves: [barePods]
  longestGrace: 1m
  givesUpAfter: 5m
  then: force
