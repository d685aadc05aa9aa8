//! Takes out of an object what a snapshot must not hold, and the bulk that no rehearsal reads.

use super::ObjectType;
use crate::model::{Source, keys};
use serde_json::{Map, Value, json};

/// The object as a snapshot holds it. The API's lists leave the type out of their items, so it is put in.
pub fn scrub(mut object: Value, object_type: ObjectType) -> Value {
    match object_type {
        ObjectType::Pods => {
            keep_only(object.get_mut("status"), &["phase", "conditions"]);
            remove_everywhere(
                &mut object,
                &[
                    "command",
                    "args",
                    "env",
                    "envFrom",
                    "volumeMounts",
                    "projected",
                ],
            );
        }
        ObjectType::ReplicaSets => keep_only(object.get_mut("spec"), &["replicas"]),
        ObjectType::Stored(Source::Nodes) => {
            keep_only(object.get_mut("status"), &["allocatable", "conditions"])
        }
        ObjectType::Stored(Source::ServiceAccounts) => keep_only(Some(&mut object), &["metadata"]),
        ObjectType::Stored(Source::Volumes) => {
            remove_everywhere(&mut object, &["volumeAttributes", "options"])
        }
        _ => {}
    }
    remove_everywhere(&mut object, &["managedFields", "caBundle"]);
    hide_values(&mut object);
    scrub_annotations(&mut object, object_type);
    if let Some(fields) = object.as_object_mut() {
        let (api_version, kind, _) = object_type.names();
        fields.insert("apiVersion".into(), api_version.into());
        fields.insert("kind".into(), kind.into());
    }
    object
}

/// Tools copy whole manifests into annotations, env values and all.
fn scrub_annotations(object: &mut Value, object_type: ObjectType) {
    let annotations = object.pointer_mut("/metadata/annotations");
    let Some(annotations) = annotations.and_then(Value::as_object_mut) else {
        return;
    };
    let last_applied = annotations.remove(keys::LAST_APPLIED);
    annotations.retain(|key, _| key.starts_with("keelhold.dev/") || key == keys::REVISION);
    // A workload's last manifest tells which fields an apply would remove.
    if let (ObjectType::Stored(Source::Workloads(_)), Some(Value::String(text))) =
        (object_type, last_applied)
        && let Ok(mut manifest) = serde_json::from_str::<Value>(&text)
    {
        keep_only(Some(&mut manifest), &["spec"]);
        hide_values(&mut manifest);
        annotations.insert(keys::LAST_APPLIED.into(), manifest.to_string().into());
    }
}

fn keep_only(value: Option<&mut Value>, kept: &[&str]) {
    if let Some(Value::Object(fields)) = value {
        fields.retain(|field, _| kept.contains(&field.as_str()));
    }
}

/// Calls `change` on every object inside the value, except the maps whose keys are the user's.
fn visit(value: &mut Value, change: &impl Fn(&mut Map<String, Value>)) {
    match value {
        Value::Object(fields) => {
            change(fields);
            for (field, inner) in fields {
                let is_users = matches!(
                    field.as_str(),
                    "labels" | "matchLabels" | "nodeSelector" | "selector" | "data"
                );
                if !is_users {
                    visit(inner, change);
                }
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change)),
        _ => {}
    }
}

fn remove_everywhere(value: &mut Value, removed: &[&str]) {
    visit(value, &|fields| {
        fields.retain(|field, _| !removed.contains(&field.as_str()))
    });
}

/// An empty `valueFrom` marks a variable or a probe's header whose value was left out.
fn hide_values(value: &mut Value) {
    visit(value, &|fields| {
        let lists = fields
            .iter_mut()
            .filter(|(field, _)| matches!(field.as_str(), "env" | "httpHeaders"));
        let entries = lists.filter_map(|(_, list)| list.as_array_mut()).flatten();
        for entry in entries.filter_map(Value::as_object_mut) {
            if entry.remove("value").is_some() {
                entry.insert("valueFrom".into(), json!({}));
            }
        }
    });
}
