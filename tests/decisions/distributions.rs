//! What the webhook does with a distribution's own components.

use super::budgets::created;
use super::evictions::is_first_eviction_held_in;
use super::gates::ask;
use super::*;

const RECREATE: &str = "single-replica-recreate";

/// As OpenShift's cluster-version operator makes it.
fn component(name: &str) -> Object {
    let version = object("config.openshift.io/v1", "ClusterVersion", "version");
    deployment(name).owned_by(&stored(&version).0)
}

#[test]
fn a_component_is_not_denied_or_warned_of() {
    let mut world = World::new().policy(
        "Policy",
        json!({"rules": {"single-replica": "deny", "blocking-disruption-budget": "deny"}}),
    );
    world.put(&[budget("mine", "a", json!({"maxUnavailable": 0}))]);
    let decision = world.create(&component("a").recreate());
    decision.says(Verdict::Exempt, RECREATE);
    for finding in &decision.findings {
        assert_eq!(finding.verdict, Verdict::Exempt, "{finding:#?}");
        assert_eq!(finding.distribution.as_deref(), Some("OpenShift"));
    }
    let own = world.create(&deployment("a").recreate());
    own.says(Verdict::Deny, RECREATE);
    own.says(Verdict::Deny, "blocking-disruption-budget");
}

#[test]
fn a_component_gets_no_flag_and_no_budget() {
    for (workload, is_own) in [(deployment("a"), true), (component("a"), false)] {
        let workload = workload.replicas(2);
        let electable = workload.clone().electable();
        let mutated = World::new().mutated(None, &electable);
        assert_eq!(mutated.0 != electable.0, is_own);
        let budgets = created(&World::with(&[workload.settled()]));
        assert_eq!(budgets.len(), usize::from(is_own));
    }
}

#[test]
fn a_budget_that_was_made_for_a_component_is_withdrawn() {
    let mut world = World::with(&[deployment("a").replicas(2).settled()]);
    world.put(&created(&world));
    world.put(&[component("a").replicas(2).settled()]);
    let changes = world.budget_changes();
    assert!(
        matches!(changes[..], [engine::BudgetChange::Withdraw { .. }]),
        "{changes:?}"
    );
}

#[test]
fn an_eviction_is_held_only_where_the_distribution_keeps_the_rule() {
    assert!(!is_first_eviction_held_in(World::new(), &component("a")));
    for (kept, is_held) in [(json!([]), false), (json!(["eviction-gap"]), true)] {
        let acme = json!({"name": "Acme", "components": [{"names": ["a"]}], "keptRules": kept});
        let world = World::new().policy("Policy", json!({"distributions": [acme]}));
        assert_eq!(is_first_eviction_held_in(world, &deployment("a")), is_held);
    }
}

#[test]
fn a_policy_applies_to_a_component_only_if_it_asks() {
    for (scope, verdict) in [
        (json!({}), Verdict::Exempt),
        (json!({"namespaces": ["te*"]}), Verdict::Exempt),
        (
            json!({"namespaces": [NAMESPACE], "includeDistributions": false}),
            Verdict::Exempt,
        ),
        // The default policy's denial does not come along.
        (json!({"namespaces": [NAMESPACE]}), Verdict::Warn),
        (json!({"includeDistributions": true}), Verdict::Warn),
    ] {
        let policy = json!({"match": scope, "rules": {RECREATE: "warn"}});
        let world = World::new().policy("Policy", policy);
        let decision = world.create(&component("a").recreate().replicas(1));
        decision.says(verdict, RECREATE);
        let others = decision
            .findings
            .iter()
            .filter(|one| one.rule.name() != RECREATE);
        assert_eq!(others.map(|one| one.verdict).max(), Some(Verdict::Exempt));
    }
}

#[test]
fn a_gate_holds_a_component_only_if_it_asks() {
    for (scope, denials) in [
        (json!({}), vec![]),
        (json!({"includeDistributions": true}), vec!["gate"]),
    ] {
        let mut world = World::new().policy("Gate", json!({"match": scope}));
        let members = ["a", "b", "c"].map(|name| component(name).settled());
        world.put(&members);
        assert!(!ask(&mut world, &members[0]).is_denied());
        assert_eq!(ask(&mut world, &members[1]).denials(), denials);
    }
}

#[test]
fn the_chart_fails_open_in_the_namespaces_that_are_openshifts() {
    let policies = examples::documents(include_str!("../../policies/distributions.yaml"));
    let components = &policies[0].0["spec"]["distributions"][0]["components"];
    let last = components.as_array().unwrap().last().unwrap();
    let chart = include_str!("../../charts/keelhold/files/platform-namespaces.yaml");
    assert_eq!(examples::documents(chart)[0].0, last["namespaces"]);
}
