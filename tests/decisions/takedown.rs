//! `controller-takedown`: deleting a controller that is at work, or scaling it to zero.

use super::*;

const RULE: &str = "controller-takedown";

fn guarded(user: &'static str) -> World {
    let policy = json!({"rules": {RULE: "deny"}, "allowAnnotationExemptions": false});
    World {
        user,
        ..World::new().policy("Policy", policy)
    }
}

/// The decisions on a delete, an update to zero replicas, and the same through `scale`.
fn takedowns(mut world: World, workload: &Object) -> [Decision; 3] {
    world.put(std::slice::from_ref(workload));
    [
        world.delete(workload),
        world.update(workload, &workload.clone().replicas(0)),
        world.scale(workload.name(), 1, 0),
    ]
}

#[test]
fn it_is_off_by_default() {
    for decision in takedowns(World::new(), &deployment("a").settled()) {
        assert!(decision.findings.is_empty(), "{decision:#?}");
    }
}

#[test]
fn every_way_to_stop_a_controller_is_denied_until_overridden() {
    let controller = deployment("a").settled();
    for decision in takedowns(guarded("someone"), &controller) {
        assert_has(
            &decision.says(Verdict::Deny, RULE),
            "To stop it now, first run: kubectl annotate --overwrite deployment a -n team keelhold.dev/exempt=controller-takedown",
        );
    }
    for decision in takedowns(guarded("someone"), &controller.exempt(RULE)) {
        decision.says(Verdict::Exempt, RULE);
    }
}

#[test]
fn what_is_down_or_no_controller_or_cleaned_up_passes() {
    let healthy = deployment("a").settled();
    for (user, workload) in [
        (
            "someone",
            healthy.clone().status(json!({"availableReplicas": 0})),
        ),
        (
            "someone",
            healthy.clone().label("keelhold.dev/controller", "false"),
        ),
        ("system:kube-controller-manager", healthy.clone()),
    ] {
        for decision in takedowns(guarded(user), &workload) {
            assert!(decision.findings.is_empty(), "{decision:#?}");
        }
    }
}

#[test]
fn an_autoscaler_and_an_operator_are_only_warned() {
    let healthy = deployment("a").settled();
    for (user, workload) in [
        ("system:serviceaccount:keda:keda-operator", healthy.clone()),
        (
            "system:serviceaccount:team:operator",
            healthy.owned_by(&owner("w")),
        ),
    ] {
        for decision in takedowns(guarded(user), &workload) {
            decision.says(Verdict::Warn, RULE);
        }
    }
}
