//! The `Policy` kind: which action each rule gets, and what is exempt.

use super::loader::Fault;
use super::matching::Match;
use crate::model::{Amount, Duration, Glob};
use crate::rules::{Check, RuleId, Settings};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::{self, Deserializer, IntoDeserializer, MapAccess, Visitor};
use std::collections::BTreeMap;

/// Gives rules their actions for the objects that it matches. Where policies overlap, the strictest action wins.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Policy {
    /// The objects that the rules and exemptions apply to. Default: all.
    #[serde(default, rename = "match")]
    pub scope: Match,
    /// An action for each rule, alone or with settings.
    #[serde(default)]
    pub rules: BTreeMap<RuleId, RuleConfig>,
    /// Findings to accept. Any matching exemption holds, whichever policy gave the action.
    #[serde(default)]
    pub exemptions: Vec<Exemption>,
    /// `false` ignores the `keelhold.dev/exempt` annotation, except as the override of a delete guard.
    #[serde(default = "super::loader::yes")]
    pub allow_annotation_exemptions: bool,
    /// More identities of Kubernetes' own controllers and of autoscalers, for the whole cluster.
    #[serde(default)]
    pub users: Users,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Users {
    /// Users whose deletes are never held, such as a controller manager with an unusual name.
    pub system: Vec<Glob>,
    /// Users whose scaling is only warned about.
    pub autoscalers: Vec<Glob>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    /// The objects that are exempt, among those that the policy matches.
    #[serde(default, rename = "match")]
    pub scope: Match,
    /// The rules that they are exempt from.
    pub rules: Vec<RuleId>,
    /// Why. It is recorded with each exempted finding.
    pub reason: String,
    /// The last day on which it holds, in UTC, as YYYY-MM-DD.
    #[schemars(with = "Option<String>")]
    pub until: Option<jiff::civil::Date>,
}

/// From the most lenient to the strictest.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord)]
#[serde(remote = "Self", rename_all = "lowercase")]
pub enum Action {
    #[default]
    Off,
    Audit,
    Warn,
    Fix,
    Deny,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct RuleConfig {
    pub action: Action,
    pub settings: Settings,
}

/// An action with settings. `keelhold explain RULE` lists the ones that a rule takes.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct RuleWithSettings {
    action: Action,
    otherwise: Option<Otherwise>,
    operator_managed: Option<bool>,
    expires_after: Option<Duration>,
    after: Option<Duration>,
    budget: Option<Duration>,
    max_unavailable: Option<Amount>,
    unhealthy_pod_eviction_policy: Option<EvictionPolicy>,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Otherwise {
    Warn,
    Deny,
}

#[derive(Deserialize, JsonSchema, PartialEq)]
enum EvictionPolicy {
    AlwaysAllow,
    IfHealthyBudget,
}

struct ActionOrSettings;

impl<'de> Visitor<'de> for ActionOrSettings {
    type Value = RuleConfig;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an action: off, audit, warn, deny or fix")
    }

    /// YAML 1.1 reads a bare `off` as false.
    fn visit_bool<E: de::Error>(self, value: bool) -> Result<RuleConfig, E> {
        if value { Err(E::invalid_type(de::Unexpected::Bool(value), &self)) } else { Ok(RuleConfig::default()) }
    }

    fn visit_str<E: de::Error>(self, action: &str) -> Result<RuleConfig, E> {
        Ok(RuleConfig { action: Action::deserialize(action.into_deserializer())?, settings: Settings::default() })
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<RuleConfig, A::Error> {
        let rule = RuleWithSettings::deserialize(de::value::MapAccessDeserializer::new(fields))?;
        let settings = Settings {
            deny_otherwise: rule.otherwise.map(|otherwise| otherwise == Otherwise::Deny),
            operator_managed: rule.operator_managed,
            expires_after: rule.expires_after,
            after: rule.after,
            budget: rule.budget,
            max_unavailable: rule.max_unavailable,
            always_evict_unhealthy: rule.unhealthy_pod_eviction_policy.map(|policy| policy == EvictionPolicy::AlwaysAllow),
        };
        Ok(RuleConfig { action: rule.action, settings })
    }
}

impl<'de> Deserialize<'de> for RuleConfig {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ActionOrSettings)
    }
}

impl<'de> Deserialize<'de> for Action {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ActionOrSettings).map(|config| config.action)
    }
}

impl JsonSchema for RuleConfig {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Rule".into()
    }
    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"anyOf": [generator.subschema_for::<Action>(), {"const": false}, generator.subschema_for::<RuleWithSettings>()]})
    }
}

impl Policy {
    pub(super) fn faults(&self) -> Vec<Fault> {
        let mut faults = self.scope.faults("match");
        for (id, RuleConfig { action, settings }) in &self.rules {
            let (rule, path) = (id.rule(), format!("rules.{id}"));
            let stated = [
                ("otherwise", settings.deny_otherwise.is_some()),
                ("operatorManaged", settings.operator_managed.is_some()),
                ("expiresAfter", settings.expires_after.is_some()),
                ("after", settings.after.is_some()),
                ("budget", settings.budget.is_some()),
                ("maxUnavailable", settings.max_unavailable.is_some()),
                ("unhealthyPodEvictionPolicy", settings.always_evict_unhealthy.is_some()),
            ];
            for (name, _) in stated
                .into_iter()
                .filter(|(name, is_stated)| *is_stated && !rule.settings.iter().any(|setting| setting.0 == *name))
            {
                faults.push((format!("{path}.{name}"), format!("{id} has no setting `{name}`; see `keelhold explain {id}`")));
            }
            if matches!(rule.check, Check::Gate) {
                faults.push((path, "gate takes no action; it applies wherever a Gate document matches".into()));
            } else if *action == Action::Fix && !rule.can_fix {
                faults.push((path, format!("{id} has no fix; use off, audit, warn or deny")));
            } else if settings.max_unavailable.is_some_and(Amount::is_zero) {
                faults.push((format!("{path}.maxUnavailable"), "a maxUnavailable of zero would block every drain".into()));
            } else if matches!(settings.max_unavailable, Some(Amount::Percent(101..))) {
                faults.push((format!("{path}.maxUnavailable"), "maxUnavailable cannot be over 100%".into()));
            }
        }
        for (index, exemption) in self.exemptions.iter().enumerate() {
            faults.extend(exemption.scope.faults(&format!("exemptions[{index}].match")));
            if exemption.rules.is_empty() || exemption.reason.trim().is_empty() {
                faults.push((format!("exemptions[{index}]"), "an exemption needs at least one rule, and a reason".into()));
            }
        }
        faults
    }
}
