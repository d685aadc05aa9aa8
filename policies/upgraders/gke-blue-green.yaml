# Nothing in the cluster tells it from a surge upgrade. Its limit is the pool's soak time.
# Read, not run: the GKE documentation, "Node upgrade strategies".
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: gke-blue-green
spec:
  title: GKE's blue-green upgrade
  poolKey: cloud.google.com/gke-nodepool
  closesFirst: cordon
  nodes: replaced
  surge: 100%
  nodeTakes: 30s
  asksAgain: always
  longestGrace: 1h
  givesUpAfter: 1h
  then: force
