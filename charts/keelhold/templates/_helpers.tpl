{{- define "keelhold.name" -}}
{{- ternary .Release.Name (printf "%s-keelhold" .Release.Name) (contains "keelhold" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "keelhold.labels" -}}
app.kubernetes.io/name: keelhold
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "keelhold.selector" -}}
app.kubernetes.io/name: keelhold
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: webhook
{{- end -}}

{{- define "keelhold.image" -}}
{{ .Values.image.repository }}:{{ toString .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end -}}

{{- define "keelhold.tlsSecret" -}}
{{- if eq .Values.tls.source "secret" -}}
{{ required "tls.source=secret needs tls.secretName" .Values.tls.secretName }}
{{- else -}}
{{ include "keelhold.name" . }}-{{ ternary "tls" "cert-manager-tls" (eq .Values.tls.source "keelhold") }}
{{- end -}}
{{- end -}}

{{/* Who keeps the Secret and caBundle, as `keelhold serve --tls-issuer` names it. */}}
{{- define "keelhold.tlsIssuer" -}}
{{- if eq .Values.tls.source "keelhold" -}}keelhold
{{- else if and (eq .Values.tls.source "secret") (not .Values.tls.caBundle) -}}user
{{- else -}}external
{{- end -}}
{{- end -}}

{{- define "keelhold.failurePolicy" -}}
{{ ternary .Values.failurePolicy "Ignore" (eq .Values.mode "enforce") }}
{{- end -}}

{{/* The user's resources and those of the rook and trident packs, as a JSON list. */}}
{{- define "keelhold.resources" -}}
{{- $resources := .Values.resources | default list -}}
{{- if has "rook" .Values.packs -}}
{{- $resources = append $resources (dict "group" "ceph.rook.io" "version" "v1" "resource" "cephclusters") -}}
{{- end -}}
{{- if has "trident" .Values.packs -}}
{{- $resources = append $resources (dict "group" "trident.netapp.io" "version" "v1" "resource" "tridentorchestrators") -}}
{{- end -}}
{{- toJson $resources -}}
{{- end -}}

{{/* The resources that the packs of described operators guard, as a JSON list. */}}
{{- define "keelhold.guardedResources" -}}
{{- $resources := list -}}
{{- range $pack, $guarded := .Files.Get "files/packs.yaml" | fromYaml -}}
{{- if has $pack $.Values.packs -}}
{{- $resources = concat $resources $guarded -}}
{{- end -}}
{{- end -}}
{{- toJson $resources -}}
{{- end -}}

{{/* What every pod of the chart shares. It names no user, so that a platform may choose one. */}}
{{- define "keelhold.podSettings" -}}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
{{- range . }}
  - name: {{ . | quote }}
{{- end }}
{{- end }}
{{- range $key := list "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- with get $.Values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "keelhold.containerSettings" -}}
image: {{ include "keelhold.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.containerResources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end -}}
