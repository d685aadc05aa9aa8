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
{{- $files := dict }}
{{- range $name, $text := .Values.policies }}
{{- $_ := set $files (ternary $name (printf "%s.yaml" $name) (regexMatch "\\.(ya?ml|json)$" $name)) $text }}
{{- end }}
{{- with $files }}
data: {{- toYaml . | nindent 2 }}
{{- end }}
