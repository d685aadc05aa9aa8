{{/*
The caBundle that the chart gives a kind of webhook configuration, or nothing.

Normally Keelhold or cert-manager writes it. But an entry that fails closed refuses every request until they have, so
when an upgrade makes such an entry anew, as after a switch-off, the chart copies the CA that is in use. It then keeps
doing so, since Helm would remove a field that the chart had stopped setting. Takes root and kind.
*/}}
{{- define "keelhold.copiedCaBundle" -}}
{{- $name := include "keelhold.name" .root -}}
{{- $live := dict -}}
{{- range list "Validating" "Mutating" -}}
{{- $_ := set $live . (lookup "admissionregistration.k8s.io/v1" (printf "%sWebhookConfiguration" .) "" $name) -}}
{{- end -}}
{{- $hasMutatingEntry := false -}}
{{- range $live.Mutating.webhooks -}}
{{- $hasMutatingEntry = or $hasMutatingEntry (eq .name "workloads.mutate.keelhold.dev") -}}
{{- end -}}
{{- $wasCopied := dig "metadata" "annotations" "keelhold.dev/ca-bundle-copied" "" $live.Validating -}}
{{- if or $wasCopied (not $live.Validating) (not $hasMutatingEntry) -}}
{{- $bundle := "" -}}
{{- range (get $live .kind).webhooks -}}
{{- $bundle = $bundle | default .clientConfig.caBundle -}}
{{- end -}}
{{- $secret := lookup "v1" "Secret" .root.Release.Namespace (include "keelhold.tlsSecret" .root) -}}
{{- $bundle | default (dig "data" "ca.crt" "" $secret) -}}
{{- end -}}
{{- end -}}

{{/* One webhook entry. Takes root, kind, name, failurePolicy, rules, namespaces, and optionally objects, condition and conditionName. */}}
{{- define "keelhold.webhook" }}
{{- $mutates := eq .kind "Mutating" }}
{{- /* The name is the prefix of an entry's audit annotations, so the two configurations must not share one. */}}
- name: {{ .name }}{{ if $mutates }}.mutate{{ end }}.keelhold.dev
  admissionReviewVersions: [v1]
  sideEffects: NoneOnDryRun
  failurePolicy: {{ .failurePolicy }}
  timeoutSeconds: 5
  {{- if $mutates }}
  reinvocationPolicy: IfNeeded
  {{- end }}
  clientConfig:
    service:
      name: {{ include "keelhold.name" .root }}
      namespace: {{ .root.Release.Namespace | quote }}
      {{- /* Keelhold writes the path, with a secret in it. */}}
      port: 443
    {{- if and (eq .root.Values.tls.source "secret") .root.Values.tls.caBundle }}
    caBundle: {{ b64enc .root.Values.tls.caBundle }}
    {{- else }}
    {{- with include "keelhold.copiedCaBundle" (dict "root" .root "kind" .kind) }}
    caBundle: {{ . }}
    {{- end }}
    {{- end }}
  namespaceSelector:
    matchExpressions: {{- toYaml .namespaces | nindent 6 }}
  {{- with .objects }}
  objectSelector:
    matchExpressions: {{- toYaml . | nindent 6 }}
  {{- end }}
  {{- with .condition }}
  matchConditions:
    - name: {{ $.conditionName | default "fails-open-or-closed" }}
      expression: {{ quote . }}
  {{- end }}
  rules: {{- toYaml .rules | nindent 4 }}
{{- end -}}

{{/* The selector requirement for the namespaces that are judged, with kube-system if withSystem and the values allow. */}}
{{- define "keelhold.judgedNamespaces" -}}
{{- $excluded := concat (list .root.Release.Namespace) (.root.Values.excludeNamespaces | default list) -}}
{{- if not (and .withSystem .root.Values.includeKubeSystem) -}}
{{- $excluded = append $excluded "kube-system" -}}
{{- end -}}
{{- toJson (dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (uniq $excluded)) -}}
{{- end -}}

{{/*
The entries for workloads. Takes root, kind and rules.

Under failurePolicy Fail, what Keelhold would never refuse goes to entries that fail open, so that it works while
Keelhold is down: Kubernetes' own controllers, objects that are being deleted, scaling up, relaxed namespaces,
and OpenShift's own.
*/}}
{{- define "keelhold.workloadWebhooks" -}}
{{- $judged := include "keelhold.judgedNamespaces" (dict "root" .root) | fromJson -}}
{{- $open := merge (dict "failurePolicy" "Ignore") . -}}
{{- /* No namespace selector keeps a cluster-scoped resource out, so only one entry may take those. */ -}}
{{- $namespacedRules := list -}}
{{- range .rules -}}
{{- $namespacedRules = append $namespacedRules (merge (dict "scope" "Namespaced") .) -}}
{{- end -}}
{{- $namespaced := merge (dict "rules" $namespacedRules) $open -}}
{{- if eq (include "keelhold.failurePolicy" .root) "Fail" -}}
{{- $relaxed := dict "key" "keelhold.dev/mode" "values" (list "warn" "audit") -}}
{{- $platform := dict "key" "kubernetes.io/metadata.name" "values" (.root.Files.Get "files/platform-namespaces.yaml" | fromYamlArray) -}}
{{- $strict := list $judged (merge (dict "operator" "NotIn") $relaxed) -}}
{{- $enforced := append $strict (merge (dict "operator" "NotIn") $platform) -}}
{{- $users := list "system:kube-controller-manager" -}}
{{- range list "generic-garbage-collector" "namespace-controller" "horizontal-pod-autoscaler" "deployment-controller" -}}
{{- $users = append $users (printf "system:serviceaccount:kube-system:%s" .) -}}
{{- end -}}
{{- $neverRefused := list
      (printf "request.userInfo.username in %s" (toJson $users))
      "oldObject != null && has(oldObject.metadata.deletionTimestamp)"
      "request.kind.kind == 'Scale' && object.?spec.?replicas.orValue(0) >= oldObject.?spec.?replicas.orValue(0)"
    | join " || " -}}
{{- include "keelhold.webhook" (merge (dict "name" "workloads" "failurePolicy" "Fail" "namespaces" $enforced "condition" (printf "!(%s)" $neverRefused)) .) -}}
{{- include "keelhold.webhook" (merge (dict "name" "never-refused" "namespaces" $enforced "condition" $neverRefused) $open) -}}
{{- include "keelhold.webhook" (merge (dict "name" "relaxed-namespaces" "namespaces" (list $judged (merge (dict "operator" "In") $relaxed))) $namespaced) -}}
{{- include "keelhold.webhook" (merge (dict "name" "platform-namespaces" "namespaces" (append $strict (merge (dict "operator" "In") $platform))) $namespaced) -}}
{{- else -}}
{{- include "keelhold.webhook" (merge (dict "name" "workloads" "namespaces" (list $judged)) $open) -}}
{{- end -}}
{{- if and .root.Values.includeKubeSystem (ne .root.Release.Namespace "kube-system") -}}
{{- $system := list (dict "key" "kubernetes.io/metadata.name" "operator" "In" "values" (list "kube-system")) -}}
{{- include "keelhold.webhook" (merge (dict "name" "kube-system" "namespaces" $system) $namespaced) -}}
{{- end -}}
{{- end -}}

{{/*
The entry that keeps an apply from dropping an injected leader-election flag while Keelhold is down. Takes root.

It comes after the entries that put the flag back, and matches only an update that still lacks it. The first flag
that the record lists for a container is the one that turns its election on. A list of one item gives the flags a name,
since Kubernetes 1.30 cannot compile this with optMap.
*/}}
{{- define "keelhold.injectedFlagsWebhook" -}}
{{- $mode := dict "key" "keelhold.dev/mode" "operator" "In" "values" (list "enforce") -}}
{{- if eq .Values.mode "enforce" -}}
{{- $mode = dict "key" "keelhold.dev/mode" "operator" "NotIn" "values" (list "warn" "audit") -}}
{{- end -}}
{{- $judged := include "keelhold.judgedNamespaces" (dict "root" . "withSystem" true) | fromJson -}}
{{- $containers := "(%[1]s.spec.template.spec.?containers.orValue([]) + %[1]s.spec.template.spec.?initContainers.orValue([]))" -}}
{{- $dropsFlag := list
      "oldObject.metadata.?annotations[?'keelhold.dev/injected'].hasValue() && !has(oldObject.metadata.deletionTimestamp)"
      (printf "&& %s.exists(before," (printf $containers "oldObject"))
      "[oldObject.metadata.annotations['keelhold.dev/injected'].split(',')"
      ".filter(entry, entry.startsWith(before.name + '=')).map(entry, entry.substring(size(before.name) + 1))]"
      ".exists(flags, size(flags) > 0 && flags[0] in before.?args.orValue([])"
      (printf "&& !%s.exists(after, after.name == before.name" (printf $containers "object"))
      "&& (after.?command.orValue([]) + after.?args.orValue([])).exists(word, word.split('=')[0] == flags[0].split('=')[0]))))"
    | join " " -}}
{{- include "keelhold.webhook" (dict
      "root" .
      "name" "keeps-injected-flags"
      "kind" "Mutating"
      "failurePolicy" "Fail"
      "namespaces" (list $judged $mode)
      "conditionName" "drops-leader-election-flag"
      "condition" $dropsFlag
      "rules" (list (dict "apiGroups" (list "apps") "apiVersions" (list "v1") "resources" (list "deployments" "statefulsets") "operations" (list "UPDATE")))
    ) -}}
{{- end -}}

{{- define "keelhold.webhookMetadata" -}}
name: {{ include "keelhold.name" . }}
labels: {{- include "keelhold.labels" . | nindent 2 }}
annotations:
  # Otherwise AKS edits the namespace selectors, and the next server-side apply conflicts.
  admissions.enforcer/disabled: "true"
  {{- if include "keelhold.copiedCaBundle" (dict "root" . "kind" "Validating") }}
  keelhold.dev/ca-bundle-copied: "true"
  {{- end }}
  {{- if eq .Values.tls.source "certManager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "keelhold.name" . }}
  {{- end }}
{{- end -}}
