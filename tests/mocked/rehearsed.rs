//! `audit` and `restart --dry-run` count what other workloads have taken, as a rehearsal does.

use crate::answers::keelhold;
use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::saved::{Saved, requests};
use serde_json::json;

fn serving(saved: Saved) -> MockApi {
    let mock = MockApi::start();
    mock.put("team", &object("v1", "ServiceAccount", "default"));
    for object in &saved.0 {
        let is_node = object.0["kind"] == "Node";
        mock.put(if is_node { "" } else { "team" }, object);
    }
    mock
}

/// Each of `web`'s pods needs 2 CPUs, and n2 has only 1 left.
fn with_a_full_node(web_nodes: &[&str]) -> Saved {
    Saved::with_nodes(2)
        .run(deployment("web").container(requests("2")), web_nodes)
        .run(deployment("other").container(requests("3")), &["n2"])
}

#[test]
fn audit_says_what_a_drain_takes_down() {
    let mock = serving(with_a_full_node(&["n1"]));
    assert_has(
        &keelhold(&mock, "audit -A").succeeds(),
        &[
            "n1: a drain would finish, with an outage",
            "Deployment team/web goes down",
            "requests 2 of cpu, and at most 1 is left on n2",
        ],
    );
}

#[test]
fn audit_says_that_a_drain_hangs_where_replacements_have_no_room() {
    let one_at_a_time = budget("web", "web", json!({"maxUnavailable": 1}));
    let mock = serving(with_a_full_node(&["n1", "n1"]).with(one_at_a_time));
    let node = &keelhold(&mock, "audit -A -o json").json()["nodes"][0];
    assert_eq!(node["drainable"], false);
    assert_eq!(node["holds"][0]["budgets"], json!(["web"]));
    assert_has(
        node["holds"][0]["reason"].as_str().unwrap(),
        &["at most 1 is left on n2"],
    );
}

#[test]
fn audit_says_what_it_could_not_read_for_its_drain_verdicts() {
    let mock = serving(with_a_full_node(&["n1"]));
    mock.fail(&["list"], "priorityclasses", Fault::Status(403));
    assert_has(
        &keelhold(&mock, "audit -A -o json").json()["unknown"].to_string(),
        &["priorityclasses could not be read"],
    );
}

#[test]
fn a_restart_is_planned_as_stuck_where_its_extra_pod_has_no_room() {
    let plan_of_web = |saved: Saved| {
        let plan = keelhold(&serving(saved), "restart web --dry-run -o json").json();
        plan["workloads"][0]["deadlock"].clone()
    };
    let crowded = with_a_full_node(&["n1", "n1"]);
    assert_has(
        plan_of_web(crowded.clone()).as_str().unwrap(),
        &["requests 2 of cpu"],
    );
    assert_eq!(plan_of_web(crowded.without("other-r1-0")), json!(null));
}

#[test]
fn what_audit_cannot_read_or_predict_fails_on_warn() {
    let quiet = || deployment("web").label("keelhold.dev/controller", "false");
    let cluster = |workload| serving(Saved::with_nodes(2).run(workload, &["n1", "n2"]));
    let mock = cluster(quiet());
    keelhold(&mock, "audit -A --fail-on warn").succeeds();
    mock.fail(&["list"], "poddisruptionbudgets", Fault::Status(403));
    let unread = keelhold(&mock, "audit -A --fail-on warn").exits_with(1);
    assert_has(&unread.stderr, &["budgets cannot be read"]);
    let unmodelled = cluster(quiet().pod(json!({"schedulerName": "own"})));
    let unknown = keelhold(&unmodelled, "audit -A --fail-on warn -o json").exits_with(1);
    assert_eq!(unknown.json()["nodes"][0]["unknown"], 1);
}

#[test]
fn a_restart_whose_rehearsal_is_unknown_says_so_and_is_not_taken_as_safe() {
    for plural in ["resourcequotas", "pods"] {
        let mock = serving(Saved::with_nodes(2).run(deployment("web"), &["n1"]));
        mock.fail(&["list"], plural, Fault::Status(403));
        assert_has(
            &keelhold(&mock, "restart --dry-run").succeeds(),
            &["UNKNOWN: ", plural],
        );
        let report = keelhold(&mock, "restart --skip-unsafe -o json")
            .exits_with(1)
            .json();
        assert_eq!(report["workloads"][0]["state"], "refused");
        assert_eq!(mock.count("patch", "deployments"), 0);
    }
}

#[test]
fn each_command_lists_each_type_once() {
    for command in [
        "audit -A",
        "audit -l app=web",
        "explain deployment/web",
        "restart --dry-run",
        "rehearse drain n1",
    ] {
        let mock = serving(with_a_full_node(&["n1"]));
        assert_ne!(keelhold(&mock, command).stdout, "", "{command}");
        assert_eq!(mock.count("list", "deployments"), 1, "{command}");
        for call in mock.calls() {
            let lists = mock.count("list", &call.plural);
            // Those that hold policies are listed whole, and the others by name.
            let most = if call.plural == "configmaps" { 2 } else { 1 };
            assert!(
                lists <= most,
                "{command} lists {} {lists} times",
                call.plural
            );
        }
    }
}

#[test]
fn audit_reads_its_namespace_where_it_may_not_read_them_all() {
    let mock = serving(with_a_full_node(&["n1"]));
    mock.fail_times(1, &["list"], "deployments", Fault::Status(403));
    let audit = keelhold(&mock, "audit -o json");
    assert_eq!(audit.json()["summary"]["workloads"], 2);
    assert_has(
        &audit.json()["unknown"].to_string(),
        &["only namespace team could be read"],
    );
    assert_has(&audit.stderr, &["not known whether Keelhold is installed"]);
}
