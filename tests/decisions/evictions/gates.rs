//! Evictions of the members of a gated group.

use super::*;
use crate::engine::EvictionOutcome::Gated;

fn member(name: &str) -> Object {
    deployment(name).recreate()
}

fn gated(gate: Value) -> World {
    World::new().policy("Gate", Object(json!({"match": {}})).with(gate).0)
}

fn group() -> Drain {
    Drain::in_world(gated(json!({})), &["a", "b", "c"].map(member))
}

#[test]
fn an_evicted_member_keeps_its_place_until_it_is_back() {
    let mut drain = group();
    assert!(!drain.ask(0).is_denied());
    assert_has(
        &drain.ask(1).says(Verdict::Deny, "gate"),
        "Deployment a is still in flight",
    );
    // The Deployment's status has not caught up, and still says that it is available.
    drain.terminate(0);
    let replacement = drain.add_pod("node2");
    drain.world.wait("2m");
    assert_eq!(drain.outcome(1), Gated);
    drain.make_ready(replacement);
    assert!(!drain.ask(1).is_denied());
}

#[test]
fn an_eviction_holds_an_update_and_an_update_holds_an_eviction() {
    let mut drain = group();
    drain.ask(0);
    let running = member("b").settled();
    let update = drain
        .world
        .update(&running, &running.clone().image(NEXT_APP));
    assert_eq!(update.denials(), ["gate"]);

    let mut drain = group();
    let rolling = member("b").status(json!({"replicas": 1, "updatedReplicas": 0}));
    drain.world.put(&[rolling]);
    assert_eq!(drain.outcome(0), Gated);
}

#[test]
fn the_place_of_an_eviction_that_did_not_happen_lapses() {
    let mut drain = group();
    drain.ask(0);
    assert!(!drain.ask(0).is_denied());
    drain.world.wait("41s");
    assert!(!drain.ask(1).is_denied());
}

#[test]
fn two_pods_of_one_member_leave_one_at_a_time() {
    let store = workload("StatefulSet", "a").replicas(3);
    let mut drain = Drain::in_world(gated(json!({"minMembers": 1})), &[store]);
    assert!(!drain.ask(0).is_denied());
    assert_eq!(drain.outcome(1), Gated);
}

#[test]
fn a_pod_that_is_not_ready_passes_a_shut_gate() {
    let mut drain = group();
    drain.ask(0);
    drain.change_pod(1, json!({"status": {"conditions": []}}));
    assert_eq!(drain.outcome(1), Passed);
}

#[test]
fn a_member_that_waits_for_its_replacement_takes_no_place() {
    let mut drain = Drain::in_world(gated(json!({})), &["a", "b", "c"].map(deployment));
    drain.cordon("node1");
    drain.cordon("node2");
    assert_eq!([0, 1].map(|pod| drain.outcome(pod)), [Held, Held]);
}

#[test]
fn a_member_whose_pod_cannot_be_detached_takes_its_place_after_all() {
    let mut drain = Drain::in_world(gated(json!({})), &["a", "b", "c"].map(deployment));
    drain.cordon("node1");
    let mut decision = drain.decide(&drain.eviction(0));
    let detach = decision.effects.remove(0);
    decision.effect_failed(&detach);
    assert!(!decision.is_denied());
    drain.commit(&decision);
    assert_has(
        &drain.ask(1).says(Verdict::Deny, "gate"),
        "Deployment a is still in flight",
    );
}

#[test]
fn a_group_that_nothing_guards_against_drains_is_a_finding() {
    let grouped = |name| member(name).pod_metadata(json!({"labels": {"group": "x"}}));
    let mut world = gated(json!({}));
    world.put(&["a", "b", "c"].map(grouped));
    insta::assert_snapshot!(world.finding("gate").unwrap().text(world.options.mode), @"[gate] Deployment team/a: gate test does not see evictions and no budget covers its group, so a drain can take several members at once. Set the chart's drains.enabled, or add one budget over all members.");
    world.options.drains = true;
    assert!(world.finding("gate").is_none());

    world.options.drains = false;
    world.put(&[budget("own", "a", json!({"maxUnavailable": 1}))]);
    assert!(world.finding("gate").is_some());
    let selector = json!({"selector": {"matchLabels": {"app": null, "group": "x"}}});
    world.put(&[budget("own", "a", json!({"maxUnavailable": 1})).spec(selector)]);
    assert!(world.finding("gate").is_none());
}
