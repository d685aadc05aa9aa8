//! Where an upgrader keeps its own settings, and what they change in its description.

use super::{Objection, Upgrader};
use crate::expr::{Expression, Fields};
use crate::model::{Amount, Duration, Image, ResourceType, Selector};
use crate::policy::fault::Faults;
use crate::store::ResourceNeed;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::collections::BTreeMap;
use strum::IntoStaticStr;

/// A custom resource, which expressions read as `object`, or a DaemonSet, whose command line they read as `flags`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Settings {
    /// Without `nodeField` or `selectorField`, the object that has the pool's name.
    pub resource: Option<ResourceType>,
    /// The object in which this field holds a node's name.
    pub node_field: Option<String>,
    /// The object whose selector in this field matches the node. It is a sign of the upgrader, and names the pool.
    pub selector_field: Option<String>,
    /// The last part of an image's name. A DaemonSet that runs it on the node is a sign of the upgrader.
    pub image: Option<String>,
    /// An expression for each. `null` leaves the setting as it is.
    #[schemars(with = "BTreeMap<Setting, String>")]
    pub set: BTreeMap<Setting, Expression>,
    /// What to do if `atOnce` comes to 0.
    pub help: Option<String>,
}

#[derive(
    Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord, IntoStaticStr,
)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Setting {
    /// Of a list, the least counts.
    AtOnce,
    /// `0s` is no limit.
    GivesUpAfter,
    Then,
    Pause,
    RemovesPods,
    PassesOver,
    /// Selectors as `kubectl -l` takes them. It passes over a node that has such a pod.
    BlockingPods,
}

impl Settings {
    fn fields_read(&self, variable: &str) -> Fields {
        let mut fields = Fields::default();
        for expression in self.set.values() {
            fields.merge(&expression.fields().within(variable));
        }
        fields
    }

    pub fn need(&self) -> Option<ResourceNeed<'_>> {
        let mut fields = self.fields_read("object");
        fields.add("metadata.name");
        for path in self.node_field.iter().chain(&self.selector_field) {
            fields.add(path);
        }
        Some(ResourceNeed {
            resource: self.resource.as_ref()?,
            names: None,
            fields,
        })
    }

    /// What its expressions call the object that holds the settings.
    pub fn variable(&self) -> &'static str {
        match self.resource {
            Some(_) => "object",
            None => "flags",
        }
    }

    pub fn selects_nodes(&self) -> bool {
        self.selector_field.is_some() || self.image.is_some()
    }

    pub fn is_in_flags_of(&self, image: &str) -> bool {
        self.image.as_deref() == Some(Image::parse(image).name())
    }

    /// Without their dashes.
    pub fn flags_read(&self) -> impl Iterator<Item = &str> {
        let expressions = self.set.values();
        expressions.flat_map(|expression| expression.fields().names_within("flags"))
    }

    pub(super) fn check(&self, path: &str, faults: &mut Faults) {
        if self.resource.is_some() == self.image.is_some() {
            return faults.add(path, "it needs either `resource` or `image`");
        }
        for (setting, expression) in &self.set {
            let path = format!("{path}.set.{}", <&str>::from(setting));
            faults.check_variables(&path, Some(expression), &[self.variable()]);
        }
    }
}

impl Upgrader {
    /// Takes over one setting, for a pool of this size. `None` if the value does not suit it.
    pub fn set(&mut self, setting: Setting, value: Value, pool_size: usize) -> Option<()> {
        match setting {
            Setting::AtOnce => {
                let values = match value {
                    Value::Array(values) => values,
                    value => vec![value],
                };
                let amounts: Option<Vec<Amount>> = values.into_iter().map(amount).collect();
                let amounts = amounts?.into_iter();
                self.at_once = amounts.min_by_key(|amount| self.nodes_in(*amount, pool_size))?;
            }
            Setting::GivesUpAfter if value == "0" => self.gives_up_after = None,
            Setting::GivesUpAfter => self.limit_to(read(value)?),
            Setting::Then => self.then = read(value)?,
            Setting::Pause => self.pause = read(value)?,
            Setting::RemovesPods => self.removes_pods = read(value)?,
            Setting::PassesOver => self.passes_over = read(value)?,
            Setting::BlockingPods => {
                for query in read::<Vec<String>>(value)? {
                    let selector = Selector::from_query(&query).ok()?;
                    self.passes_over.push(Objection::PodLabels(selector));
                }
            }
        }
        Some(())
    }

    /// As for kubectl, 0 is no limit.
    pub fn limit_to(&mut self, limit: Duration) {
        self.gives_up_after = (limit.as_seconds() > 0).then_some(limit);
    }
}

fn read<T: DeserializeOwned>(value: Value) -> Option<T> {
    serde_json::from_value(value).ok()
}

/// A flag's value and a NodePool's budget hold even a count as text.
fn amount(value: Value) -> Option<Amount> {
    let count = value.as_str().and_then(|text| text.parse().ok());
    count.map(Amount::Count).or_else(|| read(value))
}
