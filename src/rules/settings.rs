//! The settings that a policy can give a rule.

use crate::model::{Amount, Duration};

/// `None` stands for the rule's default. Each rule lists the ones that it takes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Settings {
    pub deny_otherwise: Option<bool>,
    pub operator_managed: Option<bool>,
    pub expires_after: Option<Duration>,
    pub after: Option<Duration>,
    pub budget: Option<Duration>,
    pub max_unavailable: Option<Amount>,
    pub always_evict_unhealthy: Option<bool>,
}

impl Settings {
    /// Where two policies both state a setting, the stricter value wins.
    pub fn merged(self, other: Self) -> Self {
        fn pick<T>(a: Option<T>, b: Option<T>, stricter: fn(T, T) -> T) -> Option<T> {
            match (a, b) {
                (Some(a), Some(b)) => Some(stricter(a, b)),
                (a, b) => a.or(b),
            }
        }
        let smaller = |a, b| std::cmp::min_by_key(a, b, |amount: &Amount| amount.rounded_up(100));
        Self {
            deny_otherwise: pick(self.deny_otherwise, other.deny_otherwise, Ord::max),
            operator_managed: pick(self.operator_managed, other.operator_managed, Ord::max),
            expires_after: pick(self.expires_after, other.expires_after, Ord::max),
            after: pick(self.after, other.after, Ord::min),
            budget: pick(self.budget, other.budget, Ord::min),
            max_unavailable: pick(self.max_unavailable, other.max_unavailable, smaller),
            always_evict_unhealthy: pick(self.always_evict_unhealthy, other.always_evict_unhealthy, Ord::min),
        }
    }

    pub fn expires_after(&self) -> Duration {
        self.expires_after.unwrap_or(Duration::minutes(30))
    }
}
