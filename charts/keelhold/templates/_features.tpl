{{/* Each is "true" or empty. The defaults are repeated here, since `helm upgrade --reuse-values` leaves newer values out. */}}

{{- define "keelhold.drains" -}}
{{- if dig "enabled" false (.Values.drains | default dict) -}}true{{- end -}}
{{- end -}}

{{- define "keelhold.leaseRelease" -}}
{{- if dig "enabled" true (.Values.leaseRelease | default dict) -}}true{{- end -}}
{{- end -}}

{{/* An upgrade that turns drains off in mid-drain must leave Keelhold able to hand the detached pods back. */}}
{{- define "keelhold.changesPods" -}}
{{- $changesPods := include "keelhold.drains" . -}}
{{- if not $changesPods -}}
{{- range (lookup "coordination.k8s.io/v1" "Lease" .Release.Namespace "").items -}}
{{- if eq (dig "metadata" "labels" "keelhold.dev/record" "" .) "detachment" -}}
{{- $changesPods = "true" -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- $changesPods -}}
{{- end -}}

{{/* Pods that serve no secret paths must go before the webhook entries change. Without `lookup`, the hook looks for itself. */}}
{{- define "keelhold.replacesPodsFirst" -}}
{{- $installed := lookup "apps/v1" "Deployment" .Release.Namespace (include "keelhold.name" .) -}}
{{- $servesSecretPaths := dig "spec" "template" "spec" "containers" list $installed | toJson | contains "--secret-paths" -}}
{{- if and (dig "replacePodsFirst" true .Values.hooks) (not $servesSecretPaths) -}}true{{- end -}}
{{- end -}}
