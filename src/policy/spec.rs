//! The `Policy` kind: which action each rule gets, and what is exempt.

use super::fault::Faults;
use super::matching::Match;
use super::rule_config::{RuleConfig, rules_schema};
use crate::model::{Glob, Outcome, Selector};
use crate::rules::RuleId;
use schemars::JsonSchema;
use serde::Deserialize;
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
    #[schemars(schema_with = "rules_schema")]
    pub rules: BTreeMap<RuleId, RuleConfig>,
    /// Findings to accept. Any matching exemption holds, whichever policy gave the action.
    #[serde(default)]
    pub exemptions: Vec<Exemption>,
    /// `false` ignores the `keelhold.dev/exempt` annotation, except as the override of a delete guard.
    #[serde(default = "super::document::yes")]
    pub allow_annotation_exemptions: bool,
    /// More identities of Kubernetes' own controllers and of autoscalers, for the whole cluster.
    #[serde(default)]
    pub users: Users,
    /// Programs that drain nodes and give up after a while, for the whole cluster.
    #[serde(default)]
    pub drainers: Vec<super::drainer::Drainer>,
    /// Other programs' webhooks that are sent evictions and let them pass, for the whole cluster.
    #[serde(default)]
    pub harmless_webhooks: Vec<super::webhook::HarmlessWebhook>,
    /// The components of distributions such as OpenShift, for the whole cluster.
    #[serde(default)]
    pub distributions: Vec<super::Distribution>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Users {
    /// Users whose deletes are never held, such as a controller manager with an unusual name.
    pub system: Vec<Glob>,
    /// Users whose scaling is only warned about.
    pub autoscalers: Vec<Glob>,
    /// Clients that do not try a refused delete again, and so are only warned.
    pub pruners: Vec<Pruner>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pruner {
    /// Its user names.
    pub names: Vec<Glob>,
    /// The labels of the objects that it prunes. Default: any.
    pub selector: Option<Selector>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Exemption {
    /// The objects that are exempt, among those that the policy matches.
    #[serde(default, rename = "match")]
    pub scope: Match,
    /// The rules that they are exempt from.
    #[serde(default)]
    pub rules: Vec<RuleId>,
    /// The outcomes that do not fail a rehearsal. The webhook goes on guarding the objects.
    #[serde(default)]
    pub outcomes: Vec<Outcome>,
    /// Why. It is recorded with each exempted finding.
    pub reason: String,
    /// The last day on which it holds, in UTC, as YYYY-MM-DD.
    #[serde(default, deserialize_with = "date")]
    #[schemars(with = "Option<String>")]
    pub until: Option<jiff::civil::Date>,
}

/// No other order is guessed at: 01/02/2030 is two different days.
fn date<'de, D: serde::Deserializer<'de>>(
    reader: D,
) -> Result<Option<jiff::civil::Date>, D::Error> {
    let written = serde_json::Value::deserialize(reader)?;
    match written.as_str().map(str::parse) {
        Some(Ok(date)) => Ok(Some(date)),
        _ => Err(serde::de::Error::custom(format!(
            "{written} is not a date; write YYYY-MM-DD, such as 2030-12-31"
        ))),
    }
}

impl Policy {
    pub(super) fn check(&self, faults: &mut Faults) {
        self.scope.check("match", faults);
        for (id, config) in &self.rules {
            config.check(*id, faults);
        }
        for (index, distribution) in self.distributions.iter().enumerate() {
            distribution.check(&format!("distributions[{index}]"), faults);
        }
        for (index, exemption) in self.exemptions.iter().enumerate() {
            let path = format!("exemptions[{index}]");
            exemption.scope.check(&format!("{path}.match"), faults);
            let is_empty = exemption.rules.is_empty() && exemption.outcomes.is_empty();
            if is_empty || exemption.reason.trim().is_empty() {
                let message = "an exemption needs at least one rule or outcome, and a reason";
                faults.add(path, message);
            }
        }
    }
}
