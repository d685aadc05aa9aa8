# GKE's default strategy, with maxSurge 1 and maxUnavailable 0. None of its settings is in the cluster.
# Read, not run: the GKE documentation, "Node upgrade strategies".
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: gke-surge
spec:
  title: GKE
  signs: [{label: cloud.google.com/gke-nodepool}]
  precedence: -3
  poolKey: cloud.google.com/gke-nodepool
  zoneByZone: true
  nodes: replaced
  nodeTakes: 30s
  asksAgain: always
  longestGrace: 1h
  givesUpAfter: 1h
  then: force
