//! How many of a workload's pods an upgrade may have away, and which it does not wait for.

use super::*;
use crate::engine::Mode;
use crate::engine::{DrainFate, drain_fate};

/// Two replicas. The first has been moved and is not Ready, and the second's node is being drained.
pub(super) fn hurried_in(world: World, workload: &Object) -> (Drain, usize) {
    let mut drain = Drain::in_world(world, std::slice::from_ref(workload));
    drain.begin("node1");
    let replacement = drain.evict(0, "node3");
    drain.go_on_to("node2");
    (drain, replacement)
}

pub(super) fn hurried() -> (Drain, usize) {
    hurried_in(World::new(), &application("web", 2))
}

#[test]
fn the_second_pod_waits_until_the_first_is_back() {
    let (mut drain, replacement) = hurried();
    let decision = drain.ask(1);
    insta::assert_snapshot!(decision.says(Verdict::Deny, PACING), @"[hasty-drain] Deployment team/web: the upgrade has 1 of its 2 pods away (waiting for pod web-7d4b9-2), and its rollout allows 1 at once, so the eviction of pod web-7d4b9-1 waits. Try again shortly; this hold expires at 2030-01-01T10:03:45Z. To go on now, first run: kubectl annotate --overwrite pod web-7d4b9-1 -n team keelhold.dev/evict-now=true");
    let awaited = decision.wait.unwrap().awaited;
    assert_eq!(awaited, [(NAMESPACE.into(), "web-7d4b9-2".into())]);
    drain.make_ready(replacement);
    let decision = drain.ask(1);
    assert_eq!(decision.eviction, Some(Passed));
    assert!(decision.findings.is_empty() && decision.effects.is_empty());
}

/// How many of a workload's pods leave one node before the first is held.
fn evicted_at_once(workload: &Object) -> usize {
    let mut drain = Drain::of(workload);
    let pods = 0..drain.pods.len();
    pods.clone().for_each(|pod| drain.move_to(pod, "node1"));
    drain.begin("node1");
    pods.filter(|pod| drain.outcome(*pod) == Passed).count()
}

#[test]
fn as_many_go_at_once_as_in_its_own_rollout() {
    let database = workload("StatefulSet", "db").label("keelhold.dev/controller", "false");
    for (workload, expected) in [
        (application("web", 3), 1),
        (application("web", 20), 5),
        (application("web", 20).rolling(1, 0), 1),
        (application("web", 6).rolling(0, "50%"), 3),
        (application("web", 8).recreate(), 2),
        (database.clone().replicas(5), 1),
        (database.replicas(5).on_delete(), 1),
    ] {
        assert_eq!(evicted_at_once(&workload), expected, "{workload}");
    }
}

#[test]
fn a_large_deployment_leaves_a_node_with_no_write_but_the_first() {
    let mut drain = Drain::of(&application("web", 30).rolling(0, "40%"));
    drain.begin("node1");
    for pod in (0..30).step_by(3) {
        assert!(drain.ask(pod).effects.is_empty());
        drain.evict(pod, "node2");
    }
    assert_eq!(drain.writes, 1);
}

#[test]
fn a_replacement_counts_once_it_has_been_ready_for_its_min_ready_seconds() {
    let mut drain = Drain::of(&application("web", 2).spec(json!({"minReadySeconds": 20})));
    drain.world.wait("1m");
    drain.begin("node1");
    let replacement = drain.evict(0, "node3");
    drain.make_ready(replacement);
    drain.go_on_to("node2");
    assert_eq!(drain.outcome(1), Paced);
    drain.world.wait("21s");
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn a_pod_that_was_unready_before_is_not_waited_for_even_when_it_has_moved() {
    let mut drain = Drain::of(&application("web", 3));
    drain.make_unready(0);
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.go_on_to("node2");
    drain.evict(1, "node1");
    drain.go_on_to("node3");
    assert_has(
        &drain.ask(2).says(Verdict::Deny, PACING),
        "1 of its 3 pods away",
    );
}

#[test]
fn a_record_that_reaches_the_leader_before_its_cache_keeps_its_workloads() {
    let mut drain = Drain::of(&application("web", 2));
    drain.begin("node1");
    drain.ask(0);
    let inventory = &mut drain.world.inventory;
    let record = inventory.drains().next().unwrap().clone();
    inventory.set(Source::Drains, "", &record.lease_name(), None);
    assert_eq!(record.workloads.len(), 1);
    let fate = drain.world.decide(|context| drain_fate(context, &record));
    assert_eq!(fate, DrainFate::Keep);
}

#[test]
fn a_pod_that_came_back_and_failed_later_is_not_waited_for() {
    let (mut drain, replacement) = hurried();
    drain.make_ready(replacement);
    drain.tend_records();
    drain.make_unready(replacement);
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn a_pod_with_no_room_is_waited_for_only_until_the_scheduler_has_seen_the_reopened_node() {
    let (mut drain, replacement) = hurried();
    drain.find_no_node_for(replacement);
    drain.world.wait("1m");
    assert_eq!(drain.outcome(1), Paced);
    drain.world.wait("15s");
    let decision = drain.ask(1);
    assert!(decision.findings.is_empty() && decision.expired.is_empty());
}

#[test]
fn a_pod_that_had_no_room_before_does_not_stand_for_one_that_is_starting() {
    let mut drain = Drain::of(&application("web", 3));
    drain.find_no_node_for(2);
    drain.world.wait("1m");
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.go_on_to("node2");
    drain.ask(1);
    drain.world.wait("1m");
    assert_eq!(drain.outcome(1), Paced);
}

#[test]
fn a_workload_that_was_scaled_down_meanwhile_is_whole() {
    let mut drain = Drain::of(&application("web", 3));
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.world.put(&[application("web", 2).settled()]);
    drain.go_on_to("node2");
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn a_budget_that_keeps_a_pod_has_the_last_word() {
    for (spec, expected) in [
        (json!({"maxUnavailable": 1}), Passed),
        (json!({"minAvailable": 1}), Passed),
        (json!({"maxUnavailable": "100%"}), Paced),
    ] {
        let world = World::with(&[budget("web", "web", spec)]);
        let (mut drain, _) = hurried_in(world, &application("web", 2));
        assert_eq!(drain.outcome(1), expected);
    }
}

#[test]
fn an_exempt_workload_a_job_and_an_eviction_outside_a_drain_pass() {
    let (mut drain, _) = hurried_in(World::new(), &application("web", 2).exempt(PACING));
    assert_eq!(drain.outcome(1), Passed);

    let (mut drain, _) = hurried();
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "web", "uid": "job", "controller": true});
    drain.change_pod(1, json!({"metadata": {"ownerReferences": [job]}}));
    assert_eq!(drain.outcome(1), Passed);

    let (mut drain, _) = hurried();
    drain.go_on_to("node3");
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn a_replica_set_of_no_deployment_is_paced_too() {
    let mut world = World::new();
    world.put(&[replica_set("canary", None).replicas(2)]);
    let mut drain = Drain::in_world(world, &[application("web", 2)]);
    let owner = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "canary", "uid": "canary", "controller": true});
    for pod in [0, 1] {
        drain.change_pod(pod, json!({"metadata": {"ownerReferences": [owner]}}));
    }
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.go_on_to("node2");
    assert_has(
        &drain.ask(1).says(Verdict::Deny, PACING),
        "ReplicaSet team/canary",
    );
}

#[test]
fn audit_mode_records_what_it_would_have_held() {
    let mut world = World::new();
    world.options.mode = Mode::Audit;
    let (mut drain, _) = hurried_in(world, &application("web", 2));
    let decision = drain.ask(1);
    assert!(!decision.is_denied());
    assert_eq!(
        (decision.eviction, decision.denials()),
        (Some(Paced), vec![PACING])
    );
}

#[test]
fn a_dry_run_is_warned_and_writes_nothing() {
    let (mut drain, _) = hurried();
    let dry_run = drain
        .eviction(1)
        .with(json!({"deleteOptions": {"dryRun": ["All"]}}));
    let writes = drain.writes;
    let decision = drain.decide(&dry_run);
    assert_has(&decision.says(Verdict::Warn, PACING), "this is a dry run");
    assert!(decision.effects.is_empty() && drain.writes == writes);
}

#[test]
fn the_command_in_the_refusal_lets_the_pod_go() {
    let (mut drain, _) = hurried();
    drain.change_pod(
        1,
        json!({"metadata": {"annotations": {"keelhold.dev/evict-now": "true"}}}),
    );
    let decision = drain.ask(1);
    assert_has(
        &decision.says(Verdict::Warn, PACING),
        "annotated with keelhold.dev/evict-now",
    );
    assert!(decision.expired.is_empty());
}

#[test]
fn a_hold_outlasts_the_loss_of_every_watch_and_lookup() {
    let (mut drain, _) = hurried();
    drain.ask(1);
    drain.lose_api_server();
    drain.world.answers.insert(Lookup::Drains, Fact::Unknown);
    assert_eq!(drain.ask(1).denials(), [PACING]);
    drain.world.wait("225s");
    assert!(!drain.ask(1).is_denied());
}

#[test]
fn a_drain_that_cannot_be_recorded_is_not_held() {
    let (mut drain, _) = hurried();
    drain.publish();
    let mut decision = drain.world.create(&drain.eviction(1));
    assert_eq!(decision.denials(), [PACING]);
    let record = decision.effects.remove(0);
    decision.effect_failed(&record);
    assert_eq!(decision.eviction, Some(Unjudged));
    assert_has(
        &decision.says(Verdict::Warn, PACING),
        "could not record the drain",
    );
}

#[test]
fn a_hold_goes_on_while_keelhold_is_too_busy_to_judge() {
    let (mut drain, _) = hurried();
    drain.ask(1);
    let too_busy = |context: Context, request: &Request| {
        engine::validate_without_judging(context, request, "busy")
    };
    let decision = drain.world.admit(too_busy, Some(&drain.eviction(1)), None);
    assert_eq!(decision.denials(), [PACING]);
}

#[test]
fn a_pod_that_came_back_during_a_drain_counts_at_the_next_node() {
    let (mut drain, replacement) = hurried();
    drain.ask(1);
    drain.make_ready(replacement);
    drain.tend_records();
    drain.evict(1, "node1");
    drain.go_on_to("node3");
    assert_eq!(drain.ask(replacement).denials(), [PACING]);
}

#[test]
fn a_pod_with_no_room_is_waited_for_while_the_one_that_it_replaces_is_ending() {
    let (mut drain, replacement) = hurried();
    drain.find_no_node_for(replacement);
    let due = Duration::minutes(1).after(drain.world.now);
    drain.change_pod(0, json!({"metadata": {"deletionTimestamp": due}}));
    drain.ask(1);
    drain.world.wait("1m");
    assert_eq!(drain.outcome(1), Paced);
    drain.world.wait("15s");
    assert_eq!(drain.outcome(1), Passed);
}
