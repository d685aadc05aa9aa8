{{- $name := include "keelhold.name" . -}}
{{- $networkPolicy := .Values.networkPolicy | default dict -}}
{{- if $networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "keelhold.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: {{ .Values.ports.webhook }}, protocol: TCP}]
      {{- with $networkPolicy.webhookFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: {{ .Values.ports.admin }}, protocol: TCP}]
      {{- with $networkPolicy.adminFrom }}
      from: {{ toJson . }}
      {{- end }}
{{- end }}
{{- if .Values.tls.clientCA }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-client-ca
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
data:
  ca.crt: {{ toJson .Values.tls.clientCA }}
{{- else if .Values.tls.clientNames }}
{{- fail "tls.clientNames needs tls.clientCA" }}
{{- end }}
