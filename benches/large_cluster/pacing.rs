//! What pacing adds to the evictions of a full node, among 150,000 pods.

use super::{add_nodes, add_workloads};
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use test_support::bench::manifests::node;
use test_support::bench::usage::peak_memory;
use test_support::mock_api::MockApi;
use test_support::objects::*;
use test_support::process::wait_until;
use test_support::replica::{Replica, WITH_POLICIES, available, policies, review};
use test_support::server::exchange;

const NODES: usize = 5_000;
const WORKLOADS: usize = 50_000;
const REPLICAS: usize = 3;
const PODS_ON_A_NODE: usize = WORKLOADS * REPLICAS / NODES;
const DRAINED_NODES: usize = 10;
const ROUNDS: usize = 5;

fn pod_name(workload: usize, replica: usize) -> String {
    format!("app-{workload}-7d4b9-{replica}")
}

/// The first replicas of consecutive workloads share a node.
fn application(number: usize) -> Vec<Object> {
    let name = format!("app-{number}");
    let workload = deployment(&name)
        .label("keelhold.dev/controller", "false")
        .metadata(json!({"uid": name}));
    let set_name = format!("{name}-7d4b9");
    let replica_set = object("apps/v1", "ReplicaSet", &set_name)
        .metadata(json!({"uid": set_name}))
        .owned_by(&workload.0);
    let pod = |replica: usize| {
        let place = node((replica * WORKLOADS + number) / PODS_ON_A_NODE);
        let ready = json!({"type": "Ready", "status": "True"});
        object("v1", "Pod", &pod_name(number, replica))
            .label("app", &name)
            .owned_by(&replica_set.0)
            .spec(json!({"nodeName": place.name()}))
            .with(json!({"status": {"phase": "Running", "conditions": [ready]}}))
    };
    let pods: Vec<Object> = (0..REPLICAS).map(pod).collect();
    [
        vec![available(workload.replicas(REPLICAS as u32)), replica_set],
        pods,
    ]
    .concat()
}

fn eviction(workload: usize) -> String {
    let (name, namespace) = (pod_name(workload, 0), super::namespace_of(workload));
    let request = json!({"kind": {"group": "policy"}, "subResource": "eviction", "name": name, "namespace": namespace});
    let eviction = object("policy/v1", "Eviction", &name);
    let asked = Object(review("CREATE", &eviction.0, &Value::Null));
    asked.with(json!({"request": request})).to_string()
}

/// The round trip of each eviction, over one connection.
fn evict(replica: &Replica, workloads: impl Iterator<Item = usize>) -> Vec<Duration> {
    let mut connection = replica.0.connect();
    exchange(&mut connection, "POST /validate", b"{}").unwrap();
    let time = |body: String| {
        let started = Instant::now();
        let reply = exchange(&mut connection, "POST /validate", body.as_bytes()).unwrap();
        assert!(reply.body.contains(r#""allowed":true"#), "{}", reply.body);
        started.elapsed()
    };
    workloads.map(eviction).map(time).collect()
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

pub fn print() {
    println!(
        "\n| among 150,000 pods | a node's first eviction | each later one | peak memory before | after ten nodes |\n|---|---|---|---|---|"
    );
    let exempt = json!({"exemptions": [{"match": {"namespaces": ["*"]}, "rules": ["hasty-drain"], "reason": "to compare"}]});
    for (row, policy) in [("unpaced", exempt), ("paced", json!({}))] {
        let mock = MockApi::start();
        add_nodes(&mock, NODES);
        add_workloads(&mock, WORKLOADS, application);
        for number in 0..DRAINED_NODES {
            mock.put("", &node(number).spec(json!({"unschedulable": true})));
        }
        mock.put("keelhold", &policies(&[("Policy", policy)]));
        let replica = Replica::ready(&mock, &["--drains", WITH_POLICIES]);
        super::wait_for_first_audit(&replica, WORKLOADS);
        let before = peak_memory(&replica.0.process);
        let (mut first, mut later) = (Vec::new(), Vec::new());
        for number in 0..DRAINED_NODES {
            let on_node = number * PODS_ON_A_NODE..(number + 1) * PODS_ON_A_NODE;
            first.extend(evict(&replica, on_node.clone().take(1)));
            later.extend(evict(
                &replica,
                on_node.cycle().take(ROUNDS * PODS_ON_A_NODE),
            ));
        }
        wait_until("every eviction is counted", || {
            replica.metric("keelhold_evictions_total", &["passed"])
                == (first.len() + later.len()) as f64
        });
        let (first, later, after) = (
            median(first),
            median(later),
            peak_memory(&replica.0.process),
        );
        println!("| {row} | {first:.2?} | {later:.2?} | {before} | {after} |");
    }
}
