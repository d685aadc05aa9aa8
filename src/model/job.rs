//! Jobs, as far as a lost pod can fail one.

use super::{Name, json_structs};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "JobJson")]
pub struct Job {
    /// The API server always sets it, so only a manifest or an early snapshot lacks it.
    pub backoff_limit: Option<i64>,
    pub backoff_limit_per_index: Option<i64>,
    pub failure_rules: Vec<FailureRule>,
    pub failed_pods: i64,
}

/// One rule of a `podFailurePolicy`.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct FailureRule {
    pub action: Name,
    on_exit_codes: Option<ExitCodes>,
    on_pod_conditions: Vec<ConditionPattern>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct ExitCodes {
    operator: Name,
    values: Vec<i32>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct ConditionPattern {
    r#type: Name,
    status: Option<Name>,
}

impl FailureRule {
    /// Whether it takes in a pod that was evicted or preempted, and ended with this code.
    pub fn matches_disruption(&self, exit_code: i32) -> bool {
        let has_code =
            |codes: &ExitCodes| codes.values.contains(&exit_code) == (codes.operator == "In");
        let is_disruption = |pattern: &ConditionPattern| {
            pattern.r#type == "DisruptionTarget"
                && pattern
                    .status
                    .as_ref()
                    .is_none_or(|status| status == "True")
        };
        self.on_exit_codes.iter().any(has_code) || self.on_pod_conditions.iter().any(is_disruption)
    }
}

json_structs! {
    JobJson { spec: SpecJson, status: StatusJson }
    SpecJson { backoff_limit: Option<i32>, backoff_limit_per_index: Option<i32>, pod_failure_policy: PolicyJson }
    PolicyJson { rules: Vec<FailureRule> }
    StatusJson { failed: i32 }
}

impl From<JobJson> for Job {
    fn from(JobJson { spec, status }: JobJson) -> Self {
        Self {
            backoff_limit: spec.backoff_limit.map(i64::from),
            backoff_limit_per_index: spec.backoff_limit_per_index.map(i64::from),
            failure_rules: spec.pod_failure_policy.rules,
            failed_pods: status.failed.into(),
        }
    }
}
