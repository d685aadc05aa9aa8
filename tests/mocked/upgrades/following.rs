//! An upgrade from its start to its end, as a pipe shows it.

use super::*;
use crate::mock_api::Fault;
use test_support::lines::Lines;

fn change(mock: &MockApi, plural: &str, name: &str, patch: Value) {
    let namespace = if plural == "nodes" { "" } else { "team" };
    let stored = Object(mock.get(plural, namespace, name).unwrap());
    mock.put(namespace, &stored.with(patch));
}

fn reopen(mock: &MockApi, node: &str) {
    change(
        mock,
        "nodes",
        node,
        json!({"spec": {"unschedulable": null, "taints": null}}),
    );
}

/// Puts a pod like `web-r1-0` in its place, and changes that by `patch`.
fn replace_pod(mock: &MockApi, patch: Value) {
    let old = Object(mock.get("pods", "team", "web-r1-0").unwrap());
    mock.delete("pods", "team", "web-r1-0");
    let new = old.metadata(json!({"name": "web-r1-new", "uid": null}));
    mock.put("team", &new.spec(json!({"nodeName": "n2"})).with(patch));
}

/// The only pod of `web` is on `n1`, whose drain has begun.
fn begin(arguments: &[&str]) -> (MockApi, Lines) {
    let mock = serve(&Saved::with_nodes(2).run(app("web"), &["n1"]));
    let mut lines = Lines::of(&mut watch(&mock, arguments));
    lines.wait_for("None of 2 nodes is being drained");
    change(&mock, "nodes", "n1", cordoned(0));
    lines.wait_for("n1: draining; 1 pod left");
    (mock, lines)
}

fn only_n1() -> [&'static str; 2] {
    ["--node-selector", "kubernetes.io/hostname=n1"]
}

#[test]
fn it_ends_with_the_upgrade_and_sums_up_each_gap() {
    let (mock, mut lines) = begin(&[]);
    replace_pod(&mock, running_for(0));
    lines.wait_for("down: Deployment team/web");
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    change(&mock, "pods", "web-r1-new", ready);
    lines.wait_for("back: Deployment team/web");
    reopen(&mock, "n1");
    change(
        &mock,
        "nodes",
        "n2",
        json!({"status": {"nodeInfo": {"bootID": "next"}}}),
    );
    let summary = [
        "The upgrade has ended: 2 of 2 nodes done",
        "in the drain of n1",
        "1 gap, and nothing is left down",
    ];
    assert_has(&lines.until_exit_with(0), &summary);
}

#[test]
fn what_is_left_down_makes_the_status_1() {
    let (mock, lines) = begin(&["--end-after", "1s"]);
    replace_pod(&mock, waiting("CrashLoopBackOff", ""));
    let summary = [
        "seems to have ended: 1 of 2 nodes done",
        "CrashLoopBackOff",
        "1 workload left down",
    ];
    assert_has(&lines.until_exit_with(1), &summary);
}

#[test]
fn neither_what_was_down_before_nor_what_is_scaled_to_zero_is_left_down() {
    let saved = Saved::with_nodes(2)
        .run(app("web"), &["n1"])
        .run(app("broken"), &["n2"])
        .patch("broken-r1-0", waiting("CrashLoopBackOff", ""));
    let mock = serve(&saved);
    let mut lines = Lines::of(&mut watch(&mock, &["--end-after", "1s"]));
    lines.wait_for("down: Deployment team/broken");
    change(&mock, "nodes", "n1", cordoned(0));
    lines.wait_for("n1: draining");
    change(
        &mock,
        "deployments",
        "web",
        json!({"spec": {"replicas": 0}}),
    );
    mock.delete("pods", "team", "web-r1-0");
    assert_has(
        &lines.until_exit_with(0),
        &["0 gaps, and nothing is left down"],
    );
}

#[test]
fn a_drain_that_is_called_off_leaves_its_node_waiting() {
    let (mock, mut lines) = begin(&[]);
    reopen(&mock, "n1");
    lines.wait_for("n1: waiting");
}

#[test]
fn a_hold_is_said_when_it_begins_changes_and_ends() {
    let mock = serve(&with_sibling(running_for(0)));
    let mut lines = Lines::of(&mut watch(&mock, &[]));
    lines.wait_for("n1: team/web-r1-0 should clear by itself: budget web-budget");
    change(&mock, "pods", "web-r1-1", waiting("CrashLoopBackOff", ""));
    lines.wait_for("n1: team/web-r1-0 will not clear by itself");
    assert_has(
        &lines.wait_for("n1: to free it now"),
        &["kubectl patch pdb/web-budget"],
    );
    mock.delete("poddisruptionbudgets", "team", "web-budget");
    lines.wait_for("n1: the hold on team/web-r1-0 has ended");
}

#[test]
fn it_outlasts_the_api_server_and_catches_up() {
    let mock = serve(&draining(&["n1", "n2"]));
    let mut lines = Lines::of(&mut watch(&mock, &only_n1()));
    lines.wait_for("n1: draining");
    mock.fail(&["list", "watch"], "*", Fault::Status(500));
    lines.wait_for("the API server cannot be reached");
    replace_pod(&mock, json!({}));
    reopen(&mock, "n1");
    mock.recover();
    lines.wait_for("the API server answers again");
    assert_has(&lines.until_exit_with(0), &["1 of 1 node done", "0 gaps"]);
}

#[test]
fn as_json_each_change_is_the_whole_state_on_a_line() {
    let mock = serve(&draining(&["n1", "n2"]));
    let mut lines = Lines::of(&mut watch(&mock, &["-o", "json"]));
    lines.wait_for(r#""state":"draining""#);
    mock.delete("nodes", "", "n1");
    let state: Value = serde_json::from_str(&lines.wait_for(r#""state":"done""#)).unwrap();
    assert_eq!(state["nodes"][0]["note"], "removed");
}

#[test]
fn a_watch_that_begins_in_the_last_nodes_reboot_ends_with_it() {
    let mock = serve(&draining(&["n2"]));
    let mut lines = Lines::of(&mut watch(&mock, &only_n1()));
    lines.wait_for("n1: done; drained, and still closed");
    reopen(&mock, "n1");
    assert_has(&lines.until_exit_with(0), &["The upgrade has ended"]);
}

#[test]
fn a_pod_that_is_tied_to_the_drained_node_waits_for_it() {
    let (mock, mut lines) = begin(&[]);
    let tied =
        Object(unschedulable()).spec(json!({"nodeSelector": {"kubernetes.io/hostname": "n1"}}));
    replace_pod(&mock, tied.0);
    lines.wait_for("pod team/web-r1-new is unschedulable until node n1 reopens");
}
