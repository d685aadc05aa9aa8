//! A real quorum: etcd as three Deployments. Load its image with `lab.load_program("etcd", "etcd")`.

use super::{APP, Object, deployment, json, object};

pub const ETCD_MEMBERS: [usize; 3] = [1, 2, 3];

pub fn etcd_service(member: usize) -> Object {
    let name = format!("etcd-{member}");
    object("v1", "Service", &name).spec(json!({
        "clusterIP": format!("10.96.0.10{member}"),
        "publishNotReadyAddresses": true,
        "selector": {"app": name},
        "ports": [{"port": 2380}],
    }))
}

/// It has the label `group: etcd`, and keeps its data in a folder of its own under `host_path`.
pub fn etcd_member(member: usize, host_path: &str) -> Object {
    let name = format!("etcd-{member}");
    let peer = |member: usize| format!("http://10.96.0.10{member}:2380");
    let cluster = ETCD_MEMBERS.map(|member| format!("etcd-{member}={}", peer(member)));
    let args = [
        format!("--name={name}"),
        "--data-dir=/data".into(),
        "--unsafe-no-fsync".into(),
        "--listen-peer-urls=http://0.0.0.0:2380".into(),
        "--listen-client-urls=http://0.0.0.0:2379".into(),
        "--advertise-client-urls=http://127.0.0.1:2379".into(),
        format!("--initial-advertise-peer-urls={}", peer(member)),
        format!("--initial-cluster={}", cluster.join(",")),
    ];
    // A member turns Ready once it is in a quorum. After that, a slow election must not count as its loss.
    let health = json!({"tcpSocket": null, "httpGet": {"path": "/health", "port": 2379}, "timeoutSeconds": 5, "failureThreshold": 600});
    deployment(&name)
        .recreate()
        .exempt("single-replica-recreate")
        .label("group", "etcd")
        .pod_metadata(json!({"labels": {"group": "etcd"}}))
        .pod(json!({
            // A member takes a moment to come back, as one with real data does.
            "initContainers": [{"name": "wait", "image": APP, "command": ["sleep", "3"]}],
            "securityContext": {"runAsUser": 0},
            "volumes": [{"name": "data", "hostPath": {"path": format!("{host_path}/{name}")}}],
        }))
        .container(json!({
            "image": "lab.invalid/etcd:1",
            "args": args,
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
            "readinessProbe": health,
        }))
}
