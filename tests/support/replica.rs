//! A `keelhold serve` on the mock, and the few ways in which tests look at it.

use crate::mock_api::MockApi;
use crate::objects::*;
use crate::process::*;
use crate::server::Server;
use serde_json::{Value, json};

pub const WITH_POLICIES: &str = "--policy-config-map=keelhold-policies";

pub struct Replica(pub Server);

impl Replica {
    pub fn starting(mock: &MockApi, arguments: &[&str]) -> Self {
        let kubeconfig = mock.kubeconfig();
        let cluster = ["--kubeconfig", &kubeconfig, "--namespace=keelhold"];
        Self(Server::start(&[&cluster, arguments].concat(), &[]))
    }

    pub fn ready(mock: &MockApi, arguments: &[&str]) -> Self {
        let replica = Self::starting(mock, arguments);
        wait_until("the replica is ready", || {
            replica.0.admin("/readyz").status == 200
        });
        replica
    }

    pub fn metric(&self, name: &str, labels: &[&str]) -> f64 {
        metric(&self.0.admin("/metrics").body, name, labels)
    }

    #[track_caller]
    pub fn wait_for_metric(&self, name: &str, labels: &[&str], value: f64) {
        wait_until(&format!("{name}{labels:?} is {value}"), || {
            self.metric(name, labels) == value
        });
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("the log has `{text}`"), || {
            self.0.log.lock().unwrap().contains(text)
        });
    }

    /// Changes the namespace `team`, and waits until a reconciler has finished a turn.
    pub fn cause_a_turn(&self, mock: &MockApi, reconciler: &str) {
        let turns = || self.metric("keelhold_reconciles_total", &[reconciler]);
        let before = turns().max(0.0);
        mock.put("team", &available(deployment("busy")));
        wait_until(&format!("{reconciler} has had a turn"), || turns() > before);
    }

    /// The response to a CREATE in the namespace `team`.
    pub fn create(&self, object: &Object) -> Value {
        self.0
            .review("/validate", review("CREATE", &object.0, &Value::Null))
    }

    pub fn update(&self, old: &Value, new: &Object) -> Value {
        self.0.review("/validate", review("UPDATE", &new.0, old))
    }

    /// The rules that deny a CREATE.
    pub fn denials(&self, object: &Object) -> Vec<String> {
        denials(&self.create(object))
    }
}

pub fn denials(response: &Value) -> Vec<String> {
    let causes = response["status"]["details"]["causes"]
        .as_array()
        .into_iter()
        .flatten();
    let rules: Vec<String> = causes
        .map(|cause| cause["reason"].as_str().unwrap().into())
        .collect();
    assert_eq!(response["allowed"], rules.is_empty(), "{response}");
    rules
}

pub fn review(operation: &str, object: &Value, old: &Value) -> Value {
    json!({
        "apiVersion": "admission.k8s.io/v1",
        "kind": "AdmissionReview",
        "request": {
            "uid": "review-1",
            "kind": {"group": "apps", "version": "v1", "kind": object["kind"]},
            "operation": operation,
            "namespace": "team",
            "object": object,
            "oldObject": old,
        },
    })
}

/// The policy ConfigMap, with these documents as kind and spec.
pub fn policies(documents: &[(&str, Value)]) -> Object {
    let documents = documents.iter().enumerate().map(|(number, (kind, spec))| {
        let document = object("keelhold.dev/v1", kind, &format!("team-{number}"));
        document.spec(spec.clone()).to_string()
    });
    let text = documents.collect::<Vec<_>>().join("\n---\n");
    object("v1", "ConfigMap", "keelhold-policies").with(json!({"data": {"team.yaml": text}}))
}

/// The workload with the status that it has once all of its pods are available.
pub fn available(workload: Object) -> Object {
    let pods = workload.0["spec"]["replicas"].as_i64().unwrap_or(1);
    let status = json!({"observedGeneration": 1, "replicas": pods, "updatedReplicas": pods, "availableReplicas": pods});
    workload.with(json!({"status": status}))
}

pub fn events(mock: &MockApi, reason: &str) -> Vec<Value> {
    let mut events = mock.items("events");
    events.retain(|event| event["reason"] == reason);
    events
}

/// Waits for an Event, and returns its message.
#[track_caller]
pub fn wait_for_event(mock: &MockApi, reason: &str, text: &str) -> String {
    wait_for(&format!("there is a {reason} Event with `{text}`"), || {
        let messages = events(mock, reason).into_iter();
        let mut messages = messages.map(|event| event["message"].as_str().unwrap().to_string());
        messages.find(|message| message.contains(text))
    })
}

pub fn budget_names(mock: &MockApi) -> Vec<String> {
    let budgets = mock.items("poddisruptionbudgets").into_iter();
    budgets
        .map(|budget| budget["metadata"]["name"].as_str().unwrap().into())
        .collect()
}
