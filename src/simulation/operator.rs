//! What an operator does in a drain. Its description chooses among these behaviours.

mod expressions;

use super::cause::{Blocker, Doubt, Note, Removal};
use super::clock::{SECOND, Task};
use super::events::Event;
use super::setup::{Controller, PodRole};
use super::state::{Phase, Pod, PodId, Simulation};
use crate::kubernetes::NodeState;
use crate::model::listed;
use crate::policy::{DrainRule, Reaction};
use serde_json::Value;

/// What an operator makes of one request to evict its pod.
#[derive(PartialEq)]
pub(super) enum Consent {
    LeavesItToBudgets,
    /// Its own budgets no longer count.
    Releases,
    Refuses,
    /// It has ended the pod itself.
    HasEnded,
}

impl<'a> Simulation<'a> {
    /// The first rule that holds for the pod as things are now.
    pub(super) fn drain_rule(&self, id: PodId) -> Result<Option<&'a DrainRule>, Doubt> {
        let Some(resource) = self.resource_of(id) else {
            return Ok(None);
        };
        for rule in &resource.description.managed.drain {
            if rule
                .when
                .as_ref()
                .map_or(Ok(true), |when| self.holds(when, resource, id))?
            {
                return Ok(Some(rule));
            }
        }
        Ok(None)
    }

    /// A rule's cause, with its detail.
    pub(super) fn cause_of(&self, id: PodId, rule: &DrainRule) -> Option<String> {
        let cause = rule.cause.as_ref()?;
        let detail = rule
            .detail
            .as_ref()
            .and_then(|detail| self.evaluate(detail, self.resource_of(id)?, id).ok());
        let detail = match &detail {
            Some(Value::String(text)) => text.clone(),
            Some(Value::Array(items)) => listed(items.iter().filter_map(Value::as_str)),
            _ => String::new(),
        };
        Some(match detail.is_empty() {
            true => cause.clone(),
            false => format!("{cause}: {detail}"),
        })
    }

    /// Why it is not known what the operator does with the pod.
    pub(super) fn doubt_in(
        &self,
        id: PodId,
        rule: &Result<Option<&DrainRule>, Doubt>,
    ) -> Option<Doubt> {
        match rule {
            Ok(Some(rule)) if rule.then == Reaction::Unknown => Some(Doubt::OfOperator {
                cause: self.cause_of(id, rule)?,
                help: rule.help.clone(),
            }),
            Ok(_) => None,
            Err(doubt) => Some(doubt.clone()),
        }
    }

    /// Whether the resource goes on working without the pod, if its description says.
    pub(super) fn is_dispensable(&self, id: PodId) -> Option<Result<bool, Doubt>> {
        let resource = self.resource_of(id)?;
        let expression = resource.description.pods.dispensable.as_ref()?;
        Some(self.holds(expression, resource, id))
    }

    pub(super) fn ask_operator(&mut self, id: PodId) -> Consent {
        let Ok(Some(rule)) = self.drain_rule(id) else {
            return Consent::LeavesItToBudgets;
        };
        match rule.then {
            Reaction::Hold => Consent::Refuses,
            Reaction::Migrate => self.migrate(id),
            Reaction::Release if self.operator_acts(id) => Consent::Releases,
            Reaction::Switch
                if let Some(heir) = self
                    .heir(id)
                    .filter(|heir| !self.is_on_cordoned_node(*heir))
                    && self.operator_acts(id) =>
            {
                self.hand_over(id, heir);
                self.run.note(self.class(id).group, Note::SwitchedOver);
                // It is a replica now, so this ends.
                self.ask_operator(id)
            }
            _ => Consent::LeavesItToBudgets,
        }
    }

    /// An operator needs a Ready pod, and in most runs the first eviction comes before it has seen the cordon.
    fn operator_acts(&mut self, id: PodId) -> bool {
        if self.run.clock.now() == self.run.cordoned_at && !self.run.has_quick_operators {
            self.run.clock.schedule(SECOND, Task::Retry);
            return false;
        }
        self.count_on_operator(id);
        self.missing_operator(id).is_none()
    }

    /// An operator that was not found is taken to run, and what rests on that is unknown.
    pub(super) fn count_on_operator(&mut self, id: PodId) {
        let mut operators = self
            .resource_of(id)
            .into_iter()
            .flat_map(|resource| &resource.operators);
        if let Some(unseen) = operators.find(|operator| operator.groups.is_empty()) {
            let doubt = Doubt::OperatorNotFound(unseen.name.into());
            self.run.emit(self.class(id).group, Event::Doubted(doubt));
        }
    }

    pub(super) fn missing_operator(&self, id: PodId) -> Option<Blocker> {
        let missing = self.resource_of(id)?.operators.iter().find_map(|operator| {
            let is_down = operator.groups.iter().all(|group| self.ready[*group] == 0);
            Some((operator.name, *operator.groups.first().filter(|_| is_down)?))
        });
        missing.map(|(name, group)| Blocker::NoOperator {
            name: name.into(),
            workload: self.setup.groups[group].full_name(),
        })
    }

    /// What keeps an operator from making a pod that it wants.
    pub(super) fn blocker_of_remaking(&self, id: PodId) -> Option<Blocker> {
        let group = self.group_of(id);
        let waits_for_node = group.controller
            == Controller::OnItsNode {
                waits_for_uncordon: true,
            };
        match self.pods[id].only_node {
            _ if !group.is_remade_by_operator => None,
            Some(node) if waits_for_node && self.scheduler.state(node) != NodeState::Open => {
                Some(Blocker::Cordoned(self.node_name(node).into()))
            }
            _ => self.missing_operator(id),
        }
    }

    /// The resource's other pods.
    pub(super) fn peers(&self, id: PodId) -> impl Iterator<Item = PodId> {
        let groups = self
            .resource_of(id)
            .into_iter()
            .flat_map(|resource| &resource.groups);
        groups
            .flat_map(|group| self.members(*group))
            .filter(move |peer| *peer != id)
    }

    pub(super) fn role_of(&self, id: PodId) -> Option<PodRole> {
        self.class(id).role.map(|(role, _)| role)
    }

    pub(super) fn is_on_cordoned_node(&self, id: PodId) -> bool {
        self.pods[id]
            .node
            .is_some_and(|node| self.scheduler.state(node) == NodeState::Cordoned)
    }

    /// A Ready replica that can take over from this primary, on an open node if there is one.
    pub(super) fn heir(&self, id: PodId) -> Option<PodId> {
        let is_fit = |peer: &PodId| {
            self.role_of(*peer) == Some(PodRole::Replica) && self.pods[*peer].phase == Phase::Ready
        };
        let peers = self
            .peers(id)
            .filter(|_| self.role_of(id) == Some(PodRole::Primary));
        peers
            .filter(is_fit)
            .min_by_key(|peer| self.is_on_cordoned_node(*peer))
    }

    pub(super) fn hand_over(&mut self, primary: PodId, heir: PodId) {
        for id in [primary, heir] {
            if let Some((_, shape)) = self.class(id).role {
                self.set(
                    id,
                    Pod {
                        shape,
                        ..self.pods[id]
                    },
                );
            }
        }
    }

    fn migrate(&mut self, id: PodId) -> Consent {
        let target = self
            .run
            .migrations
            .get(&id)
            .map(|target| self.pods[*target].phase);
        if target == Some(Phase::Ready) {
            self.run.migrations.remove(&id);
            self.run.note(self.class(id).group, Note::Migrated);
            self.delete(id, Removal::ByController);
            return Consent::HasEnded;
        }
        if target.is_none_or(|phase| phase > Phase::Ready) && self.operator_acts(id) {
            self.run.migrations.insert(id, self.pods.len());
            // It runs beside the old pod, so it takes a number of its own.
            self.add(Pod {
                ordinal: self.pods.len() as i64,
                ..Pod::wanted(self.class(id).successor)
            });
        }
        Consent::Refuses
    }

    /// A migration ends with the drain that hung on it.
    pub(super) fn abandon_migrations(&mut self) {
        for target in std::mem::take(&mut self.run.migrations).into_values() {
            if self.pods[target].phase < Phase::Terminating {
                self.delete(target, Removal::ByController);
            }
        }
    }
}
