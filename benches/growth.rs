//! How the CPU of `keelhold check` grows when the input grows ten times, on the shapes that tempt a
//! rule to compare everything with everything: many objects (table `objects`), and long lists in one
//! (table `workload`).
//!
//! Two costs are known to be products: a Node's taints times a pod's tolerations, and a Node's labels times a pod's
//! spread constraints.
//!
//! With `BENCH_DIVISOR=10`, every input is a tenth of its size.

use serde_json::{Value, json};
use test_support::bench::manifests::node;
use test_support::bench::measure::measure;
use test_support::bench::tables::is_wanted;
use test_support::objects::*;

/// The objects of an input of this size.
type Shape = fn(usize) -> Vec<Object>;

/// Ten times the input may cost this many times the CPU. Quadratic growth gives up to a hundred.
const STEEPEST_GROWTH: f64 = 25.0;
/// CPU time is counted in hundredths of a second, so a shorter run says little.
const SHORTEST_MEASURED: f64 = 0.02;

fn main() {
    let many_objects: [(&str, Shape); 5] = [
        ("Nodes with workloads", nodes_with_workloads),
        ("Nodes with replicas", nodes_with_replicas),
        ("budgets that select by `Exists`", budgets_by_exists),
        ("bindings of one account", bindings_of_one_account),
        ("workloads that share a selector", shared_selectors),
    ];
    let one_workload: [(&str, Shape); 9] = [
        ("`$(VAR)` arguments and their variables", variable_arguments),
        ("selector labels", selector_labels),
        ("match expressions", match_expressions),
        ("CSI sidecars", sidecars),
        ("init containers with a resource each", init_containers),
        ("volumes", volumes),
        ("tolerations", tolerations),
        ("affinity and anti-affinity terms", affinity_terms),
        ("spread constraints", spread_constraints),
    ];
    if is_wanted("objects") {
        table("input", 500, &many_objects);
    }
    if is_wanted("workload") {
        table("in one workload", 4_000, &one_workload);
    }
}

fn table(heading: &str, size: usize, shapes: &[(&str, Shape)]) {
    let divisor: usize = std::env::var("BENCH_DIVISOR").map_or(1, |text| text.parse().unwrap());
    let (small, large) = (size / divisor, 10 * size / divisor);
    println!("\n| {heading} | CPU for {small} | CPU for {large} | growth |\n|---|---|---|---|");
    for (name, shape) in shapes {
        let [first, second] = [small, large].map(|size| {
            let documents: Vec<String> = shape(size).iter().map(Object::to_string).collect();
            measure(&["check", "-o", "json"], &documents.join("\n---\n")).cpu_seconds
        });
        let growth = second / first.max(SHORTEST_MEASURED);
        println!("| {name} | {first:.2} s | {second:.2} s | {growth:.1} times |");
        assert!(
            growth <= STEEPEST_GROWTH,
            "the cost of {name} grows faster than the input"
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

fn numbered(size: usize, item: impl Fn(String) -> Value) -> Value {
    (0..size).map(|number| item(format!("n{number}"))).collect()
}

fn labels(size: usize) -> Value {
    (0..size)
        .map(|number| (format!("n{number}"), "yes"))
        .collect()
}

/// With Nodes, so that its pods are placed.
fn with_nodes(workload: Object) -> Vec<Object> {
    (0..3).map(node).chain([workload]).collect()
}

fn variable_arguments(size: usize) -> Vec<Object> {
    vec![app(0).electable().container(json!({
        "env": numbered(size, |name| json!({"name": name, "value": "true"})),
        "args": numbered(size, |name| json!(format!("--leader-elect=$({name})"))),
    }))]
}

fn selected_by(size: usize, selector: Value) -> Vec<Object> {
    let selector = json!({"selector": selector});
    vec![
        app(0)
            .spec(selector.clone())
            .pod_metadata(json!({"labels": labels(size)})),
        budget("app-0", "app-0", json!({"maxUnavailable": 1})).spec(selector),
        service("app-0").spec(json!({"selector": labels(size)})),
    ]
}

fn selector_labels(size: usize) -> Vec<Object> {
    selected_by(size, json!({"matchLabels": labels(size)}))
}

fn match_expressions(size: usize) -> Vec<Object> {
    let expression = |key| json!({"key": key, "operator": "In", "values": ["yes"]});
    selected_by(
        size,
        json!({"matchExpressions": numbered(size, expression)}),
    )
}

fn sidecars(size: usize) -> Vec<Object> {
    let image = "registry.k8s.io/sig-storage/csi-provisioner:v5.3.0";
    let sidecar = |name| json!({"name": name, "image": image, "args": ["--v=2"]});
    vec![app(0).pod(json!({"containers": numbered(size, sidecar)}))]
}

fn init_containers(size: usize) -> Vec<Object> {
    let container = |name: String| {
        let requests = json!({format!("example.com/{name}"): 1});
        let restart_policy = name.ends_with('0').then_some("Always");
        json!({"name": name, "image": APP, "restartPolicy": restart_policy, "resources": {"requests": requests}})
    };
    with_nodes(app(0).pod(json!({"initContainers": numbered(size, container)})))
}

fn volumes(size: usize) -> Vec<Object> {
    let volume = |name| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    with_nodes(app(0).pod(json!({"volumes": numbered(size, volume)})))
}

fn tolerations(size: usize) -> Vec<Object> {
    let toleration = |key| json!({"key": key, "operator": "Exists"});
    let workload = app(0).spread(json!({"nodeTaintsPolicy": "Honor"}));
    with_nodes(workload.pod(json!({"tolerations": numbered(size, toleration)})))
}

fn affinity_terms(size: usize) -> Vec<Object> {
    let workload = app(0);
    let terms = numbered(size, |key| {
        workload.own_pods_term(json!({"topologyKey": key}))
    });
    let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": terms});
    let affinity = json!({"podAffinity": required, "podAntiAffinity": required});
    with_nodes(workload.pod(json!({"affinity": affinity})))
}

fn spread_constraints(size: usize) -> Vec<Object> {
    let workload = app(0);
    let constraints = numbered(size, |key| {
        let limit = json!({"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"});
        workload.own_pods_term(limit)
    });
    with_nodes(workload.pod(json!({"topologySpreadConstraints": constraints})))
}
