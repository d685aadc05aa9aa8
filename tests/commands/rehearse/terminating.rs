//! A rehearsal starts from pods that are Terminating, and from nodes that are lost.

use super::*;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";

fn deleted(grace_ends: &str, finalizers: &[&str]) -> Value {
    json!({"metadata": {"deletionTimestamp": grace_ends, "finalizers": finalizers}})
}

fn lost() -> Value {
    json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
}

/// It runs on n1, and has an earlier pod on n2.
fn with_old_pod(workload: Object, state: Value) -> Saved {
    let old = running(workload.clone(), &["n1", "n2"])
        .remove(2)
        .with(state);
    Saved::with_nodes(3).run(workload, &["n1"]).with(old)
}

#[test]
fn a_pod_that_does_not_go_holds_a_drain() {
    let held = with_old_pod(web(), deleted(LONG_AGO, &["example.com/hold"]));
    held.rehearse("drain n2")
        .shows("web", "stuck", &["web-r1-1", "example.com/hold"]);
    let finished = held.patch("web-r1-1", json!({"status": {"phase": "Succeeded"}}));
    finished
        .rehearse_as_saved("drain n2")
        .shows("web", "stuck", &["example.com/hold"]);
    with_old_pod(web(), deleted(LONG_AGO, &[]))
        .rehearse_as_saved("drain n2")
        .shows("web", "may stuck", &["kubelet"]);
}

#[test]
fn a_pod_that_was_going_when_the_cluster_was_saved_holds_nothing() {
    let lease = object("coordination.k8s.io/v1", "Lease", "scheduler")
        .spec(json!({"holderIdentity": "a", "renewTime": "2019-12-31T23:59:50.000000Z"}));
    let report = with_old_pod(web(), deleted(LONG_AGO, &[]))
        .with(lease)
        .rehearse("drain n2");
    assert_eq!(report.0["outcome"], "safe");
}

#[test]
fn a_long_grace_period_that_has_begun_may_outlast_the_drain() {
    let saved = with_old_pod(web(), deleted("2999-01-01T00:00:00Z", &[]));
    assert_eq!(saved.rehearse_as_saved("drain n2").0["outcome"], "safe");
    saved
        .rehearse_as_saved("drain n2 --drain-timeout 10m")
        .shows("web", "may stuck", &["gives up after 10m"]);
}

#[test]
fn recreate_waits_for_an_old_pod_until_its_containers_have_ended() {
    let next = [web().recreate().image("example.com/web:2")];
    let on_lost_node = with_old_pod(web().recreate(), deleted(LONG_AGO, &[])).patch("n2", lost());
    on_lost_node
        .apply(&next)
        .shows("web", "down", &["n2 is not Ready"]);
    let held = with_old_pod(web().recreate(), deleted(LONG_AGO, &["example.com/hold"]));
    held.apply(&next)
        .shows("web", "down", &["example.com/hold"]);
    held.patch("web-r1-1", json!({"status": {"phase": "Failed"}}))
        .apply(&next)
        .shows("web", "gap", &[]);
}

#[test]
fn a_stateful_set_makes_no_pod_behind_one_that_does_not_go() {
    let saved = Saved::with_nodes(3)
        .run(workload("StatefulSet", "db"), &["n1", "n2"])
        .patch("db-0", deleted(LONG_AGO, &["example.com/hold"]));
    saved
        .rehearse_as_saved("drain n2")
        .shows("db", "down", &["db-0", "example.com/hold"]);
}

#[test]
fn nothing_starts_on_a_lost_node() {
    let tolerant = web().pod(
        json!({"tolerations": [{"operator": "Exists", "key": "node.kubernetes.io/not-ready"}]}),
    );
    let saved = Saved::with_nodes(2)
        .run(tolerant, &["n1"])
        .patch("n2", lost());
    saved
        .rehearse_as_saved("drain n1")
        .shows("web", "down", &["n2 is not Ready"]);
}

#[test]
fn only_a_pod_with_no_grace_period_leaves_a_lost_node() {
    let saved = |grace: u32| {
        let workload = web().pod(json!({"terminationGracePeriodSeconds": grace}));
        Saved::with_nodes(3)
            .run(workload, &["n1", "n2"])
            .patch("n2", lost())
    };
    saved(30)
        .rehearse_as_saved("drain n2")
        .shows("web", "stuck", &["n2 is not Ready"]);
    saved(0)
        .rehearse_as_saved("drain n2")
        .shows("web", "safe", &[]);
    saved(30)
        .rehearse_as_saved("drain n2 --upgrader cluster-api")
        .shows("web", "safe", &[]);
}
