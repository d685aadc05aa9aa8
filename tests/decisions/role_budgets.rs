//! Budgets that select pods by a label that those get as they run.

use super::budgets::created;
use super::*;
use crate::engine::BudgetChange;

const MISSING: &str = "missing-disruption-budget";

fn database() -> Object {
    workload("StatefulSet", "db").replicas(3).settled()
}

fn selecting(name: &str, labels: Value) -> Object {
    object("policy/v1", "PodDisruptionBudget", name)
        .spec(json!({"minAvailable": 1, "selector": {"matchLabels": labels}}))
}

fn of_primary() -> Object {
    selecting("primary", json!({"app": "db", "role": "primary"}))
}

fn with_one_pod(budget: Object, expected: u32) -> Object {
    budget.with(json!({"status": {"currentHealthy": 1, "expectedPods": expected}}))
}

fn names_of_created(world: &World) -> Vec<String> {
    created(world)
        .iter()
        .map(|budget| budget.name().into())
        .collect()
}

#[test]
fn no_budget_is_made_or_advised_beside_one_that_selects_a_role() {
    let by_expression =
        json!({"matchExpressions": [{"key": "role", "operator": "In", "values": ["primary"]}]});
    let starts_as_replica = database().pod_metadata(json!({"labels": {"role": "replica"}}));
    for objects in [
        [database(), of_primary()],
        [starts_as_replica, of_primary()],
        [
            database(),
            budget(
                "primary",
                "db",
                json!({"minAvailable": 1, "selector": by_expression}),
            ),
        ],
        [
            database(),
            selecting("active", json!({"app": "db", "vault-active": "true"})),
        ],
        [
            database(),
            selecting("kept", json!({"app": "db", "busy": "yes"})).owned_by(&owner("w")),
        ],
    ] {
        let world = World::with(&objects);
        assert!(world.budget_changes().is_empty(), "{}", objects[1]);
        assert!(world.finding(MISSING).is_none(), "{}", objects[1]);
    }
}

#[test]
fn a_generated_budget_goes_when_such_a_budget_appears() {
    for labels in [
        json!({"app": "db", "role": "primary"}),
        json!({"role": "primary"}),
        json!({"app": "db", "busy": "yes"}),
    ] {
        let mut world = World::with(&[database()]);
        world.put(&created(&world));
        world.put(&[selecting("other", labels)]);
        let changes = world.budget_changes();
        let [BudgetChange::Withdraw { why, .. }] = &changes[..] else {
            panic!("{changes:?}")
        };
        assert_eq!(why, "the budget other may come to cover some of its pods");
    }
}

#[test]
fn a_label_that_another_template_has_is_no_role() {
    let with_role = |name, role| {
        let labels = json!({"app": "db", "role": role});
        workload("StatefulSet", name)
            .replicas(2)
            .spec(json!({"selector": {"matchLabels": labels}}))
            .pod_metadata(json!({"labels": labels}))
    };
    let world = World::with(&[
        with_role("first", "primary"),
        with_role("rest", "replica"),
        of_primary(),
    ]);
    assert_eq!(names_of_created(&world), ["rest-statefulset-keelhold"]);
}

#[test]
fn a_budget_that_selects_only_a_role_may_be_anyones_until_pods_show_whose() {
    let (other, only_role) = (
        deployment("web").replicas(2),
        selecting("primary", json!({"role": "primary"})),
    );
    let mut world = World::with(&[database(), other, only_role.clone()]);
    assert!(world.budget_changes().is_empty());
    assert_has(
        &world.finding(MISSING).unwrap().help,
        "none of its pods ever matches role=primary",
    );

    world.inventory.has_finished_pods = true;
    world.put(&[
        with_one_pod(only_role, 1),
        pod_of(&database(), 0).label("role", "primary"),
    ]);
    assert_eq!(names_of_created(&world), ["web-deployment-keelhold"]);
    assert_eq!(world.finding(MISSING).unwrap().object.name, "web");
}

#[test]
fn no_budget_is_advised_over_running_pods_that_have_one() {
    let mut world = World::with(&[
        database(),
        with_one_pod(selecting("busy", json!({"busy": "yes"})), 1),
    ]);
    (
        world.inventory.knows_pods,
        world.inventory.has_finished_pods,
    ) = (true, true);
    assert!(world.finding(MISSING).is_some());
    world.put(&[pod_of(&database(), 0).label("busy", "yes")]);
    assert!(world.finding(MISSING).is_none() && world.budget_changes().is_empty());
}

#[test]
fn it_is_found_among_thousands_of_budgets_that_share_a_label() {
    let crowd = (0..3_000).map(|index| {
        selecting(
            &format!("b{index}"),
            json!({"team": "x", "app": format!("a{index}")}),
        )
    });
    let mut world = World::with(&crowd.collect::<Vec<_>>());
    world.put(&[database().pod_metadata(json!({"labels": {"team": "x"}}))]);
    assert_eq!(created(&world).len(), 1);
    world.put(&[selecting(
        "primary",
        json!({"team": "x", "role": "primary"}),
    )]);
    assert!(world.budget_changes().is_empty());
}

#[test]
fn a_budget_over_all_pods_overlaps_it() {
    let all = budget("all", "db", json!({"maxUnavailable": 1}));
    let world = World::with(&[database(), of_primary().owned_by(&owner("w"))]);
    assert_has(
        &world
            .create(&all)
            .says(Verdict::Warn, "overlapping-disruption-budgets"),
        "some pods of StatefulSet db are also covered by primary, so evicting them fails. Leave these pods out of all",
    );
}

#[test]
fn it_is_counted_over_the_pods_that_it_selects() {
    let one_unavailable = of_primary().spec(json!({"minAvailable": null, "maxUnavailable": 1}));
    let finding = |budget| World::with(&[database(), budget]).finding("blocking-disruption-budget");
    for closed in [
        with_one_pod(of_primary(), 1),
        with_one_pod(one_unavailable, 3),
    ] {
        let found = finding(closed.clone()).unwrap();
        assert_has(
            &found.message,
            "the 1 pod of StatefulSet db that it selects",
        );
        assert!(!found.help.contains("maxUnavailable"), "{}", found.help);
        assert!(finding(closed.owned_by(&owner("w"))).is_none());
    }
    assert!(
        finding(with_one_pod(
            of_primary().spec(json!({"minAvailable": 0})),
            1
        ))
        .is_none()
    );
}
