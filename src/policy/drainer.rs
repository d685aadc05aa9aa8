//! The programs that drain nodes and do not wait for long.

use crate::model::{Duration, Glob, any_matches};
use schemars::JsonSchema;
use serde::Deserialize;

/// A program that drains nodes and gives up after a while. Keelhold holds its evictions for three quarters of that time at most.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Drainer {
    /// It is told by a taint with one of these keys on the node.
    #[serde(default)]
    pub taints: Vec<Glob>,
    /// Or by asking as one of these users.
    #[serde(default)]
    pub users: Vec<Glob>,
    /// How long it keeps asking. `0s` for one that asks only once, which is never held.
    pub gives_up_after: Duration,
}

impl super::PolicySet {
    /// The longest hold that still leaves this drainer time to ask again, if it is known to give up.
    pub fn patience_of_drainer(&self, user: &str, taints: &[&str]) -> Option<Duration> {
        let is_at_work = |drainer: &&Drainer| {
            any_matches(&drainer.users, user)
                || taints.iter().any(|key| any_matches(&drainer.taints, key))
        };
        self.policies
            .values()
            .flat_map(|policy| &policy.drainers)
            .filter(is_at_work)
            .map(|drainer| Duration::seconds(drainer.gives_up_after.as_seconds() / 4 * 3))
            .min()
    }
}
