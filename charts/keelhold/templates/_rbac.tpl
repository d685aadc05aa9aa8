{{/* A Role, or without a namespace a ClusterRole, and its binding. Takes root, name, account, rules, and optionally namespace and annotations. */}}
{{- define "keelhold.role" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $metadata := dict "name" .name "labels" (include "keelhold.labels" .root | fromYaml) | merge (pick . "namespace" "annotations") -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{ end -}}

{{/* docs/security.md says what each permission is for. */}}
{{- define "keelhold.clusterRules" }}
- {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, list, watch]}
- {apiGroups: [apps], resources: [replicasets], verbs: [get, list]}
- {apiGroups: [apps], resources: [controllerrevisions], verbs: [list]}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [nodes, persistentvolumeclaims, persistentvolumes, resourcequotas, limitranges], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [get, list]}
- {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [services], verbs: [list, watch]}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
- {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [list, watch]}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [rbac.authorization.k8s.io], resources: [roles, clusterroles, rolebindings, clusterrolebindings], verbs: [list, watch]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  resourceNames: [{{ include "keelhold.name" . }}]
  verbs: [get, list, watch, patch]
{{- if .Values.reports.enabled }}
- {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [list, watch, create, patch, delete]}
- {apiGroups: [wgpolicyk8s.io], resources: [policyreports, clusterpolicyreports], verbs: [list, watch, create, patch, delete]}
{{- end }}
{{- if include "keelhold.leaseRelease" . }}
- {apiGroups: [""], resources: [pods], verbs: [watch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, patch]}
{{- end }}
{{- if include "keelhold.changesPods" . }}
{{- /* Clusters that police owner references ask for `delete` before a pod's owner may change. */}}
- {apiGroups: [""], resources: [pods], verbs: [watch, patch, delete]}
- {apiGroups: [""], resources: [nodes], verbs: [get]}
- {apiGroups: [apps], resources: [replicasets], verbs: [watch]}
{{- end }}
{{- if .Values.handover.enabled }}
- {apiGroups: [apps], resources: [replicasets], verbs: [watch, patch, delete]}
{{- end }}
{{- range include "keelhold.resources" . | fromJsonArray }}
- {apiGroups: [{{ quote .group }}], resources: [{{ .resource }}], verbs: [get, list, watch{{ if .patch }}, patch{{ end }}]}
{{- end }}
{{- range include "keelhold.guardedResources" . | fromJsonArray }}
- {apiGroups: [{{ .group }}], resources: [{{ .resource }}], verbs: [list, watch]}
{{- end }}
{{- end -}}

{{- define "keelhold.ownRules" }}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch, delete]}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "keelhold.tlsSecret" . }}]
  verbs: [get, list, watch{{ if eq .Values.tls.source "keelhold" }}, update{{ end }}]
{{- if eq .Values.tls.source "keelhold" }}
- {apiGroups: [""], resources: [secrets], verbs: [create]}
{{- end }}
{{- end -}}

{{/* Reports may be left from when they were on, so those rules do not follow the values. */}}
{{- define "keelhold.cleanUpClusterRules" }}
- {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, delete]}
- {apiGroups: [openreports.io], resources: [reports, clusterreports], verbs: [list, delete]}
- {apiGroups: [wgpolicyk8s.io], resources: [policyreports, clusterpolicyreports], verbs: [list, delete]}
{{- if include "keelhold.changesPods" . }}
- {apiGroups: [""], resources: [pods], verbs: [get, list, patch, delete]}
{{- end }}
{{- if .Values.handover.enabled }}
- {apiGroups: [apps], resources: [replicasets], verbs: [list, patch, delete]}
{{- end }}
{{- end -}}

{{- define "keelhold.cleanUpOwnRules" }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
- {apiGroups: [""], resources: [pods], resourceNames: [{{ include "keelhold.name" . }}-test], verbs: [delete]}
- {apiGroups: [""], resources: [configmaps], verbs: [list, delete]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, delete]}
- {apiGroups: [""], resources: [secrets], resourceNames: [{{ include "keelhold.name" . }}-tls], verbs: [get, delete]}
{{- end -}}
