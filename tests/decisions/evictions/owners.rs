//! Whose pod an eviction takes.

use super::*;

pub(super) fn controlled_by(api_version: &str, kind: &str, name: &str) -> Value {
    let owner = json!({"apiVersion": api_version, "kind": kind, "name": name, "uid": name, "controller": true});
    json!({"metadata": {"ownerReferences": [owner]}})
}

/// The lone pod belongs to this ReplicaSet.
fn lone_under(replica_set: Object) -> Drain {
    let mut drain = lone();
    drain.change_pod(
        0,
        controlled_by("apps/v1", "ReplicaSet", replica_set.name()),
    );
    drain.world.put(&[replica_set]);
    drain
}

#[test]
fn the_pod_of_an_adopted_replica_set_is_replaced_first_whatever_its_name() {
    let mut drain = lone_under(replica_set("legacy", Some("a")));
    assert_eq!(drain.outcome(0), Held);
    let replacement = drain.add_pod("node2");
    drain.change_pod(
        replacement,
        controlled_by("apps/v1", "ReplicaSet", "legacy"),
    );
    drain.change_pod(replacement, json!({"metadata": {"name": "legacy-x7k2p"}}));
    drain.make_ready(replacement);
    assert_eq!(drain.outcome(0), Replaced);
}

#[test]
fn the_pod_of_a_replica_set_that_is_only_named_like_the_deployments_passes() {
    for deployment in [None, Some("other")] {
        let mut drain = lone_under(replica_set("a-canary", deployment));
        assert_eq!(drain.outcome(0), Passed);
    }
}

#[test]
fn another_projects_kind_of_the_same_name_is_not_the_workload() {
    let mut drain = Drain::of(&workload("StatefulSet", "a"));
    drain.cordon("node1");
    assert_eq!(drain.outcome(0), Gap);
    drain.change_pod(
        0,
        controlled_by("apps.kruise.io/v1beta1", "StatefulSet", "a"),
    );
    assert_eq!(drain.outcome(0), Passed);
}

#[test]
fn a_replica_set_that_is_not_cached_is_looked_up_and_a_failure_is_a_doubt() {
    for (is_api_slow, outcome) in [(false, Held), (true, Unjudged)] {
        let mut drain = lone();
        drain.is_api_slow = is_api_slow;
        drain.publish();
        drain.world.remove(&replica_set("a-7d4b9", None));
        assert_eq!(drain.outcome(0), outcome);
    }
}
