//! A rehearsal is paced by the same code as a real drain, and offers Keelhold's switches where they help.

use super::*;

fn application(name: &str) -> Object {
    deployment(name).label("keelhold.dev/controller", "false")
}

fn slow_pair(seconds: u32) -> Saved {
    Saved::with_nodes(3).run(application("web").ready_after(seconds), &["n1", "n2"])
}

fn safe_with(report: &Report, name: &str) -> Value {
    report.of(name)["safeWith"].clone()
}

#[test]
fn pacing_keeps_slow_replicas_up_and_is_offered() {
    let unpaced = slow_pair(60).plan("upgrade");
    assert_eq!(unpaced.of("web")["outcome"], "gap");
    assert_eq!(safe_with(&unpaced, "web"), json!(["drains.enabled=true"]));
    slow_pair(60)
        .rehearse("upgrade --drains")
        .shows("web", "safe", &[]);
}

#[test]
fn it_paces_within_a_node_and_across_nodes_that_go_together() {
    let database = workload("StatefulSet", "db").ready_after(30);
    for (nodes, action) in [(["n1", "n1"], "drain n1"), (["n1", "n2"], "drain n1 n2")] {
        let saved = Saved::with_nodes(3).run(database.clone(), &nodes);
        saved.plan(action).shows("db", "gap", &["drains.enabled"]);
        saved
            .rehearse(&format!("{action} --drains"))
            .shows("db", "safe", &[]);
    }
}

#[test]
fn a_pod_that_is_slower_than_the_allowance_still_has_a_gap_and_gets_no_offer() {
    let report = slow_pair(900).rehearse("upgrade --drains");
    assert_eq!(report.of("web")["outcome"], "gap");
    assert_has(&report.of("web").to_string(), &["until the hold expires"]);
    slow_pair(900).plan("upgrade").never_says("safeWith");
}

#[test]
fn it_is_not_offered_where_a_refusal_would_fail_the_upgrader() {
    slow_pair(60)
        .plan("upgrade --upgrader ansible")
        .never_says("safeWith");
}

#[test]
fn only_the_switches_that_mend_something_are_offered() {
    let in_system = json!({"namespace": "kube-system"});
    let base = Saved::with_nodes(2)
        .run(deployment("operator"), &["n1"])
        .run(application("legacy").recreate(), &["n1"]);
    for (other, extra) in [
        (application("shop"), Some("drains.allWorkloads=true")),
        (
            deployment("dns").metadata(in_system.clone()),
            Some("includeKubeSystem=true"),
        ),
        (
            deployment("pinned")
                .metadata(in_system)
                .pod(json!({"nodeSelector": {ZONE: "z1"}})),
            None,
        ),
    ] {
        let report = base.clone().run(other, &["n1"]).plan("drain n1");
        let switches: Value = ["drains.enabled=true"].into_iter().chain(extra).collect();
        assert_eq!(safe_with(&report, "operator"), switches);
        assert_eq!(safe_with(&report, "legacy"), Value::Null);
    }
}

#[test]
fn an_installation_in_audit_mode_is_offered_enforcement() {
    let report = registered(slow_pair(60))
        .run(keelhold_server(&["--drains", "--mode=audit"]), &["n3"])
        .plan("drain n1 n2");
    assert_eq!(safe_with(&report, "web"), json!(["mode=enforce"]));
}
