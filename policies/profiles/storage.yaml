# CSI sidecars, drivers and storage operators.
# Built into the binary. Where a tag gives no version, the last profile that fits the image is assumed, and no flag is injected.
# Before 2.0 the flag has another name, and locks Endpoints unless told otherwise.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-provisioner-v1}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-provisioner
    - quay.io/k8scsi/csi-provisioner
    - mcr.microsoft.com/oss/kubernetes-csi/csi-provisioner
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-provisioner
    - public.ecr.aws/csi-components/csi-provisioner
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-provisioner
    - gke.gcr.io/csi-provisioner
    - docker.io/longhornio/csi-provisioner
    - public.ecr.aws/eks-distro/kubernetes-csi/external-provisioner
    - csi-provisioner
  versions: [">=0.4.1, <2.0.0"]
  programs: [csi-provisioner]
  election:
    flag: "--enable-leader-election"
    requiresArgs: ["--leader-election-type=leases"]
    lease: {unknownWithoutArgs: ["--leader-election-type=leases"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-provisioner}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-provisioner
    - quay.io/k8scsi/csi-provisioner
    - mcr.microsoft.com/oss/kubernetes-csi/csi-provisioner
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-provisioner
    - public.ecr.aws/csi-components/csi-provisioner
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-provisioner
    - gke.gcr.io/csi-provisioner
    - docker.io/longhornio/csi-provisioner
    - public.ecr.aws/eks-distro/kubernetes-csi/external-provisioner
    - csi-provisioner
  versions: [">=2.0.0"]
  programs: [csi-provisioner]
  election:
    flag: "--leader-election"
    # A Lease that is held by a start time must first miss a renewal, so there the period counts twice in a pause.
    extraFlags:
      - {flag: "--leader-election-retry-period=500ms", versions: [">=3.1.1, <6.2.0"]}
      - {flag: "--leader-election-retry-period=1s", versions: [">=3.0.0, <3.1.1", ">=6.2.0"]}
    releaseFlag: {flag: "--feature-gates=ReleaseLeaderElectionOnExit=true", versions: [">=6.0.0"]}
    notWithArgs: ["--node-deployment", "--node-deployment=true", "-node-deployment", "-node-deployment=true"]
    lease: {namedAfterDriver: true, namespaceFlag: "--leader-election-namespace", namespaceEnv: POD_NAMESPACE}
    holders:
      - versions: [">=3.1.1, <6.2.0"]
        form: startTime
        renewal: {every: 5s, flag: "--leader-election-retry-period"}
      - form: hostName
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-attacher-v1}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-attacher
    - quay.io/k8scsi/csi-attacher
    - mcr.microsoft.com/oss/kubernetes-csi/csi-attacher
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-attacher
    - public.ecr.aws/csi-components/csi-attacher
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-attacher
    - gke.gcr.io/csi-attacher
    - docker.io/longhornio/csi-attacher
    - public.ecr.aws/eks-distro/kubernetes-csi/external-attacher
    - csi-attacher
  versions: [">=0.3.0, <2.0.0"]
  election:
    flag: "--leader-election"
    neverInject: "before 2.0 it locks a ConfigMap, and may need more flags"
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-attacher}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-attacher
    - quay.io/k8scsi/csi-attacher
    - mcr.microsoft.com/oss/kubernetes-csi/csi-attacher
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-attacher
    - public.ecr.aws/csi-components/csi-attacher
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-attacher
    - gke.gcr.io/csi-attacher
    - docker.io/longhornio/csi-attacher
    - public.ecr.aws/eks-distro/kubernetes-csi/external-attacher
    - csi-attacher
  versions: [">=2.0.0"]
  programs: [csi-attacher]
  election:
    flag: "--leader-election"
    extraFlags: [{flag: "--leader-election-retry-period=1s", versions: [">=3.3.0"]}]
    releaseFlag: {flag: "--feature-gates=ReleaseLeaderElectionOnExit=true", versions: [">=4.10.0"]}
    lease: {namedAfterDriver: true, namespaceFlag: "--leader-election-namespace", namespaceEnv: POD_NAMESPACE}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-resizer}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-resizer
    - quay.io/k8scsi/csi-resizer
    - mcr.microsoft.com/oss/kubernetes-csi/csi-resizer
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-resizer
    - public.ecr.aws/csi-components/csi-resizer
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-resizer
    - gke.gcr.io/csi-resizer
    - docker.io/longhornio/csi-resizer
    - public.ecr.aws/eks-distro/kubernetes-csi/external-resizer
    - csi-resizer
  versions: [">=0.1.0"]
  programs: [csi-resizer]
  election:
    flag: "--leader-election"
    extraFlags: [{flag: "--leader-election-retry-period=1s", versions: [">=1.3.0"]}]
    releaseFlag: {flag: "--feature-gates=ReleaseLeaderElectionOnExit=true", versions: [">=2.0.0"]}
    lease: {namedAfterDriver: true, namespaceFlag: "--leader-election-namespace", namespaceEnv: POD_NAMESPACE}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-snapshotter}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-snapshotter
    - quay.io/k8scsi/csi-snapshotter
    - mcr.microsoft.com/oss/kubernetes-csi/csi-snapshotter
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-snapshotter
    - public.ecr.aws/csi-components/csi-snapshotter
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-snapshotter
    - gke.gcr.io/csi-snapshotter
    - docker.io/longhornio/csi-snapshotter
    - public.ecr.aws/eks-distro/kubernetes-csi/external-snapshotter/csi-snapshotter
    - csi-snapshotter
  versions: [">=1.1.0"]
  programs: [csi-snapshotter]
  election:
    flag: "--leader-election"
    extraFlags: [{flag: "--leader-election-retry-period=1s", versions: [">=4.2.0"]}]
    releaseFlag: {flag: "--feature-gates=ReleaseLeaderElectionOnExit=true", versions: [">=8.4.0"]}
    notWithArgs: ["--node-deployment", "--node-deployment=true", "-node-deployment", "-node-deployment=true"]
    lease: {namedAfterDriver: true, namespaceFlag: "--leader-election-namespace", namespaceEnv: POD_NAMESPACE}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: snapshot-controller}
spec:
  images:
    - registry.k8s.io/sig-storage/snapshot-controller
    - quay.io/k8scsi/snapshot-controller
    - mcr.microsoft.com/oss/kubernetes-csi/snapshot-controller
    - mcr.microsoft.com/oss/v2/kubernetes-csi/snapshot-controller
    - snapshot-controller
  versions: [">=2.0.0"]
  programs: [snapshot-controller]
  election:
    flag: "--leader-election"
    extraFlags: [{flag: "--leader-election-retry-period=1s", versions: [">=4.2.0"]}]
    releaseFlag: {flag: "--feature-gates=ReleaseLeaderElectionOnExit=true", versions: [">=8.4.0"]}
    lease: {name: snapshot-controller-leader, namespaceFlag: "--leader-election-namespace", namespaceEnv: POD_NAMESPACE}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-health-monitor}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-external-health-monitor-controller
    - csi-external-health-monitor-controller
  versions: [">=0.1.0"]
  programs: [csi-external-health-monitor-controller]
  election:
    flag: "--leader-election"
    extraFlags: [{flag: "--leader-election-retry-period=1s", versions: [">=0.4.0"]}]
    lease: {namedAfterDriver: true, namespaceFlag: "--leader-election-namespace", namespaceEnv: POD_NAMESPACE}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-livenessprobe}
spec:
  images:
    - registry.k8s.io/sig-storage/livenessprobe
    - quay.io/k8scsi/livenessprobe
    - mcr.microsoft.com/oss/kubernetes-csi/livenessprobe
    - mcr.microsoft.com/oss/v2/kubernetes-csi/livenessprobe
    - public.ecr.aws/csi-components/livenessprobe
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/livenessprobe
    - gke.gcr.io/livenessprobe
    - docker.io/longhornio/livenessprobe
    - public.ecr.aws/eks-distro/kubernetes-csi/livenessprobe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-node-driver-registrar}
spec:
  images:
    - registry.k8s.io/sig-storage/csi-node-driver-registrar
    - quay.io/k8scsi/csi-node-driver-registrar
    - mcr.microsoft.com/oss/kubernetes-csi/csi-node-driver-registrar
    - mcr.microsoft.com/oss/v2/kubernetes-csi/csi-node-driver-registrar
    - public.ecr.aws/csi-components/csi-node-driver-registrar
    - 602401143452.dkr.ecr.us-west-2.amazonaws.com/eks/csi-node-driver-registrar
    - gke.gcr.io/csi-node-driver-registrar
    - docker.io/longhornio/csi-node-driver-registrar
    - public.ecr.aws/eks-distro/kubernetes-csi/node-driver-registrar
    - csi-node-driver-registrar
---
# Driver containers have no switch: only their sidecars elect.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: csi-drivers}
spec:
  images:
    - public.ecr.aws/ebs-csi-driver/aws-ebs-csi-driver
    - public.ecr.aws/efs-csi-driver/amazon/aws-efs-csi-driver
    - mcr.microsoft.com/oss/v2/kubernetes-csi/azuredisk-csi
    - registry.k8s.io/sig-storage/nfsplugin
    - registry.k8s.io/sig-storage/smbplugin
    - registry.k8s.io/provider-os/cinder-csi-plugin
    - docker.io/hetznercloud/hcloud-csi-driver
    - docker.io/digitalocean/do-csi-plugin
    - registry.k8s.io/csi-vsphere/driver
    - registry.k8s.io/cloud-provider-gcp/gcp-compute-persistent-disk-csi-driver
    - quay.io/cephcsi/cephcsi
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cephcsi-controller}
spec:
  images: [quay.io/cephcsi/cephcsi]
  withArgs: ["*-type=controller"]
  election:
    onByDefault: true
    lease: {namespaceFlag: "--drivernamespace"}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: ceph-csi-operator}
spec:
  images: [quay.io/cephcsi/ceph-csi-operator]
  programs: [manager]
  election:
    flag: "--leader-elect"
    lease: {name: 0a62cc8a.ceph.io}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: hostpathplugin}
spec:
  images: [registry.k8s.io/sig-storage/hostpathplugin]
  overlap: never
  reason: its volumes are directories on one node
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: vsphere-syncer}
spec:
  images: [registry.k8s.io/csi-vsphere/syncer]
  versions: [">=2.0.0"]
  programs: [vsphere-syncer]
  election:
    flag: "--leader-election"
    lease: {name: vsphere-syncer, namespaceFlag: "--leader-election-namespace"}
    holders: [{form: hostName}]
---
# In this mode the syncer only serves an admission webhook, and never elects.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: vsphere-webhook}
spec:
  images: [registry.k8s.io/csi-vsphere/syncer]
  withArgs: ["*WEBHOOK_SERVER"]
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: longhorn-manager}
spec:
  images: [docker.io/longhornio/longhorn-manager]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: longhorn-manager-daemon}
spec:
  images: [docker.io/longhornio/longhorn-manager]
  withArgs: [daemon]
  election:
    onByDefault: true
    holders: [{neverFreed: Longhorn holds its Leases by the node's name}]
---
# The image also holds the CSI sidecars, whose versions its tag does not give.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: topolvm-controller}
spec:
  images: [ghcr.io/topolvm/topolvm-with-sidecar]
  withArgs: ["*/topolvm-controller"]
  election:
    flag: "--leader-election"
    onByDefault: true
    lease: {name: topolvm, nameFlag: "--leader-election-id", namespaceFlag: "--leader-election-namespace"}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: local-path-provisioner}
spec:
  images: [docker.io/rancher/local-path-provisioner]
  overlap: surgeOnly
  reason: its election is turned off in its code
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: trident}
spec:
  images: [docker.io/netapp/trident, trident]
  overlap: never
  reason: a starting copy rolls back the volume operations of the running one
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: trident-operator}
spec:
  images: [docker.io/netapp/trident-operator, trident-operator]
  overlap: never
  reason: "it has no election, and a cluster may have only one"
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: trident-mcc}
spec:
  images: [docker.io/obassett/trident_mcc]
---
# The image also runs the toolbox and helpers of the Ceph daemons.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: rook-operator}
spec:
  images: [docker.io/rook/ceph]
  withArgs: [operator]
  overlap: never
  reason: its election is turned off in its code
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: quorum-stores}
spec:
  images: [etcd, zookeeper, cp-zookeeper]
  role: quorumMember
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: ceph-mon}
spec:
  images: [quay.io/ceph/ceph]
  withArgs: ["*ceph-mon"]
  role: quorumMember
