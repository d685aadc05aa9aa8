//! Evictions, in the orders and states that a cluster cannot be made to show on demand.

mod allowance;
mod doubts;
mod drain;
mod gates;
mod holds;
mod next_node;
mod owners;
mod pacing;
mod shared_budgets;
mod stranded;
mod turns;
mod undo;

use super::*;
use crate::engine::EvictionOutcome::{self, Gap, Held, Paced, Passed, Replaced, Unjudged};
use drain::Drain;

const RULE: &str = "eviction-gap";
const PACING: &str = "hasty-drain";

/// A Deployment that is no controller.
fn application(name: &str, replicas: u32) -> Object {
    let ordinary = deployment(name).label("keelhold.dev/controller", "false");
    ordinary.replicas(replicas)
}

/// The first object is a workload of two replicas.
pub(super) fn is_second_eviction_paced(objects: &[Object]) -> bool {
    let mut drain = Drain::of(&objects[0].clone().exempt(RULE));
    drain.world.put(&objects[1..]);
    drain.begin("node1");
    drain.evict(0, "node3");
    drain.go_on_to("node2");
    drain.outcome(1) == Paced
}

/// One replica, whose node is cordoned.
fn lone() -> Drain {
    let mut drain = Drain::of(&deployment("a"));
    drain.cordon("node1");
    drain
}

fn quota_of_one_pod(used: &str) -> Object {
    object("v1", "ResourceQuota", "one")
        .spec(json!({"hard": {"pods": "1"}}))
        .with(json!({"status": {"used": {"pods": used}}}))
}

pub(super) fn is_first_eviction_held(workload: &Object) -> bool {
    is_first_eviction_held_in(World::new(), workload)
}

pub(super) fn is_first_eviction_held_in(world: World, workload: &Object) -> bool {
    let mut drain = Drain::in_world(world, std::slice::from_ref(workload));
    drain.cordon("node1");
    drain.outcome(0) == Held
}

#[test]
fn the_findings_about_drains_offer_the_feature_and_go_once_it_is_on() {
    let objects = [
        deployment("a"),
        budget("all", "a", json!({"minAvailable": 1})),
    ];
    let mut world = World::with(&objects);
    for rule in ["single-replica", "blocking-disruption-budget"] {
        world.options.drains = false;
        assert_has(&world.finding(rule).unwrap().help, "drains.enabled");
        world.options.drains = true;
        assert!(world.finding(rule).is_none(), "{rule}");
    }
}

#[test]
fn the_findings_about_drains_stand_where_no_replacement_would_help() {
    let blocking = "blocking-disruption-budget";
    let under = |spec| vec![deployment("a"), budget("all", "a", spec)];
    for (objects, rule) in [
        (vec![deployment("a").recreate()], "single-replica"),
        (vec![workload("StatefulSet", "a")], "single-replica"),
        (vec![deployment("a").on_node("node1")], "single-replica"),
        (vec![deployment("a").exempt(RULE)], "single-replica"),
        (vec![deployment("a").electable()], "single-replica"),
        (
            vec![deployment("a"), quota_of_one_pod("1")],
            "single-replica",
        ),
        (under(json!({"maxUnavailable": 0})), blocking),
        (under(json!({"minAvailable": 2})), blocking),
    ] {
        let mut world = World::with(&objects);
        world.put(&nodes(2));
        world.options.drains = true;
        let help = world.finding(rule).unwrap().help;
        assert!(!help.contains("drains.enabled"), "{help}");
    }
}

#[test]
fn a_budget_that_keeps_karpenter_from_starting_is_reported_although_drains_are_on() {
    let mut world = World::with(&[
        deployment("a"),
        budget("all", "a", json!({"minAvailable": 1})),
    ]);
    let pool = nodes(2)
        .into_iter()
        .map(|node| node.label("karpenter.sh/nodepool", "general"));
    world.put(&Vec::from_iter(pool));
    world.options.drains = true;
    let finding = world.finding("blocking-disruption-budget").unwrap();
    assert_has(&finding.message, "Karpenter does not even start");
    assert_has(&finding.help, "Remove the budget");
}
