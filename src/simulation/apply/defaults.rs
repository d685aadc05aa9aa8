//! Which values of a pod template, or of a claim's, the API server stores just as it does a field that is left out.
//!
//! Those are its defaults, and the zero of a field that is no pointer in Kubernetes' own types. Nearly every
//! optional boolean, number and object is a pointer, so there `false`, `0` and `{}` are changes.

use crate::model::Image;
use serde_json::{Map, Value};

/// Their keys are the user's, and an entry counts whatever its value.
const MAPS: [&str; 9] = [
    "annotations",
    "labels",
    "limits",
    "matchLabels",
    "nodeSelector",
    "options",
    "overhead",
    "requests",
    "volumeAttributes",
];

/// Whether the value is the very one that a field has if it is left out. `parent` is the field that holds it.
pub fn has_default_value(parent: &str, field: &str, value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(is_set) => !is_set && is_false_by_default(parent, field),
        Value::Number(number) => number
            .as_i64()
            .is_some_and(|number| default_numbers(parent, field).contains(&number)),
        Value::String(text) => !is_map(parent, field) && is_default_text(parent, field, text),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => {
            let is_default = |(inner, value): (&String, _)| has_default_value(field, inner, value);
            is_always_there(parent, field) && fields.iter().all(is_default)
        }
    }
}

/// The same, and also for the defaults that the API server takes from the other fields of `object`.
pub fn is_implied(object: &Map<String, Value>, parent: &str, field: &str, value: &Value) -> bool {
    let text = |field: &str| object.get(field).and_then(Value::as_str).unwrap_or("");
    let derived = match (parent, field) {
        ("containers" | "initContainers", "imagePullPolicy") => pull_policy_of(text("image")),
        ("image", "pullPolicy") => pull_policy_of(text("reference")),
        ("spec", "serviceAccount") => text("serviceAccountName"),
        ("spec", "serviceAccountName") => text("serviceAccount"),
        _ => return has_default_value(parent, field, value),
    };
    value == derived || has_default_value(parent, field, value)
}

fn pull_policy_of(image: &str) -> &'static str {
    match Image::parse(image).tag {
        Some("latest") => "Always",
        None if !image.contains('@') => "Always",
        _ => "IfNotPresent",
    }
}

/// Whether `field` is a key in a map. The options of `dnsConfig` are a list, though.
fn is_map(parent: &str, field: &str) -> bool {
    MAPS.contains(&parent) && (parent, field) != ("options", "name")
}

fn is_false_by_default(parent: &str, field: &str) -> bool {
    match field {
        "readOnly" => parent != "csi",
        "hostIPC" | "hostNetwork" | "hostPID" | "stdin" | "stdinOnce" | "tty" => true,
        "chapAuthDiscovery" | "chapAuthSession" | "sslEnabled" => true,
        _ => false,
    }
}

fn default_numbers(parent: &str, field: &str) -> &'static [i64] {
    match (parent, field) {
        ("spec", "terminationGracePeriodSeconds") => &[30],
        (_, "timeoutSeconds" | "successThreshold") => &[0, 1],
        (_, "periodSeconds") => &[0, 10],
        (_, "failureThreshold") => &[0, 3],
        (_, "defaultMode") => &[0o644],
        (_, "expirationSeconds") => &[3600],
        (_, "initialDelaySeconds" | "hostPort" | "partition" | "divisor") => &[0],
        _ => &[],
    }
}

fn is_default_text(parent: &str, field: &str, text: &str) -> bool {
    let default = match (parent, field) {
        (_, "runtimeClassName" | "storageClassName" | "volumeAttributesClassName")
        | (_, "hostnameOverride" | "localhostProfile" | "apiGroup")
        | ("csi", "fsType")
        | ("windowsOptions", _) => return false,
        ("spec", "dnsPolicy") => "ClusterFirst",
        ("spec", "restartPolicy") => "Always",
        ("spec", "schedulerName") => "default-scheduler",
        ("spec", "volumeMode") => "Filesystem",
        (_, "terminationMessagePath") => "/dev/termination-log",
        (_, "terminationMessagePolicy") => "File",
        ("ports", "protocol") => "TCP",
        ("httpGet", "scheme") => "HTTP",
        ("httpGet", "path") => "/",
        ("resourceFieldRef", "divisor") => "0",
        ("fieldRef" | "volumeClaimTemplates", "apiVersion") => "v1",
        ("volumeClaimTemplates", "kind") => "PersistentVolumeClaim",
        ("status", "phase") => "Pending",
        ("iscsi", "iscsiInterface") => "default",
        ("azureDisk", "cachingMode") => "ReadWrite",
        ("azureDisk", "fsType") => "ext4",
        ("azureDisk", "kind") => "Shared",
        _ => "",
    };
    text.is_empty() || text == default
}

/// Whether an empty object is the same as none.
fn is_always_there(parent: &str, field: &str) -> bool {
    match (parent, field) {
        // The API server fills these in: the second for a volume with no source.
        ("spec", "securityContext") | ("volumes", "emptyDir") => true,
        // Only a snapshot of an earlier release has an empty one.
        (_, "valueFrom") => true,
        // A pod's own.
        ("spec", "resources") => false,
        (_, "metadata" | "resources" | "spec" | "status") => true,
        _ => MAPS.contains(&field),
    }
}
