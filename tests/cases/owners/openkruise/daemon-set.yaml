# The pod's owner is OpenKruise's DaemonSet, not Kubernetes' own. Current kubectl evicts such a pod, and its budget
# refuses.
# run: rehearse drain n1 --from daemon-set.yaml
# want: {"workload": "team/agent", "outcome": ["stuck"]}
---
{apiVersion: v1, kind: Node, metadata: {name: n1}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: agent-a, namespace: team, labels: {app: agent}, ownerReferences: [{apiVersion: apps.kruise.io/v1alpha1, kind: DaemonSet, name: agent, uid: agent, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/app:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: agent, namespace: team}, spec: {minAvailable: 1, selector: {matchLabels: {app: agent}}}}
