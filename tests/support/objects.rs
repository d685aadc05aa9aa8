//! Builds test objects: a known-good one, plus the change that a test is about.

use serde_json::{Value, json};

pub const APP: &str = "lab.invalid/app:1";
pub const NEXT_APP: &str = "lab.invalid/app:2";
/// Never starts, which keeps a rollout under way.
pub const MISSING_APP: &str = "lab.invalid/missing:9";

#[derive(Clone, Debug)]
pub struct Object(pub Value);

/// A controller with one replica, which no rule denies or warns about.
pub fn workload(kind: &str, name: &str) -> Object {
    let container = json!({"name": "main", "image": APP, "args": ["--verbose"], "readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}});
    let workload = Object(json!({
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "labels": {"keelhold.dev/controller": "true"}},
        "spec": {
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": {"terminationGracePeriodSeconds": 1, "containers": [container]}},
        },
    }));
    // Kubernetes 1.30 requires it.
    if kind == "StatefulSet" {
        workload.spec(json!({"serviceName": name}))
    } else {
        workload
    }
}

pub fn deployment(name: &str) -> Object {
    workload("Deployment", name)
}

/// A budget over the pods of the workload `app`.
pub fn budget(name: &str, app: &str, spec: Value) -> Object {
    object("policy/v1", "PodDisruptionBudget", name)
        .spec(json!({"selector": {"matchLabels": {"app": app}}}))
        .spec(spec)
}

pub fn object(api_version: &str, kind: &str, name: &str) -> Object {
    Object(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}}))
}

/// A Role with these verbs on Leases, and its binding to a service account.
pub fn lease_access(account: &str, verbs: &[&str]) -> [Object; 2] {
    let rbac = |kind| {
        object(
            "rbac.authorization.k8s.io/v1",
            kind,
            &format!("{account}-leases"),
        )
    };
    let role_ref = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": format!("{account}-leases")});
    [
        rbac("Role").with(json!({"rules": [{"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "verbs": verbs}]})),
        rbac("RoleBinding").with(json!({"roleRef": role_ref, "subjects": [{"kind": "ServiceAccount", "name": account}]})),
    ]
}

/// A Service in front of the pods of the workload of its name.
pub fn service(name: &str) -> Object {
    object("v1", "Service", name)
        .spec(json!({"selector": {"app": name}, "ports": [{"port": 443, "targetPort": 8443}]}))
}

/// The name of a webhook that a rehearsal takes to let evictions pass while it runs.
pub const HARMLESS_WEBHOOK: &str = "validation.gatekeeper.sh";

/// A fail-closed webhook on the creation of pods, behind the Service `team/NAME`, changed by `patch`.
pub fn pod_webhook(name: &str, patch: Value) -> Object {
    let webhook = Object(json!({
        "name": format!("{name}.example.com"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": "team", "name": name}},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
    }));
    object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        name,
    )
    .with(json!({"webhooks": [webhook.with(patch).0]}))
}

/// A webhook's rule that takes in every eviction.
pub fn eviction_rule() -> Value {
    json!({"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]})
}

pub fn list(objects: &[Object]) -> Object {
    Object(
        json!({"apiVersion": "v1", "kind": "List", "items": objects.iter().map(|object| &object.0).collect::<Vec<_>>()}),
    )
}

impl Object {
    /// Applies a JSON merge patch.
    pub fn with(mut self, patch: Value) -> Self {
        json_patch::merge(&mut self.0, &patch);
        self
    }

    pub fn name(&self) -> &str {
        self.0["metadata"]["name"].as_str().unwrap()
    }

    /// As kubectl names it.
    pub fn reference(&self) -> String {
        format!(
            "{}/{}",
            self.0["kind"].as_str().unwrap().to_lowercase(),
            self.name()
        )
    }

    pub fn metadata(self, patch: Value) -> Self {
        self.with(json!({"metadata": patch}))
    }

    pub fn label(self, key: &str, value: &str) -> Self {
        self.metadata(json!({"labels": {key: value}}))
    }

    pub fn annotation(self, key: &str, value: &str) -> Self {
        self.metadata(json!({"annotations": {key: value}}))
    }

    pub fn exempt(self, rules: &str) -> Self {
        self.annotation("keelhold.dev/exempt", rules)
            .annotation("keelhold.dev/exempt-reason", "a test")
    }

    pub fn owned_by(self, owner: &Value) -> Self {
        let metadata = &owner["metadata"];
        let reference = json!({"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"], "controller": true});
        self.metadata(json!({"ownerReferences": [reference]}))
    }

    pub fn spec(self, patch: Value) -> Self {
        self.with(json!({"spec": patch}))
    }

    pub fn replicas(self, replicas: u32) -> Self {
        self.spec(json!({"replicas": replicas}))
    }

    fn strategy(self, strategy: Value) -> Self {
        let key = if self.0["kind"] == "Deployment" {
            "strategy"
        } else {
            "updateStrategy"
        };
        self.spec(json!({key: null})).spec(json!({key: strategy}))
    }

    pub fn recreate(self) -> Self {
        self.strategy(json!({"type": "Recreate"}))
    }

    pub fn on_delete(self) -> Self {
        self.strategy(json!({"type": "OnDelete"}))
    }

    pub fn rolling(self, max_surge: impl Into<Value>, max_unavailable: impl Into<Value>) -> Self {
        self.strategy(json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": max_surge.into(), "maxUnavailable": max_unavailable.into()}}))
    }

    pub fn pod(self, patch: Value) -> Self {
        self.spec(json!({"template": {"spec": patch}}))
    }

    pub fn pod_metadata(self, patch: Value) -> Self {
        self.spec(json!({"template": {"metadata": patch}}))
    }

    pub fn container(mut self, patch: Value) -> Self {
        json_patch::merge(
            &mut self.0["spec"]["template"]["spec"]["containers"][0],
            &patch,
        );
        self
    }

    pub fn image(self, image: &str) -> Self {
        self.container(json!({"image": image}))
    }

    pub fn args(self, args: &[&str]) -> Self {
        self.container(json!({"args": args}))
    }

    pub fn ready_after(self, seconds: u32) -> Self {
        self.container(json!({"readinessProbe": {"initialDelaySeconds": seconds}}))
    }

    pub fn host_port(self, port: u16) -> Self {
        self.container(json!({"ports": [{"containerPort": 8080, "hostPort": port}]}))
    }

    pub fn on_node(self, node: &str) -> Self {
        self.pod(json!({"nodeSelector": {"kubernetes.io/hostname": node}}))
    }

    pub fn claim(self, name: &str) -> Self {
        self.pod(
            json!({"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}),
        )
    }

    /// A term that selects the workload's own pods on one node, changed by `patch`.
    pub fn own_pods_term(&self, patch: Value) -> Value {
        Object(json!({"labelSelector": self.0["spec"]["selector"], "topologyKey": "kubernetes.io/hostname"})).with(patch).0
    }

    pub fn anti_affinity(self, patch: Value) -> Self {
        let term = self.own_pods_term(patch);
        self.pod(json!({"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}))
    }

    pub fn spread(self, patch: Value) -> Self {
        let term =
            Object(self.own_pods_term(json!({"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"})))
                .with(patch)
                .0;
        self.pod(json!({"topologySpreadConstraints": [term]}))
    }

    /// Declares that the container takes `--leader-elect`.
    pub fn electable(self) -> Self {
        self.annotation("keelhold.dev/leader-election", "main=--leader-elect")
    }

    pub fn first_args(&self) -> &Value {
        &self.0["spec"]["template"]["spec"]["containers"][0]["args"]
    }

    /// With a status in which every pod is updated and available.
    pub fn settled(self) -> Self {
        let replicas = self.0["spec"]["replicas"].as_i64().unwrap_or(1);
        self.status(json!({"replicas": replicas, "updatedReplicas": replicas, "availableReplicas": replicas}))
    }

    pub fn status(self, status: Value) -> Self {
        let generation = self.0["metadata"]["generation"].as_i64().unwrap_or(1);
        self.metadata(json!({"generation": generation}))
            .with(json!({"status": {"observedGeneration": generation}}))
            .with(json!({"status": status}))
    }
}

impl std::fmt::Display for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{:#}", self.0)
    }
}
