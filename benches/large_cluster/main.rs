//! `keelhold serve` in clusters that are too large for the lab's etcd, so the mock API server holds
//! them. `benches/run` runs it.
//!
//! A replica starts with drains and Lease release on, lists the cluster, and audits it. The workloads are of three
//! shapes. Those with the same containers share them in memory, so a more varied cluster takes more.
//!
//! Arguments choose tables: `nodes`, `largest`, `pods`, `pacing`, `namespace`, `records` and `objects`. Default: all.

mod pacing;

use serde_json::{Value, json};
use std::time::{Duration, Instant};
use test_support::bench::manifests::{csi_controller, node, numbered_controller};
use test_support::bench::tables::is_wanted;
use test_support::bench::usage::{cpu_microseconds, peak_memory};
use test_support::mock_api::MockApi;
use test_support::objects::*;
use test_support::process::*;
use test_support::replica::{Replica, available, review};
use test_support::server::exchange;

const WORKLOADS_IN_A_NAMESPACE: usize = 100;

fn main() {
    let tables: [(&str, fn()); 7] = [
        ("nodes", among_many_nodes),
        ("largest", in_the_largest_cluster),
        ("pods", with_cached_pods),
        ("pacing", pacing::print),
        ("namespace", in_one_namespace),
        ("records", beside_many_records),
        ("objects", with_large_objects),
    ];
    for (name, print) in tables {
        if is_wanted(name) {
            print();
        }
    }
}

fn add_nodes(mock: &MockApi, count: usize) {
    for number in 0..count {
        mock.put("", &node(number));
    }
}

fn add_namespace(mock: &MockApi, name: &str) {
    mock.put("", &object("v1", "Namespace", name));
    mock.put(name, &object("v1", "ServiceAccount", "default"));
    for object in lease_access("default", &["*"]) {
        mock.put(name, &object);
    }
}

fn namespace_of(workload: usize) -> String {
    format!("team-{}", workload / WORKLOADS_IN_A_NAMESPACE)
}

/// Adds the objects that `make` gives for each number, spread over namespaces.
fn add_workloads(mock: &MockApi, count: usize, make: impl Fn(usize) -> Vec<Object>) {
    for number in 0..count {
        let namespace = namespace_of(number);
        if number.is_multiple_of(WORKLOADS_IN_A_NAMESPACE) {
            add_namespace(mock, &namespace);
        }
        for object in make(number) {
            mock.put(&namespace, &object);
        }
    }
}

/// Waits until the leader has given each namespace its first turn.
fn wait_for_first_audit(replica: &Replica, workloads: usize) {
    wait_until("every namespace is audited", || {
        let turns = replica.metric("keelhold_reconciles_total", &["findings"]);
        turns >= (workloads / WORKLOADS_IN_A_NAMESPACE) as f64
    });
}

fn among_many_nodes() {
    const REQUESTS: u32 = 200;
    println!("\n| Nodes | one CREATE of 400 replicas with anti-affinity |\n|---|---|");
    let spread_out = csi_controller("wide", 1)
        .replicas(400)
        .anti_affinity(json!({}));
    let body = review("CREATE", &spread_out.0, &Value::Null).to_string();
    for nodes in [1_000, 5_000] {
        let mock = MockApi::start();
        add_nodes(&mock, nodes);
        for object in lease_access("default", &["*"]) {
            mock.put("team", &object);
        }
        let replica = Replica::ready(&mock, &[]);
        let mut connection = replica.0.connect();
        let started = Instant::now();
        for _ in 0..REQUESTS {
            let reply = exchange(&mut connection, "POST /validate", body.as_bytes()).unwrap();
            assert_has(&reply.body, &["missing-disruption-budget"]);
        }
        println!("| {nodes} | {:.1?} |", started.elapsed() / REQUESTS);
    }
}

fn controller(number: usize) -> Vec<Object> {
    numbered_controller(number, available)
}

fn in_the_largest_cluster() {
    println!(
        "\n| workloads, budgets, Nodes | ready after | peak memory, through the first audit |\n|---|---|---|"
    );
    for (workloads, nodes) in [(15_000, 500), (150_000, 5_000)] {
        let mock = MockApi::start();
        add_nodes(&mock, nodes);
        add_workloads(&mock, workloads, controller);
        let started = Instant::now();
        let replica = Replica::ready(&mock, &["--drains", "--lease-release"]);
        let ready_after = started.elapsed();
        wait_for_first_audit(&replica, workloads);
        println!(
            "| {workloads}, {}, {nodes} | {ready_after:.1?} | {} |",
            workloads / 2,
            peak_memory(&replica.0.process)
        );
    }
}

/// A running pod of a Deployment that Helm installed.
fn pod(number: usize) -> Vec<Object> {
    let app = format!("volume-controller-{}", number / 3);
    let replica_set = format!("{app}-7d4b9c6f58");
    let uid = |salt: usize| format!("{number:08x}-0000-4000-8000-{salt:012x}");
    let owner = object("apps/v1", "ReplicaSet", &replica_set).metadata(json!({"uid": uid(0)}));
    let tolerations = ["not-ready", "unreachable"].map(|state| {
        json!({"key": format!("node.kubernetes.io/{state}"), "operator": "Exists", "effect": "NoExecute"})
    });
    let pod = object("v1", "Pod", &format!("{replica_set}-{number:05x}"))
        .metadata(json!({"uid": uid(1)}))
        .label("app.kubernetes.io/name", &app)
        .label("app.kubernetes.io/instance", &app)
        .label("app.kubernetes.io/managed-by", "Helm")
        .label("pod-template-hash", "7d4b9c6f58")
        .owned_by(&owner.0)
        .spec(csi_controller(&app, 1).0["spec"]["template"]["spec"].clone())
        .spec(json!({"nodeName": "ip-10-0-0-1.eu-west-1.compute.internal", "tolerations": tolerations}));
    vec![pod]
}

fn with_cached_pods() {
    println!("\n| pods | peak memory, with drains |\n|---|---|");
    for pods in [0, 15_000] {
        let mock = MockApi::start();
        add_workloads(&mock, pods, pod);
        let replica = Replica::ready(&mock, &["--drains"]);
        println!("| {pods} | {} |", peak_memory(&replica.0.process));
    }
}

/// The leader holds all of a namespace's findings at once while it audits it.
fn in_one_namespace() {
    println!(
        "\n| workloads in one namespace | findings | peak memory, through the first audit |\n|---|---|---|"
    );
    for workloads in [10_000, 20_000] {
        let mock = MockApi::start();
        add_nodes(&mock, 3);
        add_namespace(&mock, "team");
        for object in (0..workloads).flat_map(controller) {
            mock.put("team", &object);
        }
        let replica = Replica::ready(&mock, &[]);
        let findings = wait_for("the namespace is audited", || {
            Some(replica.metric("keelhold_findings", &[])).filter(|count| *count > 0.0)
        });
        println!(
            "| {workloads} | {findings} | {} |",
            peak_memory(&replica.0.process)
        );
    }
}

fn beside_many_records() {
    const RECORDS: usize = 70_000;
    const IDLE_FOR: Duration = Duration::from_secs(70);
    let mock = MockApi::start();
    // Each has an owner, which is remembered, and no finding that would get an Event.
    let owner = object("example.com/v1", "Widget", "owner").metadata(json!({"uid": "owner"}));
    let managed = |name: String| available(deployment(&name).owned_by(&owner.0));
    add_workloads(&mock, RECORDS, |number| {
        vec![managed(format!("managed-{number}"))]
    });
    let replica = Replica::ready(&mock, &[]);
    wait_for_first_audit(&replica, RECORDS);
    wait_until("the records are stored", || {
        mock.items("configmaps").len() == 16
    });

    let before = cpu_microseconds(&replica.0.process);
    std::thread::sleep(IDLE_FOR);
    let share = (cpu_microseconds(&replica.0.process) - before) / IDLE_FOR.as_micros() as f64;

    let calls_before = mock.calls().len();
    for number in 0..100 {
        let name = format!("brief-{number}");
        mock.put("team", &managed(name.clone()));
        std::thread::sleep(Duration::from_millis(150));
        mock.delete("deployments", "team", &name);
        std::thread::sleep(Duration::from_millis(150));
    }
    std::thread::sleep(Duration::from_secs(3));
    let written: usize = mock.calls()[calls_before..]
        .iter()
        .map(|call| call.body_bytes)
        .sum();

    println!("\n| the leader, with {RECORDS} records | |\n|---|---|");
    println!("| idle | {:.1}% of a core |", share * 100.0);
    println!(
        "| written while 100 workloads are made and deleted in 30 s | {:.2} MiB |",
        written as f64 / f64::from(1 << 20)
    );
}

fn with_large_objects() {
    println!("\n| 110 Deployments, each of | peak memory, through the first audit |\n|---|---|");
    for kilobytes in [1, 1_000] {
        let mock = MockApi::start();
        let padding = json!({"env": [{"name": "PADDING", "value": "x".repeat(kilobytes * 1_000)}]});
        add_workloads(&mock, 110, |number| {
            vec![available(
                deployment(&format!("large-{number}")).container(padding.clone()),
            )]
        });
        let replica = Replica::ready(&mock, &[]);
        wait_for_first_audit(&replica, 110);
        println!("| {kilobytes} KB | {} |", peak_memory(&replica.0.process));
    }
}
