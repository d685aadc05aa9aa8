//! Why a pod is still on a node that is being drained, and whether that is certain.

use super::cause::{Blocker, ClosedBudget, Doubt, DrainBlock, Failure, Note, OperatorHold};
use super::clock::Millis;
use super::events::Event;
use super::setup::{BudgetId, PodRole};
use super::state::{Phase, PodId, Simulation};
use crate::analysis::{Keepers, Upkeep};
use crate::model::{Budget, Duration, Name};
use crate::policy::Reaction;
use crate::policy::upgrader::Objection;

pub(super) enum EvictionBlock {
    Budget(BudgetId),
    OverlappingBudgets,
    Keelhold,
    /// Its operator refuses, whatever the budgets say.
    Operator,
    /// A webhook cannot be asked about its eviction, or it does not finish terminating.
    Blocked(Blocker),
    /// It is using its grace period.
    Ending,
    /// Its upgrader does not touch it.
    Objection(Objection),
    /// Its replacement lands on the same node.
    Returns,
    /// It does go, but only after its upgrader has given up.
    TooLate(Box<Failure>),
}

pub(super) struct Held {
    pub pod: PodId,
    pub block: EvictionBlock,
}

impl Held {
    pub fn is_lasting(&self) -> bool {
        !matches!(
            self.block,
            EvictionBlock::TooLate(_) | EvictionBlock::Returns
        )
    }
}

impl Simulation<'_> {
    /// What may let the pod go after all.
    pub(super) fn doubt_about(&self, held: &Held) -> Option<Doubt> {
        let EvictionBlock::Budget(budget) = held.block else {
            return None;
        };
        let keeper = self.setup.budgets[budget].keeper?;
        let owner = keeper.owner.filter(|owner| owner.is_custom_resource());
        match owner {
            Some(owner) if keeper.description.is_none() && self.resource_of(held.pod).is_none() => {
                Some(Doubt::UndescribedOperator(owner.kind.clone()))
            }
            _ => self.doubt_in(held.pod, &self.drain_rule(held.pod)),
        }
    }

    /// Whether the pod would be held even if every replacement had somewhere to go.
    pub(super) fn holds_despite_room(&self, held: &Held) -> bool {
        match &held.block {
            EvictionBlock::OverlappingBudgets | EvictionBlock::Objection(_) => true,
            EvictionBlock::Blocked(blocker) => {
                matches!(blocker, Blocker::LostNode(_) | Blocker::Overdue { .. })
            }
            EvictionBlock::Keelhold
            | EvictionBlock::Operator
            | EvictionBlock::Ending
            | EvictionBlock::Returns
            | EvictionBlock::TooLate(_) => false,
            // With room, Keelhold may start a replacement that opens the budget, and an operator may act.
            EvictionBlock::Budget(_)
                if (self.class(held.pod).is_judged
                    && self.group_of(held.pod).concerns_keelhold)
                    || self.resource_of(held.pod).is_some() =>
            {
                false
            }
            EvictionBlock::Budget(budget) => {
                let required = self.setup.budgets[*budget].required;
                required.is_none_or(|required| required >= self.pods_under(*budget).count() as i64)
            }
        }
    }

    /// `since` is when the upgrader began to wait.
    pub(super) fn report_hold(&mut self, held: &Held, since: Millis) {
        let group = self.class(held.pod).group;
        let event = Event::DrainHeld {
            node: self.node_name_of(held.pod).into(),
            block: self.explain_hold(held),
            doubt: self.doubt_about(held),
            is_down: held.is_lasting()
                && self.ready[group] == 0
                && self.members(group).next().is_some(),
        };
        self.run.emit_as_of(since, group, event);
        self.run.unfinished_steps.push(self.run.step);
        if let Some(after) = self
            .upgrader
            .gives_up_after
            .filter(|_| held.is_lasting() && self.is_on_cordoned_node(held.pod))
        {
            let upgrader = self.upgrader.title().into();
            self.run.note(group, Note::GivenUp { upgrader, after });
        }
    }

    pub(super) fn explain_hold(&self, Held { pod, block }: &Held) -> DrainBlock {
        match block {
            EvictionBlock::Budget(budget) => {
                let mut closed = self.closed_budget(*budget);
                closed.blocker = self.lost_node(*pod).or(closed.blocker);
                match self.operator_hold(*pod, Some(&closed)) {
                    Some(hold) => DrainBlock::Operator(Box::new(hold)),
                    None => DrainBlock::Budget(Box::new(closed)),
                }
            }
            EvictionBlock::Operator => {
                DrainBlock::Operator(Box::new(self.operator_hold(*pod, None).unwrap_or_default()))
            }
            EvictionBlock::OverlappingBudgets => {
                let budgets = self
                    .class(*pod)
                    .budgets
                    .iter()
                    .map(|id| &self.setup.budgets[*id]);
                let keepers =
                    budgets.map(|one| (one.budget.meta.name.clone(), self.upkeep_of(one.budget)));
                DrainBlock::OverlappingBudgets(keepers.collect())
            }
            EvictionBlock::Keelhold => DrainBlock::Keelhold,
            EvictionBlock::Blocked(blocker) => DrainBlock::Blocked(blocker.clone()),
            EvictionBlock::Ending => {
                let grace = self.shape_of(*pod).template.termination_grace_seconds;
                DrainBlock::Ending(Duration::seconds(grace))
            }
            EvictionBlock::Objection(objection) => DrainBlock::Objection {
                upgrader: self.upgrader.title().into(),
                objection: objection.clone(),
            },
            EvictionBlock::Returns => DrainBlock::Returns {
                upgrader: self.upgrader.title().into(),
            },
            EvictionBlock::TooLate(failure) => DrainBlock::TooLate(failure.clone()),
        }
    }

    /// The hold in the words of the pod's description, unless it is a budget of the user's own that holds.
    fn operator_hold(&self, id: PodId, budget: Option<&ClosedBudget>) -> Option<OperatorHold> {
        let rule = self
            .drain_rule(id)
            .ok()?
            .filter(|rule| rule.then != Reaction::Unknown)?;
        if budget.is_some_and(|budget| budget.upkeep.is_none()) && rule.then != Reaction::Switch {
            return None;
        }
        let has_heir = || {
            self.heir(id)
                .is_some_and(|heir| !self.is_on_cordoned_node(heir))
        };
        let could_act = match rule.then {
            Reaction::Switch => has_heir(),
            Reaction::Release | Reaction::Migrate => true,
            _ => false,
        };
        let missing_operator = self.missing_operator(id).filter(|_| could_act);
        let is_replica = |peer: &PodId| self.role_of(*peer) == Some(PodRole::Replica);
        let awaited = || match rule.then {
            Reaction::Migrate => self.blocker_of(*self.run.migrations.get(&id)?),
            Reaction::Switch => self
                .peers(id)
                .filter(is_replica)
                .find_map(|peer| self.blocker_of(peer)),
            _ => None,
        };
        Some(OperatorHold {
            resource: self.resource_of(id)?.name.clone(),
            cause: self
                .cause_of(id, rule)
                .filter(|_| missing_operator.is_none()),
            help: rule.help.clone(),
            budget: budget.cloned(),
            blocker: missing_operator.or_else(awaited),
        })
    }

    pub(super) fn upkeep_of(&self, budget: &Budget) -> Option<Upkeep> {
        let context = self.keelhold.context;
        context.policies.owners.upkeep_of(budget, context.view)
    }

    pub(super) fn budget_names(&self, id: PodId) -> Vec<Name> {
        let budgets = self.class(id).budgets.iter();
        budgets
            .map(|budget| self.setup.budgets[*budget].budget.meta.name.clone())
            .collect()
    }

    /// The pods of the workloads that a budget selects from.
    fn pods_near(&self, budget: BudgetId) -> impl Iterator<Item = PodId> {
        let groups = self.setup.budgets[budget].groups.iter();
        groups.flat_map(|group| self.members(*group))
    }

    fn pods_under(&self, budget: BudgetId) -> impl Iterator<Item = PodId> {
        self.pods_near(budget)
            .filter(move |id| self.class(*id).budgets.contains(&budget))
    }

    fn closed_budget(&self, id: BudgetId) -> ClosedBudget {
        let guarded = &self.setup.budgets[id];
        let pods = self.pods_under(id).count() as i64;
        let could_open = guarded.required.is_some_and(|required| pods > required);
        let mut unready: Vec<PodId> = self.pods_under(id).collect();
        unready.retain(|pod| could_open && self.pods[*pod].phase != Phase::Ready);
        // A pod that the run made explains more than one that was never Ready.
        unready.sort_by_key(|pod| self.pods[*pod].record.is_some());
        ClosedBudget {
            name: guarded.budget.meta.name.clone(),
            upkeep: self.upkeep_of(guarded.budget),
            min_available: guarded.budget.min_available,
            max_unavailable: guarded.budget.max_unavailable,
            pods,
            other_pods: self.pods_near(id).count() as i64 - pods,
            expected: guarded.expected,
            has_scale: guarded
                .groups
                .iter()
                .all(|group| self.setup.groups[*group].scale > Some(0)),
            healthy: self.healthy[id],
            required: guarded.required,
            is_reopening: unready.iter().any(|pod| self.blocker_of(*pod).is_none()),
            blocker: unready.into_iter().find_map(|pod| self.blocker_of(pod)),
        }
    }
}
