//! Manifests of the size and shape of real storage controllers.

use crate::objects::{Object, budget, deployment, object};
use serde_json::{Value, json};

fn container(name: &str, image: &str, args: &[&str]) -> Value {
    let common = ["--v=2", "--csi-address=$(ADDRESS)", "--timeout=60s"];
    json!({
        "name": name,
        "image": image,
        "args": ([&common[..], args].concat()),
        "env": [{"name": "ADDRESS", "value": "/var/lib/csi/sockets/csi.sock"}, {"name": "POD_NAMESPACE", "valueFrom": {"fieldRef": {"fieldPath": "metadata.namespace"}}}],
        "resources": {"requests": {"cpu": "10m", "memory": "40Mi"}, "limits": {"memory": "256Mi"}},
        "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true},
        "volumeMounts": [{"name": "socket", "mountPath": "/var/lib/csi/sockets"}],
    })
}

/// A CSI controller with a driver and up to four electing sidecars.
pub fn csi_controller(name: &str, sidecars: usize) -> Object {
    let mut driver = container(
        "driver",
        "example.com/storage/driver:v1.4.0",
        &["--mode=controller"],
    );
    driver["ports"] = json!([{"name": "health", "containerPort": 9808}]);
    driver["readinessProbe"] = json!({"httpGet": {"path": "/healthz", "port": "health"}});
    let sidecar = |name: &&str| {
        container(
            name,
            &format!("registry.k8s.io/sig-storage/{name}:v5.0.1"),
            // Without a retry period Keelhold would add one, which it does once in a workload's life.
            &["--leader-election", "--leader-election-retry-period=1s"],
        )
    };
    let containers: Vec<Value> = [driver]
        .into_iter()
        .chain(
            [
                "csi-provisioner",
                "csi-attacher",
                "csi-resizer",
                "csi-snapshotter",
            ]
            .iter()
            .take(sidecars)
            .map(sidecar),
        )
        .collect();
    let labels = json!({"app.kubernetes.io/name": name, "app.kubernetes.io/component": "controller", "app.kubernetes.io/version": "1.4.0"});
    let tolerations = json!([{"key": "CriticalAddonsOnly", "operator": "Exists"}]);
    (deployment(name).metadata(json!({"labels": labels})).pod_metadata(json!({"labels": labels})))
        .pod(json!({"containers": containers, "tolerations": tolerations, "nodeSelector": {"kubernetes.io/os": "linux"}, "volumes": [{"name": "socket", "emptyDir": {}}]}))
}

/// One of three shapes, as `finish` leaves it. Every second one has two replicas and a budget.
pub fn numbered_controller(number: usize, finish: fn(Object) -> Object) -> Vec<Object> {
    let name = format!("controller-{number}");
    let workload = csi_controller(&name, number % 3);
    if number.is_multiple_of(2) {
        return vec![finish(workload)];
    }
    vec![
        finish(workload.replicas(2)),
        budget(&name, &name, json!({"maxUnavailable": 1})),
    ]
}

/// A worker in one of three zones, with the labels that a cloud gives it.
pub fn node(number: usize) -> Object {
    let name = format!("node-{number}");
    let labels = json!({
        "beta.kubernetes.io/arch": "amd64",
        "beta.kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "large",
        "topology.kubernetes.io/region": "north",
        "topology.kubernetes.io/zone": format!("north-{}", number % 3),
    });
    let status = json!({"allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"}, "conditions": [{"type": "Ready", "status": "True"}]});
    object("v1", "Node", &name)
        .metadata(json!({"labels": labels}))
        .with(json!({"status": status}))
}
