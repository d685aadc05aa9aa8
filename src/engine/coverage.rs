//! Judges a budget together with the workloads whose pods it covers.

use super::eviction::adjust_for_drains;
use super::judge::Judge;
use super::{Context, Finding};
use crate::analysis::Subject;
use crate::model::{Budget, Source, Workload};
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
        let run = |rule: &RuleId| match rule.rule().check {
            Check::Budget(check) => judge.run(*rule, |_| {
                let inventory = self.view.read(Source::WORKLOADS);
                Vec::from_iter(inventory.and_then(|_| check(budget, &workloads, self.view)))
            }),
            _ => Vec::new(),
        };
        let mut findings = RuleId::ALL.iter().flat_map(run).collect();
        let covered: Vec<&Subject> = workloads.iter().collect();
        adjust_for_drains(self, &covered, Some(budget), &mut findings);
        findings
    }
}
