# A MachineDeployment's rollout. Its settings are in the management cluster.
# Read, not run: kubernetes-sigs/cluster-api ae7ff047db, the Machine controller and its drain.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: cluster-api
spec:
  title: Cluster API
  signs:
    # Only a Machine that has an owner is rolled. OpenShift's installer leaves the other annotations on its control plane.
    - annotation: cluster.x-k8s.io/owner-kind
  precedence: -4
  poolKey: cluster.x-k8s.io/owner-name
  closesFirst: soft
  nodes: replaced
  nodeTakes: 30s
  leaves:
    - lostPods
    - labelled: {matchLabels: {cluster.x-k8s.io/drain: skip}}
  listsAgain: true
  asksAgain: always
  asksEvery: 20s
  then: force
