//! A Job counts an evicted pod as failed.

use super::*;

fn job(spec: Value) -> Object {
    object("batch/v1", "Job", "migrate")
        .spec(json!({"backoffLimit": 6}))
        .spec(spec)
}

fn drain(job: Object, nodes: &[&str]) -> Report {
    with_pods_of(Saved::with_nodes(2), job, nodes).rehearse("drain n1")
}

fn with_rules(backoff_limit: u32, rules: &[Value]) -> Object {
    job(json!({"backoffLimit": backoff_limit, "podFailurePolicy": {"rules": rules}}))
}

fn on_disruption(action: &str) -> Value {
    json!({"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]})
}

fn on_exit(action: &str, operator: &str, code: u32) -> Value {
    json!({"action": action, "onExitCodes": {"operator": operator, "values": [code]}})
}

#[test]
fn a_job_fails_when_its_lost_pods_exceed_its_limit() {
    let limited = |limit: u32| job(json!({"backoffLimit": limit}));
    drain(limited(0), &["n1"]).shows(
        "migrate",
        "down",
        &["exhausts backoffLimit 0", "DisruptionTarget"],
    );
    drain(limited(1), &["n1"]).shows("migrate", "gap", &[]);
    drain(limited(1), &["n1", "n1", "n2"]).shows("migrate", "down", &[r#""readyAfter":0"#]);
    drain(limited(2).status(json!({"failed": 2})), &["n1"]).shows("migrate", "down", &[]);
}

#[test]
fn a_limit_for_each_index_counts_each_apart() {
    let limited =
        |limit: u32| job(json!({"backoffLimit": i32::MAX, "backoffLimitPerIndex": limit}));
    drain(limited(0), &["n1", "n2"]).shows("migrate", "down", &["backoffLimitPerIndex 0"]);
    drain(limited(1), &["n1", "n1", "n2"]).shows("migrate", "safe", &[]);
}

#[test]
fn the_first_rule_of_the_failure_policy_that_matches_decides() {
    let (ignore, on_error) = (on_disruption("Ignore"), on_exit("FailJob", "NotIn", 0));
    let outcome = |limit, rules: &[Value], outcome| {
        drain(with_rules(limit, rules), &["n1"]).shows("migrate", outcome, &[]);
    };
    outcome(0, &[ignore.clone(), on_error.clone()], "gap");
    outcome(6, &[on_error, ignore], "down");
    outcome(6, &[on_disruption("FailJob")], "down");
    outcome(0, &[on_disruption("Count")], "down");
    outcome(6, &[on_exit("FailJob", "In", 42)], "gap");
    outcome(6, &[on_exit("FailJob", "In", 137)], "may down");
}

#[test]
fn a_job_that_was_not_read_is_unknown() {
    let saved = with_pods_of(Saved::with_nodes(2), job(json!({})), &["n1"]);
    let report = saved.without("migrate").rehearse("drain n1");
    report.shows("migrate", "unknown", &["the Job was not"]);
}

#[test]
fn a_job_is_unknown_in_a_snapshot_that_left_out_its_limit() {
    let saved = with_pods_of(
        Saved::with_nodes(2),
        job(json!({"backoffLimit": null})),
        &["n1"],
    );
    let snapshot = saving::against(&saving::serving(&saved), "snapshot").succeeds();
    saving::from(&snapshot, "drain n1").shows("migrate", "unknown", &["backoffLimit"]);
}
