//! Evictions while the API server stalls, fails or refuses.

use crate::mock_api::{Fault, MockApi};
use crate::objects::*;
use crate::process::*;
use crate::replica::*;
use serde_json::{Value, json};

const HELD: [&str; 1] = ["eviction-gap"];

fn replica_set(deployment: &str) -> Object {
    let name = format!("{deployment}-7d4b9");
    object("apps/v1", "ReplicaSet", &name).metadata(json!({"uid": name}))
}

/// A Ready pod of a Deployment, which is named after its node.
fn pod(deployment: &str, node: &str) -> Object {
    let replica_set = replica_set(deployment);
    let name = replica_set.name();
    let ready = json!({"type": "Ready", "status": "True"});
    object("v1", "Pod", &format!("{name}-{node}"))
        .label("app", deployment)
        .label("pod-template-hash", "7d4b9")
        .owned_by(&replica_set.0)
        .spec(json!({"nodeName": node}))
        .with(json!({"status": {"phase": "Running", "conditions": [ready]}}))
}

/// Lone controllers on the node `old`, which is cordoned.
fn cluster(deployments: &[&str]) -> MockApi {
    let mock = MockApi::start();
    let cordon = json!({"unschedulable": true});
    mock.put("", &object("v1", "Node", "old").spec(cordon));
    mock.put("", &object("v1", "Node", "new"));
    for name in deployments {
        mock.put("team", &available(deployment(name)));
        let stored = mock.get("deployments", "team", name).unwrap();
        mock.put("team", &replica_set(name).owned_by(&stored));
        mock.put("team", &pod(name, "old"));
    }
    mock
}

fn evict(replica: &Replica, deployment: &str) -> Value {
    evict_pod(replica, pod(deployment, "old").name())
}

fn evict_pod(replica: &Replica, name: &str) -> Value {
    let eviction = object("policy/v1", "Eviction", name);
    let request = json!({"kind": {"group": "policy"}, "subResource": "eviction", "name": name});
    let review = Object(review("CREATE", &eviction.0, &Value::Null));
    replica
        .0
        .review("/validate", review.with(json!({"request": request})))
}

fn controller_of(mock: &MockApi, deployment: &str) -> Value {
    let pod = mock.get("pods", "team", pod(deployment, "old").name());
    pod.unwrap()["metadata"]["ownerReferences"][0]["kind"].take()
}

#[test]
fn a_drain_leaves_no_gap_and_lists_no_pods_when_every_read_stalls() {
    // Few enough that a busy machine decides them all before a review's time is up.
    const PODS: usize = 30;
    let names: Vec<String> = (0..PODS).map(|number| format!("lone{number}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let mock = cluster(&names);
    let replica = Replica::ready(&mock, &["--drains"]);
    for plural in ["pods", "nodes", "deployments", "replicasets"] {
        mock.fail(&["get", "list"], plural, Fault::Stall);
    }
    let drain = || -> Vec<Vec<String>> {
        std::thread::scope(|scope| {
            let replica = &replica;
            let asking: Vec<_> = names
                .iter()
                .map(|name| scope.spawn(move || denials(&evict(replica, name))))
                .collect();
            asking.into_iter().map(|ask| ask.join().unwrap()).collect()
        })
    };
    wait_until("every pod is detached", || {
        assert_eq!(drain(), [HELD; PODS]);
        names
            .iter()
            .all(|name| controller_of(&mock, name) == "Deployment")
    });
    assert_eq!(drain(), [HELD; PODS]);

    for name in &names {
        mock.put("team", &pod(name, "new"));
    }
    wait_until("every eviction passes", || {
        drain().iter().all(Vec::is_empty)
    });
    assert!(replica.metric("keelhold_evictions_total", &["replaced"]) >= PODS as f64);
    assert!(mock.count("list", "pods") < 10);
}

#[test]
fn a_hold_outlasts_the_api_server_and_a_new_eviction_is_announced_as_unjudged() {
    let mock = cluster(&["held", "other"]);
    let replica = Replica::ready(&mock, &["--drains"]);
    assert_eq!(denials(&evict(&replica, "held")), HELD);
    // The watch brings the hold before this later pod, which has no workload.
    wait_until("the pod is detached", || {
        controller_of(&mock, "held") == "Deployment"
    });
    mock.put("team", &object("v1", "Pod", pod("bare", "old").name()));
    mock.fail(&["get"], "pods", Fault::Status(500));
    wait_until("the cache shows the hold", || {
        evict(&replica, "bare")["warnings"].is_null()
    });
    let unjudged = || {
        let counts = [
            ("keelhold_unjudged_total", "lookup"),
            ("keelhold_evictions_total", "unjudged"),
        ];
        counts.map(|(metric, label)| replica.metric(metric, &[label]).max(0.0))
    };
    let before = unjudged();

    mock.fail(&["get", "list", "watch"], "*", Fault::Status(500));
    replica.wait_for_log("Keelhold cannot read pods");
    assert_eq!(denials(&evict(&replica, "held")), HELD);

    let passed = evict(&replica, "other");
    assert_eq!(passed["allowed"], true);
    assert_has(&passed["warnings"].to_string(), &["passes unjudged"]);
    assert_eq!(unjudged(), before.map(|count| count + 1.0));
    wait_for_event(&mock, "EvictionUnjudged", "other-7d4b9-old");
}

#[test]
fn an_eviction_waits_while_the_detachment_may_yet_succeed() {
    let mock = cluster(&["lone"]);
    let replica = Replica::ready(&mock, &["--drains"]);
    for fault in [Fault::Stall, Fault::Status(500)] {
        mock.fail(&["patch"], "pods", fault);
        assert_eq!(denials(&evict(&replica, "lone")), HELD);
        mock.recover();
    }
    wait_until("the pod is detached", || {
        assert_eq!(denials(&evict(&replica, "lone")), HELD);
        controller_of(&mock, "lone") == "Deployment"
    });
}

#[test]
fn a_pod_that_cannot_be_detached_goes_and_takes_its_place_at_the_gate() {
    for fault in [403, 500] {
        let mock = cluster(&["a", "b", "c"]);
        let short = json!({"rules": {"eviction-gap": {"action": "fix", "expiresAfter": "2s"}}});
        let documents = [("Gate", json!({"match": {}})), ("Policy", short)];
        mock.put("keelhold", &policies(&documents));
        let replica = Replica::ready(&mock, &["--drains", WITH_POLICIES]);
        mock.fail(&["patch"], "pods", Fault::Status(fault));

        let passed = wait_for("the eviction passes", || {
            Some(evict(&replica, "a")).filter(|answer| answer["allowed"] == true)
        });
        assert_has(&passed["warnings"].to_string(), &["could not detach"]);
        assert_eq!(denials(&evict(&replica, "b")), ["gate"]);
    }
}

/// Deployments that are no controllers, each with a pod on `old` and one on `second`.
fn pairs(deployments: &[String], second: &str) -> MockApi {
    let mock = cluster(&[]);
    mock.put(
        "",
        &object("v1", "Node", "next").spec(json!({"unschedulable": true})),
    );
    for name in deployments {
        let ordinary = deployment(name).label("keelhold.dev/controller", "false");
        let stored = mock.put("team", &available(ordinary.replicas(2)));
        mock.put("team", &replica_set(name).owned_by(&stored));
        mock.put("team", &pod(name, "old"));
        mock.put(
            "team",
            &pod(name, "other").spec(json!({"nodeName": second})),
        );
    }
    mock
}

#[test]
fn two_replicas_that_are_asked_at_once_never_both_let_a_pair_go() {
    let names: Vec<String> = (0..12).map(|number| format!("pair{number}")).collect();
    for second in ["old", "next"] {
        let mock = pairs(&names, second);
        let replicas = [(); 2].map(|()| Replica::ready(&mock, &["--drains"]));
        std::thread::scope(|scope| {
            let ask = |name: &String| {
                let requests = replicas
                    .iter()
                    .zip(["old", "other"])
                    .map(|(replica, place)| {
                        let pod = pod(name, place);
                        scope.spawn(move || denials(&evict_pod(replica, pod.name())))
                    });
                Vec::from_iter(requests)
            };
            for pair in Vec::from_iter(names.iter().map(ask)) {
                let refusals: Vec<String> = pair
                    .into_iter()
                    .flat_map(|one| one.join().unwrap())
                    .collect();
                assert!(
                    !refusals.is_empty() && refusals.iter().all(|rule| rule == "hasty-drain"),
                    "{refusals:?}"
                );
            }
        });
    }
}

#[test]
fn a_new_replica_goes_on_with_the_hold_of_one_that_has_ended() {
    let mock = pairs(&["web".into()], "old");
    let message = |answer: Value| answer["status"]["message"].as_str().map(String::from);
    let ask_for_second =
        |replica: &Replica| message(evict_pod(replica, pod("web", "other").name()));
    let first = Replica::ready(&mock, &["--drains"]);
    wait_until("the first pod may go", || {
        evict(&first, "web")["allowed"] == true
    });
    mock.delete("pods", "team", pod("web", "old").name());
    let refusal = ask_for_second(&first).unwrap();
    drop(first);
    let second = Replica::ready(&mock, &["--drains"]);
    assert_eq!(ask_for_second(&second), Some(refusal));
}

#[test]
fn no_eviction_is_paced_if_its_drain_may_not_be_recorded() {
    let mock = pairs(&["web".into()], "old");
    let replica = Replica::ready(&mock, &["--drains"]);
    mock.fail(&["create"], "leases", Fault::Status(403));
    let passed = wait_for("the eviction passes", || {
        Some(evict(&replica, "web")).filter(|answer| answer["allowed"] == true)
    });
    assert_has(
        &passed["warnings"].to_string(),
        &["could not record the drain"],
    );
}
