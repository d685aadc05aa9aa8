# A small saved cluster to try `keelhold rehearse` on. `keelhold snapshot` saves a real one.
#
#   keelhold rehearse upgrade --from examples/cluster.yaml
---
apiVersion: v1
kind: Node
metadata:
  name: node-1
  labels: {kubernetes.io/hostname: node-1, topology.kubernetes.io/zone: zone-a}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-2
  labels: {kubernetes.io/hostname: node-2, topology.kubernetes.io/zone: zone-b}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-3
  labels: {kubernetes.io/hostname: node-3, topology.kubernetes.io/zone: zone-a}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Node
metadata:
  name: node-4
  labels: {kubernetes.io/hostname: node-4, topology.kubernetes.io/zone: zone-b}
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Namespace
metadata: {name: policy, labels: {example.com/policy: enforced}}
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: Namespace
metadata: {name: storage}
---
apiVersion: v1
kind: Namespace
metadata: {name: tools, labels: {example.com/policy: enforced}}
---
# One pod behind a webhook that fails closed, and that covers its own namespace.
apiVersion: apps/v1
kind: Deployment
metadata: {name: policy-webhook, namespace: policy}
spec:
  replicas: 1
  selector: {matchLabels: {app: policy-webhook}}
  template:
    metadata: {labels: {app: policy-webhook}}
    spec:
      containers:
      - name: main
        image: example.com/policy-webhook:1.0
        resources: {requests: {cpu: 100m, memory: 128Mi}}
status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: policy-webhook-5d8f-a
  namespace: policy
  labels: {app: policy-webhook, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: policy-webhook-5d8f, controller: true}]
spec:
  nodeName: node-4
  containers:
  - name: main
    image: example.com/policy-webhook:1.0
    resources: {requests: {cpu: 100m, memory: 128Mi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Service
metadata: {name: policy-webhook, namespace: policy}
spec:
  selector: {app: policy-webhook}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: policy}
webhooks:
- name: pods.policy.example.com
  failurePolicy: Fail
  clientConfig: {service: {namespace: policy, name: policy-webhook}}
  namespaceSelector: {matchLabels: {example.com/policy: enforced}}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
---
# Its pods need that webhook too.
apiVersion: apps/v1
kind: Deployment
metadata: {name: dashboard, namespace: tools}
spec:
  replicas: 1
  selector: {matchLabels: {app: dashboard}}
  template:
    metadata: {labels: {app: dashboard}}
    spec:
      containers:
      - name: main
        image: example.com/dashboard:1.0
        resources: {requests: {cpu: 100m, memory: 128Mi}}
status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: dashboard-5d8f-a
  namespace: tools
  labels: {app: dashboard, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: dashboard-5d8f, controller: true}]
spec:
  nodeName: node-4
  containers:
  - name: main
    image: example.com/dashboard:1.0
    resources: {requests: {cpu: 100m, memory: 128Mi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
# A lone controller that takes 20 s to start.
apiVersion: apps/v1
kind: Deployment
metadata: {name: csi-controller, namespace: storage}
spec:
  replicas: 1
  selector: {matchLabels: {app: csi-controller}}
  template:
    metadata: {labels: {app: csi-controller}}
    spec:
      containers:
      - name: main
        image: example.com/csi-controller:1.0
        resources: {requests: {cpu: 200m, memory: 256Mi}}
        readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 20}
status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: csi-controller-5d8f-a
  namespace: storage
  labels: {app: csi-controller, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: csi-controller-5d8f, controller: true}]
spec:
  nodeName: node-1
  containers:
  - name: main
    image: example.com/csi-controller:1.0
    resources: {requests: {cpu: 200m, memory: 256Mi}}
    readinessProbe: {tcpSocket: {port: 8080}, initialDelaySeconds: 20}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
# Two pods too large to share a node, with a budget.
apiVersion: apps/v1
kind: Deployment
metadata: {name: search, namespace: shop}
spec:
  replicas: 2
  selector: {matchLabels: {app: search}}
  template:
    metadata: {labels: {app: search}}
    spec:
      containers:
      - name: main
        image: example.com/search:1.0
        resources: {requests: {cpu: 500m, memory: 9Gi}}
status: {replicas: 2, updatedReplicas: 2, availableReplicas: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: search-5d8f-a
  namespace: shop
  labels: {app: search, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5d8f, controller: true}]
spec:
  nodeName: node-1
  containers:
  - name: main
    image: example.com/search:1.0
    resources: {requests: {cpu: 500m, memory: 9Gi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: search-5d8f-b
  namespace: shop
  labels: {app: search, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: search-5d8f, controller: true}]
spec:
  nodeName: node-2
  containers:
  - name: main
    image: example.com/search:1.0
    resources: {requests: {cpu: 500m, memory: 9Gi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: search, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: search}}
---
# One pod, and a budget that never lets it go.
apiVersion: apps/v1
kind: Deployment
metadata: {name: payments, namespace: shop}
spec:
  replicas: 1
  selector: {matchLabels: {app: payments}}
  template:
    metadata: {labels: {app: payments}}
    spec:
      containers:
      - name: main
        image: example.com/payments:1.0
        resources: {requests: {cpu: 500m, memory: 1Gi}}
status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: payments-5d8f-a
  namespace: shop
  labels: {app: payments, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: payments-5d8f, controller: true}]
spec:
  nodeName: node-3
  containers:
  - name: main
    image: example.com/payments:1.0
    resources: {requests: {cpu: 500m, memory: 1Gi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: payments, namespace: shop}
spec:
  minAvailable: 1
  selector: {matchLabels: {app: payments}}
---
# Three pods and a budget.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: main
        image: example.com/web:1.0
        resources: {requests: {cpu: 500m, memory: 512Mi}}
status: {replicas: 3, updatedReplicas: 3, availableReplicas: 3}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f-a
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, controller: true}]
spec:
  nodeName: node-1
  containers:
  - name: main
    image: example.com/web:1.0
    resources: {requests: {cpu: 500m, memory: 512Mi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f-b
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, controller: true}]
spec:
  nodeName: node-2
  containers:
  - name: main
    image: example.com/web:1.0
    resources: {requests: {cpu: 500m, memory: 512Mi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-5d8f-c
  namespace: shop
  labels: {app: web, pod-template-hash: 5d8f}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d8f, controller: true}]
spec:
  nodeName: node-3
  containers:
  - name: main
    image: example.com/web:1.0
    resources: {requests: {cpu: 500m, memory: 512Mi}}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: web}}
---
# A snapshot ends by saying what it holds, so that a type with no objects is not taken for one that was left out.
apiVersion: keelhold.dev/v1
kind: SnapshotContents
metadata: {name: contents}
read: {nodes: 4, namespaces: 4, deployments: 6, pods: 9, poddisruptionbudgets: 3, services: 1, resourcequotas: 0,
  limitranges: 0, validatingwebhookconfigurations: 1, mutatingwebhookconfigurations: 0}
