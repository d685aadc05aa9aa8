//! Budgets that refuse an eviction, and the pods that they wait for.

use super::{Cause, Drain, Hold, Inquiry};
use crate::analysis::{Keepers, Upkeep};
use crate::kubernetes::{budgets, owns};
use crate::model::{Budget, Name, Pod};
use crate::progress::outlook::Outlook;
use crate::progress::remedy::BudgetTerms;
use crate::progress::seen::SeenPod;
use crate::progress::trouble::Lack;

#[derive(Clone, Debug, PartialEq)]
pub struct BudgetHold {
    pub name: Name,
    pub upkeep: Option<Upkeep>,
    pub terms: BudgetTerms,
    pub healthy: i64,
    /// `None` if it cannot count its pods.
    pub required: Option<i64>,
    /// The pod that decides when it opens. `None` if it would be closed with every pod Ready.
    pub awaited: Option<Lack>,
}

/// A budget and its pods, as the disruption controller counts them.
pub(super) struct Count<'a> {
    pub budget: &'a Budget,
    pub pods: Vec<&'a SeenPod>,
    pub healthy: i64,
    pub expected: i64,
    /// What the pods' owners ask for together, if that is known.
    pub scale: Option<i64>,
}

impl Count<'_> {
    pub fn required(&self) -> Option<i64> {
        budgets::required_healthy(self.budget, self.expected)
    }

    pub fn permits(&self, pod: &SeenPod) -> bool {
        budgets::permits_eviction(self.budget, self.expected, self.healthy, pod.pod.is_ready)
    }

    pub fn terms(&self) -> BudgetTerms {
        BudgetTerms {
            min_available: self.budget.min_available,
            max_unavailable: self.budget.max_unavailable,
        }
    }

    /// How many more healthy pods it needs before one may go.
    pub fn shortfall(&self) -> Option<usize> {
        usize::try_from(self.required()? + 1 - self.healthy).ok()
    }
}

impl<'a> Inquiry<'a> {
    pub(super) fn budget_hold(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        // The API server asks no budget about a pod that has not started.
        if pod.pod.phase == "Pending" {
            return None;
        }
        let meta = &pod.pod.meta;
        let inventory = &self.seen.cluster.inventory;
        match inventory.budgets_covering(&meta.namespace, &meta.labels)[..] {
            [] => None,
            [budget] if budget.disruptions_allowed > 0 => None,
            [budget] => self.closed_budget(pod, drain, &self.count(budget)),
            ref several => {
                let counts: Vec<Count> = several.iter().map(|one| self.count(one)).collect();
                let names = several.iter().map(|budget| budget.meta.name.clone());
                let cause = Cause::OverlappingBudgets(names.collect());
                let remedies = self.past_overlap(pod, drain, &counts);
                Some(Hold::of(pod, cause, Outlook::Stays, remedies))
            }
        }
    }

    /// A budget's status lags behind its pods, so they are counted here.
    fn count(&self, budget: &'a Budget) -> Count<'a> {
        let selected = |selector| self.seen.pods.selected_by(&budget.meta.namespace, selector);
        let pods = budget.selector.as_ref().map(selected).unwrap_or_default();
        let summaries: Vec<&Pod> = pods.iter().map(|seen| &seen.pod).collect();
        let scale = budgets::total_scale(self.context.view, &summaries);
        Count {
            budget,
            healthy: pods.iter().filter(|pod| pod.is_serving()).count() as i64,
            expected: budgets::expected_pods(budget, pods.len() as i64, scale),
            scale,
            pods,
        }
    }

    fn closed_budget(
        &self,
        pod: &'a SeenPod,
        drain: &Drain<'a>,
        count: &Count<'a>,
    ) -> Option<Hold> {
        if count.permits(pod) {
            return None;
        }
        let lacks = self.lacks_under(count);
        // A pod that is not Ready itself may go as soon as the budget is met.
        let is_spared = !pod.pod.is_ready && count.required() > Some(0);
        let needed = count.shortfall().map(|pods| pods - usize::from(is_spared));
        let awaited = needed.and_then(|needed| lacks.get(needed.checked_sub(1)?));
        let outlook = awaited.map_or(Outlook::Stays, |lack| lack.outlook);
        let owners = &self.context.policies.owners;
        let hold = BudgetHold {
            name: count.budget.meta.name.clone(),
            upkeep: owners.upkeep_of(count.budget, self.context.view),
            terms: count.terms(),
            healthy: count.healthy,
            required: count.required(),
            awaited: awaited.cloned(),
        };
        let remedies = match drain.needs_remedy(outlook) {
            true => self.past_budget(pod, drain, count, (&hold, &lacks)),
            false => Vec::new(),
        };
        let cause = Cause::Budget(Box::new(hold));
        Some(Hold::of(pod, cause, outlook, remedies))
    }

    /// Each pod that the budget lacks, the one that is expected first at the front.
    fn lacks_under(&self, count: &Count<'a>) -> Vec<Lack> {
        let mut lacks = self.lacks_among(&count.pods);
        let (budget, inventory) = (count.budget, &self.seen.cluster.inventory);
        let selected = |selector| inventory.workloads_selected_by(&budget.meta.namespace, selector);
        for workload in budget.selector.iter().flat_map(selected) {
            let mut own = count.pods.clone();
            own.retain(|seen| owns(self.context.view, workload, &seen.pod.meta));
            lacks.extend(self.unmade_pods(workload, &own));
        }
        lacks.sort_by_key(|lack| lack.outlook);
        lacks
    }
}
