# `talosctl upgrade` from 1.13, called for one node at a time. It drains together all the nodes that one call names.
# Read, not run: siderolabs/talos v1.13.0, cmd/talosctl.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: talosctl
spec:
  nodeTakes: 30s
  asksEvery: 1s
  givesUpAfter: 5m
