//! Judges a budget together with the workloads whose pods it covers.

use super::described;
use super::eviction::adjust_for_drains;
use super::judge::Judge;
use super::{Context, Finding};
use crate::analysis::{Coverage, Keepers, Subject, role_holders};
use crate::model::{Budget, Source, Workload};
use crate::policy::Description;
use crate::rules::{Check, RuleId};

impl<'a> Context<'a> {
    /// A budget's findings. `incoming` stands in for the stored workload of its name.
    pub(super) fn judge_budget(
        self,
        budget: &'a Budget,
        incoming: Option<&'a Workload>,
    ) -> Vec<Finding> {
        let Some(selector) = budget
            .selector
            .as_ref()
            .filter(|_| !budget.meta.is_made_by_keelhold() && !budget.meta.is_terminating())
        else {
            return Vec::new();
        };
        let mut covered = self
            .view
            .read_or_last_seen(Source::WORKLOADS)
            .workloads_selected_by(&budget.meta.namespace, selector);
        if let Some(incoming) = incoming {
            covered.retain(|stored| !stored.is(incoming));
            covered.extend(Some(incoming).filter(|incoming| budget.covers(&incoming.pod.labels)));
            covered.sort_by_key(|workload| (workload.kind, &workload.meta.name));
        }
        let stand_ins = covered.iter().filter_map(|one| one.stand_in.as_ref());
        let replaced: Vec<_> = stand_ins.filter_map(|one| one.replaces.as_ref()).collect();
        let workloads: Vec<_> = covered
            .into_iter()
            .filter(|one| one.stand_in.is_some() || !replaced.contains(&&one.key()))
            .map(|workload| self.subject(workload))
            .collect();
        let judge = Judge::of_budget(self, budget, workloads.iter().any(Subject::is_controller));
        let coverage = Coverage {
            budget,
            workloads,
            upkeep: self.policies.owners.upkeep_of(budget, self.view),
            view: self.view,
        };
        let run = |rule: &RuleId| match rule.rule().check {
            Check::Budget(check) => judge.run(*rule, |_| {
                let inventory = self.view.read(Source::WORKLOADS);
                let violation = inventory.and_then(|_| check(&coverage));
                Vec::from_iter(violation.filter(|_| !self.is_by_design(*rule, &coverage)))
            }),
            _ => Vec::new(),
        };
        let mut findings = RuleId::ALL.iter().flat_map(run).collect();
        let covered: Vec<&Subject> = coverage.workloads.iter().collect();
        adjust_for_drains(self, &covered, Some(budget), &mut findings);
        findings
    }

    /// The same at admission. The budget of a described operator has none, since only the operator would be told.
    pub(super) fn admit_budget(
        self,
        budget: &'a Budget,
        incoming: Option<&'a Workload>,
    ) -> Vec<Finding> {
        match self.description_of_keeper(budget) {
            Some(_) => Vec::new(),
            None => self.judge_budget(budget, incoming),
        }
    }

    fn description_of_keeper(self, budget: &'a Budget) -> Option<Description<'a>> {
        self.policies
            .owners
            .keeper_of(budget, self.view)?
            .description
    }

    /// Whether a description explains what a rule has found.
    fn is_by_design(self, rule: RuleId, coverage: &Coverage<'a>) -> bool {
        let (budget, owners) = (coverage.budget, &self.policies.owners);
        let description = self.description_of_keeper(budget);
        match rule {
            // It selects only pods that have a role, which their operator moves.
            RuleId::BlockingDisruptionBudget if coverage.workloads.is_empty() => {
                let holders = role_holders(budget, self.view.last_seen());
                holders.into_iter().any(|holder| owners.protect(holder))
            }
            RuleId::BlockingDisruptionBudget => {
                description.is_some_and(Description::accounts_for_closed_budgets)
            }
            RuleId::UnusedDisruptionBudget => described::may_have_pods_under(self, budget),
            // An operator may swap one budget for another. If the other is the user's, that one has the finding.
            _ => description.is_some(),
        }
    }
}
