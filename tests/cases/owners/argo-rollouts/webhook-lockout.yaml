# A fail-closed webhook on pod creation that covers its own namespace, served by a Rollout of 1 replica. The eviction
# succeeds, and the replacement can never be admitted: it is down, as is all pod creation.
# run: rehearse drain node-1 --from webhook-lockout.yaml
# want: {"finishes": true, "says": "(?s)\"outcome\":\\s*\"down\".*pods\\.guard\\.example\\.com|pods\\.guard\\.example\\.com.*\"outcome\":\\s*\"down\"", "never": "\"outcome\":\\s*\"unknown\""}
---
{apiVersion: v1, kind: Node, metadata: {name: node-1, labels: {kubernetes.io/hostname: node-1}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-2, labels: {kubernetes.io/hostname: node-2}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: node-3, labels: {kubernetes.io/hostname: node-3}}, status: {allocatable: {cpu: '8', memory: 32Gi, pods: '110'}, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: argo-rollouts, labels: {kubernetes.io/metadata.name: argo-rollouts}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: argo-rollouts, namespace: argo-rollouts, uid: c786125f, labels: {app.kubernetes.io/name: argo-rollouts}}, spec: {replicas: 1, strategy: {type: RollingUpdate}, selector: {matchLabels: {app.kubernetes.io/name: argo-rollouts}}, template: {metadata: {labels: {app.kubernetes.io/name: argo-rollouts}}, spec: {containers: [{name: argo-rollouts, image: 'quay.io/argoproj/argo-rollouts:v1.8.3'}]}}}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: argo-rollouts-74fc29f4d, namespace: argo-rollouts, uid: d4fbb4a2, ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: argo-rollouts, uid: c786125f, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: argo-rollouts-74fc29f4d-4111d, namespace: argo-rollouts, labels: {app.kubernetes.io/name: argo-rollouts, pod-template-hash: 74fc29f4d}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: argo-rollouts-74fc29f4d, uid: d4fbb4a2, controller: true}]}, spec: {nodeName: node-3, containers: [{name: argo-rollouts, image: 'quay.io/argoproj/argo-rollouts:v1.8.3'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: guard, labels: {kubernetes.io/metadata.name: guard}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: pod-guard, namespace: guard, uid: 08c966dd, labels: {app: pod-guard}}, spec: {replicas: 1, selector: {matchLabels: {app: pod-guard}}, template: {metadata: {labels: {app: pod-guard}}, spec: {containers: [{name: main, image: 'example.com/pod-guard:1.4'}]}}, strategy: {canary: {steps: [{setWeight: 50}, {pause: {duration: 5m}}]}}}, status: {phase: Healthy, replicas: 1, HPAReplicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1, stableRS: 302b603fd, currentPodHash: 302b603fd, selector: app=pod-guard}}
---
{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: pod-guard-302b603fd, namespace: guard, uid: 9dd2b79b, ownerReferences: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: pod-guard, uid: 08c966dd, controller: true}]}, spec: {replicas: 1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: pod-guard-302b603fd-d86ad, namespace: guard, labels: {app: pod-guard, rollouts-pod-template-hash: 302b603fd}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: pod-guard-302b603fd, uid: 9dd2b79b, controller: true}]}, spec: {nodeName: node-1, containers: [{name: main, image: 'example.com/pod-guard:1.4'}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: pod-guard, namespace: guard}, spec: {selector: {app: pod-guard}, ports: [{port: 443, targetPort: 8443}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: pod-guard}, webhooks: [{name: pods.guard.example.com, failurePolicy: Fail, sideEffects: NoneOnDryRun, admissionReviewVersions: [v1], clientConfig: {service: {namespace: guard, name: pod-guard}}, rules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}
