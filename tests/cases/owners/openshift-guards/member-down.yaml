# One member of etcd is down, so another would cost the quorum.
# run: rehearse drain n1 --from member-down.yaml
# want: {"outcome": ["stuck"], "says": "while etcd is healthy"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: etcd-guard-n1, namespace: openshift-etcd, labels: {app: guard}}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: etcd-guard-n2, namespace: openshift-etcd, labels: {app: guard}}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: etcd-guard-n3, namespace: openshift-etcd, labels: {app: guard}}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: etcd-guard-pdb, namespace: openshift-etcd}, spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}}
