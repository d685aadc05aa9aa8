# Only one node of the control plane may go at a time.
# run: rehearse drain n1 n2 --from two-nodes.yaml
# want: {"outcome": ["stuck"], "says": "one node of the control plane at a time"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-guard-n1, namespace: openshift-kube-apiserver, labels: {app: guard}}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-guard-n2, namespace: openshift-kube-apiserver, labels: {app: guard}}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-guard-n3, namespace: openshift-kube-apiserver, labels: {app: guard}}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: kube-apiserver-guard-pdb, namespace: openshift-kube-apiserver}, spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}}
