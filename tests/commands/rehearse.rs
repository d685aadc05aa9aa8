//! `keelhold rehearse` on saved clusters. tests/cluster compares the same model with real ones.

mod apply;
mod described;
mod drain;
mod dumps;
mod installed;
mod jobs;
mod leadership;
mod owners;
mod pacing;
mod page;
mod plan;
mod pod_fields;
mod reading;
mod reports;
mod saving;
mod starting;
mod terminating;
mod timing;
mod upgrade;
mod upgraders;

use crate::objects::*;
use crate::process::{Outcome, assert_has};
use crate::{folder, keelhold};
use serde_json::{Value, json};
use test_support::saved::*;

/// A rehearsal's JSON.
struct Report(Value);

impl Report {
    fn of(&self, name: &str) -> &Value {
        let mut workloads = self.0["workloads"].as_array().unwrap().iter();
        let found = workloads.find(|workload| workload["name"] == name);
        found.unwrap_or_else(|| panic!("{name} is not in {:#}", self.0))
    }

    /// `outcome` is such as "safe" or "may stuck". The parts are looked for in all that is said of it.
    #[track_caller]
    fn shows(&self, name: &str, outcome: &str, parts: &[&str]) -> &Self {
        let workload = self.of(name);
        let may = if workload["may"] == true { "may " } else { "" };
        assert_eq!(
            format!("{may}{}", workload["outcome"].as_str().unwrap()),
            outcome,
            "{workload:#}"
        );
        assert_has(&workload.to_string(), parts);
        self
    }

    #[track_caller]
    fn never_says(&self, part: &str) -> &Self {
        assert!(!self.0.to_string().contains(part), "{part}: {:#}", self.0);
        self
    }
}

trait Rehearse {
    fn rehearse(&self, action: &str) -> Report;
    /// For a file that no live cluster gives.
    fn rehearse_as_saved(&self, action: &str) -> Report;
    fn apply(&self, objects: &[Object]) -> Report;
    /// Only this one tries changes, each of which takes as long again.
    fn plan(&self, action: &str) -> Report;
}

impl Rehearse for Saved {
    fn rehearse(&self, action: &str) -> Report {
        saving::assert_snapshot_agrees(self, &without_trials(action));
        self.rehearse_as_saved(action)
    }

    fn rehearse_as_saved(&self, action: &str) -> Report {
        self.plan(&without_trials(action))
    }

    fn plan(&self, action: &str) -> Report {
        let arguments = format!("rehearse {action} --from - -o json");
        Report(keelhold(&arguments, self.to_json()).json())
    }

    fn apply(&self, objects: &[Object]) -> Report {
        let files = folder(&[("new.json", list(objects).to_string().as_bytes())]);
        self.rehearse(&format!("apply {}", files.path().display()))
    }
}

fn without_trials(action: &str) -> String {
    let (command, flags) = action.split_at(action.find(' ').unwrap_or(action.len()));
    format!("{command} --trials never{flags}")
}

fn web() -> Object {
    deployment("web")
}

fn reference(owner: &Object) -> Value {
    json!({"apiVersion": owner.0["apiVersion"], "kind": owner.0["kind"], "name": owner.name(), "controller": true})
}

fn controlled(object: Object, owner: &Object) -> Object {
    object.metadata(json!({"ownerReferences": [reference(owner)]}))
}

/// An owner of any kind, with a Ready pod on each of these nodes. The pods are `NAME-0`..., with the label `app: NAME`.
fn with_pods_of(mut saved: Saved, owner: Object, nodes: &[&str]) -> Saved {
    let pods = running(workload("StatefulSet", owner.name()), nodes)
        .into_iter()
        .skip(1);
    saved.0.extend(pods.map(|pod| controlled(pod, &owner)));
    saved.with(owner)
}

fn one_at_a_time(app: &str) -> Object {
    budget(app, app, json!({"maxUnavailable": 1}))
}

/// A webhook on the creation of every pod, which `app` backs.
fn guarded_by(saved: Saved, app: &str, patch: Value) -> Saved {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]});
    let service = json!({"service": {"namespace": "default", "name": "hook"}});
    let webhook =
        Object(json!({"name": "hook.example.com", "clientConfig": service, "rules": [rule]}))
            .with(patch);
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "hooks",
    );
    saved
        .with(object("v1", "Service", "hook").spec(json!({"selector": {"app": app}})))
        .with(configuration.with(json!({"webhooks": [webhook.0]})))
}

/// A claim whose volume is attached to one node at a time, in one zone if that is given.
fn with_disk(saved: Saved, claim: &str, zone: Option<&str>) -> Saved {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
    let affinity = zone.map(|_| json!({"required": {"nodeSelectorTerms": [term]}}));
    let bound = json!({"accessModes": ["ReadWriteOnce"], "volumeName": "disk"});
    saved
        .with(object("v1", "PersistentVolumeClaim", claim).spec(bound))
        .with(object("v1", "PersistentVolume", "disk").spec(json!({"nodeAffinity": affinity})))
}

fn keelhold_server(flags: &[&str]) -> Object {
    deployment("keelhold")
        .metadata(json!({"namespace": "keelhold"}))
        .pod_metadata(json!({"labels": {"app.kubernetes.io/name": "keelhold"}}))
        .args(&[&["serve"], flags].concat())
}

/// The Service and the webhook entries that the chart gives Keelhold.
fn registered(saved: Saved) -> Saved {
    let entry = |name: &str, group: &str, resource: &str| {
        json!({
            "name": format!("{name}.keelhold.dev"),
            "failurePolicy": "Ignore",
            "clientConfig": {"service": {"namespace": "keelhold", "name": "keelhold-webhook"}},
            "rules": [{"apiGroups": [group], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}],
        })
    };
    let entries = [
        entry("evictions", "", "pods/eviction"),
        entry("workloads", "apps", "deployments"),
    ];
    let service = object("v1", "Service", "keelhold-webhook")
        .metadata(json!({"namespace": "keelhold"}))
        .spec(json!({"selector": {"app.kubernetes.io/name": "keelhold"}}));
    let configuration = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "keelhold-entries",
    );
    saved
        .with(service)
        .with(configuration.with(json!({"webhooks": entries})))
}

fn with_keelhold(saved: Saved, flag: &str) -> Saved {
    registered(saved).run(keelhold_server(&[flag]), &["n2"])
}
