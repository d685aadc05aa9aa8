//! `keelhold watch`, on clusters that the test changes by hand.

mod budgets;
mod ending;
mod following;
mod keelhold;
mod output;
mod parties;
mod roots;

use crate::mock_api::MockApi;
use crate::objects::*;
use crate::process::*;
use crate::saved::Saved;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use std::process::Command;

/// A time so many seconds ago.
fn ago(seconds: i64) -> String {
    let time = Timestamp::now() - SignedDuration::from_secs(seconds);
    format!("{time:.0}")
}

fn cordoned(seconds_ago: i64) -> Value {
    let taint = json!({"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": ago(seconds_ago)});
    json!({"spec": {"unschedulable": true, "taints": [taint]}})
}

fn not_ready(seconds_ago: i64) -> Value {
    let condition =
        json!({"type": "Ready", "status": "False", "lastTransitionTime": ago(seconds_ago)});
    json!({"status": {"conditions": [condition]}})
}

/// A pod whose only container reports this.
fn unready_with(container: Value) -> Value {
    let container = Object(json!({"name": "main", "image": APP})).with(container);
    let status = json!({"status": {"containerStatuses": [container.0]}});
    Object(not_ready(3_600)).with(status).0
}

fn waiting(reason: &str, message: &str) -> Value {
    unready_with(json!({"state": {"waiting": {"reason": reason, "message": message}}}))
}

fn running_for(seconds: i64) -> Value {
    unready_with(json!({"state": {"running": {"startedAt": ago(seconds)}}}))
}

fn unschedulable() -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable",
        "message": "0/3 nodes are available: 3 node(s) were unschedulable. preemption: not helpful."});
    json!({"spec": {"nodeName": null}, "status": {"phase": "Pending", "conditions": [condition]}})
}

fn terminating(seconds_ago: i64, grace: i64) -> Value {
    json!({"metadata": {"deletionTimestamp": ago(seconds_ago - grace), "deletionGracePeriodSeconds": grace}})
}

fn app(name: &str) -> Object {
    deployment(name).label("keelhold.dev/controller", "false")
}

/// `web` has a pod on each of these nodes, and `n1` has been cordoned for ten seconds.
fn draining(nodes: &[&str]) -> Saved {
    Saved::with_nodes(3)
        .run(app("web"), nodes)
        .patch("n1", cordoned(10))
}

/// `web-r1-0` waits on `n1` for `web-r1-1`, which is changed by `patch`.
fn with_sibling(patch: Value) -> Saved {
    draining(&["n1", "n2"])
        .with(budget("web-budget", "web", json!({"maxUnavailable": 1})))
        .patch("web-r1-1", patch)
}

fn serve(saved: &Saved) -> MockApi {
    let mock = MockApi::start();
    for object in &saved.0 {
        let kind = object.0["kind"].as_str().unwrap();
        let is_cluster_wide = ["Namespace", "Node", "PersistentVolume", "VolumeAttachment"]
            .contains(&kind)
            || kind.ends_with("WebhookConfiguration");
        let stated = object.0["metadata"]["namespace"].as_str();
        mock.put(
            if is_cluster_wide {
                ""
            } else {
                stated.unwrap_or("team")
            },
            object,
        );
    }
    mock
}

fn watch(mock: &MockApi, arguments: &[&str]) -> Command {
    let mut command = Command::new(keelhold_path());
    command
        .arg("watch")
        .args(arguments)
        .env("KUBECONFIG", mock.kubeconfig());
    command
}

fn state_of(saved: &Saved, arguments: &[&str]) -> Value {
    let mock = serve(saved);
    run(watch(&mock, &["--once", "-o", "json"]).args(arguments), b"").json()
}

#[derive(Debug, serde::Deserialize)]
struct Hold {
    pod: String,
    cause: String,
    clears: bool,
    help: Option<String>,
    commands: Vec<String>,
    costs: Vec<String>,
}

fn holds(saved: &Saved) -> Vec<Hold> {
    serde_json::from_value(state_of(saved, &[])["nodes"][0]["holds"].take()).unwrap()
}

#[track_caller]
fn only_hold(saved: &Saved) -> Hold {
    let mut holds = holds(saved);
    assert_eq!(holds.len(), 1, "{holds:#?}");
    holds.remove(0)
}

impl Hold {
    #[track_caller]
    fn stays_for(self, cause: &[&str]) -> Self {
        assert_has(&self.cause, cause);
        assert!(
            !self.clears && self.costs.len() == self.commands.len(),
            "{self:#?}"
        );
        self
    }

    #[track_caller]
    fn clears_after(self, cause: &[&str]) -> Self {
        assert_has(&self.cause, cause);
        assert!(self.clears, "{self:#?}");
        self
    }

    /// kubectl's verb in each command.
    fn verbs(&self) -> Vec<&str> {
        let commands = self.commands.iter();
        commands.filter_map(|one| one.split(' ').nth(1)).collect()
    }
}
