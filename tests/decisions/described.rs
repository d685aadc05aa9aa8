//! What the rules and the webhook make of operators' workloads, budgets and resources.

use super::budgets::created;
use super::evictions::is_first_eviction_held;
use super::*;

const BLOCKING: &str = "blocking-disruption-budget";
const OVERLAPPING: &str = "overlapping-disruption-budgets";

/// A cluster in which the test's Widget has this description.
fn describing(description: Value, objects: &[Object]) -> World {
    let widget = json!({"resource": {"apiVersion": "example.com/v1", "kind": "Widget"}, "guarded": false, "pods": {}});
    let mut world = World::new().policy("ManagedResource", Object(widget).with(description).0);
    world.put(objects);
    world
}

/// Only labels link it to its resource, as with Zalando's operator.
fn spilo(workload: Object) -> Object {
    workload.pod_metadata(json!({"labels": {"application": "spilo", "cluster-name": "a"}}))
}

fn closed_budget() -> Object {
    budget("kept", "a", json!({"maxUnavailable": 0})).owned_by(&owner("w"))
}

fn rules_of(findings: &[Finding]) -> Vec<&'static str> {
    findings.iter().map(|finding| finding.rule.name()).collect()
}

#[test]
fn a_finding_names_the_owner_in_place_of_an_edit_to_its_budget() {
    let world = World::with(&[deployment("a").replicas(2).recreate(), closed_budget()]);
    let warning = world.create(&closed_budget()).says(Verdict::Warn, BLOCKING);
    assert_has(&warning, "kept by Widget w");
    assert!(!warning.contains("maxUnavailable: 1"), "{warning}");
}

#[test]
fn a_description_says_what_to_change_and_the_operator_is_not_warned() {
    let entry = json!({"budgets": [{"names": ["kept"], "help": "Raise spec.spare"}]});
    let ownerless = budget("kept", "a", json!({"maxUnavailable": 0}));
    for (kept, keeper) in [
        (closed_budget(), "Widget w"),
        (ownerless, "the operator of each Widget"),
    ] {
        let world = describing(entry.clone(), &[deployment("a").replicas(2), kept.clone()]);
        assert_has(
            &world.finding(BLOCKING).unwrap().help,
            &format!("kept by {keeper}, which would undo an edit. Raise spec.spare"),
        );
        assert!(world.create(&kept).findings.is_empty());
        assert!(!rules_of(&world.scale("a", 2, 3).findings).contains(&BLOCKING));
    }
}

#[test]
fn a_budget_that_its_operator_lets_pods_past_is_no_finding() {
    let objects = [deployment("a").replicas(2), closed_budget()];
    for (reaction, is_found) in [("Budget", true), ("Release", false)] {
        let world = describing(json!({"drain": [{"then": reaction}]}), &objects);
        assert_eq!(world.finding(BLOCKING).is_some(), is_found, "{reaction}");
    }
}

#[test]
fn of_two_overlapping_budgets_only_the_users_is_to_change() {
    let open = || json!({"maxUnavailable": 1});
    let objects = [
        deployment("a").replicas(2),
        budget("kept", "a", open()).owned_by(&owner("w")),
        budget("mine", "a", open()),
    ];
    for (world, count) in [
        (World::with(&objects), 2),
        (describing(json!({}), &objects), 1),
    ] {
        let findings = world.findings().into_iter();
        let overlaps = findings.filter(|finding| finding.rule.name() == OVERLAPPING);
        let helps: Vec<String> = overlaps.map(|finding| finding.help).collect();
        assert_eq!(
            helps,
            vec!["Leave these pods out of mine, since kept is kept by Widget w"; count]
        );
    }
}

#[test]
fn one_unavailable_pod_is_advised_only_where_it_opens_the_budget() {
    let crowded = deployment("a").replicas(3).anti_affinity(json!({}));
    let with_other_pods = json!({"status": {"expectedPods": 3}});
    for (workload, budget, help) in [
        (
            crowded,
            budget("b", "a", json!({"maxUnavailable": 1})),
            "The nodes have no room for every replica. Add nodes that can run them",
        ),
        (
            workload("DaemonSet", "a"),
            budget("b", "a", json!({"minAvailable": 2})),
            "Leave DaemonSet pods out of the selector; a drain does not evict them",
        ),
        (
            workload("StatefulSet", "a"),
            budget("b", "a", json!({"minAvailable": 3})).with(with_other_pods),
            "Set minAvailable below the number of Ready pods",
        ),
        (
            workload("StatefulSet", "a"),
            budget("b", "a", json!({"minAvailable": 1})),
            "Use maxUnavailable: 1 instead",
        ),
    ] {
        let mut world = World::with(&nodes(2));
        world.put(&[workload, budget]);
        assert_eq!(world.finding(BLOCKING).unwrap().help, help);
    }
}

#[test]
fn a_protected_workload_gets_no_budget_and_loses_the_one_that_it_had() {
    let pair = workload("StatefulSet", "a").replicas(2).settled();
    let mut world = World::with(std::slice::from_ref(&pair));
    world.put(&created(&world));
    world.put(&[spilo(pair.clone())]);
    let changes = world.budget_changes();
    let [engine::BudgetChange::Withdraw { why, .. }] = &changes[..] else {
        panic!("{changes:?}")
    };
    assert_eq!(why, "its operator protects its pods by itself");
    assert!(World::with(&[spilo(pair)]).budget_changes().is_empty());
}

#[test]
fn only_an_operator_with_budgets_or_drain_rules_protects_its_workloads() {
    let lone = deployment("a").recreate().owned_by(&owner("w"));
    let releases = json!([{"then": "Release"}]);
    for (description, is_protected) in [
        (json!({}), false),
        (json!({"drain": releases}), true),
        (json!({"budgets": [{"names": ["kept"]}]}), true),
        (
            json!({"drain": releases, "pods": {"template": "spec.template"}}),
            false,
        ),
    ] {
        let decision = describing(description, &[]).create(&lone);
        match is_protected {
            true => assert_eq!(rules_of(&decision.findings), [""; 0]),
            false => assert_eq!(decision.denials(), ["single-replica-recreate"]),
        }
    }
}

#[test]
fn the_eviction_of_a_protected_pod_is_not_held() {
    assert!(is_first_eviction_held(&deployment("a")));
    assert!(!is_first_eviction_held(&spilo(deployment("a"))));
}

#[test]
fn a_blocking_setting_is_reported_at_admission_only_where_the_resource_is_guarded() {
    let setting = json!({"when": "object.spec.size == 1", "path": "spec.size", "cause": "it is alone", "help": "Raise spec.size"});
    let world = |guarded| describing(json!({"guarded": guarded, "blocksDrains": [setting]}), &[]);
    let widget = |size| object("example.com/v1", "Widget", "w").spec(json!({"size": size}));
    assert_has(
        &world(true).create(&widget(1)).says(Verdict::Warn, BLOCKING),
        "Widget team/w: a drain never finishes: it is alone. Raise spec.size.",
    );
    assert!(world(true).create(&widget(2)).findings.is_empty());
    assert!(!world(true).update(&widget(1), &widget(1)).findings[0].is_new);
    assert!(world(false).create(&widget(1)).findings.is_empty());
}

#[test]
fn the_built_in_descriptions_add_nothing_to_watch() {
    assert!(BUILT_IN.watched_types().is_empty());
}
