//! Budgets that also count pods which are down, or are other owners'.

use super::owners::controlled_by;
use super::*;

fn in_core(workload: Object) -> Object {
    workload.with(json!({"spec": {"template": {"metadata": {"labels": {"tier": "core"}}}}}))
}

/// Two pods of `a` and one of `b` under one budget, all Ready for long. The first is being drained.
fn three_under(spec: Value) -> Drain {
    let workloads = [deployment("a").replicas(2), deployment("b")].map(in_core);
    let mut drain = Drain::in_world(World::new(), &workloads);
    let selector = json!({"selector": {"matchLabels": {"tier": "core"}}});
    let budget = object("policy/v1", "PodDisruptionBudget", "core");
    drain.world.put(&[budget.spec(spec).spec(selector)]);
    drain.world.wait("10m");
    drain.cordon("node1");
    drain
}

const SIBLING: usize = 1;
const NEIGHBOUR: usize = 2;

fn break_down(drain: &mut Drain, pod: usize) {
    drain.change_pod(pod, json!({"status": {"conditions": []}}));
}

#[track_caller]
fn assert_waits_for_replacement(mut drain: Drain) {
    assert_has(&drain.ask(0).says(Verdict::Deny, RULE), "budget core");
    let replacement = drain.add_pod("node3");
    assert_eq!(drain.outcome(0), Held);
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn the_pods_of_any_owner_count_toward_a_whole_number() {
    for owner in [
        controlled_by("apps/v1", "ReplicaSet", "bare"),
        controlled_by("batch/v1", "Job", "job"),
        json!({"metadata": {"ownerReferences": []}}),
    ] {
        let mut drain = three_under(json!({"minAvailable": 3}));
        drain.world.remove(&deployment("b"));
        drain.world.put(&[replica_set("bare", None)]);
        drain.change_pod(NEIGHBOUR, owner);
        assert_waits_for_replacement(drain);
    }
}

#[test]
fn a_percentage_counts_a_bare_replica_set_but_allows_nothing_over_a_job() {
    let mut drain = three_under(json!({"minAvailable": "100%"}));
    drain.change_pod(NEIGHBOUR, controlled_by("batch/v1", "Job", "job"));
    assert_eq!(drain.outcome(0), Passed);
    drain.world.put(&[replica_set("bare", None)]);
    drain.change_pod(NEIGHBOUR, controlled_by("apps/v1", "ReplicaSet", "bare"));
    assert_waits_for_replacement(drain);
}

#[test]
fn a_replacement_makes_up_for_one_pod_that_is_down_but_not_for_two() {
    for down in [SIBLING, NEIGHBOUR] {
        let mut drain = three_under(json!({"maxUnavailable": 1}));
        assert_eq!(drain.outcome(0), Passed);
        break_down(&mut drain, down);
        assert_waits_for_replacement(drain);
    }
    let mut drain = three_under(json!({"maxUnavailable": 1}));
    break_down(&mut drain, SIBLING);
    break_down(&mut drain, NEIGHBOUR);
    assert_eq!(drain.outcome(0), Passed);
}

#[test]
fn a_budget_that_should_open_by_itself_gets_two_minutes_to() {
    let mut drain = three_under(json!({"maxUnavailable": 1}));
    drain.terminate(NEIGHBOUR);
    assert_eq!(drain.outcome(0), Passed);
    drain.world.wait("30s");
    drain.add_pod_of(&in_core(deployment("b")), "node3");
    drain.world.wait("119s");
    assert_eq!(drain.outcome(0), Passed);
    drain.world.wait("1s");
    assert_waits_for_replacement(drain);
}

#[test]
fn a_hold_ends_when_the_pod_that_was_down_recovers() {
    let mut drain = three_under(json!({"maxUnavailable": 1}));
    break_down(&mut drain, NEIGHBOUR);
    assert_eq!(drain.outcome(0), Held);
    drain.make_ready(NEIGHBOUR);
    assert!(!drain.ask(0).is_denied());
}

#[test]
fn each_detached_pod_gets_a_replacement_of_its_own() {
    let mut drain = three_under(json!({"minAvailable": 3}));
    drain.cordon("node2");
    assert_eq!(drain.outcome(0), Held);
    drain.add_pod("node3");
    assert_eq!(drain.outcome(SIBLING), Held);
}

#[test]
fn a_budget_that_others_can_meet_does_not_keep_the_last_ready_pod() {
    let mut drain = three_under(json!({"minAvailable": 1}));
    drain.world.remove(&deployment("b"));
    drain.change_pod(NEIGHBOUR, controlled_by("batch/v1", "Job", "job"));
    break_down(&mut drain, SIBLING);
    assert_has(
        &drain.ask(0).says(Verdict::Deny, RULE),
        "no other Ready pod",
    );
}
