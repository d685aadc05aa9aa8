//! How the CPU of `keelhold check` grows when the input grows ten times, on the shapes that tempt a
//! rule to compare everything with everything.
//!
//! With `BENCH_DIVISOR=10`, every input is a tenth of its size.

#[path = "shared/manifests.rs"]
mod manifests;
#[path = "shared/measure.rs"]
mod measure;
#[path = "../tests/support/objects.rs"]
mod objects;
#[path = "../tests/support/process.rs"]
mod process;

use manifests::node;
use measure::measure;
use objects::*;
use serde_json::json;

/// The objects of an input of this size.
type Shape = fn(usize) -> Vec<Object>;

fn main() {
    let divisor: usize = std::env::var("BENCH_DIVISOR").map_or(1, |text| text.parse().unwrap());
    let (small, large) = (500 / divisor, 5_000 / divisor);
    let shapes: [(&str, Shape); 5] = [
        ("Nodes with workloads", nodes_with_workloads),
        ("Nodes with replicas", nodes_with_replicas),
        ("budgets that select by `Exists`", budgets_by_exists),
        ("bindings of one account", bindings_of_one_account),
        ("workloads that share a selector", shared_selectors),
    ];
    println!("\n| input | CPU for {small} | CPU for {large} | growth |\n|---|---|---|---|");
    for (name, shape) in shapes {
        let [first, second] = [small, large].map(|size| {
            let documents: Vec<String> = shape(size).iter().map(Object::to_string).collect();
            measure(&["check", "-o", "json"], &documents.join("\n---\n")).cpu_seconds
        });
        println!(
            "| {name} | {first:.2} s | {second:.2} s | {:.1} times |",
            second / first
        );
    }
}

fn app(number: usize) -> Object {
    deployment(&format!("app-{number}")).replicas(2)
}

fn nodes_with_workloads(size: usize) -> Vec<Object> {
    let workloads = (0..size).map(|number| match number % 3 {
        0 => app(number).anti_affinity(json!({})),
        1 => app(number).spread(json!({})),
        _ => workload("DaemonSet", &format!("agent-{number}")),
    });
    (0..size).map(node).chain(workloads).collect()
}

fn nodes_with_replicas(size: usize) -> Vec<Object> {
    let wide = |number| app(number).replicas(size as u32 / 2);
    let workloads = [wide(0).anti_affinity(json!({})), wide(1).spread(json!({}))];
    (0..size).map(node).chain(workloads).collect()
}

fn budgets_by_exists(size: usize) -> Vec<Object> {
    let pair = |number| {
        let label = format!("has-{number}");
        let selector = json!({"matchLabels": null, "matchExpressions": [{"key": label, "operator": "Exists"}]});
        [
            app(number).pod_metadata(json!({"labels": {&label: "yes"}})),
            budget(
                &label,
                "",
                json!({"maxUnavailable": 1, "selector": selector}),
            ),
        ]
    };
    (0..size).flat_map(pair).collect()
}

fn bindings_of_one_account(size: usize) -> Vec<Object> {
    let objects = |number| {
        let name = format!("role-{number}");
        let [role, binding] =
            lease_access("default", &["get"]).map(|object| object.metadata(json!({"name": name})));
        [
            role,
            binding.with(json!({"roleRef": {"name": name}})),
            app(number).electable(),
        ]
    };
    (0..size).flat_map(objects).collect()
}

fn shared_selectors(size: usize) -> Vec<Object> {
    let shared = json!({"app": "shared"});
    let sharing = |number| {
        app(number)
            .spec(json!({"selector": {"matchLabels": shared}}))
            .pod_metadata(json!({"labels": shared}))
    };
    (0..size).map(sharing).collect()
}
