//! Writes a cluster as each tool would. Objects that state no namespace are in `default`, the only one collected.

use super::*;
use keelhold::internals::model::Source;

/// Logs may hold what looks like objects, and need not end their last line.
const LOG: &str = "\
==== START logs for container main of pod default/web-r1-0 ====
~ started
{\"kind\": \"PodList\", \"items\": [
---
kind: Node
==== END logs for container other of pod default/other ====
no line end==== END logs for container main of pod default/web-r1-0 ====
";
const NOT_AN_OBJECT: &str = "{\"status\": \"success\", \"kind\": ";

const CLUSTER_INFO: [(&str, &str); 7] = [
    ("events", "Event"),
    ("replication-controllers", "ReplicationController"),
    ("services", "Service"),
    ("daemonsets", "DaemonSet"),
    ("deployments", "Deployment"),
    ("replicasets", "ReplicaSet"),
    ("pods", "Pod"),
];

pub fn with_account(workload: Object, account: &str) -> Object {
    workload.pod(json!({"serviceAccountName": account}))
}

fn source_of(kind: &str) -> Option<Source> {
    Source::rehearsed().find(|source| source.kind() == kind)
}

fn is_namespaced(kind: &str) -> bool {
    source_of(kind).is_none_or(Source::is_namespaced)
}

fn objects_of(saved: &Saved, kind: &str) -> Vec<Value> {
    let objects = saved.0.iter().filter(|object| object.0["kind"] == kind);
    let stored = |object: &Object| {
        let mut object = object.0.clone();
        if is_namespaced(kind) && object["metadata"]["namespace"].is_null() {
            object["metadata"]["namespace"] = "default".into();
        }
        object
    };
    objects.map(stored).collect()
}

/// As the API server gives it: its items state no type, and Go writes none as `null`.
pub fn typed_list(saved: &Saved, kind: &str, namespace: &str) -> Value {
    let mut items = objects_of(saved, kind);
    items.retain(|item| namespace.is_empty() || item["metadata"]["namespace"] == namespace);
    for item in &mut items {
        let fields = item.as_object_mut().unwrap();
        fields.remove("apiVersion");
        fields.remove("kind");
    }
    let api_version = source_of(kind).map_or("v1", |source| source.names().0);
    let items = (!items.is_empty()).then_some(items);
    json!({"apiVersion": api_version, "kind": format!("{kind}List"), "items": items})
}

/// With the kind first.
pub fn as_json(list: &Value) -> String {
    let (kind, api_version, items) = (&list["kind"], &list["apiVersion"], &list["items"]);
    format!("{{\n  \"kind\": {kind},\n  \"apiVersion\": {api_version},\n  \"items\": {items}\n}}\n")
}

/// With the keys in order, so that a list's kind follows its items.
pub fn as_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).unwrap()
}

fn printed(list: &Value, format: &str) -> String {
    match format {
        "json" => as_json(list),
        _ => as_yaml(list),
    }
}

pub fn cluster_info(saved: &Saved, format: &str) -> String {
    let mut text = printed(&typed_list(saved, "Node", ""), format);
    for (_, kind) in CLUSTER_INFO {
        text += if format == "yaml" { "---\n" } else { "" };
        text += &printed(&typed_list(saved, kind, "default"), format);
    }
    text + LOG + "Cluster info dumped to standard output\n"
}

pub fn write_cluster_info(folder: &Folder, top: &str, saved: &Saved, format: &str) {
    let nodes = printed(&typed_list(saved, "Node", ""), format);
    folder.write(&format!("{top}/nodes.{format}"), &nodes);
    for (name, kind) in CLUSTER_INFO {
        let list = printed(&typed_list(saved, kind, "default"), format);
        folder.write(&format!("{top}/default/{name}.{format}"), &list);
    }
    folder.write(&format!("{top}/default/web-r1-0/logs.txt"), LOG);
}

/// It lists the common types of a namespace, and saves every object by itself as well.
pub fn write_must_gather(folder: &Folder, top: &str, saved: &Saved) {
    const LISTED: [&str; 9] = [
        "Pod",
        "Service",
        "ConfigMap",
        "PersistentVolumeClaim",
        "Deployment",
        "StatefulSet",
        "DaemonSet",
        "ReplicaSet",
        "PodDisruptionBudget",
    ];
    let write = |path: &str, text: &str| folder.write(&format!("{top}/image/{path}"), text);
    folder.write(&format!("{top}/timestamp"), "");
    write("timestamp", "");
    write("monitoring/alertmanager/status.json", NOT_AN_OBJECT);
    write("static-pods/kube-apiserver/termination.log.gz", "\u{1f}");
    write("aggregated-discovery-api.yaml", "kind: APIVersions\n");
    for source in Source::rehearsed() {
        let (api_version, kind, plural) = source.names();
        let group = api_version.split_once('/').map_or("core", |(name, _)| name);
        if LISTED.contains(&kind) {
            let list = as_yaml(&typed_list(saved, kind, "default"));
            write(&format!("namespaces/default/{group}/{plural}.yaml"), &list);
        }
        for object in objects_of(saved, kind) {
            let name = object["metadata"]["name"].as_str().unwrap();
            let place = match (kind, object["metadata"]["namespace"].as_str()) {
                ("Namespace", _) => format!("namespaces/{name}"),
                ("Pod", Some("default")) => format!("namespaces/default/pods/{name}"),
                ("Pod", _) => continue,
                (_, Some(namespace)) => format!("namespaces/{namespace}/{group}/{plural}"),
                (_, None) => format!("cluster-scoped-resources/{group}/{plural}"),
            };
            write(&format!("{place}/{name}.yaml"), &as_yaml(&object));
        }
    }
}

pub fn write_bundle(folder: &Folder, top: &str, saved: &Saved) {
    const LISTED: [(&str, &str); 24] = [
        ("nodes", "Node"),
        ("namespaces", "Namespace"),
        ("pvs", "PersistentVolume"),
        ("priorityclasses", "PriorityClass"),
        ("clusterroles", "ClusterRole"),
        ("clusterrolebindings", "ClusterRoleBinding"),
        (
            "mutating-webhook-configurations",
            "MutatingWebhookConfiguration",
        ),
        (
            "validating-webhook-configurations",
            "ValidatingWebhookConfiguration",
        ),
        ("pods", "Pod"),
        ("pod-disruption-budgets", "PodDisruptionBudget"),
        ("services", "Service"),
        ("deployments", "Deployment"),
        ("statefulsets", "StatefulSet"),
        ("daemonsets", "DaemonSet"),
        ("replicasets", "ReplicaSet"),
        ("jobs", "Job"),
        ("resource-quota", "ResourceQuota"),
        ("limitranges", "LimitRange"),
        ("pvcs", "PersistentVolumeClaim"),
        ("roles", "Role"),
        ("rolebindings", "RoleBinding"),
        ("serviceaccounts", "ServiceAccount"),
        ("leases", "Lease"),
        ("configmaps", "ConfigMap"),
    ];
    let write = |path: &str, text: &str| folder.write(&format!("{top}/{path}"), text);
    for (name, kind) in LISTED {
        let (file, namespace) = match is_namespaced(kind) {
            true => (format!("{name}/default"), "default"),
            false => (name.to_string(), ""),
        };
        let list = as_json(&typed_list(saved, kind, namespace));
        write(&format!("cluster-resources/{file}.json"), &list);
    }
    write("version.yaml", "kind: SupportBundle\n");
    write("node-metrics/nodes.json", NOT_AN_OBJECT);
    write("cluster-resources/groups.json", r#"[{"name": "apps"}]"#);
    write("cluster-resources/ingress-errors.json", r#"["forbidden"]"#);
    write(
        "cluster-resources/custom-resources/custom-resources-errors.json",
        r#"{"widgets.example.com": "forbidden"}"#,
    );
    write(
        "cluster-resources/custom-resources/widgets.example.com/default.yaml",
        "- apiVersion: example.com/v1\n  kind: Widget\n  metadata: {name: one}\n  spec:\n    ip: ***HIDDEN***\n",
    );
}
