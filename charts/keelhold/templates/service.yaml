apiVersion: v1
kind: Service
metadata:
  name: {{ include "keelhold.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
spec:
  selector: {{- include "keelhold.selector" . | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 9090, targetPort: admin}
