# What a rehearsal makes of each field of a pod's spec.
#
#   modelled   how it counts
#   harmless   why it cannot decide whether a moved pod starts
#   unknown    the cause that a workload is given if its pod states the field, with `{}` for the value
#
# A field that is not here makes the outcome unknown too. A rehearsal assumes that images can be pulled, that a program
# that runs on one node runs on another, and that the nodes which a pod selects are set up alike.

spec:
  activeDeadlineSeconds: {modelled: the scopes of quotas}
  affinity: {modelled: "placement, by its required terms"}
  automountServiceAccountToken: {harmless: a token is taken to be asked for either way}
  containers: {modelled: see `container`}
  dnsConfig: {harmless: it is the same on every node}
  dnsPolicy: {harmless: it is the same on every node}
  enableServiceLinks: {harmless: it only adds variables}
  ephemeralContainers: {harmless: a replacement has none}
  evictionResponders: {unknown: its eviction responders are not modelled}
  hostAliases: {harmless: it is the same on every node}
  hostIPC: {modelled: Pod Security}
  hostNetwork: {modelled: "host ports, Pod Security, and no need of the network agent"}
  hostPID: {modelled: Pod Security}
  hostUsers: {modelled: Pod Security}
  hostname: {modelled: which pod holds a Lease}
  hostnameOverride: {harmless: it is the same on every node}
  imagePullSecrets: {harmless: the kubelet pulls without one that is missing}
  initContainers: {modelled: see `container`}
  nodeName: {modelled: placement without the scheduler}
  nodeSelector: {modelled: placement}
  os: {modelled: Pod Security. The scheduler does not read it}
  overhead: {modelled: room and quotas}
  preemptionPolicy: {modelled: preemption}
  priority: {modelled: preemption}
  priorityClassName: {modelled: "preemption, quotas, and the class must exist"}
  readinessGates: {harmless: what set the condition for the running pod is taken to set it again}
  resourceClaims: {unknown: its resource claims are not modelled}
  resources: {modelled: room and quotas}
  restartPolicy: {harmless: an evicted pod is replaced and never restarted}
  runtimeClassName: {modelled: "its node selector, tolerations and overhead, and the class must exist"}
  schedulerName: {unknown: "its scheduler, {}, is not modelled", unless: default-scheduler}
  schedulingGates: {unknown: its scheduling gates are not modelled}
  schedulingGroup: {unknown: its scheduling as one of a group is not modelled}
  securityContext: {modelled: Pod Security}
  serviceAccount: {modelled: the account must exist}
  serviceAccountName: {modelled: the account must exist}
  setHostnameAsFQDN: {harmless: it is the same on every node}
  shareProcessNamespace: {harmless: it acts only within the pod}
  subdomain: {harmless: the pod starts whether or not the Service exists}
  terminationGracePeriodSeconds: {modelled: how long the pod takes to end}
  tolerations: {modelled: placement}
  topologySpreadConstraints: {modelled: "placement, by those that are required"}
  volumes: {modelled: see `volume`}
  workloadRef: {unknown: its scheduling as one of a group is not modelled}

container:
  args: {modelled: leader election}
  command: {modelled: leader election}
  env: {modelled: "Secrets, ConfigMaps and their keys must exist"}
  envFrom: {modelled: Secrets and ConfigMaps must exist}
  image: {modelled: "profiles, operators and network agents"}
  imagePullPolicy: {harmless: the image is taken to be at hand}
  lifecycle: {modelled: "how long the pod takes to end, and Pod Security"}
  livenessProbe: {modelled: Pod Security}
  name: {modelled: which containers admission added}
  ports: {modelled: host ports and Pod Security}
  readinessProbe: {modelled: "how long the pod takes to start, and Pod Security"}
  resizePolicy: {harmless: it acts only on a running pod}
  resources: {modelled: "room, quotas and LimitRanges. What a DeviceClass supplies is unknown"}
  restartPolicy: {modelled: sidecars}
  restartPolicyRules: {harmless: they act only when a container exits by itself}
  securityContext: {modelled: Pod Security}
  startupProbe: {modelled: "how long the pod takes to start, and Pod Security"}
  stdin: {harmless: it acts only within the container}
  stdinOnce: {harmless: it acts only within the container}
  terminationMessagePath: {harmless: it acts only within the container}
  terminationMessagePolicy: {harmless: it acts only within the container}
  tty: {harmless: it acts only within the container}
  volumeDevices: {harmless: each claim is taken to be used}
  volumeMounts: {modelled: a Secret or ConfigMap that nothing mounts need not exist}
  workingDir: {harmless: it acts only within the container}

volume:
  awsElasticBlockStore: &disk {unknown: "it names a disk without a claim, and where that attaches is not modelled"}
  azureDisk: *disk
  azureFile: &plugin {unknown: it has a volume of a built-in plugin that a node may lack}
  cephfs: *plugin
  cinder: *disk
  configMap: {modelled: it and its keys must exist}
  csi: {modelled: "the node must have the driver, and its Secret must exist"}
  downwardAPI: {harmless: the kubelet fills it from the pod}
  emptyDir: {modelled: a note that its data is lost}
  ephemeral: {harmless: "each pod gets a new volume, which is taken to be provisioned where the pod lands"}
  fc: *disk
  flexVolume: *plugin
  flocker: *plugin
  gcePersistentDisk: *disk
  gitRepo: *plugin
  glusterfs: *plugin
  hostPath: {modelled: Pod Security. Every node is taken to have the path}
  image: {harmless: the image is taken to be at hand}
  iscsi: *disk
  name: {harmless: it only links the volume to its mounts}
  nfs: {modelled: Pod Security. Any number of nodes can mount it}
  persistentVolumeClaim: {modelled: "the claim must exist; its volume's zone, access modes, driver and attach limit"}
  photonPersistentDisk: *disk
  portworxVolume: *disk
  projected: {modelled: see `projection`}
  quobyte: *plugin
  rbd: *disk
  scaleIO: *disk
  secret: {modelled: it and its keys must exist}
  storageos: *disk
  vsphereVolume: *disk

projection:
  clusterTrustBundle: {unknown: whether the ClusterTrustBundle that it mounts exists is not modelled}
  configMap: {modelled: it and its keys must exist}
  downwardAPI: {harmless: the kubelet fills it from the pod}
  podCertificate: {unknown: whether a signer issues a new pod's certificate is not modelled}
  secret: {modelled: it and its keys must exist}
  serviceAccountToken: {modelled: webhooks on the token's request}
