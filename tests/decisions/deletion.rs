//! When a delete is held, and every exit from the hold.

use super::*;

const RULE: &str = "delete-during-rollout";

fn progressing(reason: &str, at: Timestamp) -> Value {
    json!({"conditions": [{"type": "Progressing", "status": "True", "reason": reason, "lastUpdateTime": at}]})
}

fn rolling(world: &World) -> Object {
    deployment("a")
        .status(json!({"replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}))
        .status(progressing("ReplicaSetUpdated", world.now))
}

#[test]
fn the_hold_ends_without_progress_or_at_the_deadline() {
    let mut world = World::new();
    let held = rolling(&world);
    assert_has(
        &world.delete(&held).says(Verdict::Deny, RULE),
        "expires at 2030-01-01T10:30:00Z",
    );
    assert!(
        !world
            .delete(
                &held
                    .clone()
                    .status(progressing("ProgressDeadlineExceeded", world.now))
            )
            .is_denied()
    );
    world.wait("30m");
    assert!(
        !world
            .delete(&held.spec(json!({"paused": true})))
            .is_denied()
    );
}

#[test]
fn a_stateful_sets_clock_survives_a_restart_and_a_crash_loop() {
    let set = workload("StatefulSet", "a").replicas(3);
    let at = |updated: i64| {
        set.clone()
            .image(NEXT_APP)
            .settled()
            .status(json!({"updatedReplicas": updated, "availableReplicas": 2, "currentRevision": "1", "updateRevision": "2"}))
    };
    let mut world = World::with(&[set.clone().settled(), at(1)]);
    world.wait("20m");
    world.put(&[at(2)]);
    world.wait("20m");
    world.restart();
    world.put(&[at(1), at(2)]);
    assert_eq!(world.delete(&at(2)).denials(), [RULE]);
    world.wait("10m");
    assert!(!world.delete(&at(2)).is_denied());
}

#[test]
fn the_override_works_where_annotations_are_forbidden_and_keeps_other_exemptions() {
    let world = World::new().policy("Policy", json!({"allowAnnotationExemptions": false}));
    let denial = world
        .delete(&rolling(&world).exempt("slow-rollout"))
        .says(Verdict::Deny, RULE);
    assert!(
        denial.ends_with(
            "kubectl annotate --overwrite deployment a -n team keelhold.dev/exempt=slow-rollout,delete-during-rollout"
        ),
        "{denial}"
    );
    world
        .delete(&rolling(&world).exempt(RULE))
        .says(Verdict::Exempt, RULE);
}

#[test]
fn clean_up_is_never_held() {
    for user in [
        "system:serviceaccount:kube-system:generic-garbage-collector",
        "system:kube-controller-manager",
        "unusual-manager",
    ] {
        let world = World {
            user,
            ..World::new().policy("Policy", json!({"users": {"system": ["unusual-*"]}}))
        };
        assert!(world.delete(&rolling(&world)).findings.is_empty(), "{user}");
    }
    let world = World::with(&[
        object("v1", "Namespace", NAMESPACE).metadata(json!({"deletionTimestamp": CREATED}))
    ]);
    assert!(world.delete(&rolling(&world)).findings.is_empty());
}

#[test]
fn a_workload_that_has_lost_its_service_account_is_not_held() {
    let newer = object("v1", "ServiceAccount", "default")
        .metadata(json!({"creationTimestamp": "2030-01-01T09:00:00Z"}));
    for answer in [Fact::Absent, Fact::Unknown, whole(&newer)] {
        let mut world = World::new();
        world.answers.insert(
            Lookup::Object(model::ObjectRef::new(
                ResourceType::new("v1", "ServiceAccount"),
                NAMESPACE,
                "default",
            )),
            answer,
        );
        assert!(!world.delete(&rolling(&world)).is_denied());
    }
}

#[test]
fn a_template_that_is_about_to_be_seen_is_a_rollout_but_scaling_is_not() {
    let settled = deployment("a").settled();
    let unseen = |changed: Object| changed.metadata(json!({"generation": 2}));
    for (changed, is_held) in [
        (unseen(settled.clone().image(NEXT_APP)), true),
        (unseen(settled.clone().replicas(3)), false),
    ] {
        assert_eq!(
            World::with(&[settled.clone(), changed.clone()])
                .delete(&changed)
                .denials()
                == [RULE],
            is_held
        );
    }
}

#[test]
fn a_dead_node_or_an_eviction_at_rest_is_not_a_rollout() {
    let daemon = workload("DaemonSet", "a").status(
        json!({"desiredNumberScheduled": 3, "currentNumberScheduled": 3, "updatedNumberScheduled": 3, "numberAvailable": 2}),
    );
    let evicted = workload("StatefulSet", "a")
        .replicas(2)
        .settled()
        .status(json!({"updatedReplicas": 1, "availableReplicas": 1}));
    for workload in [daemon, evicted] {
        assert!(
            World::with(std::slice::from_ref(&workload))
                .delete(&workload)
                .findings
                .is_empty()
        );
    }
}

#[test]
fn a_workload_with_no_available_pod_and_no_old_pod_is_not_held() {
    let old = workload("StatefulSet", "a").settled();
    let new = old
        .clone()
        .image(MISSING_APP)
        .status(json!({"currentRevision": "1", "updateRevision": "2"}));
    let down = new.clone().status(json!({"availableReplicas": 0}));
    assert!(
        World::with(&[old.clone(), down.clone()])
            .delete(&down)
            .findings
            .is_empty()
    );

    let with_old_pod = down.status(json!({"updatedReplicas": 0}));
    let world = World::with(&[old, with_old_pod.clone()]);
    assert_eq!(world.delete(&with_old_pod).denials(), [RULE]);
}

#[test]
fn a_tool_that_hides_errors_gets_the_denial_as_a_warning_too() {
    let world = World::new();
    assert!(world.delete(&rolling(&world)).notices.is_empty());
    let decision = world.delete(&rolling(&world).label("app.kubernetes.io/managed-by", "Helm"));
    assert!(decision.notices[0].starts_with("If Helm is deleting this"));
    assert!(decision.notices[0].ends_with(&decision.says(Verdict::Deny, RULE)));
}

#[test]
fn a_prune_by_flux_is_only_warned_about() {
    let of_flux = |workload: Object| workload.label("kustomize.toolkit.fluxcd.io/name", "apps");
    for user in [
        "system:serviceaccount:flux-system:kustomize-controller",
        "system:serviceaccount:team:deployer",
    ] {
        let world = World {
            user,
            ..World::new()
        };
        let decision = world.delete(&of_flux(rolling(&world)));
        assert_has(&decision.says(Verdict::Warn, RULE), "may not try again");
    }
    let world = World::new();
    assert_eq!(world.delete(&of_flux(rolling(&world))).denials(), [RULE]);
    let world = World {
        user: "system:serviceaccount:team:deployer",
        ..world
    };
    assert_eq!(world.delete(&rolling(&world)).denials(), [RULE]);
}
