# Each guard comes back with its node, and then the next may go.
# run: rehearse upgrade --from upgrade.yaml
# want: {"outcome": ["safe"], "finishes": true}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: etcd-guard-n1, namespace: openshift-etcd, labels: {app: guard}}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: etcd-guard-n2, namespace: openshift-etcd, labels: {app: guard}}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: etcd-guard-n3, namespace: openshift-etcd, labels: {app: guard}}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: etcd-guard-pdb, namespace: openshift-etcd}, spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-guard-n1, namespace: openshift-kube-apiserver, labels: {app: guard}}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-guard-n2, namespace: openshift-kube-apiserver, labels: {app: guard}}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-apiserver-guard-n3, namespace: openshift-kube-apiserver, labels: {app: guard}}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: kube-apiserver-guard-pdb, namespace: openshift-kube-apiserver}, spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-controller-manager-guard-n1, namespace: openshift-kube-controller-manager, labels: {app: guard}}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-controller-manager-guard-n2, namespace: openshift-kube-controller-manager, labels: {app: guard}}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kube-controller-manager-guard-n3, namespace: openshift-kube-controller-manager, labels: {app: guard}}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: kube-controller-manager-guard-pdb, namespace: openshift-kube-controller-manager}, spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: openshift-kube-scheduler-guard-n1, namespace: openshift-kube-scheduler, labels: {app: guard}}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: openshift-kube-scheduler-guard-n2, namespace: openshift-kube-scheduler, labels: {app: guard}}, spec: {nodeName: n2, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: openshift-kube-scheduler-guard-n3, namespace: openshift-kube-scheduler, labels: {app: guard}}, spec: {nodeName: n3, containers: [{name: main, image: 'example.com/guard:4'}], tolerations: [{operator: Exists}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: openshift-kube-scheduler-guard-pdb, namespace: openshift-kube-scheduler}, spec: {minAvailable: 2, selector: {matchLabels: {app: guard}}}}
