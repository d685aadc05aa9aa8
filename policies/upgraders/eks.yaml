# Managed node groups, with the default update strategy. None of their settings is in the cluster.
# Read, not run: the EKS user guide, "Understand each phase of node updates".
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: eks
spec:
  title: EKS
  signs: [{label: eks.amazonaws.com/nodegroup}]
  precedence: -3
  poolKey: eks.amazonaws.com/nodegroup
  closesFirst: cordon
  nodes: replaced
  surgePerZone: 2
  nodeTakes: 30s
  pause: 1m
  listsAgain: true
  asksAgain: always
  givesUpAfter: 15m
