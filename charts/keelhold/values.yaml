image:
  repository: keelhold
  # Default: the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:...
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# enforce, warn or audit. A namespace's label keelhold.dev/mode overrides it there.
mode: enforce

# What the API server does when it cannot reach Keelhold: Ignore or Fail. Gates protect only with Fail.
# Outside enforce mode it is always Ignore. An update that would drop an injected flag is refused either way.
failurePolicy: Ignore

# Policy files, as a map from a name to a file's text: --set-file policies.team=team.yaml
policies: {}

# Shipped policy files to turn on, with the webhook entries and RBAC that they need: known-singletons, rook, trident.
# The name of a described operator, such as cloudnative-pg, guards its resources: files/packs.yaml lists those.
packs: []

# Types that your policies name. Keelhold may read each. With admission (the default) the webhook is called
# for it, and with patch a Follow may change it.
#   - {group: example.com, version: v1, resource: widgets, admission: true, patch: false}
resources: []

# Secrets that probes may read.
#   - {namespace: trident, names: [ontap-login]}
secrets: []

leaseRelease:
  # Allows the fix of abandoned-lease, for which Keelhold may watch finished pods and blank a Lease's holder.
  enabled: true

drains:
  # Allows the fixes of hasty-drain and eviction-gap, and puts evictions to the gates. It adds a webhook on
  # pods/eviction that always fails open, and Keelhold caches the pods and may change their owner.
  enabled: false
  # Starts a replacement first for every Deployment that may run two pods, and not only for controllers.
  allWorkloads: false

admissionPolicy:
  # ValidatingAdmissionPolicies that keep Keelhold's writes to pods and Leases to what those two features need.
  enabled: true

handover:
  # Allows the fix of delete-then-create, for which Keelhold may patch and delete ReplicaSets.
  enabled: false

# Judge and change kube-system too. There, failurePolicy is always Ignore.
includeKubeSystem: false

# More namespaces that are audited, but never judged at admission or changed.
excludeNamespaces: []

reports:
  # Write findings to OpenReports or wgpolicyk8s.io reports, where the cluster has either CRD.
  enabled: true

tls:
  # keelhold: it makes and rotates its own CA. certManager: cert-manager issues the certificate. secret: you do.
  source: keelhold
  # With source keelhold. Each is renewed at two thirds of its life.
  certLifetime: 90d
  caLifetime: 1825d
  # With source secret: its name. It holds tls.crt and tls.key for NAME.NAMESPACE.svc, and ca.crt.
  secretName: ""
  # With source secret and no ca.crt in it: the CA, in PEM.
  caBundle: ""
  # With source certManager: the issuer, as {name, kind}. Default: a CA that the chart sets up.
  issuerRef: {}
  # A CA in PEM. The webhook then answers only callers with a client certificate that it signed: see docs/security.md.
  clientCA: ""
  # With clientCA: the common names that may call. Default: any.
  clientNames: []

networkPolicy:
  enabled: false
  # Who may reach each port, as a NetworkPolicy's `from`. An empty list admits everyone to that port.
  #   - ipBlock: {cidr: 10.0.0.0/28}
  webhookFrom: []
  adminFrom: []

replicaCount: 2
ports:
  webhook: 8443
  admin: 9090
# For control planes that cannot reach pod addresses. The ports must then be free on the nodes.
hostNetwork: false
logLevel: info

# docs/performance.md has the measurements behind these.
containerResources:
  requests: {cpu: 20m, memory: 64Mi}
  limits: {memory: 192Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}

hooks:
  # With tls.source keelhold, the install waits until the API server reaches Keelhold.
  verifyInstall: true
  # An upgrade from before 0.3 replaces the pods first, since the old ones cannot answer the new webhook entries.
  replacePodsFirst: true
  # The uninstall removes the generated budgets, reports and records.
  cleanUp: true

monitoring:
  # These two need the Prometheus operator's CRDs.
  serviceMonitor: {enabled: false, labels: {}}
  prometheusRule: {enabled: false, labels: {}}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard:
    enabled: false
    labels: {grafana_dashboard: "1"}
