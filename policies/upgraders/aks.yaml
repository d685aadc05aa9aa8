# A rolling upgrade of a node pool. None of its settings is in the cluster. It has been seen both to retry a
# webhook's denial and to abort on one. Read, not run: the AKS documentation, "Configure rolling upgrades".
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: aks
spec:
  title: AKS
  signs: [{label: kubernetes.azure.com/agentpool}, {label: kubernetes.azure.com/cluster}]
  precedence: -3
  poolKey: kubernetes.azure.com/agentpool
  nodes: reimaged
  surge: 1
  nodeTakes: 30s
  givesUpAfter: 30m
  # Its limit can be set as low as five minutes.
  longestHold: 225s
