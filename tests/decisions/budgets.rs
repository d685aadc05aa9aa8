//! Which budgets the reconciler plans.

use super::*;
use crate::engine::{BudgetChange, InstallationId, Mode};

pub fn created(world: &World) -> Vec<Object> {
    world
        .budget_changes()
        .into_iter()
        .filter_map(|change| match change {
            BudgetChange::Create { budget, .. } => Some(Object(json!(budget))),
            _ => None,
        })
        .collect()
}

fn covered() -> World {
    let mut world = World::with(&[deployment("a").replicas(2).settled()]);
    world.options.installation = InstallationId::new("real", "keelhold");
    world.put(&created(&world));
    assert!(world.budget_changes().is_empty());
    world
}

#[test]
fn a_budget_is_withdrawn_when_it_is_no_longer_right() {
    let cases: [fn(&mut World); 5] = [
        |world| world.options.mode = Mode::Warn,
        |world| {
            world.put(&[deployment("a")
                .replicas(2)
                .exempt("missing-disruption-budget")])
        },
        |world| world.put(&[workload("DaemonSet", "a")]),
        |world| {
            world.put(&[budget(
                "all",
                "",
                json!({"minAvailable": 1, "selector": {"matchLabels": null}}),
            )])
        },
        |world| world.remove(&deployment("a")),
    ];
    for change in cases {
        let mut world = covered();
        change(&mut world);
        assert!(
            matches!(world.budget_changes()[..], [BudgetChange::Withdraw { .. }]),
            "{:?}",
            world.budget_changes()
        );
    }
}

#[test]
fn nothing_changes_while_something_cannot_be_read() {
    let mut world = covered();
    world.remove(&deployment("a"));
    world
        .inventory
        .unread
        .insert(Source::Workloads(Kind::Deployment));
    assert!(world.budget_changes().is_empty());
}

#[test]
fn changed_settings_reach_the_budget() {
    let rule = json!({"action": "fix", "maxUnavailable": "50%", "unhealthyPodEvictionPolicy": "IfHealthyBudget"});
    let changes = covered()
        .policy(
            "Policy",
            json!({"rules": {"missing-disruption-budget": rule}}),
        )
        .budget_changes();
    let [BudgetChange::Update { patch, .. }] = &changes[..] else {
        panic!("{changes:?}")
    };
    let patch = json!(patch);
    assert_eq!(
        (
            &patch[2]["value"]["maxUnavailable"],
            &patch[2]["value"]["unhealthyPodEvictionPolicy"]
        ),
        (&json!("50%"), &json!("IfHealthyBudget"))
    );
}

#[test]
fn an_operator_that_makes_budgets_is_left_to_it() {
    let pair = deployment("a").replicas(2).owned_by(&owner("w"));
    assert_eq!(created(&World::with(std::slice::from_ref(&pair))).len(), 1);
    assert!(
        created(&World::with(&[
            pair,
            budget("other", "b", json!({"minAvailable": 1})).owned_by(&owner("w"))
        ]))
        .is_empty()
    );
}

#[test]
fn a_long_name_still_gives_a_valid_one() {
    let names = ["a", "b"].map(|last| {
        created(&World::with(&[deployment("a")
            .replicas(2)
            .metadata(json!({"name": "x".repeat(252) + last}))]))[0]
            .name()
            .to_string()
    });
    assert!(names[0] != names[1] && names[0].len() <= 253);
}

#[test]
fn tightening_the_rule_to_deny_keeps_the_budgets() {
    let world = covered().policy(
        "Policy",
        json!({"rules": {"missing-disruption-budget": "deny"}}),
    );
    assert!(world.budget_changes().is_empty());
}

#[test]
fn a_change_of_mode_is_announced_on_the_workload() {
    let mut world = covered();
    world.options.mode = Mode::Audit;
    let changes = world.budget_changes();
    let [
        BudgetChange::Withdraw {
            workload: Some(workload),
            ..
        },
    ] = &changes[..]
    else {
        panic!("{changes:?}")
    };
    assert_eq!(workload.to_string(), "Deployment team/a");
}

/// A webhook configuration that calls the Keelhold in this namespace.
fn registration(namespace: &str) -> Object {
    let client = json!({"service": {"namespace": namespace, "name": "keelhold"}});
    let webhook = json!({"name": "workloads.keelhold.dev", "clientConfig": client});
    object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        namespace,
    )
    .with(json!({"webhooks": [webhook]}))
}

/// With a budget as the first release made them.
fn covered_without_label() -> World {
    let mut world = World::with(&[deployment("a").replicas(2).settled()]);
    let unlabelled = json!({"labels": {"keelhold.dev/installation": null}});
    world.put(&[created(&world).remove(0).metadata(unlabelled)]);
    world
}

#[test]
fn a_second_installation_leaves_the_real_ones_budgets_alone() {
    for make in [covered, covered_without_label] {
        let mut world = make();
        world.options.installation = InstallationId::new("trial", "keelhold");
        world.options.mode = Mode::Audit;
        assert!(world.budget_changes().is_empty());
        world.put(&[registration("real")]);
        assert!(world.budget_changes().is_empty());
        world.options.mode = Mode::Enforce;
        assert!(world.budget_changes().is_empty());
        world.options.mode = Mode::Audit;
        world.put(&[registration("trial")]);
        assert!(world.budget_changes().is_empty());
    }
}

#[test]
fn the_only_registered_installation_adopts_what_an_earlier_one_made() {
    for make in [covered, covered_without_label] {
        let mut world = make();
        world.options.installation = InstallationId::new("moved", "keelhold");
        world.put(&[registration("moved")]);
        let changes = world.budget_changes();
        let [BudgetChange::Update { patch, .. }] = &changes[..] else {
            panic!("{changes:?}")
        };
        assert_eq!(
            json!(patch.last()),
            json!({"op": "add", "path": "/metadata/labels/keelhold.dev~1installation", "value": "moved.keelhold"})
        );
    }
}

#[test]
fn an_upgrade_to_audit_mode_withdraws_the_first_releases_budgets() {
    let mut world = covered_without_label();
    world.options.installation = InstallationId::new("real", "keelhold");
    world.options.mode = Mode::Audit;
    world.put(&[registration("real")]);
    assert!(matches!(
        world.budget_changes()[..],
        [BudgetChange::Withdraw { .. }]
    ));
}

#[test]
fn an_installations_label_is_valid_and_its_own_however_long_its_names() {
    let [a, b] = ["a", "b"].map(|name| InstallationId::new(&"n".repeat(63), name).label_value());
    assert!(a != b && a.len() == 63);
}

#[test]
fn pods_are_known_by_their_owners_whatever_their_replica_set_is_called() {
    let long = "x".repeat(250);
    let cut = format!("{}-5d4f8b7c96", &long[..242]);
    for (name, replica_set, is_owned) in [
        (long.as_str(), cut.as_str(), true),
        ("a", "predecessor-5d4f8b7c96", true),
        ("a", "stranger-5d4f8b7c96", false),
    ] {
        let pair = deployment("a").replicas(2).metadata(json!({"name": name}));
        let mut world = World::with(std::slice::from_ref(&pair));
        let owner = stored(&object("apps/v1", "ReplicaSet", replica_set));
        let pod = stored(&object("v1", "Pod", "p"))
            .label("app", "a")
            .owned_by(&owner.0);
        let pods = Answer::Pods(vec![model::parse(&pod.to_string()).unwrap()]);
        let selector = || "app=a".to_string();
        world.answers.insert(
            Lookup::Pods {
                namespace: NAMESPACE.into(),
                selector: selector(),
            },
            Fact::Known(pods),
        );
        let lookup = Lookup::ReplicaSet {
            namespace: NAMESPACE.into(),
            name: replica_set.into(),
        };
        let stored = super::replica_set(replica_set, is_owned.then_some(name)).to_string();
        let answer = Answer::ReplicaSet(model::parse(&stored).unwrap());
        world.answers.insert(lookup, Fact::Known(answer));
        assert_eq!(created(&world).len() == 1, is_owned, "{replica_set}");
    }
}

#[test]
fn a_doubt_about_what_makes_it_a_controller_takes_no_budget_away() {
    let mut world = covered();
    let mut plain = deployment("a").replicas(2).settled();
    plain.0["metadata"]["labels"] = json!({});
    world.put(&[plain]);
    let is_withdrawn =
        |world: &World| matches!(world.budget_changes()[..], [BudgetChange::Withdraw { .. }]);
    assert!(is_withdrawn(&world));
    world.inventory.unread.insert(Source::Services);
    assert!(!is_withdrawn(&world));
}
