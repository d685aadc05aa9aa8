//! The programs that drain nodes and do not wait for long.

use super::upgrader::{Retry, Upgrader};
use crate::model::{Duration, Glob, Node, any_matches};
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
    /// The longest hold that still leaves whoever drains this node time to ask again, if it is known to give up.
    pub fn patience_of_drainer(&self, user: &str, node: &Node) -> Option<Duration> {
        let is_at_work = |users: &[Glob], taints: &[Glob]| {
            any_matches(users, user) || node.taint_keys().any(|key| any_matches(taints, key))
        };
        let drainers = self.policies.values().flat_map(|policy| &policy.drainers);
        let of_drainers = drainers
            .filter(|drainer| is_at_work(&drainer.users, &drainer.taints))
            .map(|drainer| drainer.gives_up_after);
        let of_upgraders = self
            .upgraders
            .values()
            .filter(|one| is_at_work(&one.users, &one.taints) || one.sign_on(node).is_some())
            .filter_map(Upgrader::patience);
        let least = of_drainers.chain(of_upgraders).min()?;
        Some(Duration::seconds(least.as_seconds() / 4 * 3))
    }
}

impl Upgrader {
    /// For how long it asks for one eviction without a break.
    fn patience(&self) -> Option<Duration> {
        match self.asks_again {
            Retry::Never => Some(Duration::default()),
            _ => self.attempt_lasts.or(self.gives_up_after),
        }
    }
}
