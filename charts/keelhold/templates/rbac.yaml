{{- $name := include "keelhold.name" . -}}
{{- $role := dict "root" . "name" $name "account" $name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
{{ include "keelhold.role" (merge (dict "rules" (include "keelhold.clusterRules" .)) $role) }}
{{- include "keelhold.role" (merge (dict "rules" (include "keelhold.ownRules" .) "namespace" .Release.Namespace) $role) }}
{{- range $index, $secrets := .Values.secrets }}
{{- $rules := printf "- {apiGroups: [''], resources: [secrets], resourceNames: %s, verbs: [get]}" (toJson $secrets.names) }}
{{- include "keelhold.role" (merge (dict "name" (printf "%s-probes-%d" $name $index) "rules" $rules "namespace" $secrets.namespace) $role) }}
{{- end }}
