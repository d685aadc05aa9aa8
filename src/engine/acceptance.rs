//! Whether a user has accepted what a rehearsal finds.

use super::Context;
use super::judge::Judge;
use crate::model::Outcome;
use crate::policy::Exemption;
use crate::rules::RuleId;
use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Acceptance {
    pub reason: String,
    pub until: Option<jiff::civil::Date>,
}

impl Context<'_> {
    /// `object` is a kind, a namespace and a name. `rules` are those that report the cause of the outcome.
    pub fn acceptance(
        self,
        object: (&str, &str, &str),
        outcome: Outcome,
        rules: &[RuleId],
    ) -> Option<Acceptance> {
        // A baseline exempts all that there is, and nobody who took one has agreed to a failed upgrade.
        let is_gap = outcome == Outcome::Gap;
        let accepts = |exemption: &&Exemption| {
            let has_rule = rules.iter().any(|rule| exemption.rules.contains(rule));
            exemption.outcomes.contains(&outcome)
                || (has_rule && (is_gap || exemption.until.is_some()))
        };
        let by_policy = |judge: &Judge| {
            // What is built in says how operators work, and not what this user can bear.
            let own = self.policies.own_policies().map(|(_, policy)| policy);
            let exemption = own
                .filter(|policy| policy.scope.holds_for(&judge.target))
                .flat_map(|policy| &policy.exemptions)
                .filter(accepts)
                .find(|exemption| exemption.holds_for(&judge.target, self.view.now))?;
            Some(Acceptance {
                reason: exemption.reason.clone(),
                until: exemption.until,
            })
        };
        let by_annotation = |judge: &Judge| {
            let mut rules = rules.iter().filter(|_| is_gap);
            let reason = rules.find_map(|rule| judge.reason_by_annotation(*rule))?;
            Some(Acceptance {
                reason: reason.into(),
                until: None,
            })
        };
        self.judge_named(object, |judge| {
            by_policy(judge).or_else(|| by_annotation(judge))
        })
    }
}
