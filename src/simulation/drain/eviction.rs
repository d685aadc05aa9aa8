//! One request to evict a pod, and who may refuse it.

use crate::kubernetes::{PodRequest, budgets};
use crate::simulation::cause::{Doubt, Note, Removal};
use crate::simulation::events::Event;
use crate::simulation::hold::EvictionBlock;
use crate::simulation::keelhold::Review;
use crate::simulation::operator::Consent;
use crate::simulation::setup::BudgetId;
use crate::simulation::state::{Phase, PodId, Simulation};

impl Simulation<'_> {
    /// Admission comes first, and then the API server's check of budgets.
    pub(super) fn evict(&mut self, id: PodId) -> Result<(), EvictionBlock> {
        let (pod, group) = (self.pods[id], self.class(id).group);
        if pod.phase >= Phase::Terminating {
            self.doubt_finalizer(id);
            return Ok(());
        }
        if let Some(blocker) = self.unanswered(id, PodRequest::Evict) {
            return Err(EvictionBlock::Blocked(blocker));
        }
        let consent = self.ask_operator(id);
        match consent {
            Consent::Refuses => return Err(EvictionBlock::Operator),
            Consent::HasEnded => return Ok(()),
            Consent::LeavesItToBudgets | Consent::Releases => {}
        }
        let review = self.ask_keelhold(id);
        match &review {
            Review::Held => return Err(EvictionBlock::Keelhold),
            Review::NotReplaced(reason) if self.group_of(id).concerns_keelhold => {
                self.run.note(group, Note::NotReplacedFirst(reason.clone()));
            }
            _ => {}
        }
        match self.check_budgets(id) {
            Err(EvictionBlock::Budget(budget))
                if consent == Consent::Releases && self.setup.budgets[budget].keeper.is_some() => {}
            verdict => verdict?,
        }
        if let Some(webhook) = self.class(id).eviction_webhooks.undescribed {
            self.run
                .emit(group, Event::Doubted(Doubt::Webhook(webhook.into())));
        }
        if review == Review::Replaced {
            self.run.note(group, Note::ReplacedFirst);
        }
        self.delete(id, Removal::Evicted);
        self.doubt_finalizer(id);
        Ok(())
    }

    fn doubt_finalizer(&mut self, id: PodId) {
        let record = self.pods[id].record;
        if let Some(finalizer) = record.and_then(|record| record.finalizer.clone()) {
            let doubt = Doubt::Finalizer(finalizer);
            self.run.emit(self.class(id).group, Event::Doubted(doubt));
        }
    }

    pub(in crate::simulation) fn disruptions_allowed(&self, budget: BudgetId) -> i64 {
        let guarded = &self.setup.budgets[budget];
        budgets::disruptions_allowed(guarded.budget, guarded.expected, self.healthy[budget])
    }

    pub(super) fn check_budgets(&self, id: PodId) -> Result<(), EvictionBlock> {
        let pod = &self.pods[id];
        let is_pending = pod.phase == Phase::Bound
            || (pod.phase == Phase::Unready && pod.record.is_some_and(|record| record.is_pending));
        let budget = match self.class(id).budgets.as_slice() {
            _ if is_pending => return Ok(()),
            [] => return Ok(()),
            [budget] => *budget,
            _ => return Err(EvictionBlock::OverlappingBudgets),
        };
        let guarded = &self.setup.budgets[budget];
        let is_ready = pod.phase == Phase::Ready;
        match budgets::permits_eviction(
            guarded.budget,
            guarded.expected,
            self.healthy[budget],
            is_ready,
        ) {
            true => Ok(()),
            false => Err(EvictionBlock::Budget(budget)),
        }
    }
}
