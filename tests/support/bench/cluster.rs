//! A large cluster in which everything runs. Keelhold is installed with `--drains`, and one workload in eleven is a controller.

use crate::objects::{Object, budget, object, pod_webhook, service, workload};
use crate::saved::{ZONE, node, requests, running};
use serde_json::json;

/// Two of them belong to DaemonSets.
pub const PODS_PER_NODE: usize = 30;
/// The sizes of the workloads, in turn.
const REPLICAS: [usize; 7] = [1, 2, 3, 3, 5, 6, 8];

/// Most have a budget, and many a rule that depends on where other pods are.
fn generated(index: usize, nodes: &[&str]) -> Vec<Object> {
    let name = format!("app-{index}");
    let kind = if index.is_multiple_of(10) {
        "StatefulSet"
    } else {
        "Deployment"
    };
    let namespace = json!({"namespace": format!("team-{}", index % 200)});
    // Every size, kind and shape has its controllers, since 11 divides none of their periods.
    let is_controller = index.is_multiple_of(11);
    let mut shape = workload(kind, &name)
        .label("keelhold.dev/controller", &is_controller.to_string())
        .metadata(namespace.clone())
        .container(requests(["50m", "100m", "200m"][index % 3]))
        .pod(json!({"nodeSelector": {"kubernetes.io/os": "linux"}}));
    shape = match index % 4 {
        0 => shape.anti_affinity(json!({})),
        1 => shape.spread(json!({"topologyKey": ZONE})),
        _ => shape,
    };
    let mut objects = running(shape, nodes);
    if nodes.len() > 1 && !index.is_multiple_of(5) {
        objects.push(budget(&name, &name, json!({"maxUnavailable": 1})).metadata(namespace));
    }
    objects
}

fn keelhold(nodes: &[&str]) -> Vec<Object> {
    let namespace = json!({"namespace": "keelhold"});
    let labels = json!({"labels": {"app.kubernetes.io/name": "keelhold"}});
    let deployment = workload("Deployment", "keelhold")
        .metadata(namespace.clone())
        .pod_metadata(labels.clone())
        .args(&["serve", "--drains", "--lease-release"]);
    let entry = json!({
        "name": "evictions.keelhold.dev",
        "failurePolicy": "Ignore",
        "clientConfig": {"service": namespace},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods/eviction"]}],
    });
    let mut objects = running(deployment, nodes);
    objects.extend([
        service("keelhold").metadata(namespace.clone()),
        budget("keelhold", "keelhold", json!({"maxUnavailable": 1})).metadata(namespace),
        pod_webhook("keelhold", entry).metadata(labels),
    ]);
    objects
}

/// Hands over a cluster whose CPUs are about five sixths requested.
pub fn generate(node_count: usize, mut take: impl FnMut(Object)) {
    let names: Vec<String> = (0..node_count)
        .map(|index| format!("node-{index:04}"))
        .collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    for (index, name) in names.iter().enumerate() {
        take(node(name, &format!("zone-{}", index % 3)).label("kubernetes.io/os", "linux"));
    }
    for name in ["network", "logs"] {
        running(
            workload("DaemonSet", name).metadata(json!({"namespace": "system"})),
            &names,
        )
        .into_iter()
        .for_each(&mut take);
    }
    keelhold(&names[..2]).into_iter().for_each(&mut take);
    for team in 0..200 {
        let quota =
            object("v1", "ResourceQuota", "team").spec(json!({"hard": {"requests.cpu": "1000"}}));
        take(quota.metadata(json!({"namespace": format!("team-{team}")})));
    }
    let mut places = names
        .iter()
        .copied()
        .cycle()
        .take(node_count * (PODS_PER_NODE - 2));
    for index in 0.. {
        let nodes: Vec<&str> = places
            .by_ref()
            .take(REPLICAS[index % REPLICAS.len()])
            .collect();
        if nodes.is_empty() {
            return;
        }
        generated(index, &nodes).into_iter().for_each(&mut take);
    }
}
