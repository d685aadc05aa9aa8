//! Writes an installed Keelhold's policy files anew, with only what a rehearsal reads.
//!
//! That leaves out comments, the reasons of exemptions, probes, and the expressions of gates.

use crate::policy::{PolicyFile, PolicySet};
use crate::store::left_out::LEFT_OUT;
use crate::yaml;
use serde::Deserialize;
use serde_json::{Value, json};

/// The `data` that a snapshot gives the ConfigMap. What says which fields to keep is added to `known`.
pub fn reduce(config_map: &Value, known: &mut PolicySet) -> Value {
    let files = PolicyFile::of_config_map(config_map);
    // Only a file that loads is known to hold no other fields. A rehearsal has to refuse this one too.
    if PolicySet::load(&files, &PolicySet::all_packs()).is_err() {
        return json!({"left-out-because-it-has-faults": LEFT_OUT});
    }
    let mut data = json!({});
    for file in files {
        let mut text = String::new();
        let documents = yaml::readable_documents(&file.text);
        for document in documents.filter_map(|(_, root)| reduce_document(root.to_value())) {
            learn(&document, known);
            text += &format!("{document}\n");
        }
        data[file.name] = text.into();
    }
    data
}

fn learn(document: &Value, known: &mut PolicySet) -> Option<()> {
    let spec = &document["spec"];
    match document["kind"].as_str()? {
        "ControllerProfile" => known.profiles.add(Deserialize::deserialize(spec).ok()?),
        "ManagedResource" => known.owners.add(Deserialize::deserialize(spec).ok()?),
        "Upgrader" => {
            let name = format!("installed/{}", document["metadata"]["name"]);
            let upgrader = Deserialize::deserialize(spec).ok()?;
            known.upgraders.insert(name.into(), upgrader);
        }
        "Policy" => {
            let name = format!("installed/{}", document["metadata"]["name"]);
            known
                .policies
                .insert(name.into(), Deserialize::deserialize(spec).ok()?);
        }
        _ => {}
    }
    Some(())
}

fn reduce_document(mut document: Value) -> Option<Value> {
    let mut spec = document.get_mut("spec")?.take();
    match document["kind"].as_str()? {
        "ControllerProfile" | "Upgrader" => {}
        "ManagedResource" => {
            let unread = ["rollingOut", "blocksDrains"];
            spec.as_object_mut()?
                .retain(|field, _| !unread.contains(&field.as_str()));
        }
        "Gate" => {
            let members = ["match", "groupBy", "minMembers"];
            spec.as_object_mut()?
                .retain(|field, _| members.contains(&field.as_str()));
        }
        "Policy" => {
            let exemptions = spec.get_mut("exemptions").and_then(Value::as_array_mut);
            for exemption in exemptions.into_iter().flatten() {
                *exemption.get_mut("reason")? = LEFT_OUT.into();
            }
        }
        _ => return None,
    }
    Some(json!({
        "apiVersion": document["apiVersion"],
        "kind": document["kind"],
        "metadata": {"name": document["metadata"]["name"]},
        "spec": spec,
    }))
}
