//! How to get past a field that cannot change.

/// Remaking an object must not cost its pods or its data.
pub fn against_immutable(kind: &str, name: &str, path: &str) -> String {
    let orphan = format!(
        "delete {kind} {name} with --cascade=orphan, which keeps its pods running, and apply again"
    );
    let otherwise = match (kind, path) {
        ("StatefulSet" | "DaemonSet" | "ReplicaSet", "spec.selector") => {
            format!("give its pods the new labels, {orphan}")
        }
        ("StatefulSet", "spec.volumeClaimTemplates") => {
            format!("{orphan}; the claims that exist stay as they are")
        }
        ("StatefulSet", _) => orphan,
        ("Deployment", _) => format!("{orphan}; delete its old ReplicaSet once the new pods are Ready"),
        ("PersistentVolumeClaim", _) => {
            "copy the data to a claim of another name, since deleting this one may delete its volume".into()
        }
        _ => format!("delete the {kind} and create it anew"),
    };
    format!("Leave {path} as it is, or {otherwise}")
}
