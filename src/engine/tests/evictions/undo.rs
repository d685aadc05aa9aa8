//! When a detached pod goes back to its ReplicaSet.

use super::*;
use crate::engine::{DetachedFate, Effect, Mode};

fn held() -> Drain {
    let mut drain = Drain::of(&deployment("a"));
    drain.cordon("node1");
    assert_eq!(drain.outcome(0), Held);
    drain.add_pod("node2");
    drain.world.wait("5s");
    assert!(matches!(drain.fate(), DetachedFate::Waiting));
    drain
}

#[test]
fn a_node_that_reopens_gets_its_pod_back_as_it_was() {
    let mut drain = held();
    drain.change_node("node1", json!({}));
    insta::assert_snapshot!(drain.undo(), @"[eviction-gap] pod a-7d4b9-0 is back with its ReplicaSet, because node node1 is open again.");
    assert_eq!(drain.owners(0), drain.owners(1));
    assert_eq!(drain.pods[0].0["metadata"]["annotations"], json!({}));
    assert!(matches!(drain.fate(), DetachedFate::Settled));
}

#[test]
fn a_hold_lasts_only_while_the_drainer_asks() {
    let mut drain = held();
    for _ in 0..6 {
        drain.world.wait("20s");
        assert!(matches!(drain.fate(), DetachedFate::Waiting));
        drain.ask(0);
    }
    drain.world.wait("1m");
    assert_has(&drain.undo(), "nobody has asked to evict it for 1m");
}

#[test]
fn a_pod_whose_eviction_was_just_allowed_is_not_handed_back() {
    let mut drain = held();
    drain.make_ready(1);
    drain.world.wait("2m");
    assert_eq!(drain.outcome(0), Replaced);
    drain.change_node("node1", json!({}));
    assert!(matches!(drain.fate(), DetachedFate::Waiting));
    drain.terminate(0);
    assert!(matches!(drain.fate(), DetachedFate::Settled));
}

#[test]
fn a_change_of_the_deployment_that_rules_out_two_pods_undoes_it() {
    for (changed, why) in [
        (deployment("a").replicas(0), "scaled to zero"),
        (deployment("a").recreate(), "no extra pod"),
        (deployment("a").exempt(RULE), "no longer holds"),
    ] {
        let mut drain = held();
        drain.world.put(&[changed]);
        assert_has(&drain.undo(), why);
    }
}

#[test]
fn leaving_enforce_mode_undoes_it() {
    let mut drain = held();
    drain.world.options.mode = Mode::Audit;
    assert_has(&drain.undo(), "no longer holds");
}

#[test]
fn a_cache_that_cannot_be_read_is_not_a_deleted_deployment() {
    let mut drain = held();
    drain.world.remove(&deployment("a"));
    let deployments = Source::Workloads(Kind::Deployment);
    drain.world.inventory.unread.insert(deployments);
    assert!(matches!(drain.fate(), DetachedFate::Waiting));
    drain.world.inventory.unread.clear();
    assert_has(&drain.undo(), "its Deployment is gone");
}

#[test]
fn a_pod_whose_replica_set_is_gone_is_left_to_the_garbage_collector() {
    let mut drain = held();
    let only_the_deployment = json!([drain.owners(0)[0]]);
    drain.change_pod(
        0,
        json!({"metadata": {"ownerReferences": only_the_deployment}}),
    );
    drain.world.wait("1m");
    drain.undo();
    let replica_set = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "a-7d4b9", "uid": "a-7d4b9", "controller": true});
    assert_eq!(*drain.owners(0), json!([replica_set]));
}

#[test]
fn a_marker_stays_while_its_detachment_may_still_be_written() {
    let mut drain = Drain::of(&deployment("a"));
    drain.cordon("node1");
    let Effect::Detach { marker, .. } = drain.decide(&drain.eviction(0)).effects.remove(0) else {
        panic!("the pod is not detached");
    };
    drain.markers.push(*marker);
    assert!(matches!(drain.fate(), DetachedFate::Waiting));
    drain.world.wait("1m");
    assert!(matches!(drain.fate(), DetachedFate::Settled));
}
