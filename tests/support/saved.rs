//! Builds what `kubectl get -o json` would print of a cluster in which everything runs.

use crate::objects::{Object, list, object};
use serde_json::{Value, json};

pub const ZONE: &str = "topology.kubernetes.io/zone";

pub fn node(name: &str, zone: &str) -> Object {
    object("v1", "Node", name)
        .label("kubernetes.io/hostname", name)
        .label(ZONE, zone)
        .with(json!({"status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}}}))
}

/// A workload with a Ready pod on each of these nodes, and then those pods.
pub fn running(workload: Object, nodes: &[&str]) -> Vec<Object> {
    let (kind, name) = (workload.0["kind"].clone(), workload.name().to_string());
    let template = workload.0["spec"]["template"].clone();
    let (owner_kind, owner, revision_label) = match kind.as_str() {
        Some("Deployment") => (
            json!("ReplicaSet"),
            format!("{name}-r1"),
            "pod-template-hash",
        ),
        _ => (kind.clone(), name, "controller-revision-hash"),
    };
    let owner_reference =
        json!({"apiVersion": "apps/v1", "kind": owner_kind, "name": owner, "controller": true});
    let pods = nodes.iter().enumerate().map(|(index, node)| {
        object("v1", "Pod", &format!("{owner}-{index}"))
            .with(template.clone())
            .label(revision_label, "r1")
            .metadata(json!({"namespace": workload.0["metadata"]["namespace"], "ownerReferences": [owner_reference]}))
            .spec(json!({"nodeName": node}))
            .with(json!({"status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}}))
    });
    let count = nodes.len();
    let status = json!({"replicas": count, "updatedReplicas": count, "availableReplicas": count, "numberAvailable": count});
    let mut stored = workload.clone().with(json!({"status": status}));
    if kind != "DaemonSet" {
        stored = stored.spec(json!({"replicas": count}));
    }
    [stored].into_iter().chain(pods).collect()
}

pub fn requests(cpu: &str) -> Value {
    json!({"resources": {"requests": {"cpu": cpu}}})
}

#[derive(Clone)]
pub struct Saved(pub Vec<Object>);

impl Saved {
    /// Nodes `n1`, `n2`..., each with 4 CPUs and a zone of its own.
    pub fn with_nodes(count: usize) -> Self {
        Self(
            (1..=count)
                .map(|index| node(&format!("n{index}"), &format!("z{index}")))
                .collect(),
        )
    }

    pub fn run(mut self, workload: Object, nodes: &[&str]) -> Self {
        self.0.extend(running(workload, nodes));
        self
    }

    pub fn with(mut self, object: Object) -> Self {
        self.0.push(object);
        self
    }

    /// Merges `patch` into the object of this name.
    pub fn patch(mut self, name: &str, patch: Value) -> Self {
        let object = self
            .0
            .iter_mut()
            .find(|object| object.name() == name)
            .unwrap();
        *object = object.clone().with(patch);
        self
    }

    pub fn without(mut self, name: &str) -> Self {
        self.0.retain(|object| object.name() != name);
        self
    }

    pub fn to_json(&self) -> String {
        list(&self.0).to_string()
    }
}

/// A rehearsal's report without the reasons of exemptions, which a snapshot leaves out.
pub fn without_reasons(mut report: Value) -> Value {
    let workloads = report["workloads"].as_array_mut().unwrap().iter_mut();
    for accepted in workloads.filter(|one| one["accepted"].is_object()) {
        accepted["accepted"]["reason"].take();
        accepted["notes"].as_array_mut().unwrap().pop();
    }
    report
}
