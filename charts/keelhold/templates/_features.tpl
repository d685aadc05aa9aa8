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
