//! Gates, in the cases that a cluster cannot be made to show on demand.

use super::*;
use crate::engine::Effect;

fn member(name: &str, zone: &str) -> Object {
    deployment(name).label("zone", zone).settled()
}

fn group(gate: Value) -> World {
    let mut world = World::new().policy("Gate", Object(json!({"match": {}})).with(gate).0);
    world.put(&[member("a", "x"), member("b", "x"), member("c", "y")]);
    world
}

/// Asks to update a member, and commits what the decision writes.
pub(super) fn ask(world: &mut World, member: &Object) -> Decision {
    send(world, member, &member.clone().image(NEXT_APP))
}

fn send(world: &mut World, old: &Object, new: &Object) -> Decision {
    let decision = world.update(old, new);
    for effect in &decision.effects {
        let Effect::WriteRecord(write) = effect else {
            continue;
        };
        world.answers.insert(
            Lookup::GateState(write.lease.clone()),
            whole(&Object(json!(write.to_lease()))),
        );
    }
    decision
}

#[test]
fn one_failure_domain_may_go_together() {
    let mut world = group(json!({"failureDomain": "zone"}));
    assert!(
        !ask(&mut world, &member("a", "x")).is_denied()
            && !ask(&mut world, &member("b", "x")).is_denied()
    );
    assert_has(
        &ask(&mut world, &member("c", "y")).says(Verdict::Deny, "gate"),
        "Deployment a and Deployment b are still in flight",
    );
}

#[test]
fn a_repeated_request_writes_nothing_and_a_place_expires() {
    let mut world = group(json!({"placeExpiresAfter": "10m", "requireHealthyGroup": false}));
    assert_eq!(
        (
            ask(&mut world, &member("a", "x")).effects.len(),
            ask(&mut world, &member("a", "x")).effects.len()
        ),
        (1, 0)
    );
    world.put(&[member("a", "x")
        .image(NEXT_APP)
        .metadata(json!({"generation": 2}))
        .status(json!({"availableReplicas": 0}))]);
    world.wait("9m");
    assert_eq!(ask(&mut world, &member("b", "x")).denials(), ["gate"]);
    world.wait("1m");
    assert!(!ask(&mut world, &member("b", "x")).is_denied());
}

#[test]
fn a_decision_that_runs_out_of_time_holds_all_but_a_repair() {
    let world = group(json!({}));
    let late_denials = |member: Object| {
        let decision = world.update(&member, &member.clone().image(NEXT_APP));
        assert!(!decision.is_denied());
        decision.hold_if_unfinished().map(|hold| hold.denials())
    };
    assert_eq!(late_denials(member("a", "x")), Some(vec!["gate"]));
    let down = member("a", "x").status(json!({"availableReplicas": 0}));
    assert_eq!(late_denials(down), None);
}

#[test]
fn a_place_that_cannot_be_written_holds_all_but_a_repair() {
    let world = group(json!({}));
    for (member, is_held) in [
        (member("a", "x"), true),
        (
            member("a", "x").status(json!({"availableReplicas": 0})),
            false,
        ),
    ] {
        let mut decision = world.update(&member, &member.clone().image(NEXT_APP));
        let effect = decision.effects.remove(0);
        decision.effect_failed(&effect);
        assert_eq!(decision.denials() == ["gate"], is_held);
    }
}

#[test]
fn a_group_without_a_quorum_passes_and_a_member_that_is_down_holds_the_rest() {
    let mut world = group(json!({}));
    world.put(&[member("c", "y").status(json!({"availableReplicas": 0}))]);
    assert_has(
        &ask(&mut world, &member("a", "x")).says(Verdict::Deny, "gate"),
        "Deployment c is down",
    );
    world.remove(&member("b", "x"));
    assert!(!ask(&mut world, &member("a", "x")).is_denied());
}

#[test]
fn ok_to_continue_is_about_the_member_that_came_back() {
    let mut world = group(
        json!({"okToContinue": [{"name": "not a", "expression": "member.metadata.name != 'a'"}]}),
    );
    assert!(!ask(&mut world, &member("a", "x")).is_denied());
    world.put(&[member("a", "x")
        .metadata(json!({"generation": 2}))
        .settled()]);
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
    assert_has(
        &ask(&mut world, &member("a", "x")).says(Verdict::Warn, "gate"),
        "its hold expired",
    );
}

/// Three members whose new template waits, and the same with what lets it roll.
fn waiting_changes() -> [(Vec<Object>, Value); 3] {
    let three = |make: &dyn Fn(&str) -> Object| {
        let waiting = json!({"updatedReplicas": 0, "currentRevision": "1", "updateRevision": "2"});
        Vec::from(
            ["a", "b", "c"].map(|name| make(name).replicas(2).settled().status(waiting.clone())),
        )
    };
    let partition = |partition| json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"partition": partition}}});
    [
        (
            three(&|name| deployment(name).spec(json!({"paused": true}))),
            json!({"paused": false}),
        ),
        (
            three(&|name| workload("StatefulSet", name).spec(partition(2))),
            partition(1),
        ),
        (
            three(&|name| workload("StatefulSet", name).on_delete()),
            partition(0),
        ),
    ]
}

#[test]
fn resuming_lowering_a_partition_and_leaving_on_delete_go_one_at_a_time() {
    for (members, release) in waiting_changes() {
        let mut world = World::new().policy("Gate", json!({"match": {}}));
        world.put(&members);
        let mut roll =
            |member: &Object| send(&mut world, member, &member.clone().spec(release.clone()));
        assert!(!roll(&members[0]).is_denied(), "{release}");
        assert_has(
            &roll(&members[1]).says(Verdict::Deny, "gate"),
            " a is still in flight",
        );
    }
}

#[test]
fn a_request_that_replaces_no_pod_is_not_gated() {
    for (members, release) in waiting_changes() {
        let never = json!({"match": {}, "okToStop": [{"name": "never", "expression": "false"}]});
        let mut world = World::new().policy("Gate", never);
        world.put(&members);
        assert!(!ask(&mut world, &members[0]).is_denied(), "{release}");
        let current = members[0].clone().settled();
        assert!(!send(&mut world, &current, &current.clone().spec(release)).is_denied());
    }
}

#[test]
fn a_resume_is_gated_before_the_status_shows_the_new_template() {
    let mut world = group(json!({"okToStop": [{"name": "never", "expression": "false"}]}));
    let paused = member("a", "x")
        .image(NEXT_APP)
        .spec(json!({"paused": true}))
        .metadata(json!({"generation": 3}));
    world.put(std::slice::from_ref(&paused));
    let resumed = paused.clone().spec(json!({"paused": false}));
    assert_eq!(send(&mut world, &paused, &resumed).denials(), ["gate"]);
}

#[test]
fn an_unknown_condition_warns_or_holds_and_hides_no_false_one() {
    let unknown = json!({"name": "owner is fine", "expression": "owner.fine"});
    let decide = |gate| ask(&mut group(gate), &member("a", "x"));
    assert_has(
        &decide(json!({"okToStop": [unknown]})).says(Verdict::Warn, "gate"),
        r#"lets it pass unchecked: the okToStop condition "owner is fine" is unknown (`owner` is not known)"#,
    );
    assert_has(
        &decide(json!({"okToStop": [unknown], "onUnknown": "hold"})).says(Verdict::Deny, "gate"),
        "is unknown",
    );
    let never = json!({"name": "never", "expression": "false"});
    assert_has(
        &decide(json!({"okToStop": [unknown, never]})).says(Verdict::Deny, "gate"),
        r#""never" is false"#,
    );
}

#[test]
fn the_state_that_the_first_release_stored_is_read() {
    let mut world = group(json!({}));
    let Some(Effect::WriteRecord(write)) = ask(&mut world, &member("a", "x")).effects.pop() else {
        panic!("the update was not recorded");
    };
    assert_eq!(
        write.state,
        r#"{"places":{"Deployment/a":{"uid":"a","fromGeneration":1,"taken":"2030-01-01T10:00:00Z"}}}"#
    );
    assert_eq!(
        write.lease,
        format!(
            "keelhold-gate-{:016x}",
            model::stable_hash(&["test", NAMESPACE, ""])
        )
    );
}
