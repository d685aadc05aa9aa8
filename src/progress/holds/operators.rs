//! Pods that a described operator protects. What it will do is taken from the latest rehearsal, which plays its rules.

use super::{Cause, Drain, Hold, Inquiry};
use crate::kubernetes::PodOwner;
use crate::model::Duration;
use crate::policy::Belonging;
use crate::progress::outlook::Outlook;
use crate::progress::seen::SeenPod;
use crate::simulation::WorkloadName;

/// A switchover or a migration that has not happened by then is taken to have failed.
const ACTS_WITHIN: Duration = Duration::minutes(10);

impl<'a> Inquiry<'a> {
    fn belonging<'p>(&'p self, pod: &'p SeenPod) -> Option<Belonging<'p>> {
        let meta = &pod.pod.meta;
        let manager = PodOwner::of(self.context.view, meta).custom_resource();
        let owners = &self.context.policies.owners;
        let belonging =
            owners.of_pod(&meta.namespace, &meta.labels, manager.or(meta.operator()))?;
        (!belonging.description.managed.drain.is_empty()).then_some(belonging)
    }

    /// The resource that the pod belongs to, if its operator has a say in drains.
    pub(in crate::progress) fn protected_resource(&self, pod: &SeenPod) -> Option<WorkloadName> {
        let Belonging { description, name } = self.belonging(pod)?;
        let (kind, namespace) = (&description.managed.resource.kind, &pod.pod.meta.namespace);
        Some(WorkloadName::new(
            kind,
            namespace,
            name.unwrap_or(namespace),
        ))
    }

    /// Puts what the operator does in the place of a budget that would be closed with every pod Ready.
    pub(super) fn with_operator(
        &self,
        pod: &'a SeenPod,
        drain: &Drain<'a>,
        of_budget: Option<Hold>,
    ) -> Option<Hold> {
        let Some(belonging) = self.belonging(pod) else {
            return of_budget;
        };
        let budget = match of_budget.as_ref().map(|hold| &hold.cause) {
            None => None,
            Some(Cause::Budget(budget)) if budget.awaited.is_none() => Some(budget),
            Some(_) => return of_budget,
        };
        let played = self
            .forecast
            .and_then(|one| one.operator_holds.get(&pod.key()));
        // Where the rehearsal met a budget that has opened since, it is out of date.
        if let Some(hold) = played.filter(|hold| hold.budget.is_some() == budget.is_some()) {
            let cause = Cause::Operator(Box::new(hold.clone()));
            let remedies = Vec::from_iter(self.deletion_of(&[pod]));
            return Some(Hold::of(pod, cause, Outlook::Stays, remedies));
        }
        let is_operators = budget.is_some_and(|budget| budget.upkeep.is_some());
        match is_operators && belonging.description.accounts_for_closed_budgets() {
            true => self.awaiting_operator(pod, drain),
            false => of_budget,
        }
    }

    pub(super) fn awaiting_operator(&self, pod: &'a SeenPod, drain: &Drain<'a>) -> Option<Hold> {
        let cause = Cause::AwaitsOperator(self.protected_resource(pod)?);
        Some(match self.now < ACTS_WITHIN.after(drain.closure?.since) {
            true => Hold::of(pod, cause, Outlook::Clears, Vec::new()),
            false => {
                let remedies = Vec::from_iter(self.deletion_of(&[pod]));
                Hold::of(pod, cause, Outlook::Stays, remedies)
            }
        })
    }
}
