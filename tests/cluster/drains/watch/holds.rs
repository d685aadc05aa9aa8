//! One drain that everything holds at once.

use super::{app, drain, find, holds_now, run_first_command, wait_for_hold, wait_until_finished};
use crate::harness::*;
use test_support::lines::Lines;

/// A namespace, words of the cause, whether it clears by itself, and kubectl's verb in the first command.
const EXPECTED: [(&str, &str, bool, &str); 12] = [
    ("never-opens", "even with every pod Ready", false, "scale"),
    (
        "no-secret",
        "CreateContainerConfigError; Secret no-secret/db does not exist",
        false,
        "patch",
    ),
    ("overlap", "first and second overlap", false, "delete"),
    ("finalizer", "finalizer example.com/keep", false, "patch"),
    ("grace", "grace period of 20m", true, "delete"),
    ("volume", "disk is busy", false, "patch"),
    (
        "hook-down",
        "hook-down/hook is scaled to zero",
        false,
        "delete",
    ),
    ("hook-refuses", "probably refuses", false, "delete"),
    (
        "operator",
        "its only instance has no replica to hand over to",
        false,
        "delete",
    ),
    ("replaced-first", "[eviction-gap]", true, "annotate"),
    ("paced", "[hasty-drain]", true, "annotate"),
    ("dead-node", "node node3 is not Ready", false, "delete"),
];

fn movable() -> Object {
    app("web", &["node1", "node2"])
}

/// Its first pods start, and no later one does once its Secret is deleted.
fn needing_secret(workload: Object) -> Vec<Object> {
    let workload = workload.container(json!({"envFrom": [{"secretRef": {"name": "db"}}]}));
    vec![object("v1", "Secret", "db"), workload]
}

fn one_at_a_time(name: &str) -> Object {
    budget(name, "web", json!({"maxUnavailable": 1}))
}

/// Its pods do not speak TLS, so it fails each call even while they are Ready.
fn eviction_webhook(namespace: &str, replicas: u32) -> Vec<Object> {
    let entry = json!({
        "rules": [eviction_rule()],
        "clientConfig": {"service": {"namespace": namespace, "name": "hook"}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
    });
    let server = app("hook", &["node2"])
        .replicas(replicas)
        .pod(json!({"nodeName": "node2"}));
    vec![
        movable(),
        server,
        service("hook"),
        pod_webhook(namespace, entry),
    ]
}

fn manifests() -> Vec<(&'static str, Vec<Object>)> {
    let sleeps = json!({"lifecycle": {"preStop": {"exec": {"command": ["sleep", "1200"]}}}});
    let controller = movable().label("keelhold.dev/controller", "true");
    let no_secret = [
        needing_secret(movable().replicas(2)),
        vec![one_at_a_time("web")],
    ];
    vec![
        (
            "slow",
            vec![movable().replicas(2).ready_after(15), one_at_a_time("web")],
        ),
        (
            "never-opens",
            vec![movable(), budget("web", "web", json!({"minAvailable": 1}))],
        ),
        ("no-secret", no_secret.concat()),
        (
            "overlap",
            vec![movable(), one_at_a_time("first"), one_at_a_time("second")],
        ),
        ("finalizer", vec![movable()]),
        (
            "grace",
            vec![
                movable()
                    .container(sleeps)
                    .pod(json!({"terminationGracePeriodSeconds": 1200})),
            ],
        ),
        ("hook-down", eviction_webhook("hook-down", 0)),
        ("hook-refuses", eviction_webhook("hook-refuses", 1)),
        ("replaced-first", needing_secret(controller)),
        ("paced", needing_secret(movable().replicas(2))),
        (
            "annotated",
            vec![
                movable()
                    .pod_metadata(json!({"annotations": {"karpenter.sh/do-not-disrupt": "true"}})),
            ],
        ),
    ]
}

/// What CloudNativePG makes for a database of one instance.
fn add_database(lab: &Lab) {
    lab.add_crds("cloudnative-pg-crd.yaml");
    let ns = lab.namespace("operator");
    let cluster =
        object("postgresql.cnpg.io/v1", "Cluster", "orders").spec(json!({"instances": 1}));
    let cluster = ns.send("apply -o json", &cluster).exits_with(0).json();
    let primary = object("v1", "Pod", "orders-1")
        .with(deployment("orders").on_node("node1").0["spec"]["template"].take())
        .label("cnpg.io/instanceRole", "primary");
    let budget = budget("orders-primary", "orders", json!({"minAvailable": 1}));
    ns.run(&[primary.owned_by(&cluster), budget.owned_by(&cluster)]);
    ns.kubectl("wait pod/orders-1 --for condition=Ready --timeout 4m")
        .succeeds();
}

/// The lab has no storage driver, so this plays one that fails.
fn add_stuck_volume(lab: &Lab) {
    let ns = lab.namespace("volume");
    let size = json!({"storage": "1Gi"});
    let volume = object("v1", "PersistentVolume", "disk").spec(
        json!({"capacity": size, "accessModes": ["ReadWriteOnce"], "csi": {"driver": "disks.example.com", "volumeHandle": "1"}}),
    );
    let claim = object("v1", "PersistentVolumeClaim", "data")
        .spec(json!({"volumeName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": size}}));
    let attachment = object("storage.k8s.io/v1", "VolumeAttachment", "disk")
        .metadata(json!({"finalizers": ["external-attacher/disks-example-com"]}))
        .spec(json!({"attacher": "disks.example.com", "nodeName": "node1", "source": {"persistentVolumeName": "disk"}}));
    ns.run(&[volume, claim, attachment]);
    let error = json!({"status": {"attached": true, "detachError": {"message": "disk is busy"}}});
    ns.kubectl(&format!(
        "patch volumeattachment disk --subresource status --type merge -p '{error}'"
    ))
    .succeeds();
    ns.kubectl("delete volumeattachment disk --wait=false")
        .succeeds();
}

fn set_up(lab: &Lab) {
    // A node takes most of a minute to be missed, so it dies first.
    lab.namespace("dead-node")
        .run(&[app("web", &["node3", "node2"])]);
    lab.control(&["cut", "node3"]);
    lab.install(r#"--set mode=audit,drains.enabled=true,replicaCount=1 --set 'nodeSelector.kubernetes\.io/hostname=node2'"#);
    lab.sh("kubectl cordon node2").succeeds();
    let mut started = Vec::new();
    for (name, objects) in manifests() {
        let ns = lab.namespace(name);
        ns.apply(&list(&objects)).succeeds();
        started.push((ns, objects));
    }
    add_database(lab);
    add_stuck_volume(lab);
    for (ns, objects) in &started {
        ns.wait_until_settled(objects);
    }
    lab.sh(r#"set -e
        kubectl label namespace replaced-first paced keelhold.dev/mode=enforce
        kubectl delete secrets -A --field-selector metadata.name=db
        kubectl patch -n finalizer $(kubectl get pods -n finalizer -o name) -p '{"metadata": {"finalizers": ["example.com/keep"]}}'
        kubectl uncordon node2
        kubectl cordon node1"#)
        .succeeds();
}

pub fn each_is_freed(lab: &Lab) {
    set_up(lab);
    let karpenter = "--upgrader karpenter";
    run_first_command(
        lab,
        &wait_for_hold(lab, karpenter, "annotated", "does not disturb"),
        "annotate",
    );
    assert_eq!(find(&holds_now(lab, karpenter), "annotated", ""), None);

    let mut lines = Lines::of(&mut lab.command("exec keelhold watch"));
    lines.wait_for("node1: held");
    let drains = ["node1", "node3"].map(|node| drain(lab, node, ""));
    let slow = lines.wait_for("-> pod slow/");
    assert!(
        slow.contains("is still starting") && !slow.contains("will not clear"),
        "{slow}"
    );
    drop(lines);
    let holds = wait_for("everything holds the drains", || {
        let holds = holds_now(lab, "");
        let is_missing =
            |(namespace, cause, ..): &(&str, &str, _, _)| find(&holds, namespace, cause).is_none();
        let missing: Vec<_> = EXPECTED.into_iter().filter(is_missing).collect();
        println!("not held yet: {missing:?}");
        missing.is_empty().then_some(holds)
    });
    for (namespace, cause, clears, verb) in EXPECTED {
        let hold = find(&holds, namespace, cause).unwrap();
        assert_eq!(hold["clears"], clears, "{hold}");
        run_first_command(lab, hold, verb);
    }
    drains.into_iter().for_each(wait_until_finished);
    assert_eq!(
        lab.sh("kubectl get volumeattachments -o name").succeeds(),
        ""
    );

    lab.control(&["mend", "node3"]);
    lab.sh(
        "kubectl delete validatingwebhookconfigurations hook-down hook-refuses && \
            kubectl delete deployments,pdb -A --field-selector metadata.namespace!=keelhold && \
            kubectl delete pods -n grace --all --force",
    )
    .succeeds();
}
