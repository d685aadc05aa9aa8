{{- $apps := dict "apiGroups" (list "apps") "apiVersions" (list "v1") -}}
{{- $writes := list "CREATE" "UPDATE" -}}
{{- $rules := list
      (merge (dict "resources" (list "deployments" "statefulsets" "daemonsets") "operations" (append $writes "DELETE")) $apps)
      (merge (dict "resources" (list "deployments/scale" "statefulsets/scale") "operations" (list "UPDATE")) $apps) -}}
{{- range include "keelhold.resources" . | fromJsonArray -}}
{{- if and (dig "admission" true .) .group -}}
{{- $rules = append $rules (dict "apiGroups" (list .group) "apiVersions" (list (.version | default "*")) "resources" (list .resource) "operations" (append $writes "DELETE")) -}}
{{- end -}}
{{- end -}}
{{- $judged := include "keelhold.judgedNamespaces" (dict "root" . "withSystem" true) | fromJson | list -}}
{{- $open := dict "root" . "kind" "Validating" "failurePolicy" "Ignore" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {{- include "keelhold.webhookMetadata" . | nindent 2 }}
webhooks:
{{- include "keelhold.workloadWebhooks" (dict "root" . "kind" "Validating" "rules" $rules) }}
{{- include "keelhold.webhook" (merge (dict
      "name" "budgets"
      "namespaces" $judged
      "objects" (list (dict "key" "app.kubernetes.io/managed-by" "operator" "NotIn" "values" (list "keelhold")))
      "rules" (list (dict "apiGroups" (list "policy") "apiVersions" (list "v1") "resources" (list "poddisruptionbudgets") "operations" $writes))
    ) $open) }}
{{- include "keelhold.webhook" (merge (dict
      "name" "policies"
      "namespaces" (list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list .Release.Namespace)))
      "objects" (list (dict "key" "keelhold.dev/policies" "operator" "Exists"))
      "rules" (list (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "configmaps") "operations" $writes))
    ) $open) }}
{{- /* Only deletes, and failing open, so that an operator goes on working while Keelhold is down. */}}
{{- $guarded := list }}
{{- range include "keelhold.guardedResources" . | fromJsonArray }}
{{- $guarded = append $guarded (dict "apiGroups" (list .group) "apiVersions" (list "*") "resources" (list .resource) "operations" (list "DELETE")) }}
{{- end }}
{{- if $guarded }}
{{- include "keelhold.webhook" (merge (dict "name" "packs" "namespaces" $judged "rules" $guarded) $open) }}
{{- end }}
{{- if include "keelhold.drains" . }}
{{- include "keelhold.webhook" (merge (dict
      "name" "evictions"
      "namespaces" $judged
      "rules" (list (dict "apiGroups" (list "") "apiVersions" (list "v1") "resources" (list "pods/eviction") "operations" (list "CREATE")))
    ) $open) }}
{{- end }}
{{- if .Values.handover.enabled }}
{{- include "keelhold.webhook" (merge (dict
      "name" "handover"
      "namespaces" $judged
      "rules" (list (merge (dict "resources" (list "replicasets") "operations" (list "DELETE")) $apps))
    ) $open) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "keelhold.webhookMetadata" . | nindent 2 }}
webhooks:
{{- $injected := list (merge (dict "resources" (list "deployments" "statefulsets") "operations" $writes) $apps) }}
{{- include "keelhold.workloadWebhooks" (dict "root" . "kind" "Mutating" "rules" $injected) }}
{{- include "keelhold.injectedFlagsWebhook" . }}
