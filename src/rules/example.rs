//! The examples of the rules, and the manifests that several of them start from.

/// Shown by `keelhold explain`, and run by a test.
pub struct Example {
    /// The parts of [`Self::bad`].
    pub(super) bad: &'static [&'static str],
    /// The change that mends them, as YAML merge patches. Each applies to the document of its kind and name, or is
    /// added if there is none; one without a kind applies to the first document.
    pub good: &'static str,
}

impl Example {
    /// YAML manifests that the rule finds fault with. A rule about a request is shown its first document.
    pub fn bad(&self) -> String {
        let parts = self.bad.iter();
        parts.map(|part| part.trim_start_matches('\n')).collect()
    }
}

pub const OPERATOR: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
";

pub const REPLICATED_OPERATOR: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 2
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
";

pub const ELECTING_CONTROLLER: &str = "
apiVersion: apps/v1
kind: Deployment
metadata: {name: widget-controller}
spec:
  replicas: 1
  selector: {matchLabels: {app: widget}}
  template:
    metadata: {labels: {app: widget}}
    spec:
      containers:
        - {name: manager, image: example.com/widget:1.0, args: [--leader-elect]}
";

/// A fail-closed webhook on pods that [`OPERATOR`] serves.
pub const POD_WEBHOOK: &str = r#"
---
apiVersion: v1
kind: Service
metadata: {name: operator}
spec:
  selector: {app: operator}
  ports: [{port: 443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: operator}
webhooks:
  - name: pods.example.com
    failurePolicy: Fail
    clientConfig: {service: {namespace: team, name: operator}}
    rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [pods]}]
"#;
