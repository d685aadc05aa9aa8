{{/* RBAC can grant only a whole verb. These narrow Keelhold's writes to the fields that it needs. */}}
{{- define "keelhold.admissionPolicy" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ .name }}
  labels: {{- include "keelhold.labels" .root | nindent 4 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ .name }}
  labels: {{- include "keelhold.labels" .root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-keelhold
      expression: request.userInfo.username == 'system:serviceaccount:{{ .root.Release.Namespace }}:{{ include "keelhold.name" .root }}'
{{- end -}}
{{- $name := include "keelhold.name" . -}}
{{- if dig "enabled" true (.Values.admissionPolicy | default dict) }}
{{- if include "keelhold.changesPods" . }}
{{- include "keelhold.admissionPolicy" (dict "root" . "name" (printf "%s-pods" $name)) }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE, DELETE]}
  variables:
    - {name: isDelete, expression: "request.operation == 'DELETE'"}
    - {name: annotations, expression: "object.metadata.?annotations.orValue({})"}
    - {name: oldAnnotations, expression: "oldObject.metadata.?annotations.orValue({})"}
    - {name: owners, expression: "object.metadata.?ownerReferences.orValue([])"}
    - {name: oldOwners, expression: "oldObject.metadata.?ownerReferences.orValue([])"}
  validations:
    - message: Keelhold may not delete a pod
      expression: "!variables.isDelete"
    - message: Keelhold may change nothing on a pod but its owner and the annotation keelhold.dev/detached
      expression: >-
        variables.isDelete || (
          object.spec == oldObject.spec
          && object.metadata.?labels == oldObject.metadata.?labels
          && object.metadata.?finalizers == oldObject.metadata.?finalizers
          && object.metadata.?generateName == oldObject.metadata.?generateName
          && variables.annotations.all(key, key == 'keelhold.dev/detached'
            || (key in variables.oldAnnotations && variables.oldAnnotations[key] == variables.annotations[key]))
          && variables.oldAnnotations.all(key, key == 'keelhold.dev/detached' || key in variables.annotations)
        )
    - message: Keelhold may move a pod only between a ReplicaSet and a Deployment
      expression: >-
        variables.isDelete || (
          ('keelhold.dev/detached' in variables.oldAnnotations
            || variables.oldOwners.exists(owner, owner.kind in ['ReplicaSet', 'Deployment']))
          && variables.owners.size() > 0
          && variables.owners.all(owner, owner.kind in ['ReplicaSet', 'Deployment'] || owner in variables.oldOwners)
          && variables.oldOwners.all(owner, owner.kind in ['ReplicaSet', 'Deployment'] || owner in variables.owners)
        )
{{- end }}
{{- if include "keelhold.leaseRelease" . }}
{{- include "keelhold.admissionPolicy" (dict "root" . "name" (printf "%s-leases" $name)) }}
    - name: is-anothers-lease
      expression: request.namespace != '{{ .Release.Namespace }}'
  matchConstraints:
    resourceRules:
      - {apiGroups: [coordination.k8s.io], apiVersions: [v1], resources: [leases], operations: [UPDATE]}
  validations:
    - message: Keelhold may not touch the Lease of a node or of the control plane
      expression: >-
        request.namespace != 'kube-node-lease' && !(request.namespace == 'kube-system' && (
          request.name in ['kube-controller-manager', 'kube-scheduler', 'cloud-controller-manager']
          || request.name.startsWith('apiserver-')))
    - message: Keelhold may change nothing on another's Lease but to blank its holder
      expression: >-
        object.spec.?holderIdentity.orValue('') == ''
        {{- range list "acquireTime" "renewTime" "leaseDurationSeconds" "leaseTransitions" "strategy" "preferredHolder" }}
        && object.spec.?{{ . }} == oldObject.spec.?{{ . }}
        {{- end }}
        {{- range list "labels" "annotations" "finalizers" "ownerReferences" }}
        && object.metadata.?{{ . }} == oldObject.metadata.?{{ . }}
        {{- end }}
{{- end }}
{{- end }}
