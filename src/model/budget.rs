//! PodDisruptionBudgets.

use super::json_structs;
use super::objects::Condition;
use super::{Amount, Labels, Meta, Name, Selector};
use jiff::Timestamp;
use serde::Deserialize;

const ROLES: &str = include_str!("../../policies/roles.txt");
/// A StatefulSet gives each pod its own value of these.
const ORDINAL_LABELS: [&str; 2] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
];

/// Whether a label singles out some of a workload's pods as they run, such as `role=primary` or `vault-active=true`.
pub fn is_role_label(key: &str, value: &str) -> bool {
    let word = match value {
        "true" | "false" => key.rsplit(['/', '.', '-', '_']).next().unwrap_or(key),
        _ => value,
    };
    ROLES.lines().any(|role| role.eq_ignore_ascii_case(word)) || ORDINAL_LABELS.contains(&key)
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "BudgetJson")]
pub struct Budget {
    pub meta: Meta,
    /// No selector matches no pod; an empty one matches the whole namespace.
    pub selector: Option<Selector>,
    pub min_available: Option<Amount>,
    pub max_unavailable: Option<Amount>,
    pub always_evicts_unhealthy: bool,
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub expected_pods: i64,
    /// Since when it has allowed no eviction.
    pub closed_since: Option<Timestamp>,
    /// The disruption controller could not count its pods, and so keeps it closed.
    pub sync_failed: bool,
}

impl Budget {
    pub const KIND: &str = "PodDisruptionBudget";

    pub fn covers(&self, pod_labels: &Labels) -> bool {
        self.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(pod_labels))
    }

    /// Whether its status counts any pod.
    pub fn has_pods(&self) -> bool {
        self.expected_pods + self.current_healthy > 0
    }

    /// The key of a label that it requires and that tells a pod's role.
    pub fn role_key(&self) -> Option<&str> {
        let mut required = self.selector.as_ref()?.required_labels();
        let role =
            required.find(|(key, values)| values.iter().any(|value| is_role_label(key, value)));
        role.map(|(key, _)| key)
    }

    /// Whether it requires a role and no other label, so that nothing says whose pods it is for.
    pub fn selects_only_role(&self) -> bool {
        let mut required = self.selector.iter().flat_map(Selector::required_labels);
        self.role_key().is_some()
            && required.all(|(key, values)| values.iter().any(|value| is_role_label(key, value)))
    }

    pub fn has_same_spec(&self, other: &Self) -> bool {
        self.selector == other.selector
            && self.min_available == other.min_available
            && self.max_unavailable == other.max_unavailable
            && self.always_evicts_unhealthy == other.always_evicts_unhealthy
    }
}

json_structs! {
    BudgetJson { metadata: Meta, spec: SpecJson, status: StatusJson }
    SpecJson {
        selector: Option<Selector>,
        min_available: Option<Amount>,
        max_unavailable: Option<Amount>,
        unhealthy_pod_eviction_policy: Name
    }
    StatusJson {
        disruptions_allowed: i32, current_healthy: i32, expected_pods: i32, conditions: Vec<Condition>
    }
}

impl From<BudgetJson> for Budget {
    fn from(
        BudgetJson {
            metadata,
            spec,
            status,
        }: BudgetJson,
    ) -> Self {
        let closed = Condition::find(&status.conditions, "DisruptionAllowed")
            .filter(|condition| !condition.is_true());
        Self {
            meta: metadata,
            selector: spec.selector,
            min_available: spec.min_available,
            max_unavailable: spec.max_unavailable,
            always_evicts_unhealthy: spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
            disruptions_allowed: status.disruptions_allowed.into(),
            current_healthy: status.current_healthy.into(),
            expected_pods: status.expected_pods.into(),
            closed_since: closed.and_then(|condition| condition.last_transition_time),
            sync_failed: closed.is_some_and(|condition| condition.reason == "SyncFailed"),
        }
    }
}
