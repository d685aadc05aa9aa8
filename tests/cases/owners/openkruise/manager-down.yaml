# Nothing replaces the pod. kruise-daemon runs the manager's image, but is not the manager.
# run: rehearse drain n1 --from manager-down.yaml
# want: {"workload": "shop/web", "outcome": ["down"], "says": "kruise-manager"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: kruise-controller-manager, namespace: kruise-system, uid: deployment-kruise-controller-manager}, spec: {replicas: 1, selector: {matchLabels: {control-plane: controller-manager}}, template: {metadata: {labels: {control-plane: controller-manager}}, spec: {containers: [{name: main, image: 'openkruise/kruise-manager:v1.9.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: kruise-controller-manager-5d8, namespace: kruise-system, uid: replicaset-kruise-controller-manager-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: kruise-controller-manager, uid: deployment-kruise-controller-manager, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kruise-controller-manager-5d8-a, namespace: kruise-system, labels: {control-plane: controller-manager, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: kruise-controller-manager-5d8, uid: replicaset-kruise-controller-manager-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'openkruise/kruise-manager:v1.9.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'False'}]}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: kruise-daemon, namespace: kruise-system, uid: daemonset-kruise-daemon}, spec: {selector: {matchLabels: {control-plane: daemon}}, template: {metadata: {labels: {control-plane: daemon}}, spec: {containers: [{name: main, image: 'openkruise/kruise-manager:v1.9.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kruise-daemon-n1, namespace: kruise-system, labels: {control-plane: daemon}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kruise-daemon, uid: daemonset-kruise-daemon, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'openkruise/kruise-manager:v1.9.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kruise-daemon-n2, namespace: kruise-system, labels: {control-plane: daemon}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kruise-daemon, uid: daemonset-kruise-daemon, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'openkruise/kruise-manager:v1.9.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kruise-daemon-n3, namespace: kruise-system, labels: {control-plane: daemon}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: kruise-daemon, uid: daemonset-kruise-daemon, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'openkruise/kruise-manager:v1.9.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {name: web, namespace: shop, uid: cloneset-web}, spec: {replicas: 1, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: 'example.com/web:1'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: web-0, namespace: shop, labels: {app: web}, ownerReferences: [{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: web, uid: cloneset-web, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'example.com/web:1'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
