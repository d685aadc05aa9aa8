# OpenShift's installer makes the control plane with Cluster API, whose annotations stay on those nodes.
# run: rehearse upgrade --from openshift-installed-by-cluster-api.yaml
# want: {"says": "\"name\": \"openshift\"", "never": "\"name\": \"cluster-api\""}
apiVersion: v1
kind: Node
metadata:
  name: master-0
  annotations:
    cluster.x-k8s.io/cluster-name: shop
    cluster.x-k8s.io/machine: master-0
    machineconfiguration.openshift.io/currentConfig: rendered-master-1
status:
  allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
---
apiVersion: v1
kind: Pod
metadata:
  name: etcd-master-0
  namespace: openshift-etcd
  ownerReferences: [{apiVersion: v1, kind: Node, name: master-0, controller: true}]
spec:
  nodeName: master-0
  containers: [{name: etcd, image: example.com/etcd:1}]
status:
  phase: Running
  conditions: [{type: Ready, status: "True"}]
