//! A gate's places, for the cases that a cluster cannot be made to show on demand.

use super::*;
use crate::engine::{Effect, GATE_STATE};

fn member(name: &str, zone: &str) -> Object {
    deployment(name).label("zone", zone).settled()
}

fn group(gate: Value) -> World {
    let mut world = World::new().policy("Gate", Object(json!({"match": {}})).with(gate).0);
    world.put(&[member("a", "x"), member("b", "x"), member("c", "y")]);
    world
}

/// Asks to update a member, and commits what the decision writes.
fn ask(world: &mut World, member: &Object) -> Decision {
    let decision = world.update(member, &member.clone().image(NEXT_APP));
    for effect in &decision.effects {
        let Effect::WriteGate(write) = effect else { continue };
        world.answers.insert(
            Lookup::GateState(write.lease.clone()),
            whole(&object("v1", "Lease", "gate").annotation(GATE_STATE, &write.state)),
        );
    }
    decision
}

#[test]
fn one_failure_domain_may_go_together() {
    let mut world = group(json!({"failureDomain": "zone"}));
    assert!(!ask(&mut world, &member("a", "x")).is_denied() && !ask(&mut world, &member("b", "x")).is_denied());
    assert_has(
        &ask(&mut world, &member("c", "y")).says(Verdict::Deny, "gate"),
        "Deployment a and Deployment b are still in flight",
    );
}

#[test]
fn a_repeated_request_writes_nothing_and_a_place_expires() {
    let mut world = group(json!({"placeExpiresAfter": "10m", "requireHealthyGroup": false}));
    assert_eq!((ask(&mut world, &member("a", "x")).effects.len(), ask(&mut world, &member("a", "x")).effects.len()), (1, 0));
    world.put(&[member("a", "x").image(NEXT_APP).metadata(json!({"generation": 2})).status(json!({"availableReplicas": 0}))]);
    world.wait("9m");
    assert_eq!(ask(&mut world, &member("b", "x")).denials(), ["gate"]);
    world.wait("1m");
    assert!(!ask(&mut world, &member("b", "x")).is_denied());
}

#[test]
fn a_place_that_cannot_be_written_holds_all_but_a_repair() {
    let world = group(json!({}));
    for (member, is_held) in [(member("a", "x"), true), (member("a", "x").status(json!({"availableReplicas": 0})), false)] {
        let mut decision = world.update(&member, &member.clone().image(NEXT_APP));
        let effect = decision.effects.remove(0);
        decision.effect_failed(effect);
        assert_eq!(decision.denials() == ["gate"], is_held);
    }
}

#[test]
fn a_group_without_a_quorum_passes_and_a_member_that_is_down_holds_the_rest() {
    let mut world = group(json!({}));
    world.put(&[member("c", "y").status(json!({"availableReplicas": 0}))]);
    assert_has(&ask(&mut world, &member("a", "x")).says(Verdict::Deny, "gate"), "Deployment c is down");
    world.remove(&member("b", "x"));
    assert!(!ask(&mut world, &member("a", "x")).is_denied());
}

#[test]
fn ok_to_continue_is_about_the_member_that_came_back() {
    let mut world = group(json!({"okToContinue": [{"name": "not a", "expression": "member.metadata.name != 'a'"}]}));
    assert!(!ask(&mut world, &member("a", "x")).is_denied());
    world.put(&[member("a", "x").metadata(json!({"generation": 2})).settled()]);
    assert_has(
        &ask(&mut world, &member("b", "x")).says(Verdict::Deny, "gate"),
        r#"okToContinue condition "not a" is false (member.metadata.name = "a")"#,
    );
}

#[test]
fn a_forgotten_hold_does_not_open_the_gate_for_the_next_attempt() {
    let mut world = group(json!({"okToStop": [{"name": "never", "expression": "false"}]}));
    assert_eq!(ask(&mut world, &member("a", "x")).denials(), ["gate"]);
    world.wait("3d");
    assert_eq!(ask(&mut world, &member("a", "x")).denials(), ["gate"]);
    world.wait("30m");
    assert_has(&ask(&mut world, &member("a", "x")).says(Verdict::Warn, "gate"), "its hold expired");
}
