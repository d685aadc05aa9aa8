apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Node
  metadata: {name: a, labels: {zone: x}}
  status: {allocatable: {cpu: "2", memory: 4Gi, pods: "110"}}
- apiVersion: v1
  kind: Node
  metadata: {name: b, labels: {zone: y}}
  spec: {taints: [{key: level, value: "5", effect: NoSchedule}]}
  status: {allocatable: {cpu: 1500m, memory: 1e9, pods: "110"}}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: team}
  spec:
    replicas: 1
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec: {containers: [{name: main, image: web}]}
  status: {availableReplicas: 1}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-r1-0
    namespace: team
    labels: {app: web, pod-template-hash: r1}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-r1, controller: true}]
  spec:
    nodeName: a
    tolerations: [{key: level, operator: Gt, value: "3"}]
    topologySpreadConstraints:
    - {maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}
    containers: [{name: main, image: web, resources: {requests: {cpu: "0.5", memory: 64Mi}}}]
  status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata: {name: web, namespace: team}
  spec: {maxUnavailable: 50%, selector: {matchLabels: {app: web}}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: team, namespace: team}
  spec: {hard: {requests.cpu: "1", pods: "2"}}
