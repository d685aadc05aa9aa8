# The fields that a snapshot keeps. Whatever is not named here is left out.
#
#   keep        the whole value
#   a map       these fields, of an object or of each object in a list
#   a list      these parts of a text, wherever they occur in it
#   hide        only that there is a value
#   image       an image, without any login before it
#   condition   a webhook's condition, with only those texts that are names
#   containers  the fields of `container`, with only those words and variables that Keelhold reads
#
# Keep numbers, Kubernetes' own words, selectors and the names of objects. Keep other text only if a rehearsal reads it.

parts:
  metadata: &metadata
    name: keep
    namespace: keep
    uid: keep
    generation: keep
    creationTimestamp: keep
    deletionTimestamp: keep
    ownerReferences: {apiVersion: keep, kind: keep, name: keep, uid: keep, controller: keep}

  # What tells who manages an object: the marks of policies/managers.txt, and two of Kubernetes' own.
  managers-annotations: &managers-annotations
    argocd.argoproj.io/tracking-id: keep
    meta.helm.sh/release-name: keep
    meta.helm.sh/release-namespace: keep
  managers-labels: &managers-labels
    app.kubernetes.io/instance: keep
    app.kubernetes.io/managed-by: keep
    argocd.argoproj.io/instance: keep
    helm.toolkit.fluxcd.io/name: keep
    helm.toolkit.fluxcd.io/namespace: keep
    kustomize.toolkit.fluxcd.io/name: keep
    kustomize.toolkit.fluxcd.io/namespace: keep
    webhook.kyverno.io/managed-by: keep

  annotations: &annotations
    deployment.kubernetes.io/revision: keep
    kubectl.kubernetes.io/restartedAt: keep
    keelhold.dev/added-flags: keep
    keelhold.dev/exempt: keep
    keelhold.dev/exempt-reason: hide
    keelhold.dev/injected: keep
    keelhold.dev/leader-election: keep
    keelhold.dev/lease: keep
    keelhold.dev/mode: keep

  # Those of policies/upgrader-annotations.txt.
  upgraders-annotations: &upgraders-annotations
    cluster-autoscaler.kubernetes.io/safe-to-evict: keep
    cluster-autoscaler.kubernetes.io/scale-down-disabled: keep
    cluster.x-k8s.io/cluster-name: keep
    cluster.x-k8s.io/machine: keep
    cluster.x-k8s.io/owner-kind: keep
    cluster.x-k8s.io/owner-name: keep
    karpenter.sh/do-not-disrupt: keep
    machineconfiguration.openshift.io/currentConfig: keep
    machineconfiguration.openshift.io/desiredConfig: keep
    machineconfiguration.openshift.io/state: keep
    talos.dev/owned-annotations: hide
    talos.dev/owned-labels: hide

  # For the kinds that selectors choose from, and that policies judge.
  labelled: &labelled
    <<: *metadata
    labels: keep
    annotations: {<<: [*annotations, *managers-annotations]}

  conditions: &conditions {type: keep, status: keep, reason: keep, lastUpdateTime: keep, lastTransitionTime: keep}

  started: &started {name: keep, state: {running: {startedAt: keep}, terminated: {startedAt: keep}}}

  handler: &handler
    exec: {command: [/tmp/operator-sdk-ready]}
    httpGet: {host: hide, port: keep, scheme: keep, path: [/healthz, /readyz, /livez, /health, /ready, /metrics]}
    tcpSocket: {host: hide, port: keep}
    grpc: {port: keep}
    sleep: {seconds: keep}

  probe: &probe
    <<: *handler
    initialDelaySeconds: keep
    periodSeconds: keep
    timeoutSeconds: keep
    successThreshold: keep
    failureThreshold: keep
    terminationGracePeriodSeconds: keep

  security: &security
    runAsUser: keep
    runAsGroup: keep
    runAsNonRoot: keep
    fsGroup: keep
    fsGroupChangePolicy: keep
    supplementalGroups: keep
    privileged: keep
    allowPrivilegeEscalation: keep
    readOnlyRootFilesystem: keep
    capabilities: {add: keep, drop: keep}
    seccompProfile: {type: keep}
    appArmorProfile: {type: keep}
    seLinuxOptions: {type: keep, user: hide, role: hide}
    procMount: keep
    sysctls: {name: keep}
    windowsOptions: {hostProcess: keep}

  # Never a value: only which Secret or ConfigMap, and which of its keys.
  reference: &reference {name: keep, key: keep, items: {key: keep}, optional: keep}

  claim: &claim
    accessModes: keep
    resources: keep
    selector: keep
    storageClassName: keep
    volumeMode: keep
    volumeName: keep

  # What decides where a pod runs, and when it is Ready.
  placement: &placement
    activeDeadlineSeconds: keep
    affinity: keep
    hostIPC: keep
    hostNetwork: keep
    hostPID: keep
    hostUsers: keep
    hostname: hide
    nodeName: keep
    nodeSelector: keep
    os: {name: keep}
    overhead: keep
    preemptionPolicy: keep
    priority: keep
    priorityClassName: keep
    readinessGates: {conditionType: keep}
    resourceClaims: {name: keep}
    resources: keep
    runtimeClassName: keep
    schedulerName: keep
    schedulingGates: {name: keep}
    securityContext: *security
    serviceAccount: keep
    serviceAccountName: keep
    terminationGracePeriodSeconds: keep
    tolerations: keep
    topologySpreadConstraints: keep

  volume: &volume
    name: keep
    emptyDir: {medium: keep, sizeLimit: keep}
    hostPath: {type: keep, path: [/dev/fuse, /dev/fuse/, /plugins_registry, /plugins_registry/]}
    persistentVolumeClaim: {claimName: keep, readOnly: keep}
    configMap: {<<: *reference, defaultMode: keep}
    secret: {<<: *reference, secretName: keep, defaultMode: keep}
    projected: {sources: {configMap: *reference, secret: *reference}}
    csi: {driver: keep, nodePublishSecretRef: *reference}
    nfs: {}

  running-container: &running-container
    name: keep
    image: image
    ports: {name: keep, containerPort: keep, hostPort: keep, hostIP: keep, protocol: keep}
    resources: keep
    restartPolicy: keep
    readinessProbe: *probe
    startupProbe: *probe
    livenessProbe: *probe
    lifecycle: {postStart: *handler, preStop: *handler}
    securityContext: *security
    env: {valueFrom: {configMapKeyRef: *reference, secretKeyRef: *reference}}
    envFrom: {configMapRef: *reference, secretRef: *reference}
    volumeMounts: {name: keep}

  # A template has more than its pods, so that `rehearse apply` can tell more often whether it changes.
  template: &template
    metadata: {labels: keep, annotations: *annotations}
    spec:
      <<: *placement
      containers: containers
      initContainers: containers
      automountServiceAccountToken: keep
      dnsPolicy: keep
      enableServiceLinks: keep
      imagePullSecrets: {name: keep}
      restartPolicy: keep
      shareProcessNamespace: keep
      volumes: *volume

  workload: &workload
    metadata: *labelled
    spec:
      replicas: keep
      paused: keep
      minReadySeconds: keep
      selector: keep
      strategy: keep
      updateStrategy: keep
      template: *template
      serviceName: keep
      podManagementPolicy: keep
      ordinals: keep
      volumeClaimTemplates:
        apiVersion: keep
        kind: keep
        metadata: {name: keep, labels: keep}
        spec: *claim
        status: {phase: keep}
    status:
      observedGeneration: keep
      replicas: keep
      updatedReplicas: keep
      availableReplicas: keep
      currentRevision: keep
      updateRevision: keep
      desiredNumberScheduled: keep
      currentNumberScheduled: keep
      updatedNumberScheduled: keep
      numberAvailable: keep
      conditions: *conditions

  role: &role
    metadata: *metadata
    rules: {apiGroups: keep, resources: keep, resourceNames: keep, verbs: keep}
    aggregationRule: {}

  binding: &binding
    metadata: *metadata
    roleRef: {kind: keep, name: keep}
    subjects: {kind: keep, name: keep, namespace: keep}

  service: &service {namespace: keep, name: keep}

  webhooks: &webhooks
    metadata: {<<: *metadata, labels: *managers-labels, annotations: *managers-annotations}
    webhooks:
      name: keep
      clientConfig: {service: *service}
      failurePolicy: keep
      rules: {operations: keep, apiGroups: keep, apiVersions: keep, resources: keep, scope: keep}
      matchPolicy: keep
      namespaceSelector: keep
      objectSelector: keep
      matchConditions: {expression: condition}

container:
  <<: *running-container
  command: keep
  args: keep
  env:
    name: keep
    value: keep
    valueFrom:
      fieldRef: {fieldPath: keep}
      resourceFieldRef: {containerName: keep, resource: keep, divisor: keep}
      configMapKeyRef: *reference
      secretKeyRef: *reference
  imagePullPolicy: keep
  terminationMessagePolicy: keep
  volumeMounts: {name: keep, readOnly: keep, mountPropagation: keep}

# Of the manifest that kubectl last applied to a workload, which tells what an apply would remove.
lastApplied:
  spec: {replicas: keep, paused: keep, strategy: keep, updateStrategy: keep, template: *template}

kinds:
  Deployment: *workload
  StatefulSet: *workload
  DaemonSet: *workload
  ReplicaSet:
    metadata: *metadata
    spec: {replicas: keep, selector: keep}
  ReplicationController:
    metadata: *metadata
    spec: {replicas: keep}
  Job:
    metadata: *metadata
    spec:
      template: *template
      backoffLimit: keep
      backoffLimitPerIndex: keep
      podFailurePolicy:
        rules: {action: keep, onExitCodes: {operator: keep, values: keep}, onPodConditions: {type: keep, status: keep}}
    status: {failed: keep}
  Pod:
    metadata: {<<: *metadata, labels: keep, annotations: *upgraders-annotations, finalizers: keep}
    spec:
      <<: *placement
      containers: *running-container
      initContainers: *running-container
      volumes: *volume
    status:
      phase: keep
      conditions: {type: keep, status: keep}
      startTime: keep
      containerStatuses: *started
      initContainerStatuses: *started
  Node:
    metadata: {<<: *metadata, labels: keep, annotations: *upgraders-annotations}
    spec: {unschedulable: keep, taints: {key: keep, value: keep, effect: keep}}
    status: {allocatable: keep, conditions: {type: keep, status: keep}, nodeInfo: {osImage: keep}}
  Namespace:
    metadata: *labelled
  PodDisruptionBudget:
    metadata: *labelled
    spec: {selector: keep, minAvailable: keep, maxUnavailable: keep, unhealthyPodEvictionPolicy: keep}
    status: {disruptionsAllowed: keep, currentHealthy: keep, expectedPods: keep, conditions: *conditions}
  HorizontalPodAutoscaler:
    metadata: *metadata
    spec: {scaleTargetRef: {apiVersion: keep, kind: keep, name: keep}, minReplicas: keep, maxReplicas: keep}
  PersistentVolumeClaim:
    metadata: *metadata
    spec: *claim
  PersistentVolume:
    metadata:
      <<: *metadata
      labels:
        failure-domain.beta.kubernetes.io/region: keep
        failure-domain.beta.kubernetes.io/zone: keep
        topology.kubernetes.io/region: keep
        topology.kubernetes.io/zone: keep
    spec:
      accessModes: keep
      nodeAffinity: keep
      csi: {driver: keep}
      awsElasticBlockStore: {}
      azureDisk: {}
      azureFile: {}
      cinder: {}
      gcePersistentDisk: {}
      hostPath: {}
      local: {}
      nfs: {}
      vsphereVolume: {}
  CSINode:
    metadata: *metadata
    spec: {drivers: {name: keep, allocatable: {count: keep}}}
  CSIDriver:
    metadata: *metadata
    spec: {attachRequired: keep}
  RuntimeClass:
    metadata: *metadata
    scheduling: {nodeSelector: keep, tolerations: keep}
    overhead: {podFixed: keep}
  DeviceClass:
    metadata: *metadata
    spec: {extendedResourceName: keep}
  ResourceQuota:
    metadata: *metadata
    spec: {hard: keep, scopes: keep, scopeSelector: keep}
    status: {used: keep}
  LimitRange:
    metadata: *metadata
    spec: {limits: keep}
  PriorityClass:
    metadata: *metadata
    value: keep
    globalDefault: keep
    preemptionPolicy: keep
  Service:
    metadata: {<<: *metadata, labels: keep}
    spec: {type: keep, selector: keep, clusterIP: keep, publishNotReadyAddresses: keep}
  ServiceAccount:
    metadata: *metadata
  Role: *role
  ClusterRole: *role
  RoleBinding: *binding
  ClusterRoleBinding: *binding
  MutatingWebhookConfiguration: *webhooks
  ValidatingWebhookConfiguration: *webhooks
  APIService:
    metadata: *metadata
    spec: {service: *service}
  Lease:
    metadata: {<<: *metadata, managedFields: {manager: keep}}
    spec: {holderIdentity: keep, leaseDurationSeconds: keep, renewTime: keep, strategy: keep}
  # Its policy files are written anew, without what a rehearsal does not read.
  ConfigMap:
    metadata: {<<: *metadata, labels: {keelhold.dev/policies: keep}}
