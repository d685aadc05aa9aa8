//! What the API server's own validation refuses: fields that cannot change, and some that contradict.

use super::Manifest;
use super::difference::{Rolls, differs};
use crate::kubernetes::{Obstacle, against_immutable};
use crate::model::{Kind, Quantity, Source, Strategy};
use crate::store::Cluster;
use serde_json::{Value, json};

/// The fields of each kind that cannot be changed once it exists, as JSON pointers.
fn immutable_fields(kind: &str) -> &'static [&'static str] {
    match kind {
        "Deployment" | "DaemonSet" | "ReplicaSet" => &["/spec/selector"],
        "StatefulSet" => &[
            "/spec/selector",
            "/spec/serviceName",
            "/spec/podManagementPolicy",
            "/spec/volumeClaimTemplates",
        ],
        "Job" => &["/spec/template/spec"],
        "Service" => &["/spec/clusterIP"],
        "PersistentVolumeClaim" => &[
            "/spec/accessModes",
            "/spec/storageClassName",
            "/spec/volumeName",
        ],
        "PriorityClass" => &["/value"],
        "RoleBinding" | "ClusterRoleBinding" => &["/roleRef/kind", "/roleRef/name"],
        _ => &[],
    }
}

/// The cluster assigns these, so a manifest that leaves them out does not change them.
const ASSIGNED: [&str; 3] = ["clusterIP", "storageClassName", "volumeName"];

pub fn keep_assigned_fields(manifest: &mut Manifest, live: &Value) {
    let Some(spec) = manifest.json.get_mut("spec").and_then(Value::as_object_mut) else {
        return;
    };
    for field in ASSIGNED {
        if let Some(value) = live["spec"].get(field) {
            spec.insert(field.into(), value.clone());
        }
    }
}

pub fn by_api_server(
    cluster: &Cluster,
    manifest: &Manifest,
    live: Option<&Value>,
) -> Option<Obstacle> {
    let namespace = &manifest.namespace;
    if !namespace.is_empty()
        && cluster.has_all(Source::Namespaces)
        && cluster.inventory.namespace(namespace).is_none()
    {
        return Some(Obstacle {
            cause: format!("the namespace {namespace} does not exist"),
            help: format!("Create the namespace {namespace} first"),
        });
    }
    let changed = live
        .and_then(|live| changed_field(manifest, live).or_else(|| shrunk_claim(manifest, live)));
    changed.or_else(|| contradiction(manifest))
}

/// Why it cannot be told whether the API server refuses a manifest.
pub fn doubt(cluster: &Cluster, manifest: &Manifest, live: Option<&Value>) -> Option<String> {
    let Some(live) = live else {
        let can_be_refused = !immutable_fields(manifest.object_type.kind()).is_empty();
        return cluster
            .why_unread(manifest.object_type)
            .filter(|_| can_be_refused);
    };
    let (path, _) = immutable_change(manifest, live, Rolls::Maybe)?;
    Some(format!(
        "{path} is immutable, and the snapshot does not hold enough of it to tell whether the manifest changes it"
    ))
}

/// The path of the first immutable field whose change is this certain, and that change in words.
fn immutable_change(
    manifest: &Manifest,
    live: &Value,
    certainty: Rolls,
) -> Option<(String, String)> {
    let mut pointers = immutable_fields(manifest.object_type.kind()).iter();
    pointers.find_map(|pointer| {
        let field = pointer.rsplit('/').next().unwrap_or_default();
        let default = match field {
            "podManagementPolicy" => json!("OrderedReady"),
            _ => Value::Null,
        };
        let stated = manifest.json.pointer(pointer).unwrap_or(&default);
        let stored = live.pointer(pointer).unwrap_or(&default);
        let is_left_to_cluster =
            ASSIGNED.contains(&field) && (stated.is_null() || stated == "" || stored.is_null());
        (!is_left_to_cluster && differs(field, stated, stored) == certainty).then(|| {
            let path = pointer[1..].replace('/', ".");
            (path, format!(" from {stored} to {stated}"))
        })
    })
}

fn changed_field(manifest: &Manifest, live: &Value) -> Option<Obstacle> {
    let (path, mut values) = immutable_change(manifest, live, Rolls::Yes)?;
    // A pod template may hold credentials.
    if values.len() > 200 || path.starts_with("spec.template") {
        values.clear();
    }
    Some(Obstacle {
        cause: format!("{path} is immutable, and the manifest changes it{values}"),
        help: against_immutable(manifest.object_type.kind(), &manifest.name, &path),
    })
}

fn shrunk_claim(manifest: &Manifest, live: &Value) -> Option<Obstacle> {
    let size =
        |claim: &Value| Quantity::from_json(claim.pointer("/spec/resources/requests/storage")?);
    let (stated, stored) = (size(&manifest.json)?, size(live)?);
    (stated < stored).then(|| Obstacle {
        cause: format!(
            "a claim cannot shrink from {} to {}",
            stored.text("storage"),
            stated.text("storage")
        ),
        help: format!("Request at least {}", stored.text("storage")),
    })
}

fn contradiction(manifest: &Manifest) -> Option<Obstacle> {
    let workload = manifest.workload()?;
    let refusal = |cause: String, help: &str| {
        Some(Obstacle {
            cause,
            help: help.into(),
        })
    };
    if workload.selector.is_empty() || !workload.selector.matches(&workload.pod.labels) {
        let cause = format!(
            "its selector `{}` does not match its template's labels",
            workload.selector.to_query()
        );
        return refusal(
            cause,
            "Give the template the labels that spec.selector asks for",
        );
    }
    match workload.strategy {
        Strategy::Rolling {
            max_surge,
            max_unavailable,
            ..
        } => {
            if max_surge.is_zero() && max_unavailable.is_zero() {
                return refusal(
                    "maxSurge and maxUnavailable are both 0".into(),
                    "Set one of them to 1",
                );
            }
            if workload.kind == Kind::DaemonSet
                && !max_surge.is_zero()
                && !max_unavailable.is_zero()
            {
                let cause = format!(
                    "a DaemonSet cannot have both maxSurge {max_surge} and maxUnavailable {max_unavailable}"
                );
                return refusal(cause, "Set one of them to 0");
            }
        }
        Strategy::Recreate if !manifest.json["spec"]["strategy"]["rollingUpdate"].is_null() => {
            return refusal(
                "strategy Recreate comes with rollingUpdate".into(),
                "Remove spec.strategy.rollingUpdate",
            );
        }
        Strategy::Recreate | Strategy::OnDelete => {}
    }
    for container in &workload.pod.placement.demand.containers {
        let resources = &container.resources;
        for (resource, limit) in resources.limits.iter() {
            let request = resources.requests.amount(resource);
            if request > limit {
                let (request, limit) = (request.text(resource), limit.text(resource));
                let cause = format!(
                    "container {} requests {request} of {resource}, over its limit of {limit}",
                    container.name
                );
                return refusal(cause, "Raise the limit, or lower the request");
            }
        }
    }
    None
}
