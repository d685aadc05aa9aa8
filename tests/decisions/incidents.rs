//! Public incidents, each reduced to its shape. Those about Keelhold's own life cycle are in the cluster suite.

use super::budgets::created;
use super::*;
use crate::engine::BudgetChange;

#[test]
fn a_storage_controller_is_refused_at_first_but_never_left_deleted() {
    let controller = deployment("controller")
        .recreate()
        .image(TRIDENT)
        .owned_by(&owner("orchestrator"))
        .settled();
    let mut world = World::new();
    let denial = world
        .create(&controller)
        .says(Verdict::Deny, "single-replica-recreate");
    assert!(
        denial.contains("no safe alternative")
            && denial.contains("known-singletons")
            && !denial.contains("RollingUpdate"),
        "{denial}"
    );
    world.put(std::slice::from_ref(&controller));
    world
        .delete(&controller)
        .says(Verdict::Warn, "delete-then-create");
    world.remove(&controller);
    assert!(!world.create(&controller).is_denied());
    assert_eq!(world.mutated(None, &controller).0, controller.0);
}

#[test]
fn two_generations_of_a_node_plugin_are_reported_and_never_caused() {
    let plugin = workload("DaemonSet", "plugin").image(TRIDENT);
    assert!(World::new().create(&plugin).findings.is_empty());
    World::new()
        .create(&plugin.rolling(1, 0))
        .says(Verdict::Warn, "unsafe-overlap");
}

#[test]
fn scaling_does_not_walk_around_the_replica_rule() {
    let mut world = World::with(&[deployment("a").replicas(2).recreate()]);
    assert_eq!(
        world.scale("a", 2, 1).denials(),
        ["single-replica-recreate"]
    );
    assert!(!world.scale("a", 2, 0).is_denied());
    world.user = "system:serviceaccount:keda:keda-operator";
    world
        .scale("a", 2, 1)
        .says(Verdict::Warn, "single-replica-recreate");
}

#[test]
fn anti_affinity_with_no_spare_node_is_told_to_make_room() {
    let decision =
        World::with(&nodes(3)).create(&deployment("a").replicas(3).anti_affinity(json!({})));
    assert_has(
        &decision.says(Verdict::Warn, "rollout-deadlock"),
        "Set maxUnavailable: 1",
    );
}

#[test]
fn a_single_attach_volume_rules_out_both_strategies() {
    let claim =
        |mode| object("v1", "PersistentVolumeClaim", "data").spec(json!({"accessModes": [mode]}));
    let (world, importer) = (
        World::with(&[claim("ReadWriteOnce")]),
        deployment("a").claim("data"),
    );
    assert_has(
        &world
            .create(&importer)
            .says(Verdict::Warn, "rollout-deadlock"),
        "ReadWriteOnce claim data",
    );
    for world in [world, World::new()] {
        let denial = world
            .create(&importer.clone().recreate())
            .says(Verdict::Deny, "single-replica-recreate");
        assert!(
            denial.contains("rules RollingUpdate out") && denial.contains("keelhold.dev/exempt"),
            "{denial}"
        );
    }
    assert!(
        World::with(&[claim("ReadWriteMany"), importer])
            .finding("rollout-deadlock")
            .is_none()
    );
}

#[test]
fn readiness_only_as_leader_gets_a_warning_no_budget_and_no_flag() {
    let source = deployment("a")
        .replicas(2)
        .image("ghcr.io/fluxcd/source-controller:v1.9.1");
    let world = World::with(&[source.clone().args(&["--enable-leader-election"])]);
    assert_has(
        &world.finding("rollout-deadlock").unwrap().message,
        "Ready only as leader",
    );
    assert!(created(&world).is_empty());
    assert_eq!(world.mutated(None, &source).0, source.0);
}

#[test]
fn a_leader_for_life_can_always_be_deleted() {
    let leader = object("v1", "Pod", "leader");
    assert!(
        World::with(&[deployment("a").replicas(2)])
            .delete(&leader)
            .findings
            .is_empty()
    );
}

#[test]
fn a_budget_with_nothing_to_spend_is_reported_but_not_edited_or_made() {
    let world = World::with(&[
        deployment("a"),
        budget("theirs", "a", json!({"minAvailable": 1})),
    ]);
    assert_eq!(
        world.finding("blocking-disruption-budget").unwrap().verdict,
        Verdict::Warn
    );
    assert!(
        world.budget_changes().is_empty() && created(&World::with(&[deployment("a")])).is_empty()
    );
}

#[test]
fn crashing_pods_do_not_pin_a_node_and_no_owner_reference_blocks() {
    let budget = &created(&World::with(&[deployment("a").replicas(2)]))[0].0;
    assert_eq!(budget["spec"]["unhealthyPodEvictionPolicy"], "AlwaysAllow");
    assert_eq!(
        budget["metadata"]["ownerReferences"][0].get("blockOwnerDeletion"),
        None
    );
}

#[test]
fn an_overlapping_budget_is_admitted_and_ours_gives_way() {
    let mut world = World::with(&[deployment("a")
        .replicas(2)
        .pod_metadata(json!({"labels": {"pool": "x"}}))]);
    world.put(&created(&world));
    let theirs = budget(
        "volume",
        "",
        json!({"minAvailable": 1, "selector": {"matchLabels": {"app": null, "pool": "x"}}}),
    );
    assert!(world.create(&theirs).findings.is_empty());
    world.put(&[theirs]);
    assert!(matches!(
        world.budget_changes()[..],
        [BudgetChange::Withdraw { .. }]
    ));
}

#[test]
fn the_wrong_flag_is_never_guessed() {
    let world = World::new();
    let scaffolded = deployment("a")
        .image("example.com/operator:v1.0.0")
        .container(json!({"name": "manager", "command": ["/manager"]}));
    assert_eq!(world.mutated(None, &scaffolded).0, scaffolded.0);
    let flag = |version| {
        world
            .mutated(
                None,
                &deployment("a").image(&format!("ghcr.io/kedacore/keda:{version}")),
            )
            .first_args()[1]
            .clone()
    };
    assert_eq!(
        [flag("2.4.0"), flag("2.8.0"), flag("main")],
        [Value::Null, json!("--leader-elect"), Value::Null]
    );
}

#[test]
fn an_operators_workload_is_not_patched_against_its_will() {
    let managed = deployment("a")
        .image(PROVISIONER)
        .owned_by(&owner("gateway"));
    assert_eq!(World::new().mutated(None, &managed).0, managed.0);
    assert_has(
        &World::new()
            .create(&managed)
            .says(Verdict::Warn, "missing-leader-election"),
        "Widget gateway manages it",
    );
}

#[test]
fn gitops_converges_on_what_is_stored() {
    let (world, in_git) = (World::new(), deployment("a").image(PROVISIONER));
    let live = world.mutated(None, &in_git);
    assert_ne!(live.0, in_git.0);
    assert_eq!(world.mutated(Some(&live), &in_git).0, live.0);
}
