# No other node can take the second pod of a migration.
# run: rehearse drain n1 --from no-room.yaml
# want: {"workload": "shop/vm", "outcome": ["stuck"], "says": "Make room"}
---
{apiVersion: v1, kind: Node, metadata: {name: n1, labels: {kubernetes.io/hostname: n1}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n2, labels: {kubernetes.io/hostname: n2}}}
---
{apiVersion: v1, kind: Node, metadata: {name: n3, labels: {kubernetes.io/hostname: n3}}}
---
{apiVersion: kubevirt.io/v1, kind: KubeVirt, metadata: {name: kubevirt, namespace: kubevirt}, spec: {}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: virt-api, namespace: kubevirt, uid: deployment-virt-api}, spec: {replicas: 2, selector: {matchLabels: {kubevirt.io: virt-api}}, template: {metadata: {labels: {kubevirt.io: virt-api}}, spec: {containers: [{name: main, image: 'quay.io/kubevirt/virt-api:v1.6.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: virt-api-5d8, namespace: kubevirt, uid: replicaset-virt-api-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: virt-api, uid: deployment-virt-api, controller: true}]}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-api-5d8-a, namespace: kubevirt, labels: {kubevirt.io: virt-api, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-api-5d8, uid: replicaset-virt-api-5d8, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/kubevirt/virt-api:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-api-5d8-b, namespace: kubevirt, labels: {kubevirt.io: virt-api, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-api-5d8, uid: replicaset-virt-api-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'quay.io/kubevirt/virt-api:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: virt-api-pdb, namespace: kubevirt}, spec: {minAvailable: 1, selector: {matchLabels: {kubevirt.io: virt-api}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: virt-controller, namespace: kubevirt, uid: deployment-virt-controller}, spec: {replicas: 2, selector: {matchLabels: {kubevirt.io: virt-controller}}, template: {metadata: {labels: {kubevirt.io: virt-controller}}, spec: {containers: [{name: main, image: 'quay.io/kubevirt/virt-controller:v1.6.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: virt-controller-5d8, namespace: kubevirt, uid: replicaset-virt-controller-5d8, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: virt-controller, uid: deployment-virt-controller, controller: true}]}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-controller-5d8-a, namespace: kubevirt, labels: {kubevirt.io: virt-controller, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-controller-5d8, uid: replicaset-virt-controller-5d8, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/kubevirt/virt-controller:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-controller-5d8-b, namespace: kubevirt, labels: {kubevirt.io: virt-controller, pod-template-hash: 5d8}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-controller-5d8, uid: replicaset-virt-controller-5d8, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'quay.io/kubevirt/virt-controller:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: virt-controller-pdb, namespace: kubevirt}, spec: {minAvailable: 1, selector: {matchLabels: {kubevirt.io: virt-controller}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: virt-handler, namespace: kubevirt, uid: daemonset-virt-handler}, spec: {selector: {matchLabels: {kubevirt.io: virt-handler}}, template: {metadata: {labels: {kubevirt.io: virt-handler}}, spec: {containers: [{name: main, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-handler-n1, namespace: kubevirt, labels: {kubevirt.io: virt-handler}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: virt-handler, uid: daemonset-virt-handler, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-handler-n2, namespace: kubevirt, labels: {kubevirt.io: virt-handler}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: virt-handler, uid: daemonset-virt-handler, controller: true}]}, spec: {nodeName: n2, containers: [{name: main, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-handler-n3, namespace: kubevirt, labels: {kubevirt.io: virt-handler}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: virt-handler, uid: daemonset-virt-handler, controller: true}]}, spec: {nodeName: n3, containers: [{name: main, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: virt-api, namespace: kubevirt}, spec: {selector: {kubevirt.io: virt-api}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: virt-api}, webhooks: [{name: virt-launcher-eviction-interceptor.kubevirt.io, failurePolicy: Fail, clientConfig: {service: {namespace: kubevirt, name: virt-api}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}], matchConditions: [{name: only, expression: object.metadata.name.startsWith("virt-launcher")}]}]}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: vm, namespace: shop, uid: virtualmachine-vm}, spec: {runStrategy: Always}}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {name: vm, namespace: shop, uid: virtualmachineinstance-vm, ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: vm, uid: virtualmachine-vm, controller: true}]}, spec: {evictionStrategy: LiveMigrate}, status: {conditions: [{type: LiveMigratable, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-launcher-vm-x, namespace: shop, labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: virtualmachineinstance-vm}, ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: vm, uid: virtualmachineinstance-vm, controller: true}]}, spec: {nodeName: n1, containers: [{name: main, image: 'quay.io/kubevirt/virt-launcher:v1.6.0'}], nodeSelector: {kubernetes.io/hostname: n1}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
