//! Freeing a Lease, on a replica that does not lead and against an API server that fails.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::json;

const POD: &str = "a-7d4b9-x2x8q";

/// Stores a Lease, and then its holder's end.
fn end_a_leader(mock: &MockApi) {
    let now = format!("{:.6}", jiff::Timestamp::now());
    let lease = object("coordination.k8s.io/v1", "Lease", "lock");
    mock.put(
        "team",
        &lease.spec(json!({"holderIdentity": POD, "renewTime": now})),
    );
    let owner = json!({"kind": "ReplicaSet", "name": "a-7d4b9", "controller": true});
    let pod = object("v1", "Pod", POD)
        .with(deployment("a").0["spec"]["template"].clone())
        .metadata(json!({"ownerReferences": [owner]}))
        .with(json!({"status": {
            "phase": "Failed",
            "startTime": now,
            "conditions": [{"type": "ContainersReady", "reason": "PodFailed"}],
            "containerStatuses": [{"name": "main", "state": {"terminated": {"finishedAt": now}}}],
        }}));
    mock.put("team", &pod);
}

fn wait_until_freed(mock: &MockApi) {
    wait_until("the Lease is free", || {
        mock.get("leases", "team", "lock").unwrap()["spec"]["holderIdentity"] == ""
    });
}

#[test]
fn a_replica_that_does_not_lead_frees_a_lease_too() {
    let mock = MockApi::start();
    mock.fail(&["get", "create", "update"], "leases", Fault::Status(403));
    mock.put("team", &deployment("a"));
    let replica = Replica::ready(&mock, &["--lease-release"]);
    end_a_leader(&mock);
    wait_until_freed(&mock);
    replica.wait_for_metric("keelhold_leases_freed_total", &[], 1.0);
    assert_eq!(replica.metric("keelhold_leader", &[]), 0.0);
}

#[test]
fn a_write_that_fails_is_tried_again_after_the_pod_is_gone() {
    let mock = MockApi::start();
    mock.fail(&["patch"], "leases", Fault::Status(403));
    mock.put("team", &deployment("a"));
    let replica = Replica::ready(&mock, &["--lease-release"]);
    end_a_leader(&mock);
    let failed = ["reconciler=\"leases\"", "result=\"failed\""];
    wait_until("the write has failed", || {
        replica.metric("keelhold_reconciles_total", &failed) >= 1.0
    });
    mock.delete("pods", "team", POD);
    mock.recover();
    wait_until_freed(&mock);
}

#[test]
fn a_refused_watch_of_pods_is_a_standing_problem() {
    let mock = MockApi::start();
    mock.fail(&["list", "watch"], "pods", Fault::Status(403));
    let replica = Replica::ready(&mock, &["--lease-release"]);
    replica.wait_for_log("cannot watch finished pods");
}

#[test]
fn a_lease_is_left_until_the_pods_that_could_hold_it_are_listed() {
    let mock = MockApi::start();
    mock.put("team", &deployment("a"));
    let replica = Replica::ready(&mock, &["--lease-release"]);
    wait_until("pods are watched", || mock.count("watch", "pods") > 0);
    mock.fail(&["list"], "pods", Fault::Status(403));
    end_a_leader(&mock);
    let failed = ["reconciler=\"leases\"", "result=\"failed\""];
    wait_until("the list has failed", || {
        replica.metric("keelhold_reconciles_total", &failed) >= 1.0
    });
    assert_eq!(mock.count("patch", "leases"), 0);
    mock.recover();
    wait_until_freed(&mock);
}

#[test]
fn a_replica_that_never_saw_a_deleted_workload_leaves_its_lease() {
    let mock = MockApi::start();
    end_a_leader(&mock);
    mock.put(
        "team",
        &Object(mock.get("pods", "team", POD).unwrap()).label("control-plane", "a"),
    );
    let replica = Replica::ready(&mock, &["--lease-release"]);
    let done = ["reconciler=\"leases\"", "result=\"ok\""];
    wait_until("the pod has been dealt with", || {
        replica.metric("keelhold_reconciles_total", &done) >= 1.0
    });
    assert_eq!(
        mock.get("leases", "team", "lock").unwrap()["spec"]["holderIdentity"],
        POD
    );
}
