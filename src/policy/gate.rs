//! The `Gate` kind.

use super::fault::Faults;
use super::matching::Match;
use crate::expr::Expression;
use crate::model::{Duration, ResourceType};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

const VARIABLES: [&str; 7] = [
    "member", "group", "owner", "objects", "probes", "now", "user",
];

/// Lets the members of a group replace their pods only a few at a time, and only while its conditions hold.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Gate {
    /// The members. Those in one namespace with the same controlling owner are one group.
    #[serde(rename = "match")]
    pub scope: Match,
    /// Label keys that split the members into more groups.
    #[serde(default)]
    pub group_by: Vec<String>,
    /// How many members may be in flight at once. Default: 1.
    max_in_flight: Option<std::num::NonZeroUsize>,
    /// A label key. Any number of members may be in flight if they all have the same value for it.
    pub failure_domain: Option<String>,
    /// A smaller group has no quorum to lose, and always passes. Default: 3.
    min_members: Option<usize>,
    /// How long a member must be back and healthy before the next may go. Default: 0s.
    #[serde(default)]
    #[schemars(skip_serializing)]
    pub settle: Duration,
    /// Hold while another member that is not in flight is down. Default: true.
    #[serde(default = "super::document::yes")]
    pub require_healthy_group: bool,
    /// Conditions that must hold before `member` is stopped.
    #[serde(default)]
    pub ok_to_stop: Vec<Condition>,
    /// Conditions that must hold after `member` is back, before the next is stopped.
    #[serde(default)]
    pub ok_to_continue: Vec<Condition>,
    /// While this is true the gate is open.
    pub skip_when: Option<Expression>,
    /// What a condition that cannot be evaluated does. Default: pass.
    #[serde(default)]
    pub on_unknown: OnUnknown,
    /// More objects for the conditions, as `objects.KEY`.
    #[serde(default)]
    pub objects: BTreeMap<String, NamedObject>,
    /// Names of `Probe` documents, whose replies the conditions read as `probes['NAME']`.
    #[serde(default)]
    pub probes: Vec<String>,
    /// After failing for this long, the conditions are skipped. Default: 30m.
    pub hold_expires_after: Option<Duration>,
    /// After this long, a member no longer counts as in flight. Default: 30m.
    pub place_expires_after: Option<Duration>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Condition {
    /// Shown in the denial.
    pub name: String,
    /// True when the condition holds.
    pub expression: Expression,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub enum OnUnknown {
    #[default]
    Pass,
    Hold,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NamedObject {
    api_version: String,
    kind: String,
    pub name: String,
    /// Default: the member's.
    pub namespace: Option<String>,
}

impl NamedObject {
    pub fn resource(&self) -> ResourceType {
        ResourceType::new(&self.api_version, &self.kind)
    }
}

impl Gate {
    pub fn max_in_flight(&self) -> usize {
        self.max_in_flight.map_or(1, usize::from)
    }

    pub fn min_members(&self) -> usize {
        self.min_members.unwrap_or(3)
    }

    pub fn hold_expires_after(&self) -> Duration {
        self.hold_expires_after.unwrap_or(Duration::minutes(30))
    }

    pub fn place_expires_after(&self) -> Duration {
        self.place_expires_after.unwrap_or(Duration::minutes(30))
    }

    pub fn reads(&self, variable: &str) -> bool {
        let conditions = self
            .ok_to_stop
            .iter()
            .chain(&self.ok_to_continue)
            .map(|condition| &condition.expression);
        conditions
            .chain(&self.skip_when)
            .any(|expression| expression.reads(variable))
    }

    pub(super) fn check(&self, faults: &mut Faults) {
        self.scope.check("match", faults);
        faults.check_variables("skipWhen", self.skip_when.as_ref(), &VARIABLES);
        let in_conditions = [VARIABLES.as_slice(), &["inFlight"]].concat();
        for (list, conditions) in [
            ("okToStop", &self.ok_to_stop),
            ("okToContinue", &self.ok_to_continue),
        ] {
            for (index, condition) in conditions.iter().enumerate() {
                let path = format!("{list}[{index}].expression");
                faults.check_variables(&path, Some(&condition.expression), &in_conditions);
            }
        }
        // A denial quotes the values that a condition read.
        for (key, object) in &self.objects {
            if object.api_version == "v1" && object.kind == "Secret" {
                faults.add(format!("objects.{key}"), "a gate cannot read a Secret");
            }
        }
    }
}
