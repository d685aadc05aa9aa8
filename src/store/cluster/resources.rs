//! The custom resources that descriptions of operators read.

use super::Cluster;
use crate::expr::Fields;
use crate::model::{Glob, Manager, ResourceType, any_matches};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What one description reads of one type.
#[derive(Clone)]
pub struct ResourceNeed<'a> {
    pub resource: &'a ResourceType,
    /// Only the objects of these names.
    pub names: Option<&'a [Glob]>,
    pub fields: Fields,
}

/// The same, as a snapshot records it.
#[derive(Clone, PartialEq, Deserialize, Serialize)]
pub struct KeptFields {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    names: Option<Vec<String>>,
    fields: Fields,
}

impl ResourceNeed<'_> {
    pub fn record(&self) -> KeptFields {
        KeptFields {
            names: self
                .names
                .map(|names| names.iter().map(Glob::to_string).collect()),
            fields: self.fields.clone(),
        }
    }

    fn is_for(&self, name: &str) -> bool {
        self.names.is_none_or(|names| any_matches(names, name))
    }

    fn is_met_by(&self, kept: &KeptFields) -> bool {
        (kept.names.is_none() || kept.names == self.record().names)
            && kept.fields.includes(&self.fields)
    }

    /// An object's identity, its manager's marks, and the fields that these needs of one type read. `None` if it is none of theirs.
    pub fn cut_down(needs: &[Self], object: &Value) -> Option<Value> {
        let name = object["metadata"]["name"].as_str()?;
        let mut needs = needs.iter().filter(|need| need.is_for(name)).peekable();
        let resource = needs.peek()?.resource;
        let mut fields = Fields::default();
        needs.for_each(|need| fields.merge(&need.fields));
        fields.add("metadata.name");
        fields.add("metadata.namespace");
        let mut kept = fields.cut_down(object);
        for marks in ["labels", "annotations"] {
            let stated = object["metadata"][marks].as_object().into_iter().flatten();
            for (key, value) in stated.filter(|(key, _)| Manager::reads(key)) {
                kept["metadata"][marks][key] = value.clone();
            }
        }
        kept["apiVersion"] = json!(resource.api_version);
        kept["kind"] = json!(resource.kind);
        Some(kept)
    }
}

impl Cluster {
    /// The objects that are needed, cut down, each with its namespace and name. The error is a sentence.
    pub fn resources(&self, need: &ResourceNeed) -> Result<Vec<(&str, &str, Value)>, String> {
        let kind = need.resource.group_kind();
        let stored = self.resources.get(&kind);
        let contents = self.contents.as_ref();
        match contents.and_then(|contents| contents.kept_fields.get(&kind)) {
            Some(kept) if kept.iter().any(|kept| need.is_met_by(kept)) => {}
            Some(_) => {
                return Err(format!(
                    "the snapshot lacks fields of {kind} that its description reads; take it again with the same --policy"
                ));
            }
            None if stored.is_some() => {}
            None => {
                return Err(
                    match contents.and_then(|contents| contents.unread.get(&kind)) {
                        Some(why) => format!("{kind} could not be read: {why}"),
                        None => format!("no {kind} was read"),
                    },
                );
            }
        }
        let needed = stored
            .into_iter()
            .flatten()
            .filter(|((_, name), _)| need.is_for(name));
        let cut_down = needed.filter_map(|((namespace, name), json)| {
            let object = serde_json::from_str(json).ok()?;
            Some((
                namespace.as_str(),
                name.as_str(),
                need.fields.cut_down(&object),
            ))
        });
        Ok(cut_down.collect())
    }
}
