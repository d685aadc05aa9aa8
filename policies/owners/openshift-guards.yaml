# Read, not run: openshift/library-go 93ac9206ae: pkg/operator/staticpod/controller/guard; and
# openshift/cluster-etcd-operator b4786ae33c: pkg/operator/starter.go.
# A guard pod does no work and has no owner. It is Ready while the static pod on its node is, so that a budget can keep
# all but one node of the control plane up.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openshift-etcd-guard
spec:
  resource: {apiVersion: operator.openshift.io/v1, kind: Etcd}
  guarded: false
  pods:
    selector: {matchLabels: {app: guard}}
    namespaces: [openshift-etcd]
    remade: WhenNodeReturns
    dispensable: size(peers.filter(p, p.ready)) * 2 > size(peers) + 1
  budgets:
    - names: [etcd-guard-pdb]
      help: Drain one node of the control plane at a time, and only while etcd is healthy on the others
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openshift-kube-apiserver-guard
spec:
  resource: {apiVersion: operator.openshift.io/v1, kind: KubeAPIServer}
  guarded: false
  pods:
    selector: {matchLabels: {app: guard}}
    namespaces: [openshift-kube-apiserver]
    remade: WhenNodeReturns
    dispensable: peers.exists(p, p.ready)
  budgets:
    - names: [kube-apiserver-guard-pdb]
      help: Drain one node of the control plane at a time, and only while kube-apiserver is healthy on the others
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openshift-kube-controller-manager-guard
spec:
  resource: {apiVersion: operator.openshift.io/v1, kind: KubeControllerManager}
  guarded: false
  pods:
    selector: {matchLabels: {app: guard}}
    namespaces: [openshift-kube-controller-manager]
    remade: WhenNodeReturns
    dispensable: peers.exists(p, p.ready)
  budgets:
    - names: [kube-controller-manager-guard-pdb]
      help: Drain one node of the control plane at a time, and only while kube-controller-manager is healthy on the others
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openshift-kube-scheduler-guard
spec:
  resource: {apiVersion: operator.openshift.io/v1, kind: KubeScheduler}
  guarded: false
  pods:
    selector: {matchLabels: {app: guard}}
    namespaces: [openshift-kube-scheduler]
    remade: WhenNodeReturns
    dispensable: peers.exists(p, p.ready)
  budgets:
    - names: [openshift-kube-scheduler-guard-pdb]
      help: Drain one node of the control plane at a time, and only while kube-scheduler is healthy on the others
---
# These pods have no owner either. Each writes or removes one revision's files on its node, and then ends.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openshift-static-pod-installers
spec:
  resource: {apiVersion: config.openshift.io/v1, kind: ClusterOperator}
  guarded: false
  pods:
    selector: {matchExpressions: [{key: app, operator: In, values: [installer, pruner]}]}
    namespaces: [openshift-etcd, openshift-kube-apiserver, openshift-kube-controller-manager, openshift-kube-scheduler]
    dispensable: "true"
