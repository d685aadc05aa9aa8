//! An operator that deletes its workloads, and the handover of their pods.

use super::*;
use crate::engine::Effect;

const RULE: &str = "delete-then-create";
const COLLECTOR: &str = "system:serviceaccount:kube-system:generic-garbage-collector";

fn managed(name: &str) -> Object {
    deployment(name).replicas(2).owned_by(&owner("w")).settled()
}

fn with_handover(objects: &[Object]) -> World {
    let mut world = World::new().policy("Policy", json!({"rules": {RULE: "fix"}}));
    world.options.handover = true;
    world.put(objects);
    world
}

fn replica_set(ready: u32) -> Object {
    object("apps/v1", "ReplicaSet", "a-1")
        .owned_by(&stored(&managed("a")).0)
        .with(json!({"status": {"readyReplicas": ready}}))
}

#[test]
fn an_operator_that_scales_in_is_not_reported() {
    let is_reported = |deleted: Object, sibling: Object| {
        let world = World::with(&[deleted.clone(), sibling]);
        let findings = world.delete(&deleted).findings;
        findings.iter().any(|finding| finding.rule.name() == RULE)
    };
    assert!(!is_reported(
        managed("a"),
        managed("b").image(NEXT_APP).args(&["--id=b"])
    ));
    assert!(!is_reported(managed("a").replicas(0), deployment("b")));
    for other in [
        managed("b").image("lab.invalid/other:1"),
        managed("b").args(&["webhook"]),
        managed("b").label("app.kubernetes.io/component", "webhook"),
        managed("b").status(json!({"availableReplicas": 0})),
        managed("b").owned_by(&owner("other")),
    ] {
        assert!(is_reported(managed("a"), other.clone()), "{other}");
    }
}

#[test]
fn a_second_try_after_a_bad_image_is_handed_over_and_not_held() {
    let stalled = managed("a")
        .image(MISSING_APP)
        .status(json!({"replicas": 3, "updatedReplicas": 1}));
    let mut world = with_handover(std::slice::from_ref(&stalled));
    let decision = world.delete(&stalled);
    assert!(!decision.is_denied());
    assert_has(&decision.says(Verdict::Fix, RULE), "gets its outage later");

    world.options.handover = false;
    let decision = world.delete(&stalled);
    assert_eq!(decision.denials(), ["delete-during-rollout"]);
    assert!(
        decision
            .findings
            .iter()
            .all(|finding| finding.fix.is_none())
    );
}

#[test]
fn a_release_is_recorded_as_a_fix_and_fails_open() {
    let world = World {
        user: COLLECTOR,
        ..with_handover(&[managed("a")])
    };
    assert!(!world.delete(&replica_set(0)).is_denied());

    let mut decision = world.delete(&replica_set(2));
    assert!(decision.is_denied() && decision.denials().is_empty());
    assert_has(
        &decision.says(Verdict::Fix, RULE),
        "removed at 2030-01-01T10:05:00Z",
    );
    let release = decision.effects.remove(0);
    let Effect::Release { patch, .. } = &release else {
        panic!("{release:?}")
    };
    assert_eq!(json!(patch)["metadata"]["ownerReferences"], json!([]));
    decision.effect_failed(&release);
    assert!(!decision.is_denied() && decision.findings.is_empty());
}
