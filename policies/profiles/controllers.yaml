# Well-known controllers.
# `configMapVersions` errs on the late side: controller-runtime locked a ConfigMap too until its 0.12, in mid-2022.
# Built into the binary. Where a tag gives no version, the last profile that fits the image is assumed, and no flag is injected.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cert-manager-controller}
spec:
  images: [quay.io/jetstack/cert-manager-controller]
  election:
    flag: "--leader-elect"
    onByDefault: true
    lease: {name: cert-manager-controller, namespace: kube-system, namespaceFlag: "--leader-election-namespace", unknownWithArgs: ["--config", "--config=*"]}
    holders: [{neverFreed: cert-manager adds words of its own to the host name in its holder}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cert-manager-cainjector}
spec:
  images: [quay.io/jetstack/cert-manager-cainjector]
  election:
    flag: "--leader-elect"
    onByDefault: true
    lease: {name: cert-manager-cainjector-leader-election, namespace: kube-system, namespaceFlag: "--leader-election-namespace", unknownWithArgs: ["--config", "--config=*"]}
    holders: [{form: hostName}]
---
# These serve requests, and need no election.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: active-active}
spec:
  images:
    - quay.io/jetstack/cert-manager-webhook
    - registry.k8s.io/metrics-server/metrics-server
    - docker.io/coredns/coredns
    - ghcr.io/kedacore/keda-admission-webhooks
    - ghcr.io/kedacore/keda-metrics-apiserver
    - quay.io/calico/typha
  overlap: safe
---
# These take no election flag.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: without-election}
spec:
  images:
    - registry.k8s.io/kube-state-metrics/kube-state-metrics
    - quay.io/metallb/speaker
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: external-dns}
spec:
  images: [registry.k8s.io/external-dns/external-dns]
  overlap: never
  reason: "it has no election, and two copies write the same records"
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: ingress-nginx}
spec:
  images: [registry.k8s.io/ingress-nginx/controller]
  role: proxy
  overlap: safe
  versions: [">=1.4.0"]
  election:
    flag: "--disable-leader-election"
    onByDefault: true
    inverted: true
    lease: {nameFlag: "--election-id"}
    holders: [{form: podName}]
---
# Older versions may lock a ConfigMap.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: ingress-nginx-old}
spec:
  images: [registry.k8s.io/ingress-nginx/controller]
  role: proxy
  overlap: safe
  versions: ["<1.4.0"]
  election:
    onByDefault: true
    holders: [{form: podName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cluster-autoscaler}
spec:
  images: [registry.k8s.io/autoscaling/cluster-autoscaler]
  election:
    flag: "--leader-elect"
    onByDefault: true
    lease: {name: cluster-autoscaler, nameFlag: "--leader-elect-resource-name", namespace: kube-system, namespaceFlag: "--namespace"}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: karpenter-v0}
spec:
  images: [public.ecr.aws/karpenter/controller]
  versions: [">=0.21.0, <1.0.0"]
  election:
    flag: "--leader-elect"
    env: LEADER_ELECT
    onByDefault: true
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: karpenter}
spec:
  images: [public.ecr.aws/karpenter/controller]
  versions: [">=1.0.0"]
  election:
    flag: "--disable-leader-election"
    env: DISABLE_LEADER_ELECTION
    onByDefault: true
    inverted: true
    lease: {name: karpenter-leader-election, nameEnv: LEADER_ELECTION_NAME, namespaceEnv: LEADER_ELECTION_NAMESPACE}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: aws-load-balancer-controller-old}
spec:
  images: [public.ecr.aws/eks/aws-load-balancer-controller]
  versions: [">=2.0.0, <2.5.0"]
  # These versions lock a ConfigMap, so no Lease is named.
  election:
    flag: "--enable-leader-election"
    onByDefault: true
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: aws-load-balancer-controller}
spec:
  images: [public.ecr.aws/eks/aws-load-balancer-controller]
  versions: [">=2.5.0"]
  election:
    flag: "--enable-leader-election"
    onByDefault: true
    lease: {name: aws-load-balancer-controller-leader, nameFlag: "--leader-election-id", namespaceFlag: "--leader-election-namespace"}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-source-controller}
spec:
  images: [ghcr.io/fluxcd/source-controller]
  programs: [source-controller]
  election:
    flag: "--enable-leader-election"
    lease: {}
    readyOnlyAsLeader: true
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-source-watcher}
spec:
  images: [ghcr.io/fluxcd/source-watcher]
  programs: [source-watcher]
  election:
    flag: "--enable-leader-election"
    lease: {}
    readyOnlyAsLeader: true
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-kustomize-controller}
spec:
  images: [ghcr.io/fluxcd/kustomize-controller]
  programs: [kustomize-controller]
  election:
    flag: "--enable-leader-election"
    lease: {configMapVersions: ["<0.30.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-helm-controller}
spec:
  images: [ghcr.io/fluxcd/helm-controller]
  programs: [helm-controller]
  election:
    flag: "--enable-leader-election"
    lease: {configMapVersions: ["<0.30.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-notification-controller}
spec:
  images: [ghcr.io/fluxcd/notification-controller]
  programs: [notification-controller]
  election:
    flag: "--enable-leader-election"
    lease: {configMapVersions: ["<0.30.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-image-reflector-controller}
spec:
  images: [ghcr.io/fluxcd/image-reflector-controller]
  programs: [image-reflector-controller]
  election:
    flag: "--enable-leader-election"
    lease: {configMapVersions: ["<0.30.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: flux-image-automation-controller}
spec:
  images: [ghcr.io/fluxcd/image-automation-controller]
  programs: [image-automation-controller]
  election:
    flag: "--enable-leader-election"
    lease: {configMapVersions: ["<0.30.0"]}
    holders: [{form: hostName}]
---
# One image holds every Argo CD program, and only one of them elects.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: argocd}
spec:
  images: [quay.io/argoproj/argocd]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: argocd-applicationset-controller}
spec:
  images: [quay.io/argoproj/argocd]
  withArgs: ["*argocd-applicationset-controller"]
  election:
    flag: "--enable-leader-election"
    env: ARGOCD_APPLICATIONSET_CONTROLLER_ENABLE_LEADER_ELECTION
    lease: {name: 58ac56fa.applicationsets.argoproj.io, configMapVersions: ["<2.9.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: argocd-notifications-controller}
spec:
  images: [quay.io/argoproj/argocd]
  withArgs: ["*argocd-notifications*"]
  overlap: never
  reason: "it has no election, so each copy sends every notification"
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: argocd-server}
spec:
  images: [quay.io/argoproj/argocd]
  withArgs: ["*argocd*-server"]
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: argocd-dex}
spec:
  images: [ghcr.io/dexidp/dex]
  withArgs: [rundex]
  overlap: surgeOnly
  reason: its database is in memory
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: argo-rollouts}
spec:
  images: [quay.io/argoproj/argo-rollouts]
  versions: [">=1.2.0"]
  election:
    flag: "--leader-elect"
    onByDefault: true
    lease: {name: argo-rollouts-controller-lock, unknownWithArgs: ["--instance-id*"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: keda-operator-old}
spec:
  images: [ghcr.io/kedacore/keda]
  versions: [">=2.0.0, <2.5.0"]
  election:
    flag: "--enable-leader-election"
    neverInject: what this version locks is not known
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: keda-operator}
spec:
  images: [ghcr.io/kedacore/keda]
  versions: [">=2.5.0"]
  programs: [keda]
  election:
    flag: "--leader-elect"
    lease: {name: operator.keda.sh, nameFlag: "--leader-election-id", configMapVersions: ["<2.8.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: prometheus-operator}
spec:
  images: [quay.io/prometheus-operator/prometheus-operator]
  overlap: surgeOnly
  reason: it has no election
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: external-secrets}
spec:
  images: [ghcr.io/external-secrets/external-secrets]
  withoutArgs: [certcontroller, webhook]
  versions: [">=0.1.0"]
  programs: [external-secrets]
  election:
    flag: "--enable-leader-election"
    lease: {name: external-secrets-controller, nameFlag: "--leader-election-id", configMapVersions: ["<0.6.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: external-secrets-certcontroller-old}
spec:
  images: [ghcr.io/external-secrets/external-secrets]
  withArgs: [certcontroller]
  versions: [">=0.5.0, <0.9.9"]
  election:
    flag: "--enable-leader-election"
    readyOnlyAsLeader: true
    neverInject: before 0.9.9 it is Ready only as leader
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: external-secrets-certcontroller}
spec:
  images: [ghcr.io/external-secrets/external-secrets]
  withArgs: [certcontroller]
  versions: [">=0.9.9"]
  programs: [external-secrets]
  election:
    flag: "--enable-leader-election"
    lease: {name: crd-certs-controller}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: external-secrets-webhook}
spec:
  images: [ghcr.io/external-secrets/external-secrets]
  withArgs: [webhook]
  overlap: safe
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: sealed-secrets}
spec:
  images: [docker.io/bitnami/sealed-secrets-controller]
  overlap: surgeOnly
  reason: each copy makes and renews a sealing key of its own
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: metallb-controller}
spec:
  images: [quay.io/metallb/controller]
  overlap: surgeOnly
  reason: its election is turned off in its code
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: calico-kube-controllers}
spec:
  images: [quay.io/calico/kube-controllers]
  overlap: never
  reason: only one instance may be active
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cilium-operator}
spec:
  images: [quay.io/cilium/operator-generic]
  election:
    onByDefault: true
    lease: {name: cilium-operator-resource-lock, namespaceEnv: CILIUM_K8S_NAMESPACE}
    holders: [{neverFreed: Cilium's holder is its host name with a random ending}]
---
# The spelling changed in patch releases.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cloudnative-pg-old}
spec:
  images: [ghcr.io/cloudnative-pg/cloudnative-pg]
  withArgs: [controller]
  versions: ["<=1.15.2", "=1.16.0"]
  election:
    flag: "--enable-leader-election"
    neverInject: what this version locks is not known
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: cloudnative-pg}
spec:
  images: [ghcr.io/cloudnative-pg/cloudnative-pg]
  withArgs: [controller]
  versions: [">=1.15.3, <1.16.0", ">=1.16.1"]
  programs: [manager]
  election:
    flag: "--leader-elect"
    lease: {name: db9c8771.cnpg.io}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: strimzi-cluster-operator}
spec:
  images: [quay.io/strimzi/operator]
  withArgs: ["*cluster_operator_run.sh"]
  versions: [">=0.31.0"]
  election:
    env: STRIMZI_LEADER_ELECTION_ENABLED
    neverInject: its election needs four environment variables
    lease: {nameEnv: STRIMZI_LEADER_ELECTION_LEASE_NAME, namespaceEnv: STRIMZI_LEADER_ELECTION_LEASE_NAMESPACE}
    holders: [{form: podName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: velero}
spec:
  images: [docker.io/velero/velero]
  withoutArgs: [node-agent, restic]
  overlap: never
  reason: a starting server fails the backups that are in progress
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: crossplane-core}
spec:
  images: [xpkg.crossplane.io/crossplane/crossplane]
  withArgs: [core, start]
  versions: [">=0.14.0"]
  programs: [crossplane]
  election:
    flag: "--leader-election"
    aliases: ["-l"]
    env: LEADER_ELECTION
    lease: {name: crossplane-leader-election-core, configMapVersions: ["<1.6.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: crossplane-rbac}
spec:
  images: [xpkg.crossplane.io/crossplane/crossplane]
  withArgs: [rbac, start]
  versions: [">=0.14.0"]
  programs: [crossplane]
  election:
    flag: "--leader-election"
    aliases: ["-l"]
    env: LEADER_ELECTION
    lease: {name: crossplane-leader-election-rbac, configMapVersions: ["<1.6.0"]}
    holders: [{form: hostName}]
---
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: descheduler}
spec:
  images: [registry.k8s.io/descheduler/descheduler]
  versions: [">=0.24.0"]
  programs: [descheduler]
  election:
    flag: "--leader-elect"
    requiresArgs: ["--descheduling-interval*"]
    lease: {name: descheduler, nameFlag: "--leader-elect-resource-name", namespace: kube-system, namespaceFlag: "--leader-elect-resource-namespace"}
    holders: [{form: hostName}]
---
# The official Java client's elector takes a blank holder for a new leader, so freeing its Lease would lengthen the pause.
apiVersion: keelhold.dev/v1
kind: ControllerProfile
metadata: {name: java-client-elector}
spec:
  leaseWriters: ["Kubernetes Java Client"]
  election:
    holders: [{neverFreed: the official Java elector starts its wait again when the holder is blanked}]
