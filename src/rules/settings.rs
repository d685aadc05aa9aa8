//! The settings that a policy can give a rule.
//!
//! A rule declares each of its settings as a [`Setting`] constant in its own file, lists it in `Rule::settings`
//! and reads it with [`Settings::get`]. The policy loader, the JSON Schema and `keelhold explain` work from that list.

use crate::model::Name;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub struct Setting<T> {
    pub name: &'static str,
    pub default: T,
    /// Picks the value that wins where two policies state the setting.
    pub stricter: fn(T, T) -> T,
    pub meaning: &'static str,
}

/// A [`Setting`] of any type, so that a rule can list them together.
pub trait AnySetting: Sync {
    fn name(&self) -> &'static str;
    fn meaning(&self) -> &'static str;
    /// The default, as a policy would state it.
    fn default_value(&self) -> Value;
    fn validate(&self, value: &Value) -> serde_json::Result<()>;
    fn schema(&self, generator: &mut SchemaGenerator) -> Schema;
}

impl<T: DeserializeOwned + Serialize + JsonSchema + Sync> AnySetting for Setting<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn meaning(&self) -> &'static str {
        self.meaning
    }

    fn default_value(&self) -> Value {
        serde_json::json!(self.default)
    }

    fn validate(&self, value: &Value) -> serde_json::Result<()> {
        T::deserialize(value)?;
        Ok(())
    }

    fn schema(&self, generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

/// What the policies that apply to an object state for one rule. A name appears once for each policy that states it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings(Vec<(Name, Value)>);

impl Settings {
    pub fn state(&mut self, name: &str, value: Value) {
        self.0.push((name.into(), value));
    }

    /// Adds what another policy states.
    pub fn merge(&mut self, other: &Self) {
        self.0.extend_from_slice(&other.0);
    }

    pub fn stated(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    /// The strictest value that a policy states, or else the default.
    pub fn get<T: DeserializeOwned + Copy>(&self, setting: &Setting<T>) -> T {
        self.stated()
            .filter(|(name, _)| *name == setting.name)
            // The loader has refused any value that does not parse.
            .filter_map(|(_, value)| T::deserialize(value).ok())
            .reduce(setting.stricter)
            .unwrap_or(setting.default)
    }

    /// Whether a violation that cannot be fixed safely is to be denied.
    pub fn denies_otherwise(&self) -> bool {
        self.get(&OTHERWISE) == Otherwise::Deny
    }
}

/// The one setting that the engine reads itself. A rule that takes it gives it a meaning in its own words.
pub const OTHERWISE: Setting<Otherwise> = Setting {
    name: "otherwise",
    default: Otherwise::Warn,
    stricter: Ord::max,
    meaning: "`deny` refuses what cannot be fixed safely.",
};

#[derive(
    Clone, Copy, Debug, Deserialize, Serialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord,
)]
#[serde(rename_all = "lowercase")]
pub enum Otherwise {
    Warn,
    Deny,
}
