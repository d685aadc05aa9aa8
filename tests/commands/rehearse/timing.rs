//! What depends on how long pods take, and on when a controller tries again.

use super::*;

fn seconds(report: &Report, name: &str, field: &str) -> i64 {
    report.of(name)[field].as_i64().unwrap()
}

/// With Kubernetes' default grace period.
fn graceful(workload: Object) -> Object {
    workload.pod(json!({"terminationGracePeriodSeconds": 30}))
}

fn quota_of(pods: usize) -> Object {
    object("v1", "ResourceQuota", "team").spec(json!({"hard": {"pods": pods.to_string()}}))
}

#[test]
fn a_rollout_under_a_full_quota_backs_off_for_too_long() {
    let four = ["n1", "n1", "n2", "n2"];
    let roll = |workload: Object, quota| {
        let saved = Saved::with_nodes(2)
            .run(workload.clone(), &four)
            .with(quota_of(quota));
        saved.apply(&[workload.image(NEXT_APP)])
    };
    let full = roll(web(), 4);
    full.shows(
        "web",
        "stuck",
        &["backs off", "Raise pods in ResourceQuota team"],
    );
    assert_eq!(full.0["steps"][0]["finishes"], false);
    roll(web(), 8).shows("web", "safe", &[]);
}

#[test]
fn a_webhooks_gap_is_longer_for_those_that_need_it() {
    let saved = Saved::with_nodes(2)
        .run(deployment("guard").ready_after(16), &["n1"])
        .run(graceful(web()).ready_after(5), &["n1"]);
    let only_web = json!({"objectSelector": {"matchLabels": {"app": "web"}}});
    let report = guarded_by(saved, "guard", only_web).rehearse("drain n1");
    report.shows("web", "gap", &["webhook hook.example.com", "backs off"]);
    assert_eq!(seconds(&report, "guard", "leastGapSeconds"), 16);
    assert!(seconds(&report, "web", "leastGapSeconds") > 16 + 5);
    assert!(seconds(&report, "web", "worstGapSeconds") > 100);
}

#[test]
fn a_stateful_sets_pod_returns_only_when_the_old_one_has_ended() {
    let slow_to_end = json!({"lifecycle": {"preStop": {"sleep": {"seconds": 20}}}});
    let gap = |kind| {
        let workload = graceful(workload(kind, "web"))
            .ready_after(7)
            .container(slow_to_end.clone());
        let report = Saved::with_nodes(2)
            .run(workload, &["n1"])
            .rehearse("drain n1");
        seconds(&report, "web", "leastGapSeconds")
    };
    assert_eq!([gap("Deployment"), gap("StatefulSet")], [7, 27]);
}

#[test]
fn an_old_pod_keeps_its_room_while_it_ends() {
    let important = web()
        .rolling(0, 1)
        .container(requests("2"))
        .pod(json!({"priorityClassName": "system-cluster-critical", "priority": 2_000_000_000}));
    Saved::with_nodes(1)
        .run(important.clone(), &["n1"])
        .run(deployment("lesser").container(requests("2")), &["n1"])
        .apply(&[important.image(NEXT_APP)])
        .shows("lesser", "gap", &["preempts"]);
}

#[test]
fn a_webhook_on_deletions_that_has_no_pod_holds_drains_and_rollouts() {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]});
    let saved = guarded_by(
        Saved::with_nodes(2).run(web(), &["n1", "n2"]),
        "nobody",
        json!({"rules": [rule]}),
    );
    let cause = ["no pod to admit the deletion of its old pod"];
    saved.rehearse("drain n1").shows("web", "stuck", &cause);
    saved
        .apply(&[web().image(NEXT_APP)])
        .shows("web", "stuck", &cause);
}

#[test]
fn a_daemon_set_does_not_wait_until_the_old_pod_is_deleted() {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]});
    let agent = workload("DaemonSet", "agent");
    let saved = Saved::with_nodes(1).run(agent.clone(), &["n1"]);
    guarded_by(saved, "agent", json!({"rules": [rule]}))
        .apply(&[agent.image(NEXT_APP)])
        .shows("agent", "gap", &[]);
}

#[test]
fn recreate_waits_until_the_old_pod_is_deleted() {
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["DELETE"], "resources": ["pods"]});
    let roll = |workload: Object| {
        let saved = Saved::with_nodes(2).run(workload.clone(), &["n1"]);
        guarded_by(saved, "web", json!({"rules": [rule]})).apply(&[workload.image(NEXT_APP)])
    };
    roll(web().recreate()).shows("web", "down", &["the deletion of its old pod"]);
    let rolling = roll(web().rolling(0, 1));
    assert_eq!(
        rolling.shows("web", "gap", &[]).of("web")["chain"],
        json!([])
    );
}

#[test]
fn a_condition_that_cannot_be_evaluated_hides_no_other_cause() {
    let condition =
        json!({"name": "may", "expression": "!authorizer.path('/x').check('get').allowed()"});
    let saved = |workload| {
        let saved = Saved::with_nodes(2).run(workload, &["n1"]);
        guarded_by(saved, "web", json!({"matchConditions": [condition]}))
    };
    saved(web())
        .rehearse("drain n1")
        .shows("web", "may down", &["hook.example.com"]);
    saved(web().on_node("n1"))
        .rehearse("drain n1")
        .shows("web", "down", &["nodeSelector"]);
}
