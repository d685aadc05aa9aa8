# Read, not run: openkruise/kruise 07169cfac7 (after 1.9.0): apis/apps/{v1alpha1,v1beta1}; and openkruise/charts 38153b0939:
# versions/kruise/next.
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openkruise-clone-set
spec:
  resource: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet}
  guarded: false
  rollingOut: >-
    object.?status.?updatedReadyReplicas.orValue(0) < object.?status.?expectedUpdatedReplicas.orValue(0) &&
    object.status.?currentRevision.orValue('') != object.status.?updateRevision.orValue('')
  operators: [{name: kruise-manager, images: ["*kruise-manager"]}]
  pods: {remade: NewName, scale: spec.replicas, template: spec.template}
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openkruise-stateful-set
spec:
  resource: {apiVersion: apps.kruise.io/v1beta1, kind: StatefulSet}
  guarded: false
  rollingOut: >-
    object.?status.?updatedReplicas.orValue(0) <
    object.?status.?replicas.orValue(0) - object.?spec.?updateStrategy.?rollingUpdate.?partition.orValue(0)
  operators: [{name: kruise-manager, images: ["*kruise-manager"]}]
  pods: {remade: SameName, scale: spec.replicas, template: spec.template}
---
apiVersion: keelhold.dev/v1
kind: ManagedResource
metadata:
  name: openkruise-daemon-set
spec:
  resource: {apiVersion: apps.kruise.io/v1alpha1, kind: DaemonSet}
  guarded: false
  rollingOut: object.?status.?updatedNumberScheduled.orValue(0) < object.?status.?currentNumberScheduled.orValue(0)
  operators: [{name: kruise-manager, images: ["*kruise-manager"]}]
  pods: {remade: SameNode, template: spec.template}
