{{- $name := include "keelhold.name" . }}
{{- $labels := include "keelhold.labels" . | fromYaml }}
{{- with .Values.monitoring.serviceMonitor }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) .labels $labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- pick $labels "app.kubernetes.io/name" "app.kubernetes.io/instance" | toYaml | nindent 6 }}
  endpoints:
    - port: metrics
      # prometheus-operator gives each target an `endpoint` label, which would displace Keelhold's own.
      honorLabels: true
{{- end }}{{ end }}
{{- with .Values.monitoring.prometheusRule }}{{ if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) .labels $labels | toYaml | nindent 4 }}
spec: {{- $.Files.Get "files/alerts.yaml" | trim | nindent 2 }}
{{- end }}{{ end }}
{{- with .Values.monitoring.dashboard }}{{ if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (dict) .labels $labels | toYaml | nindent 4 }}
data:
  keelhold.json: | {{- $.Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}{{ end }}
