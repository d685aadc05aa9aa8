//! Marks the outcomes that a user's exemptions accept.

use super::cause::{Blocker, Cause, DrainBlock, Removal};
use super::outcome::{Outcome, Rehearsal, WorkloadOutcome};
use crate::engine::{Acceptance, Context};
use crate::model::Budget;
use crate::rules::RuleId;

impl Rehearsal {
    pub(super) fn mark_accepted(&mut self, context: Context) {
        for workload in self.workloads.iter_mut().filter(|one| one.is_finding()) {
            workload.accepted = workload.acceptance(context);
        }
    }
}

impl WorkloadOutcome {
    fn acceptance(&self, context: Context) -> Option<Acceptance> {
        let (object, rules) = (&self.object, self.rules_of_cause());
        let of =
            |kind, name| context.acceptance((kind, &object.namespace, name), self.outcome, rules);
        // These rules report a budget, so that is what their exemptions name.
        let budgets = match &self.cause {
            _ if self.outcome != Outcome::Stuck => Vec::new(),
            Cause::HoldsDrain { block, .. } => block.budgets(),
            _ => Vec::new(),
        };
        let of_budget = || budgets.iter().find_map(|name| of(Budget::KIND, name));
        of(&object.kind, &object.name).or_else(of_budget)
    }

    /// The rules that report the cause of this outcome, and nothing milder.
    fn rules_of_cause(&self) -> &'static [RuleId] {
        use RuleId::*;
        match (&self.cause, self.outcome) {
            (Cause::Gap(loss) | Cause::UnluckyOrder(loss), _) => match loss.removal {
                Removal::Preempted => &[],
                Removal::ByController => &[SingleReplicaRecreate, RolloutOutage],
                _ if self.replicas == Some(1) => &[SingleReplica, EvictionGap],
                _ => &[MissingDisruptionBudget, HastyDrain],
            },
            (Cause::LeaseMustExpire(_), _) => &[AbandonedLease],
            (Cause::RolloutStalls(_), _) => &[RolloutDeadlock],
            (Cause::HoldsDrain { block, .. }, Outcome::Stuck) => match block.root() {
                DrainBlock::Budget(_) | DrainBlock::Operator(_) => &[BlockingDisruptionBudget],
                DrainBlock::OverlappingBudgets(_) => &[OverlappingDisruptionBudgets],
                _ => &[],
            },
            (cause, _) if cause.blockers().iter().any(Blocker::is_own_webhook) => &[WebhookLockout],
            _ => &[],
        }
    }
}
