# A pack: turn it on with the chart value `drains.allWorkloads`, or `--pack replace-first`.
# A drain then starts a replacement before it takes the last pod of any Deployment, and not only of a controller.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: replace-first
spec:
  match:
    workloads: all
  rules:
    eviction-gap: fix
