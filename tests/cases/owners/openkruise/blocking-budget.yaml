# Kruise CloneSet, 2 replicas, the user's own budget with minAvailable 2. Nobody manages this budget, so advice to edit
# it is right.
# run: rehearse drain node-1 --from blocking-budget.yaml
# want: {"finishes": false, "says": "(?s)basket.*(minAvailable|maxUnavailable)", "never": "\"finishes\":\\s*true"}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: kruise-system, labels: {kubernetes.io/metadata.name: kruise-system, control-plane: openkruise}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: kruise-controller-manager, namespace: kruise-system, uid: e75abf7c, labels: {control-plane: controller-manager}}, spec: {replicas: 2, strategy: {type: RollingUpdate}, selector: {matchLabels: {control-plane: controller-manager}}, template: {metadata: {labels: {control-plane: controller-manager}}, spec: {containers: [{name: manager, image: 'openkruise/kruise-manager:v1.8.2'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: kruise-controller-manager-e39967f2d, namespace: kruise-system, uid: 2e0d86a3, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: kruise-controller-manager, uid: e75abf7c, controller: true}]}, spec: {replicas: 2}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kruise-controller-manager-e39967f2d-2f9dd, namespace: kruise-system, labels: {control-plane: controller-manager, pod-template-hash: e39967f2d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: kruise-controller-manager-e39967f2d, uid: 2e0d86a3, controller: true}]}, spec: {nodeName: node-2, containers: [{name: manager, image: 'openkruise/kruise-manager:v1.8.2'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: kruise-controller-manager-e39967f2d-0304d, namespace: kruise-system, labels: {control-plane: controller-manager, pod-template-hash: e39967f2d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: kruise-controller-manager-e39967f2d, uid: 2e0d86a3, controller: true}]}, spec: {nodeName: node-3, containers: [{name: manager, image: 'openkruise/kruise-manager:v1.8.2'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: kruise-webhook-service, namespace: kruise-system}, spec: {selector: {control-plane: controller-manager}, ports: [{port: 443, targetPort: 8443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: kruise-mutating-webhook-configuration}, webhooks: [{name: mpod.kb.io, failurePolicy: Fail, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], clientConfig: {service: {namespace: kruise-system, name: kruise-webhook-service}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}], namespaceSelector: {matchExpressions: [{key: control-plane, operator: DoesNotExist}]}}]}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
---
{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, metadata: {name: basket, namespace: shop, uid: 673d7de9, labels: {app: basket}}, spec: {replicas: 2, selector: {matchLabels: {app: basket}}, template: {metadata: {labels: {app: basket}}, spec: {containers: [{name: main, image: 'example.com/basket:3.0'}]}}, updateStrategy: {type: InPlaceIfPossible}}, status: {replicas: 2, readyReplicas: 2, availableReplicas: 2, updatedReplicas: 2, updatedReadyReplicas: 2, labelSelector: app=basket}}
---
{apiVersion: v1, kind: Pod, metadata: {name: basket-b658d, namespace: shop, labels: {app: basket, apps.kruise.io/cloneset-instance-id: b658d}, ownerReferences: [{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: basket, uid: 673d7de9, controller: true}]}, spec: {nodeName: node-1, containers: [{name: main, image: 'example.com/basket:3.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Pod, metadata: {name: basket-356ad, namespace: shop, labels: {app: basket, apps.kruise.io/cloneset-instance-id: 356ad}, ownerReferences: [{apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: basket, uid: 673d7de9, controller: true}]}, spec: {nodeName: node-2, containers: [{name: main, image: 'example.com/basket:3.0'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: basket, namespace: shop}, spec: {minAvailable: 2, selector: {matchLabels: {app: basket}}}}
