//! `keelhold serve` without a cluster, over real TLS on loopback; and its certificates, paths and probes on their own.

mod certificates;
mod clients;
mod connections;
mod faults;
mod limits;
mod paths;
mod probes;
mod protocol;
mod threads;

use objects::Object;
use serde_json::json;
use test_support::{authority, objects, process, server};

const EXAMPLE: &str = include_str!("../../examples/review.json");

fn creation(object: &Object) -> Object {
    let (group, version) = object.0["apiVersion"]
        .as_str()
        .map(|text| text.split_once('/').unwrap_or(("", text)))
        .unwrap();
    let kind = json!({"group": group, "version": version, "kind": object.0["kind"]});
    let request = json!({"uid": "7", "kind": kind, "operation": "CREATE", "namespace": "team", "object": object.0, "oldObject": null});
    Object(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}),
    )
}
