//! What `rehearse` and `snapshot` ask the API server in dry runs, and what they make of its answers.

mod apply;
mod pods;

use crate::answers::keelhold;
use crate::folder::Folder;
use crate::mock_api::{Call, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::saved::{Saved, requests};
use serde_json::{Value, json};

const NOT_ASKED: &str = "the API server was not asked";

/// Two nodes, and these workloads of namespace `team` with a pod on n1.
fn running(workloads: &[Object]) -> MockApi {
    let mock = MockApi::start();
    mock.put("team", &object("v1", "ServiceAccount", "default"));
    for node in Saved::with_nodes(2).0 {
        mock.put("", &node);
    }
    for workload in workloads {
        add(&mock, "team", workload);
    }
    mock
}

fn add(mock: &MockApi, namespace: &str, workload: &Object) {
    for object in crate::saved::running(workload.clone(), &["n1"]) {
        mock.put(namespace, &object);
    }
    if workload.0["kind"] == "Deployment" {
        let stored = mock.get("deployments", namespace, workload.name()).unwrap();
        let replica_set = object("apps/v1", "ReplicaSet", &format!("{}-r1", workload.name()))
            .spec(workload.0["spec"].clone())
            .pod_metadata(json!({"labels": {"pod-template-hash": "r1"}}))
            .owned_by(&stored);
        mock.put(namespace, &replica_set);
    }
}

fn refuse(mock: &MockApi, plural: &'static str, code: u16, message: &'static str) {
    mock.admit(move |call, _| match call.plural == plural {
        true => Err((code, message.into())),
        false => Ok(()),
    });
}

fn dry_runs(mock: &MockApi) -> Vec<Call> {
    let calls = mock.calls().into_iter();
    calls.filter(|call| call.is_dry_run).collect()
}

/// The report. The command must have written nothing but dry runs and access reviews.
fn rehearse(mock: &MockApi, action: &str) -> Value {
    let report = keelhold(mock, &format!("rehearse {action} -o json")).json();
    for call in mock.calls() {
        let is_read = matches!(call.verb, "get" | "list" | "next-page");
        let is_harmless = is_read || call.is_dry_run || call.plural == "selfsubjectaccessreviews";
        assert!(is_harmless && !call.name.ends_with("eviction"), "{call:?}");
    }
    report
}

/// `outcome` is such as "safe" or "may down".
#[track_caller]
fn assert_shows(report: &Value, name: &str, outcome: &str, parts: &[&str]) {
    let mut workloads = report["workloads"].as_array().unwrap().iter();
    let found = workloads.find(|workload| workload["name"] == name);
    let workload = found.unwrap_or_else(|| panic!("{name} is not in {report:#}"));
    let may = if workload["may"] == true { "may " } else { "" };
    let shown = format!("{may}{}", workload["outcome"].as_str().unwrap());
    assert_eq!(shown, outcome, "{report:#}");
    assert_has(&workload.to_string(), parts);
}

#[track_caller]
fn assert_assumes(report: &Value, parts: &[&str]) {
    assert_has(&report["assumptions"].to_string(), parts);
}
