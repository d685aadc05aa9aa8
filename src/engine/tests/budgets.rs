//! Which budgets the reconciler plans.

use super::*;
use crate::engine::{BudgetChange, Mode};

pub fn created(world: &World) -> Vec<Object> {
    world
        .budget_changes()
        .into_iter()
        .filter_map(|change| if let BudgetChange::Create { budget, .. } = change { Some(Object(budget)) } else { None })
        .collect()
}

fn covered() -> World {
    let mut world = World::with(&[deployment("a").replicas(2).settled()]);
    world.put(&created(&world));
    assert!(world.budget_changes().is_empty());
    world
}

#[test]
fn a_budget_is_withdrawn_when_it_is_no_longer_right() {
    let cases: [fn(&mut World); 5] = [
        |world| world.options.mode = Mode::Warn,
        |world| world.put(&[deployment("a").replicas(2).exempt("missing-disruption-budget")]),
        |world| world.put(&[workload("DaemonSet", "a")]),
        |world| world.put(&[budget("all", "", json!({"minAvailable": 1, "selector": {"matchLabels": null}}))]),
        |world| world.remove(&deployment("a")),
    ];
    for change in cases {
        let mut world = covered();
        change(&mut world);
        assert!(matches!(world.budget_changes()[..], [BudgetChange::Withdraw { .. }]), "{:?}", world.budget_changes());
    }
}

#[test]
fn nothing_changes_while_something_cannot_be_read() {
    let mut world = covered();
    world.remove(&deployment("a"));
    world.inventory.unread.insert(Source::Workloads(Kind::Deployment));
    assert!(world.budget_changes().is_empty());
}

#[test]
fn changed_settings_reach_the_budget() {
    let rule = json!({"action": "fix", "maxUnavailable": "50%", "unhealthyPodEvictionPolicy": "IfHealthyBudget"});
    let changes = covered().policy("Policy", json!({"rules": {"missing-disruption-budget": rule}})).budget_changes();
    let [BudgetChange::Update { patch, .. }] = &changes[..] else { panic!("{changes:?}") };
    assert_eq!(
        (&patch[2]["value"]["maxUnavailable"], &patch[2]["value"]["unhealthyPodEvictionPolicy"]),
        (&json!("50%"), &json!("IfHealthyBudget"))
    );
}

#[test]
fn an_operator_that_makes_budgets_is_left_to_it() {
    let pair = deployment("a").replicas(2).owned_by(&owner("w"));
    assert_eq!(created(&World::with(std::slice::from_ref(&pair))).len(), 1);
    assert!(created(&World::with(&[pair, budget("other", "b", json!({"minAvailable": 1})).owned_by(&owner("w"))])).is_empty());
}

#[test]
fn a_long_name_still_gives_a_valid_one() {
    let names = ["a", "b"].map(|last| {
        created(&World::with(&[deployment("a").replicas(2).metadata(json!({"name": "x".repeat(252) + last}))]))[0]
            .name()
            .to_string()
    });
    assert!(names[0] != names[1] && names[0].len() <= 253);
}
