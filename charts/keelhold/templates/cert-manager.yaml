{{- if eq .Values.tls.source "certManager" }}
{{- $name := include "keelhold.name" . }}
{{- $metadata := dict "namespace" .Release.Namespace "labels" (include "keelhold.labels" . | fromYaml) }}
{{- if not .Values.tls.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- merge (dict "name" (printf "%s-self-signed" $name)) $metadata | toYaml | nindent 2 }}
spec:
  selfSigned: {}
---
# A lasting CA, so that renewing the serving certificate does not change caBundle.
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- merge (dict "name" (printf "%s-ca" $name)) $metadata | toYaml | nindent 2 }}
spec:
  isCA: true
  commonName: {{ $name }}-ca
  secretName: {{ $name }}-ca
  duration: 43800h
  privateKey: {rotationPolicy: Never}
  issuerRef: {name: {{ $name }}-self-signed, kind: Issuer}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- merge (dict "name" (printf "%s-ca" $name)) $metadata | toYaml | nindent 2 }}
spec:
  ca: {secretName: {{ $name }}-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- merge (dict "name" $name) $metadata | toYaml | nindent 2 }}
spec:
  secretName: {{ include "keelhold.tlsSecret" . }}
  dnsNames: [{{ $name }}.{{ .Release.Namespace }}.svc]
  issuerRef: {{ .Values.tls.issuerRef | default (dict "name" (printf "%s-ca" $name) "kind" "Issuer") | toJson }}
{{- end }}
