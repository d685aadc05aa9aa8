//! What Flux's controllers make of a HelmRelease and of a Kustomization.

mod artifact;
mod kustomization;
mod release;
mod sources;
mod variables;

pub use kustomization::{folder_of, render as render_kustomization, variable_sources};
pub use release::render as render_release;

use super::object::{Object, entries, field, items};
use serde_json::{Value, json};

/// The patches of a Kustomization or a post-renderer, under their present name and their former ones. None names a file.
fn patches_of(settings: &Value) -> Vec<Value> {
    let as_text = |patch: &Value| {
        patch
            .as_str()
            .map_or_else(|| patch.to_string(), String::from)
    };
    let targeted = |one: &Value| json!({"patch": as_text(&one["patch"]), "target": one["target"]});
    let merged = items(&settings["patchesStrategicMerge"])
        .iter()
        .map(|patch| json!({"patch": as_text(patch)}));
    let patches = merged.chain(items(&settings["patches"]).iter().map(targeted));
    patches
        .chain(items(&settings["patchesJson6902"]).iter().map(targeted))
        .collect()
}

fn add_common_metadata(objects: &mut [Object], spec: &Value) {
    for part in ["labels", "annotations"] {
        for (key, value) in entries(&spec["commonMetadata"][part]) {
            for object in &mut *objects {
                *field(&mut object.json, &["metadata", part, key]) = value.clone();
            }
        }
    }
}
