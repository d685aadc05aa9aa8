//! Which evictions wait for a replacement, and how each wait ends.

use super::*;
use crate::engine::Mode;

fn under_budget(workload: &Object, spec: Value) -> Drain {
    let mut drain = Drain::of(workload);
    drain.world.put(&[budget("all", "a", spec)]);
    drain.cordon("node1");
    drain
}

#[test]
fn the_last_ready_pod_waits_until_its_replacement_is_ready() {
    let mut drain = lone();
    insta::assert_snapshot!(drain.ask(0).says(Verdict::Deny, RULE), @"[eviction-gap] Deployment team/a: it has no other Ready pod that will stay, so the eviction of pod a-7d4b9-0 waits until a replacement is available. Try again shortly; this hold expires at 2030-01-01T10:03:45Z. To evict it now, first run: kubectl annotate --overwrite pod a-7d4b9-0 -n team keelhold.dev/evict-now=true");
    assert_eq!(drain.owners(0)[0]["kind"], "Deployment");
    assert_eq!(drain.owners(0)[1]["controller"], false);
    let replacement = drain.add_pod("node2");
    assert_eq!(drain.outcome(0), Held);
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(0), Replaced);
    assert_eq!(drain.markers.len(), 1);
}

#[test]
fn a_replacement_must_have_been_ready_for_min_ready_seconds() {
    let mut drain = Drain::of(&deployment("a").spec(json!({"minReadySeconds": 10})));
    drain.cordon("node1");
    drain.ask(0);
    let replacement = drain.add_pod("node2");
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(0), Held);
    drain.world.wait("11s");
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn what_cannot_be_replaced_first_passes_with_a_warning_that_says_why() {
    for (workload, why) in [
        (deployment("a").recreate(), "no extra pod"),
        (deployment("a").rolling(0, 1), "no extra pod"),
        (deployment("a").image(TRIDENT), "must run alone"),
        (deployment("a").claim("data"), "volume data"),
        (
            deployment("a").args(&["--leader-elect=false"]),
            "leader election is off in main",
        ),
        (deployment("a").electable(), "leader election is off"),
        (deployment("a").image(PROVISIONER), "leader election is off"),
        (deployment("a").on_node("node1"), "no other node"),
        (workload("StatefulSet", "a"), "only a Deployment"),
    ] {
        let mut drain = Drain::of(&workload);
        drain.cordon("node1");
        let decision = drain.ask(0);
        assert_has(&decision.says(Verdict::Warn, RULE), why);
        assert!(decision.effects.is_empty() && !decision.is_denied());
    }
}

#[test]
fn no_hold_starts_under_a_quota_that_has_no_room_for_the_replacement() {
    let mut drain = lone();
    drain.world.put(&[quota_of_one_pod("1")]);
    let decision = drain.ask(0);
    assert_has(&decision.says(Verdict::Warn, RULE), "ResourceQuota one");
    assert!(decision.effects.is_empty() && !decision.is_denied());
}

#[test]
fn a_node_is_being_drained_if_it_is_cordoned_or_tainted_against_the_pod() {
    let tolerant = deployment("a").pod(json!({"tolerations": [{"operator": "Exists"}]}));
    let mut drain = Drain::of(&deployment("a"));
    assert_has(
        &drain.ask(0).says(Verdict::Warn, RULE),
        "node node1 is not being drained",
    );
    drain.taint("node1", "karpenter.sh/disrupted");
    assert_eq!(drain.outcome(0), Held);

    let mut drain = Drain::of(&tolerant);
    drain.taint("node1", "karpenter.sh/disrupted");
    assert_eq!(drain.outcome(0), Gap);
    drain.cordon("node1");
    assert_eq!(drain.outcome(0), Held);
    let on_the_same_node = drain.add_pod("node1");
    drain.make_ready(on_the_same_node);
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn an_eviction_that_loses_nothing_passes_in_silence() {
    let mut unready = lone();
    unready.change_pod(0, json!({"status": {"conditions": []}}));
    let mut terminating = lone();
    terminating.terminate(0);
    let mut disabled = lone();
    disabled.world.options.drains = false;
    let application = deployment("a").label("keelhold.dev/controller", "false");
    for mut drain in [
        unready,
        terminating,
        disabled,
        Drain::of(&deployment("a").replicas(2)),
        Drain::of(&application),
    ] {
        drain.cordon("node1");
        let decision = drain.ask(0);
        assert_eq!(decision.eviction, Some(Passed));
        assert!(decision.findings.is_empty() && decision.effects.is_empty());
    }
}

#[test]
fn an_eviction_that_is_meant_for_an_earlier_pod_of_that_name_passes() {
    let mut drain = lone();
    let options = json!({"deleteOptions": {"preconditions": {"uid": "earlier"}}});
    let decision = drain.decide(&drain.eviction(0).with(options));
    assert_eq!(decision.eviction, Some(Passed));
}

#[test]
fn a_budget_that_requires_every_pod_gets_one_more() {
    for spec in [json!({"minAvailable": 2}), json!({"minAvailable": "100%"})] {
        let mut drain = under_budget(&deployment("a").replicas(2), spec);
        assert_has(
            &drain.ask(0).says(Verdict::Deny, RULE),
            "budget all requires all of its pods",
        );
        let replacement = drain.add_pod("node3");
        assert_eq!(drain.outcome(0), Held);
        drain.make_ready(replacement);
        assert_eq!(drain.outcome(0), Replaced);
    }
}

#[test]
fn a_budget_that_says_ask_first_or_that_one_more_pod_would_not_open_has_the_last_word() {
    for spec in [
        json!({"maxUnavailable": 0}),
        json!({"maxUnavailable": "0%"}),
        json!({"minAvailable": 2}),
    ] {
        assert_eq!(under_budget(&deployment("a"), spec).outcome(0), Passed);
    }
    let mut drain =
        Drain::with_settings(&deployment("a"), json!({"evenIfMaxUnavailableZero": true}));
    let ask_first = budget("all", "a", json!({"maxUnavailable": 0}));
    drain.world.put(&[ask_first]);
    drain.cordon("node1");
    assert_eq!(drain.outcome(0), Held);
}

#[test]
fn a_budget_that_lets_the_last_pod_go_changes_nothing() {
    let mut drain = under_budget(&deployment("a"), json!({"maxUnavailable": 1}));
    assert_eq!(drain.outcome(0), Held);
}

#[test]
fn of_two_pods_that_are_drained_at_once_one_stays_in_either_order() {
    for order in [[0, 1], [1, 0]] {
        let mut drain = Drain::of(&deployment("a").replicas(2));
        drain.cordon("node1");
        drain.cordon("node2");
        for pod in order {
            drain.ask(pod);
            drain.world.wait("1s");
        }
        let outcomes = order.map(|pod| drain.outcome(pod));
        let held = outcomes.iter().filter(|outcome| **outcome == Held);
        assert_eq!(held.count(), 1, "{order:?}: {outcomes:?}");
    }
}

#[test]
fn a_replacement_whose_node_is_drained_next_is_replaced_in_its_turn() {
    let mut drain = lone();
    drain.ask(0);
    let replacement = drain.add_pod("node2");
    drain.make_ready(replacement);
    drain.world.wait("5s");
    drain.cordon("node2");
    assert_eq!(drain.outcome(replacement), Held);
    assert_eq!(drain.outcome(0), Replaced);
    assert_eq!(drain.outcome(replacement), Held);
}

fn assert_expires_just_after(mut drain: Drain, limit: &str) {
    drain.ask(0);
    drain.add_pod("node2");
    drain.world.wait(limit);
    assert_eq!(drain.outcome(0), Held);
    drain.world.wait("1s");
    assert_has(&drain.ask(0).says(Verdict::Warn, RULE), "the hold expired");
}

#[test]
fn a_hold_expires_in_time_for_its_drainer() {
    for (taint, limit) in [
        ("karpenter.sh/disrupted", "224s"),
        ("ToBeDeletedByClusterAutoscaler", "89s"),
    ] {
        let mut drain = Drain::of(&deployment("a"));
        drain.taint("node1", taint);
        assert_expires_just_after(drain, limit);
    }
}

#[test]
fn a_hold_expires_in_time_for_an_upgrader_that_its_user_shows() {
    for (user, limit) in [
        ("system:node:node1", "224s"),
        (
            "system:serviceaccount:openshift-machine-config-operator:machine-config-controller",
            "299s",
        ),
    ] {
        let mut drain = lone();
        drain.world.user = user;
        assert_expires_just_after(drain, limit);
    }
}

#[test]
fn a_client_that_asks_only_once_is_never_held() {
    let mut drain = lone();
    drain.world.user = "system:serviceaccount:kube-system:descheduler";
    assert_has(&drain.ask(0).says(Verdict::Warn, RULE), "would not wait");
}

fn failing_to_create_pods() -> Object {
    let failure = json!({"type": "ReplicaFailure", "status": "True", "message": "forbidden"});
    deployment("a").status(json!({"conditions": [failure]}))
}

#[test]
fn a_hold_ends_early_if_the_replacement_is_refused_or_finds_no_node() {
    let mut refused = lone();
    refused.ask(0);
    refused.world.put(&[failing_to_create_pods()]);
    assert_eq!(refused.outcome(0), Held);
    refused.world.wait("15s");
    assert_has(&refused.ask(0).says(Verdict::Warn, RULE), "create none");

    let mut pending = lone();
    pending.ask(0);
    let replacement = pending.add_pod("");
    let unschedulable =
        json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    pending.change_pod(
        replacement,
        json!({"status": {"conditions": [unschedulable]}}),
    );
    assert_eq!(pending.outcome(0), Held);
    pending.world.wait("15s");
    assert_has(&pending.ask(0).says(Verdict::Warn, RULE), "no node took it");
}

#[test]
fn a_hold_ends_at_once_if_another_pod_takes_the_last_room_in_the_quota() {
    let mut drain = lone();
    drain.ask(0);
    // The quota may be counting the replacement itself.
    drain.world.put(&[quota_of_one_pod("1")]);
    assert_eq!(drain.outcome(0), Held);
    drain.world.put(&[failing_to_create_pods()]);
    assert_has(&drain.ask(0).says(Verdict::Warn, RULE), "ResourceQuota one");
}

#[test]
fn a_hold_waits_for_a_slow_controller_manager_and_a_slow_scheduler() {
    let mut drain = lone();
    drain.ask(0);
    drain.world.wait("2m");
    assert_eq!(drain.outcome(0), Held);
    drain.add_pod("");
    drain.world.wait("100s");
    assert_eq!(drain.outcome(0), Held);
}

#[test]
fn a_hold_outlasts_the_moment_between_two_replacements() {
    let mut drain = lone();
    drain.ask(0);
    let first = drain.add_pod("node2");
    drain.ask(0);
    drain.world.wait("30s");
    drain.terminate(first);
    assert_eq!(drain.outcome(0), Held);
}

#[test]
fn the_override_ends_a_hold() {
    let mut drain = lone();
    drain.ask(0);
    let annotations = json!({"keelhold.dev/evict-now": "true"});
    drain.change_pod(0, json!({"metadata": {"annotations": annotations}}));
    assert_eq!(drain.outcome(0), Gap);
}

#[test]
fn a_client_that_never_pauses_causes_no_stream_of_writes() {
    let mut drain = lone();
    drain.ask(0);
    drain.world.wait("5s");
    assert!(drain.ask(0).effects.is_empty());
}

#[test]
fn a_dry_run_says_what_a_drain_would_do_and_writes_nothing() {
    let mut drain = Drain::of(&deployment("a"));
    let dry_run = json!({"apiVersion": "policy/v1beta1", "deleteOptions": {"dryRun": ["All"]}});
    let decision = drain.decide(&drain.eviction(0).with(dry_run));
    assert_has(
        &decision.says(Verdict::Warn, RULE),
        "a drain would start a replacement",
    );
    assert!(decision.effects.is_empty() && !decision.is_denied());
}

#[test]
fn the_other_modes_record_the_hold_and_write_nothing() {
    for mode in [Mode::Warn, Mode::Audit] {
        let mut drain = lone();
        drain.world.options.mode = mode;
        let decision = drain.ask(0);
        assert_has(&decision.says(Verdict::Deny, RULE), "Enforce mode would");
        assert!(decision.effects.is_empty() && !decision.is_denied());
    }
}

#[test]
fn an_eviction_passes_if_the_pod_cannot_be_detached() {
    let mut drain = lone();
    let mut decision = drain.decide(&drain.eviction(0));
    let effect = decision.effects.remove(0);
    decision.effect_failed(&effect);
    assert_has(&decision.says(Verdict::Warn, RULE), "could not detach");
    assert!(!decision.is_denied());
}
