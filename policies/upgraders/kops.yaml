# `kops rolling-update cluster`, with the surge that it has on AWS; elsewhere it has none. Its settings are in its state
# store. Read, not run: kubernetes/kops 268927e264, pkg/instancegroups and pkg/validation.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: kops
spec:
  title: kOps
  signs: [{label: kops.k8s.io/instancegroup}]
  precedence: -5
  poolKey: kops.k8s.io/instancegroup
  closesFirst: soft
  nodes: replaced
  nodeTakes: 30s
  pause: 20s
  waitsFor: criticalPods
  givesUpAfter: 15m
