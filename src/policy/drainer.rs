//! The programs that drain nodes and do not wait for long.

use super::upgrader::{Retry, Upgrader};
use crate::model::{Duration, Glob, Node, any_matches};
use schemars::JsonSchema;
use serde::Deserialize;

/// It fits within the five minutes of the least patient upgraders, and leaves a minute for a pod to end.
const FOR_UNKNOWN_DRAINER: Duration = Duration::seconds(225);
/// For the last request and its answer.
const MARGIN: Duration = Duration::seconds(10);

/// A program that drains nodes and gives up after a while. Keelhold holds its drains for three quarters of that time at most.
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

/// How whoever drains a node bears being held.
#[derive(Clone, Copy)]
pub struct Patience {
    /// From the start of the drain, the longest hold that still leaves it time to finish.
    pub longest_hold: Duration,
    /// It falls silent for a minute or more between its attempts.
    pub pauses: bool,
}

impl super::PolicySet {
    /// `grace` is how long the held pod may take to end.
    pub fn patience_of_drainer(&self, user: &str, node: &Node, grace: Duration) -> Patience {
        let is_at_work = |users: &[Glob], taints: &[Glob]| {
            any_matches(users, user) || node.taint_keys().any(|key| any_matches(taints, key))
        };
        let drainers = self.policies.values().flat_map(|policy| &policy.drainers);
        let of_drainers = drainers
            .filter(|drainer| is_at_work(&drainer.users, &drainer.taints))
            .map(|drainer| three_quarters(drainer.gives_up_after));
        let upgraders = self.upgraders.values();
        let upgraders: Vec<_> = upgraders
            .filter(|one| is_at_work(&one.users, &one.taints) || one.sign_on(node).is_some())
            .collect();
        let of_upgraders = upgraders.iter().map(|one| one.bears_hold_of(grace));
        let least = of_drainers.chain(of_upgraders).min();
        Patience {
            longest_hold: least.unwrap_or(FOR_UNKNOWN_DRAINER),
            pauses: upgraders.iter().any(|one| one.attempt_lasts.is_some()),
        }
    }
}

impl Upgrader {
    fn bears_hold_of(&self, grace: Duration) -> Duration {
        if self.asks_again == Retry::Never {
            return Duration::default();
        }
        let Some(limit) = self.gives_up_after else {
            // Its user may have set any limit.
            return self.longest_hold.unwrap_or(FOR_UNKNOWN_DRAINER);
        };
        let ending = match self.limits_only_evictions {
            true => Duration::default(),
            false => grace.min(self.longest_grace.unwrap_or(grace)),
        };
        let needed: i64 = [ending, self.asks_every, MARGIN]
            .map(Duration::as_seconds)
            .iter()
            .sum();
        let spare = Duration::seconds(limit.as_seconds() - needed);
        spare.min(self.longest_hold.unwrap_or(three_quarters(limit)))
    }
}

fn three_quarters(limit: Duration) -> Duration {
    Duration::seconds(limit.as_seconds() * 3 / 4)
}
