{{- $name := include "keelhold.name" . -}}
{{- define "keelhold.hookPod" -}}
restartPolicy: Never
{{- with .account }}
serviceAccountName: {{ . }}
{{- else }}
automountServiceAccountToken: false
{{- end }}
{{ include "keelhold.podSettings" .root }}
containers:
  - name: keelhold
    {{- include "keelhold.containerSettings" .root | nindent 4 }}
    args: {{ toJson .args }}
{{- with .policies }}
    volumeMounts:
      - {name: policies, mountPath: /policies}
volumes:
  - {name: policies, configMap: {name: {{ . }}}}
{{- end }}
{{- end -}}
{{- define "keelhold.hookJob" }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" .root | nindent 4 }}
  annotations:
    helm.sh/hook: {{ .hook }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ if .policies }}0{{ else }}1{{ end }}
  activeDeadlineSeconds: 280
  template:
    metadata: {{ toJson (dict "labels" .root.Values.podLabels "annotations" .root.Values.podAnnotations) }}
    spec: {{- include "keelhold.hookPod" . | nindent 6 }}
{{- end -}}
{{- $selfTest := dict "root" . "account" $name "args" (list "self-test") -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-test
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    # It is kept for `helm test --logs`, and the uninstall's clean-up removes it.
    helm.sh/hook-delete-policy: before-hook-creation
spec: {{- include "keelhold.hookPod" (merge (dict "args" (list "self-test" "--timeout=20s")) $selfTest) | nindent 2 }}
{{- if and .Values.hooks.verifyInstall (eq .Values.tls.source "keelhold") (gt (int .Values.replicaCount) 0) }}
{{- include "keelhold.hookJob" (merge (dict "name" (printf "%s-verify" $name) "hook" "post-install") $selfTest) }}
{{- end }}
{{- if .Values.hooks.cleanUp }}
{{- $account := printf "%s-clean-up" $name }}
{{- $annotations := dict "helm.sh/hook" "post-delete" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $role := dict "root" . "name" $account "account" $account "annotations" $annotations }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
{{ include "keelhold.role" (merge (dict "rules" (include "keelhold.cleanUpClusterRules" .)) $role) }}
{{- include "keelhold.role" (merge (dict "rules" (include "keelhold.cleanUpOwnRules" .) "namespace" .Release.Namespace) $role) }}
{{- $pods := printf "--pods=app.kubernetes.io/instance=%s,app.kubernetes.io/component=webhook" .Release.Name }}
{{- include "keelhold.hookJob" (dict "root" . "name" $account "account" $account "hook" "post-delete" "args" (list "clean-up" (printf "--name=%s" $name) $pods)) }}
{{- end }}
