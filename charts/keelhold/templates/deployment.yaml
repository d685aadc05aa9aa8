{{- $name := include "keelhold.name" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  # Time for the Service to take a new pod in before an old one leaves.
  minReadySeconds: 2
  strategy:
    type: RollingUpdate
    {{- /* On the host's network a new pod needs the old one's ports. */}}
    rollingUpdate:
      maxSurge: {{ ternary 0 1 .Values.hostNetwork }}
      maxUnavailable: {{ ternary 1 0 .Values.hostNetwork }}
  selector:
    matchLabels: {{- include "keelhold.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "keelhold.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $annotations := deepCopy (.Values.podAnnotations | default dict) }}
      {{- with .Values.tls.clientCA }}
      {{- /* The CA is read at start, so a new one must replace the pods. */}}
      {{- $annotations = set $annotations "checksum/client-ca" (sha256sum .) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "keelhold.podSettings" . | nindent 6 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # Counts only the nodes that can take a pod, so one node, or a drain, leaves none Pending.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: DoNotSchedule
          nodeTaintsPolicy: Honor
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "keelhold.selector" . | nindent 14 }}
      {{- if .Values.tls.clientCA }}
      volumes:
        - {name: client-ca, configMap: {name: {{ $name }}-client-ca}}
      {{- end }}
      containers:
        - name: keelhold
          {{- include "keelhold.containerSettings" . | nindent 10 }}
          args:
            - serve
            - "--listen=[::]:{{ .Values.ports.webhook }}"
            - "--admin-listen=[::]:{{ .Values.ports.admin }}"
            - --mode={{ .Values.mode }}
            - --name={{ $name }}
            - --secret-paths
            - --policy-config-map={{ $name }}-policies
            - --tls-secret={{ include "keelhold.tlsSecret" . }}
            - --tls-issuer={{ include "keelhold.tlsIssuer" . }}
            - --cert-lifetime={{ .Values.tls.certLifetime }}
            - --ca-lifetime={{ .Values.tls.caLifetime }}
            - {{ printf "--log-level=%s" .Values.logLevel | quote }}
            {{- range .Values.packs }}
            - --pack={{ . }}
            {{- end }}
            {{- range .Values.excludeNamespaces }}
            - --exclude-namespace={{ . }}
            {{- end }}
            {{- if .Values.includeKubeSystem }}
            - --include-kube-system
            {{- end }}
            {{- if include "keelhold.leaseRelease" . }}
            - --lease-release
            {{- end }}
            {{- if include "keelhold.drains" . }}
            - --drains
            {{- if .Values.drains.allWorkloads }}
            - --pack=replace-first
            {{- end }}
            {{- end }}
            {{- if .Values.tls.clientCA }}
            - --client-ca-file=/client-ca/ca.crt
            {{- end }}
            {{- range .Values.tls.clientNames }}
            - {{ printf "--client-name=%s" . | quote }}
            {{- end }}
            {{- if .Values.handover.enabled }}
            - --handover
            {{- end }}
            {{- if not .Values.reports.enabled }}
            - --no-reports
            {{- end }}
          {{- if .Values.tls.clientCA }}
          volumeMounts:
            - {name: client-ca, mountPath: /client-ca, readOnly: true}
          {{- end }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            # Without a fixed threshold, glibc keeps the memory of large requests instead of giving it back.
            - name: MALLOC_MMAP_THRESHOLD_
              value: "1048576"
            # By default it keeps up to eight heaps for each of the node's cores.
            - name: MALLOC_ARENA_MAX
              value: "2"
            - name: KEELHOLD_MEMORY_LIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            - name: KEELHOLD_IMAGE
              value: {{ include "keelhold.image" . | quote }}
          ports:
            - {name: webhook, containerPort: {{ .Values.ports.webhook }}}
            - {name: admin, containerPort: {{ .Values.ports.admin }}}
          readinessProbe:
            httpGet: {path: /readyz, port: admin}
            periodSeconds: 2
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
{{- if gt (int .Values.replicaCount) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "keelhold.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "keelhold.selector" . | nindent 6 }}
{{- end }}
