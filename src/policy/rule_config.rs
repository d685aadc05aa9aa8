//! One entry of a policy's `rules`: an action alone, or an action with the rule's settings.

use super::fault::Faults;
use crate::rules::{Check, RuleId, Settings};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::{self, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde_json::{Map, Value, json};
use std::sync::LazyLock;

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(remote = "Self", rename_all = "lowercase")]
#[derive(strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Action {
    #[default]
    Off,
    Audit,
    Warn,
    Fix,
    Deny,
}

impl Action {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Default)]
pub struct RuleConfig {
    pub action: Action,
    pub settings: Settings,
}

impl RuleConfig {
    pub(super) fn check(&self, id: RuleId, faults: &mut Faults) {
        let rule = id.rule();
        let path = format!("rules.{id}");
        for (name, value) in self.settings.stated() {
            let setting = rule.settings.iter().find(|setting| setting.name() == name);
            let message = match setting.map(|setting| setting.validate(value)) {
                Some(Ok(())) => continue,
                Some(Err(error)) => error.to_string(),
                None => format!("{id} has no setting `{name}`; see `keelhold explain {id}`"),
            };
            faults.add(format!("{path}.{name}"), message);
        }
        if matches!(rule.check, Check::Gate) {
            let message = "gate takes no action; it applies wherever a Gate document matches";
            faults.add(path, message);
        } else if self.action == Action::Fix && !id.can_fix() {
            let message = format!("{id} has no fix; use off, audit, warn or deny");
            faults.add(path, message);
        }
    }
}

/// `action`, and the settings of every rule.
static KEYS: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let settings = RuleId::ALL.iter().flat_map(|id| id.rule().settings);
    let names = settings.map(|setting| setting.name());
    std::iter::once("action").chain(names).collect()
});

struct ActionOrSettings;

impl<'de> Visitor<'de> for ActionOrSettings {
    type Value = RuleConfig;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an action: off, audit, warn, deny or fix")
    }

    /// YAML 1.1 reads a bare `off` as false.
    fn visit_bool<E: de::Error>(self, value: bool) -> Result<RuleConfig, E> {
        if value {
            return Err(E::invalid_type(de::Unexpected::Bool(value), &self));
        }
        Ok(RuleConfig::default())
    }

    fn visit_str<E: de::Error>(self, action: &str) -> Result<RuleConfig, E> {
        Ok(RuleConfig {
            action: Action::deserialize(action.into_deserializer())?,
            settings: Settings::default(),
        })
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<RuleConfig, A::Error> {
        let mut action = None;
        let mut settings = Settings::default();
        while let Some(key) = fields.next_key::<String>()? {
            if !KEYS.contains(&key.as_str()) {
                return Err(de::Error::unknown_field(&key, &KEYS));
            }
            if key == "action" {
                action = Some(fields.next_value()?);
            } else if let Some(value) = fields.next_value::<Option<Value>>()? {
                settings.state(&key, value);
            }
        }
        let action = action.ok_or_else(|| de::Error::missing_field("action"))?;
        Ok(RuleConfig { action, settings })
    }
}

impl<'de> Deserialize<'de> for RuleConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ActionOrSettings)
    }
}

impl<'de> Deserialize<'de> for Action {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(RuleConfig::deserialize(deserializer)?.action)
    }
}

/// The schema of a policy's `rules`, in which each rule takes only its own settings.
pub(super) fn rules_schema(generator: &mut SchemaGenerator) -> Schema {
    let action = generator.subschema_for::<Action>();
    let action = json!({"anyOf": [action, {"const": false}]});
    let mut rules = Map::new();
    for id in RuleId::ALL {
        let mut properties = Map::new();
        properties.insert("action".into(), action.clone());
        for setting in id.rule().settings {
            let schema = json!({
                "allOf": [setting.schema(generator)],
                "default": setting.default_value(),
                "description": setting.meaning(),
            });
            properties.insert(setting.name().into(), schema);
        }
        let with_settings = json!({
            "type": "object",
            "required": ["action"],
            "additionalProperties": false,
            "properties": properties,
        });
        let schema = json!({"description": id.rule().summary, "anyOf": [action, with_settings]});
        rules.insert(id.name().into(), schema);
    }
    json_schema!({"type": "object", "additionalProperties": false, "properties": rules})
}
