# KubeVirt 1.6 (no budget), LiveMigrate on a VM with a ReadWriteOnce disk. virt-api answers 429 to every eviction and no
# migration starts. The remedy is evictionStrategy or a ReadWriteMany disk.
# run: rehearse drain node-1 --from not-migratable.yaml
# want: {"finishes": false, "says": "(?i)evictionStrategy|migratable", "never": "\"finishes\":\\s*true"}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1, kubevirt.io/schedulable: 'true'}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110', devices.kubevirt.io/kvm: 1k}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2, kubevirt.io/schedulable: 'true'}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110', devices.kubevirt.io/kvm: 1k}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3, kubevirt.io/schedulable: 'true'}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110', devices.kubevirt.io/kvm: 1k}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: kubevirt, labels: {kubernetes.io/metadata.name: kubevirt}}}
---
{apiVersion: kubevirt.io/v1, kind: KubeVirt, metadata: {name: kubevirt, namespace: kubevirt}, spec: {}, status: {phase: Deployed, observedKubeVirtVersion: v1.6.0, targetKubeVirtVersion: v1.6.0}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: virt-api, namespace: kubevirt, uid: 44b98720, labels: {kubevirt.io: virt-api}}, spec: {replicas: 2, strategy: {type: RollingUpdate}, selector: {matchLabels: {kubevirt.io: virt-api}}, template: {metadata: {labels: {kubevirt.io: virt-api}}, spec: {containers: [{name: virt-api, image: 'quay.io/kubevirt/virt-api:v1.6.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: virt-api-9fe7b351d, namespace: kubevirt, uid: a598135c, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: virt-api, uid: 44b98720, controller: true}]}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-api-9fe7b351d-2720d, namespace: kubevirt, labels: {kubevirt.io: virt-api, pod-template-hash: 9fe7b351d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-api-9fe7b351d, uid: a598135c, controller: true}]}, spec: {nodeName: node-2, containers: [{name: virt-api, image: 'quay.io/kubevirt/virt-api:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-api-9fe7b351d-d949d, namespace: kubevirt, labels: {kubevirt.io: virt-api, pod-template-hash: 9fe7b351d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-api-9fe7b351d, uid: a598135c, controller: true}]}, spec: {nodeName: node-3, containers: [{name: virt-api, image: 'quay.io/kubevirt/virt-api:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: virt-api-pdb, namespace: kubevirt}, spec: {minAvailable: 1, selector: {matchLabels: {kubevirt.io: virt-api}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: virt-controller, namespace: kubevirt, uid: f09dd8b6, labels: {kubevirt.io: virt-controller}}, spec: {replicas: 2, strategy: {type: RollingUpdate}, selector: {matchLabels: {kubevirt.io: virt-controller}}, template: {metadata: {labels: {kubevirt.io: virt-controller}}, spec: {containers: [{name: virt-controller, image: 'quay.io/kubevirt/virt-controller:v1.6.0'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: virt-controller-d4c66469d, namespace: kubevirt, uid: 848240fc, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: virt-controller, uid: f09dd8b6, controller: true}]}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-controller-d4c66469d-699cd, namespace: kubevirt, labels: {kubevirt.io: virt-controller, pod-template-hash: d4c66469d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-controller-d4c66469d, uid: 848240fc, controller: true}]}, spec: {nodeName: node-2, containers: [{name: virt-controller, image: 'quay.io/kubevirt/virt-controller:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-controller-d4c66469d-6892d, namespace: kubevirt, labels: {kubevirt.io: virt-controller, pod-template-hash: d4c66469d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: virt-controller-d4c66469d, uid: 848240fc, controller: true}]}, spec: {nodeName: node-3, containers: [{name: virt-controller, image: 'quay.io/kubevirt/virt-controller:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: virt-controller-pdb, namespace: kubevirt}, spec: {minAvailable: 1, selector: {matchLabels: {kubevirt.io: virt-controller}}}}
---
{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: virt-handler, namespace: kubevirt, uid: 57ccc142, labels: {kubevirt.io: virt-handler}}, spec: {selector: {matchLabels: {kubevirt.io: virt-handler}}, template: {metadata: {labels: {kubevirt.io: virt-handler}}, spec: {containers: [{name: virt-handler, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}}}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-handler-d240d, namespace: kubevirt, labels: {kubevirt.io: virt-handler}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: virt-handler, uid: 57ccc142, controller: true}]}, spec: {nodeName: node-1, containers: [{name: virt-handler, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-handler-c57dd, namespace: kubevirt, labels: {kubevirt.io: virt-handler}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: virt-handler, uid: 57ccc142, controller: true}]}, spec: {nodeName: node-2, containers: [{name: virt-handler, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-handler-7ecfd, namespace: kubevirt, labels: {kubevirt.io: virt-handler}, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: virt-handler, uid: 57ccc142, controller: true}]}, spec: {nodeName: node-3, containers: [{name: virt-handler, image: 'quay.io/kubevirt/virt-handler:v1.6.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: virt-api, namespace: kubevirt}, spec: {selector: {kubevirt.io: virt-api}, ports: [{port: 443, targetPort: 8443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: virt-api-validator}, webhooks: [{name: virt-launcher-eviction-interceptor.kubevirt.io, failurePolicy: Fail, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], clientConfig: {service: {namespace: kubevirt, name: virt-api}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods/eviction]}], matchConditions: [{name: only-vms, expression: object.metadata.name.startsWith('virt-launcher')}]}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: machines, labels: {kubernetes.io/metadata.name: machines}}}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachine, metadata: {name: payroll-vm, namespace: machines, uid: f9d08f9a}, spec: {runStrategy: Always, template: {spec: {evictionStrategy: LiveMigrate, domain: {memory: {guest: 4Gi}, devices: {}}, volumes: [{name: root, persistentVolumeClaim: {claimName: payroll-root}}]}}}, status: {ready: true, printableStatus: Running}}
---
{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, metadata: {name: payroll-vm, namespace: machines, uid: 45c4a827, ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachine, name: payroll-vm, uid: f9d08f9a, controller: true}]}, spec: {evictionStrategy: LiveMigrate, domain: {memory: {guest: 4Gi}, devices: {}}, volumes: [{name: root, persistentVolumeClaim: {claimName: payroll-root}}]}, status: {phase: Running, nodeName: node-1, conditions: [{type: Ready, status: 'True'}, {type: LiveMigratable, status: 'False', reason: DisksNotLiveMigratable}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: virt-launcher-payroll-vm-k7x2p, namespace: machines, labels: {kubevirt.io: virt-launcher, kubevirt.io/created-by: 45c4a827-4e23-5620-83d4-71a8f99adaa0}, annotations: {kubevirt.io/domain: payroll-vm}, ownerReferences: [{apiVersion: kubevirt.io/v1, kind: VirtualMachineInstance, name: payroll-vm, uid: 45c4a827, controller: true}]}, spec: {nodeName: node-1, containers: [{name: compute, image: 'quay.io/kubevirt/virt-launcher:v1.6.0'}], restartPolicy: Never, nodeSelector: {kubevirt.io/schedulable: 'true'}, volumes: [{name: root, persistentVolumeClaim: {claimName: payroll-root}}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: payroll-root, namespace: machines}, spec: {accessModes: [ReadWriteOnce], storageClassName: network, volumeName: pvc-2535ea7d, resources: {requests: {storage: 20Gi}}}, status: {phase: Bound}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: pvc-2535ea7d}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 20Gi}, storageClassName: network, claimRef: {namespace: machines, name: payroll-root}, csi: {driver: disk.csi.example.com, volumeHandle: pvc-2535ea7d}}, status: {phase: Bound}}
