# It leaves no sign in the cluster. The limit is that of all its attempts together.
# Read, not run: kubernetes-sigs/kubespray 46dbdd399, upgrade_cluster.yml and roles/upgrade.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: kubespray
spec:
  atOnce: 20%
  nodeTakes: 30s
  skipsDrainOf: [notReady, cordoned]
  asksAgain: always
  longestGrace: 5m
  givesUpAfter: 18m
