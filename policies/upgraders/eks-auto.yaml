# EKS Auto Mode. It is taken to work as Karpenter does, with a limit that shows only on the NodeClaim.
# Read, not run: the EKS user guide on Auto Mode.
apiVersion: keelhold.dev/v1
kind: Upgrader
metadata:
  name: eks-auto
spec:
  title: EKS Auto Mode
  signs: [{label: eks.amazonaws.com/compute-type=auto}]
  precedence: -1
  poolKey: karpenter.sh/nodepool
  taints: [karpenter.sh/disrupted]
  atOnce: 10%
  roundsUp: true
  usedUpBy: [notReady]
  nodes: replaced
  nodeTakes: 30s
  passesOver:
    - closedBudget
    - unplaceablePod
    - nodeAnnotation: karpenter.sh/do-not-disrupt=true
    - podAnnotation: karpenter.sh/do-not-disrupt=true
  leaves: [toleratingPods, lostPods, overduePods]
  criticalLast: true
  asksAgain: always
  asksEvery: 10s
  givesUpAfter: 24h
  then: force
  settings:
    - resource: {apiVersion: karpenter.sh/v1, kind: NodePool}
      set:
        # A budget with a schedule only delays the upgrade.
        atOnce: >-
          object.?spec.?disruption.?budgets.orValue([{'nodes': '10%'}])
            .filter(b, !has(b.schedule) && 'Drifted' in b.?reasons.orValue(['Drifted']))
            .map(b, b.?nodes.orValue('10%')) + ['100%']
        givesUpAfter: object.?spec.?template.?spec.?terminationGracePeriod.orValue(null)
      help: Raise `nodes` in its spec.disruption.budgets
    # A node keeps the limit that its NodePool had when it was launched.
    - resource: {apiVersion: karpenter.sh/v1, kind: NodeClaim}
      nodeField: status.nodeName
      set:
        givesUpAfter: object.?spec.?terminationGracePeriod.orValue(null)
