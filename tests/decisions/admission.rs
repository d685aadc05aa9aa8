//! No stranding, no freezing, modes and exemptions.

use super::*;
use crate::engine::Mode;

const RULE: &str = "single-replica-recreate";

fn offender(name: &str) -> Object {
    deployment(name).recreate()
}

#[test]
fn anyones_replacement_passes_for_five_minutes() {
    let mut world = World::with(&[offender("a"), deployment("clean")]);
    world.remove(&offender("a"));
    world.remove(&deployment("clean"));
    world.restart();
    world.wait("4m");
    assert_has(
        &world.create(&offender("a")).says(Verdict::Warn, RULE),
        "the workload that it replaces",
    );
    assert_eq!(world.create(&offender("clean")).denials(), [RULE]);
    world.wait("2m");
    assert_eq!(world.create(&offender("a")).denials(), [RULE]);
}

#[test]
fn an_operators_replacement_passes_for_a_day_even_if_the_finding_is_new() {
    let (before, after) = (
        deployment("old").owned_by(&owner("w")),
        offender("new").owned_by(&owner("w")),
    );
    let mut world = World::with(std::slice::from_ref(&before));
    assert_eq!(world.create(&after).denials(), [RULE]);
    // It is deleted while no replica runs.
    world.set(&before, false);
    world.restart();
    world.wait("23h");
    assert_has(
        &world.create(&after).says(Verdict::Warn, RULE),
        "its operator is replacing",
    );
    assert_eq!(
        world
            .create(&offender("new").owned_by(&owner("another")))
            .denials(),
        [RULE]
    );
    world.wait("2h");
    assert_eq!(world.create(&after).denials(), [RULE]);
}

#[test]
fn an_operators_replacement_passes_before_the_watch_shows_the_deletion() {
    let before = deployment("old").owned_by(&owner("w"));
    let mut world = World::with(std::slice::from_ref(&before));
    world.answers.insert(
        Lookup::Workload(world.workload(&before).unwrap().key()),
        Fact::Absent,
    );
    world
        .create(&offender("new").owned_by(&owner("w")))
        .says(Verdict::Warn, RULE);
}

#[test]
fn an_operator_may_add_to_its_offenders() {
    let world = World::with(&[offender("a").owned_by(&owner("w"))]);
    assert_has(
        &world
            .create(&offender("b").owned_by(&owner("w")))
            .says(Verdict::Warn, RULE),
        "its owner's other workloads",
    );
}

#[test]
fn a_fix_can_be_rolled_back_for_a_day() {
    let mut world = World::with(&[offender("a"), deployment("a")]);
    world.restart();
    world.wait("23h");
    assert_has(
        &world
            .update(&deployment("a"), &offender("a"))
            .says(Verdict::Warn, RULE),
        "within the last 24 hours",
    );
    world.wait("2h");
    assert_eq!(
        world.update(&deployment("a"), &offender("a")).denials(),
        [RULE]
    );
}

#[test]
fn a_terminating_object_passes_unpatched() {
    let dying = offender("a")
        .replicas(2)
        .electable()
        .metadata(json!({"deletionTimestamp": CREATED}));
    let world = World::new();
    assert!(
        world
            .update(&dying, &dying.clone().replicas(1))
            .findings
            .is_empty()
    );
    assert!(
        world
            .admit(
                crate::engine::mutate,
                Some(&dying.clone().image(NEXT_APP)),
                Some(&dying)
            )
            .patch
            .is_empty()
    );
}

#[test]
fn what_is_unknown_denies_nothing() {
    for source in [Source::Autoscalers, Source::Workloads(Kind::Deployment)] {
        let mut world = World::new();
        world.inventory.unread.insert(source);
        assert_has(
            &world.create(&offender("a")).says(Verdict::Warn, RULE),
            "allowed because Keelhold",
        );
    }
    let mut world = World::new();
    world.history.is_loaded = false;
    world.create(&offender("a")).says(Verdict::Warn, RULE);
    world
        .update(&deployment("a"), &offender("a"))
        .says(Verdict::Warn, RULE);
    assert!(world.scale("missing", 2, 1).findings.is_empty());

    let mut world = World::new();
    world.inventory.set(Source::Namespaces, "", NAMESPACE, None);
    world.answers.insert(
        Lookup::Object(model::ObjectRef::new(
            ResourceType::new("v1", "Namespace"),
            "",
            NAMESPACE,
        )),
        Fact::Unknown,
    );
    assert!(!world.create(&offender("a")).is_denied());
}

#[test]
fn a_namespace_label_overrides_the_mode() {
    for (installed, label, mode) in [
        (Mode::Enforce, "audit", Mode::Audit),
        (Mode::Audit, "enforce", Mode::Enforce),
        (Mode::Enforce, "audti", Mode::Warn),
    ] {
        let mut world =
            World::with(&[object("v1", "Namespace", NAMESPACE).label("keelhold.dev/mode", label)]);
        world.options.mode = installed;
        let decision = world.create(&offender("a"));
        assert_eq!(
            (decision.mode, decision.is_denied(), decision.denials()),
            (mode, mode == Mode::Enforce, vec![RULE])
        );
    }
}

#[test]
fn an_exemption_holds_through_its_last_day() {
    let exemption = json!({"match": {"names": ["a*"], "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}}}, "rules": [RULE], "reason": "why", "until": "2030-01-01"});
    let mut world = World::new().policy("Policy", json!({"exemptions": [exemption]}));
    assert_has(
        &world.create(&offender("ab")).says(Verdict::Exempt, RULE),
        "Exempt: why",
    );
    assert_eq!(world.create(&offender("b")).denials(), [RULE]);
    world.wait("14h");
    assert_eq!(world.create(&offender("ab")).denials(), [RULE]);
}

#[test]
fn a_policy_can_forbid_exemption_by_annotation() {
    let world = World::new().policy("Policy", json!({"allowAnnotationExemptions": false}));
    assert_has(
        &world
            .create(&offender("a").exempt(RULE))
            .says(Verdict::Deny, RULE),
        "a policy forbids",
    );
}

#[test]
fn the_strictest_action_wins() {
    let world = World::new().policy(
        "Policy",
        json!({"rules": {RULE: "audit", "single-replica": "deny"}}),
    );
    assert_eq!(
        world.create(&offender("a")).denials(),
        [RULE, "single-replica"]
    );
}

#[test]
fn controllers_are_told_by_label_profile_switch_owner_or_convention() {
    let plain = |name| offender(name).metadata(json!({"labels": null}));
    let controllers = [
        plain("a").image(PROVISIONER),
        plain("a").args(&["-leader-elect"]),
        plain("a").owned_by(&owner("w")),
        plain("a").label("control-plane", "x"),
        plain("a").label("app.kubernetes.io/component", "controller"),
        plain("a").pod(json!({"priorityClassName": "system-cluster-critical"})),
        plain("db-operator"),
        plain("db-controller-manager"),
    ];
    let world = World::new();
    for controller in controllers {
        assert_eq!(world.create(&controller).denials(), [RULE], "{controller}");
        world
            .create(&controller.label("keelhold.dev/controller", "false"))
            .says(Verdict::Warn, RULE);
    }
    world.create(&plain("cooperator")).says(Verdict::Warn, RULE);
}

#[test]
fn an_object_that_cannot_be_read_passes_unpatched_with_a_warning() {
    let offender = deployment("a").recreate().electable();
    for unreadable in [
        offender
            .clone()
            .container(json!({"ports": [{"containerPort": 70_000}]})),
        offender
            .clone()
            .container(json!({"readinessProbe": {"initialDelaySeconds": -1}})),
        offender.clone().spec(json!({"replicas": -1})),
        offender.clone().rolling("half", -1),
        offender
            .clone()
            .spec(json!({"strategy": {"type": "Sideways"}})),
        budget("p", "a", json!({"minAvailable": -1})),
    ] {
        let world = World::new();
        let decision = world.create(&unreadable);
        assert!(!decision.is_denied(), "{unreadable}");
        assert_has(&decision.notices[0], "lets it pass unchecked");
        assert!(!world.delete(&unreadable).is_denied(), "{unreadable}");
        assert_eq!(world.mutated(None, &unreadable).0, unreadable.0);
    }
}
