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

/// Asks at this pace until the eviction passes, with the leader at work in between. Returns the
/// number of requests, and the last outcome.
fn drain_at_pace(seconds: u32, is_replacement_ever_ready: bool) -> (u32, EvictionOutcome) {
    let mut drain = lone();
    for requests in 1..=100 {
        let outcome = drain.outcome(0);
        if outcome != Held {
            return (requests, outcome);
        }
        let replacement = drain.add_pod("node2");
        if is_replacement_ever_ready {
            drain.make_ready(replacement);
        }
        for _ in 0..seconds / 5 {
            drain.world.wait("5s");
            if matches!(drain.fate(), DetachedFate::Reattach { .. }) {
                drain.undo();
                (1..drain.pods.len()).for_each(|spare| drain.terminate(spare));
            }
        }
    }
    panic!("a drainer that asks every {seconds} s never finishes");
}

#[test]
fn a_drainer_finishes_at_any_pace() {
    assert_eq!(drain_at_pace(70, true), (3, Replaced));
    assert_eq!(drain_at_pace(70, false), (5, Gap));
    assert_eq!(drain_at_pace(400, true), (2, Gap));
    assert_eq!(drain_at_pace(1_000, true), (3, Gap));
}

#[test]
fn a_drain_that_was_broken_off_is_forgotten_once_the_node_reopens() {
    let mut drain = held();
    drain.world.wait("6m");
    drain.undo();
    assert!(matches!(drain.fate(), DetachedFate::Waiting));
    drain.change_node("node1", json!({}));
    let DetachedFate::Forget(change) = drain.fate() else {
        panic!("the hold stays on record");
    };
    drain.apply(&change);
    drain.see_nodes();
    drain.tend_records();
    drain.cordon("node1");
    assert_eq!(drain.outcome(0), Held);
}

#[test]
fn requests_that_something_else_refuses_keep_no_pod_doubled_past_the_expiry() {
    let mut drain = held();
    drain.world.wait("290s");
    for _ in 0..12 {
        drain.ask(0);
        drain.world.wait("5s");
    }
    assert_has(&drain.undo(), "its hold has expired");
    assert_eq!(drain.outcome(0), Gap);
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
