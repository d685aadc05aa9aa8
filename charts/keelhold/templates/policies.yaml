{{- $files := dict }}
{{- range $name, $text := .Values.policies }}
{{- $_ := set $files (ternary $name (printf "%s.yaml" $name) (regexMatch "\\.(ya?ml|json)$" $name)) $text }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "keelhold.name" . }}-policies
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "keelhold.labels" . | nindent 4 }}
    keelhold.dev/policies: "true"
  annotations:
    # During an upgrade, this tells the old Keelhold that the policies are not its to judge.
    keelhold.dev/image: {{ include "keelhold.image" . | quote }}
{{- with $files }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
{{- /* Before anything changes, the image that is being installed has to load the policies that it will enforce. */}}
{{- if and $files (eq .Values.mode "enforce") .Values.hooks.verifyInstall }}
{{- $name := printf "%s-policy-check" (include "keelhold.name" .) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
data: {{- toYaml $files | nindent 2 }}
{{- $args := list "load-policies" "--policy=/policies" }}
{{- range .Values.packs }}
{{- $args = append $args (printf "--pack=%s" .) }}
{{- end }}
{{- include "keelhold.hookJob" (dict "root" . "name" $name "hook" "pre-upgrade" "policies" $name "args" $args) }}
{{- end }}
