# The components that a distribution installs and upgrades by itself. Built into the binary.
# A Policy of the same name in your own files replaces one here, and any Policy of yours can add `distributions`.
#
# Users copy manifests, labels and all. So where a label alone is no proof, the images must be the vendor's too.
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-openshift
spec:
  distributions:
    - name: OpenShift
      components:
        - owners: [ClusterVersion.config.openshift.io, Network.operator.openshift.io]
        # The one component that OLM installs.
        - namespaces: [openshift-operator-lifecycle-manager]
          names: [packageserver]
        # Not openshift-*: users install operators into openshift-operators, openshift-storage and many more.
        # The chart has the same list, in files/platform-namespaces.yaml.
        - namespaces:
            - openshift-apiserver
            - openshift-apiserver-operator
            - openshift-authentication
            - openshift-authentication-operator
            - openshift-catalogd
            - openshift-cloud-controller-manager
            - openshift-cloud-controller-manager-operator
            - openshift-cloud-credential-operator
            - openshift-cloud-network-config-controller
            - openshift-cluster-csi-drivers
            - openshift-cluster-machine-approver
            - openshift-cluster-node-tuning-operator
            - openshift-cluster-olm-operator
            - openshift-cluster-samples-operator
            - openshift-cluster-storage-operator
            - openshift-cluster-version
            - openshift-config-operator
            - openshift-console
            - openshift-console-operator
            - openshift-controller-manager
            - openshift-controller-manager-operator
            - openshift-dns
            - openshift-dns-operator
            - openshift-etcd
            - openshift-etcd-operator
            - openshift-image-registry
            - openshift-ingress
            - openshift-ingress-canary
            - openshift-ingress-operator
            - openshift-insights
            - openshift-kube-apiserver
            - openshift-kube-apiserver-operator
            - openshift-kube-controller-manager
            - openshift-kube-controller-manager-operator
            - openshift-kube-scheduler
            - openshift-kube-scheduler-operator
            - openshift-kube-storage-version-migrator
            - openshift-kube-storage-version-migrator-operator
            - openshift-machine-api
            - openshift-machine-config-operator
            - openshift-marketplace
            - openshift-monitoring
            - openshift-multus
            - openshift-network-console
            - openshift-network-diagnostics
            - openshift-network-node-identity
            - openshift-network-operator
            - openshift-oauth-apiserver
            - openshift-operator-controller
            - openshift-operator-lifecycle-manager
            - openshift-ovn-kubernetes
            - openshift-route-controller-manager
            - openshift-sdn
            - openshift-service-ca
            - openshift-service-ca-operator
            - openshift-user-workload-monitoring
          # What a user's tools have put there stays the user's.
          selector:
            matchExpressions:
              - {key: olm.owner, operator: DoesNotExist}
              - {key: argocd.argoproj.io/instance, operator: DoesNotExist}
              - {key: kustomize.toolkit.fluxcd.io/name, operator: DoesNotExist}
              - {key: app.kubernetes.io/managed-by, operator: NotIn, values: [Helm]}
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-gke
spec:
  distributions:
    - name: GKE
      components:
        - namespaces: [kube-system]
          selector: &reconciled {matchLabels: {addonmanager.kubernetes.io/mode: Reconcile}}
          images: &images ["gke.gcr.io/*", "*gcr.io/gke-release/*"]
      # None writes a workload, and in kube-system all wait for the chart's includeKubeSystem.
      keptRules: [eviction-gap, hasty-drain, abandoned-lease]
    - name: GKE
      components:
        - namespaces: ["gke-managed-*"]
        - {selector: *reconciled, images: *images}
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-aks
spec:
  distributions:
    - name: AKS
      components:
        - namespaces: [kube-system]
          selector: &managed {matchLabels: {kubernetes.azure.com/managedby: aks}}
        - namespaces: [kube-system]
          selector: {matchLabels: {addonmanager.kubernetes.io/mode: Reconcile}}
          images: ["mcr.microsoft.com/*"]
      keptRules: [eviction-gap, hasty-drain, abandoned-lease]
    - name: AKS
      components:
        - {selector: *managed, images: ["mcr.microsoft.com/*"]}
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-eks
spec:
  distributions:
    - name: EKS
      components:
        - namespaces: [kube-system]
          selector: &component {matchExpressions: [{key: eks.amazonaws.com/component, operator: Exists}]}
          images: ["*.amazonaws.com*/eks/*"]
        - namespaces: [kube-system]
          selector: *component
          kinds: [PodDisruptionBudget]
        - namespaces: [kube-system]
          selector: {matchExpressions: [{key: app.kubernetes.io/managed-by, operator: In, values: [EKS, eks]}]}
      keptRules: [eviction-gap, hasty-drain, abandoned-lease]
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-k3s
spec:
  distributions:
    - name: k3s
      components:
        # k3s gives this label to the manifests that users put on its servers too, so the names decide.
        - namespaces: [kube-system]
          names: [coredns, local-path-provisioner, metrics-server]
          selector: {matchExpressions: [{key: objectset.rio.cattle.io/hash, operator: Exists}]}
          images: ["*rancher/*"]
        - namespaces: [kube-system]
          names: [traefik]
          images: ["*rancher/mirrored-library-traefik"]
        - namespaces: [kube-system]
          names: ["svclb-*"]
          images: ["*rancher/klipper-lb"]
      keptRules: [eviction-gap, hasty-drain, abandoned-lease]
---
apiVersion: keelhold.dev/v1
kind: Policy
metadata:
  name: default-rke2
spec:
  distributions:
    - name: RKE2
      components:
        - namespaces: [kube-system]
          names: ["rke2-*"]
          images: ["*rancher/*"]
      keptRules: [eviction-gap, hasty-drain, abandoned-lease]
