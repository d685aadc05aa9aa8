//! The time that all holds on a node share, and the record that it is counted from.

use super::pacing::{hurried, hurried_in};
use super::*;
use crate::engine::EvictionOutcome::Gated;

const OPENSHIFT: &str =
    "system:serviceaccount:openshift-machine-config-operator:machine-config-controller";

fn with_settings(settings: Value) -> World {
    let rule = Object(json!({"action": "fix"})).with(settings).0;
    World::new().policy("Policy", json!({"rules": {PACING: rule}}))
}

/// For how many seconds pod 1 is held, if it is asked for every five.
fn seconds_held(mut drain: Drain) -> i64 {
    let started = drain.world.now;
    loop {
        let decision = drain.ask(1);
        if !decision.is_denied() {
            assert_has(&decision.says(Verdict::Warn, PACING), "have expired after");
            assert_eq!(decision.expired.len(), 1);
            return Duration::between(started, drain.world.now).as_seconds();
        }
        drain.world.wait("5s");
    }
}

fn under(label: &str, workload: &Object) -> Drain {
    let (mut drain, _) = hurried_in(World::new(), workload);
    drain.nodes[1] = drain.nodes[1].clone().label(label, "general");
    drain.see_nodes();
    drain
}

#[test]
fn it_lies_within_the_upgraders_limit() {
    for (user, expected) in [
        ("someone", 225),
        ("system:node:node2", 225),
        (OPENSHIFT, 600),
    ] {
        let (mut drain, _) = hurried();
        drain.world.user = user;
        assert_eq!(seconds_held(drain), expected, "{user}");
    }
    for (label, expected) in [
        ("cloud.google.com/gke-nodepool", 600),
        ("eks.amazonaws.com/nodegroup", 600),
        ("kubernetes.azure.com/agentpool", 225),
        ("karpenter.sh/nodepool", 225),
    ] {
        assert_eq!(
            seconds_held(under(label, &application("web", 2))),
            expected,
            "{label}"
        );
    }
}

#[test]
fn it_leaves_the_pod_its_grace_period() {
    let slow_to_end = application("web", 2).pod(json!({"terminationGracePeriodSeconds": 600}));
    let drain = under("eks.amazonaws.com/nodegroup", &slow_to_end);
    assert_eq!(seconds_held(drain), 285);
}

#[test]
fn a_setting_lets_it_outlast_the_upgrader_and_it_still_expires() {
    for (settings, expected) in [
        (json!({"expiresAfter": "30s"}), 30),
        (json!({"expiresAfter": "1h"}), 225),
        (
            json!({"expiresAfter": "1h", "outlastUpgrader": true}),
            3_600,
        ),
    ] {
        let (drain, _) = hurried_in(with_settings(settings), &application("web", 2));
        assert_eq!(seconds_held(drain), expected);
    }
}

#[test]
fn a_hold_that_outlasts_the_upgrader_keeps_the_record_that_it_waits_on() {
    let settings = json!({"expiresAfter": "1h", "outlastUpgrader": true});
    let (mut drain, _) = hurried_in(with_settings(settings), &application("web", 2));
    for _ in 0..11 {
        assert_eq!(drain.outcome(1), Paced);
        drain.world.wait("5m");
        drain.tend_records();
    }
}

/// On node1: a lone controller, two replicas of an application, and two members of a gated group.
fn node_with_every_hold() -> Drain {
    let member = |name| deployment(name).recreate().label("gated", "yes");
    let gate = json!({"match": {"selector": {"matchLabels": {"gated": "yes"}}}, "minMembers": 2});
    let workloads = [
        deployment("alone"),
        application("web", 2),
        member("x"),
        member("y"),
    ];
    let mut drain = Drain::in_world(World::new().policy("Gate", gate), &workloads);
    (0..5).for_each(|pod| drain.move_to(pod, "node1"));
    drain.begin("node1");
    drain.evict(1, "node2");
    drain.world.wait("200s");
    drain.evict(3, "node2");
    assert_eq!(
        [0, 2, 4].map(|pod| drain.outcome(pod)),
        [Held, Paced, Gated]
    );
    drain
}

#[test]
fn every_hold_on_a_node_expires_with_it() {
    let mut drain = node_with_every_hold();
    for (pod, rule) in [(0, RULE), (2, PACING), (4, "gate")] {
        assert_has(
            &drain.ask(pod).says(Verdict::Deny, rule),
            "expires at 2030-01-01T10:03:45Z",
        );
    }
    drain.world.wait("25s");
    for (pod, rule) in [(0, RULE), (2, PACING), (4, "gate")] {
        let decision = drain.ask(pod);
        assert_has(&decision.says(Verdict::Warn, rule), "expired");
        assert_eq!(
            Vec::from_iter(decision.expired.iter().map(|one| one.name())),
            [rule]
        );
    }
}

#[test]
fn one_annotation_lets_the_whole_node_go_until_its_time() {
    let mut drain = node_with_every_hold();
    let key = "keelhold.dev/skip-holds-until";
    drain.annotate_node("node1", key, "2030-01-01T10:00:00Z");
    assert_eq!(drain.outcome(2), Paced);
    drain.annotate_node("node1", key, "2030-01-01T11:00:00Z");
    for (pod, rule) in [(0, RULE), (2, PACING), (4, "gate")] {
        let decision = drain.ask(pod);
        assert_has(&decision.says(Verdict::Warn, rule), key);
        assert!(decision.expired.is_empty());
    }
}

#[test]
fn a_drainer_that_asks_rarely_gets_one_more_allowance_and_then_finishes() {
    let (mut drain, _) = hurried();
    let outcomes = [(); 3].map(|()| {
        let outcome = drain.outcome(1);
        drain.world.wait("11m");
        outcome
    });
    assert_eq!(outcomes, [Paced, Paced, Passed]);
}

#[test]
fn a_second_attempt_on_a_reopened_node_still_waits_for_what_the_first_moved() {
    let mut drain = Drain::of(&application("web", 2));
    drain.move_to(1, "node1");
    drain.begin("node1");
    drain.evict(0, "node2");
    let outcomes = [(); 2].map(|()| {
        drain.world.wait("1m");
        drain.go_on_to("node1");
        drain.outcome(1)
    });
    assert_eq!(outcomes, [Paced, Passed]);
}

#[test]
fn a_replacement_is_kept_through_openshifts_pauses() {
    let mut drain = lone();
    drain.world.user = OPENSHIFT;
    drain.ask(0);
    drain.world.wait("2m");
    assert!(matches!(drain.fate(), engine::DetachedFate::Waiting));
}

#[test]
fn a_record_goes_half_an_hour_after_its_node_has_reopened() {
    let (mut drain, _) = hurried();
    for (wait, records) in [("29m", 1), ("1m", 0)] {
        drain.world.wait(wait);
        drain.tend_records();
        assert_eq!(drain.world.inventory.drains().count(), records);
    }
}

#[test]
fn evictions_under_a_lasting_taint_do_not_use_up_the_allowance_of_a_real_drain() {
    let mut drain = Drain::of(&application("web", 2));
    drain.move_to(1, "node1");
    drain.taint("node1", "example.com/dedicated");
    drain.evict(0, "node2");
    drain.world.wait("5m");
    assert_eq!(drain.outcome(1), Passed);
    drain.nodes[0].0["spec"]["unschedulable"] = json!(true);
    drain.see_nodes();
    assert_eq!(drain.outcome(1), Paced);
}
