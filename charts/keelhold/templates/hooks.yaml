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
    {{- with .weight }}
    helm.sh/hook-weight: {{ quote . }}
    {{- end }}
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: {{ if eq .hook "pre-upgrade" }}0{{ else }}1{{ end }}
  activeDeadlineSeconds: 280
  template:
    metadata: {{ toJson (dict "labels" .root.Values.podLabels "annotations" .root.Values.podAnnotations) }}
    spec: {{- include "keelhold.hookPod" . | nindent 6 }}
{{- end -}}
{{/* An account that exists only while a hook runs. Takes root, name, hook, rules, and optionally clusterRules. */}}
{{- define "keelhold.hookAccount" }}
{{- $annotations := dict "helm.sh/hook" .hook "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $role := dict "root" .root "name" .name "account" .name "annotations" $annotations }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" .root | nindent 4 }}
  annotations: {{- toYaml $annotations | nindent 4 }}
{{ with .clusterRules }}{{ include "keelhold.role" (merge (dict "rules" .) $role) }}{{ end }}
{{- include "keelhold.role" (merge (dict "rules" .rules "namespace" .root.Release.Namespace) $role) }}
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
{{- if include "keelhold.replacesPodsFirst" . }}
{{- $hook := dict "root" . "name" (printf "%s-replace-pods" $name) "hook" "pre-upgrade" }}
{{- $rules := printf "- {apiGroups: [apps], resources: [deployments], resourceNames: [%s], verbs: [get, patch]}" $name }}
{{- include "keelhold.hookAccount" (merge (dict "rules" $rules) $hook) }}
{{- $args := list "replace-pods" (printf "--name=%s" $name) (printf "--image=%s" (include "keelhold.image" .)) }}
{{- range .Values.image.pullSecrets }}
{{- $args = append $args (printf "--pull-secret=%s" .) }}
{{- end }}
{{- /* After the check of the policies. */}}
{{- include "keelhold.hookJob" (merge (dict "account" $hook.name "args" $args "weight" 1) $hook) }}
{{- end }}
{{- if .Values.hooks.cleanUp }}
{{- $account := printf "%s-clean-up" $name }}
{{- include "keelhold.hookAccount" (dict "root" . "name" $account "hook" "post-delete"
      "rules" (include "keelhold.cleanUpOwnRules" .) "clusterRules" (include "keelhold.cleanUpClusterRules" .)) }}
{{- $pods := printf "--pods=app.kubernetes.io/instance=%s,app.kubernetes.io/component=webhook" .Release.Name }}
{{- include "keelhold.hookJob" (dict "root" . "name" $account "account" $account "hook" "post-delete" "args" (list "clean-up" (printf "--namespace=%s" .Release.Namespace) (printf "--name=%s" $name) $pods)) }}
{{- end }}
