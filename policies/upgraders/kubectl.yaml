# A loop that runs `kubectl drain --ignore-daemonsets --delete-emptydir-data --force`, upgrades the node and uncordons it.
# Source: kubernetes/kubectl dee3483a, pkg/drain.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: kubectl
spec:
  title: kubectl drain
