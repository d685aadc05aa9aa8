//! What the end of a pod means for its workload.

use super::cause::{Loss, Lost, Note, Removal};
use super::events::Event;
use super::runs::Choice;
use super::setup::{Controller, PodRole};
use super::state::{Phase, PodId, Simulation};
use crate::analysis::{Upkeep, budgets_waiting_for};
use crate::kubernetes::jobs::{self, JobFailure, Losses};
use crate::model::Name;
use crate::policy::{DrainRule, Reaction};

/// What follows a pod's end.
#[derive(PartialEq)]
pub(super) enum Sequel {
    Replaced,
    NotReplaced,
    /// Its Job has failed, and ends its other pods too.
    AllEnd,
}

impl<'a> Simulation<'a> {
    /// Reports that a pod is about to be told to end.
    pub(super) fn report_loss(&mut self, id: PodId, removal: Removal) -> Sequel {
        let group = self.class(id).group;
        let is_disruption = removal != Removal::ByController;
        let has_data = self.pods[id].record.is_some() && is_disruption;
        if let Some(volume) = self
            .class(id)
            .traits
            .local_volume
            .clone()
            .filter(|_| has_data)
        {
            self.run.note(group, Note::LosesLocalData { volume });
        }
        let rule = is_disruption
            .then(|| self.apply_drain_rule(id, removal))
            .flatten();
        let loss = |simulation: &Self, lost| simulation.loss(id, removal, lost, rule);
        let is_stopped = rule.is_some_and(|rule| rule.then == Reaction::Stop);
        if is_stopped || self.group_of(id).controller == Controller::Nobody {
            let event = match self.is_dispensable(id) {
                Some(Ok(true)) => Event::PodEnded,
                _ => Event::BarePodEnded(loss(self, Lost::LastPod)),
            };
            self.run.emit(group, event);
            return Sequel::NotReplaced;
        }
        if let Err(failure) = self.count_against_job(id) {
            self.run
                .emit(group, Event::JobFailed(loss(self, Lost::LastPod), failure));
            return Sequel::AllEnd;
        }
        // Where the operator makes the pods, it is also what promotes one.
        let can_promote =
            !self.group_of(id).is_remade_by_operator || self.missing_operator(id).is_none();
        if let Some(heir) = self.heir(id).filter(|_| is_disruption && can_promote) {
            self.run
                .emit(group, Event::FailedOver(loss(self, Lost::Primary)));
            self.hand_over(id, heir);
        }
        let event = match self.what_is_lost(id, is_disruption) {
            Some(lost) => Event::NeededPodEnded(loss(self, lost)),
            None => Event::PodEnded,
        };
        self.run.emit(group, event);
        Sequel::Replaced
    }

    /// The rule that the pod goes under, whose note or doubt is reported.
    fn apply_drain_rule(&mut self, id: PodId, removal: Removal) -> Option<&'a DrainRule> {
        let (group, rule) = (self.class(id).group, self.drain_rule(id));
        if let Some(doubt) = self.doubt_in(id, &rule) {
            self.run.emit(group, Event::Doubted(doubt));
        }
        let rule = rule.ok()??;
        if let Some(note) = rule.note.clone().filter(|_| removal == Removal::Evicted) {
            self.run.note(group, Note::OfOperator(note));
        }
        Some(rule)
    }

    /// `None` if the work goes on without the pod.
    fn what_is_lost(&mut self, id: PodId, is_disruption: bool) -> Option<Lost> {
        let (group, is_ready) = (self.class(id).group, self.pods[id].phase == Phase::Ready);
        let is_last = is_ready && self.ready[group] == 1;
        let as_any_workload = is_last.then_some(Lost::LastPod);
        if !is_disruption {
            return as_any_workload;
        }
        if is_ready && self.role_of(id) == Some(PodRole::Primary) {
            return as_any_workload.or(Some(Lost::Primary));
        }
        match self.is_dispensable(id) {
            None => as_any_workload,
            Some(Ok(true)) => {
                self.run.dispensed.insert(group);
                None
            }
            Some(Ok(false)) => {
                self.run.dispensed.remove(&group);
                as_any_workload.or(is_ready.then_some(Lost::NeededPod))
            }
            Some(Err(doubt)) => {
                self.run.emit(group, Event::Doubted(doubt));
                as_any_workload
            }
        }
    }

    pub(super) fn loss(
        &self,
        id: PodId,
        removal: Removal,
        lost: Lost,
        rule: Option<&DrainRule>,
    ) -> Loss {
        let mut mounts = self.shape_of(id).mounts.iter();
        Loss {
            removal,
            lost,
            node: self.node_name_of(id).into(),
            budget: self.budget_in_the_way(id),
            has_own_volume: mounts.any(|mount| mount.is_single_node || mount.is_single_pod),
            operators_help: rule.and_then(|rule| rule.help.clone()),
        }
    }

    /// A budget that another would overlap, now or once a pod's labels change.
    fn budget_in_the_way(&self, id: PodId) -> Option<(Name, Option<Upkeep>)> {
        let class = self.class(id);
        let group = &self.setup.groups[class.group];
        let own = class
            .budgets
            .first()
            .map(|budget| self.setup.budgets[*budget].budget);
        let labels = &self.shape_of(id).labels;
        let waiting =
            || budgets_waiting_for(group.namespace, labels, &self.cluster.inventory).pop();
        let budget = own.or(group.budget).or_else(waiting)?;
        Some((budget.meta.name.clone(), self.upkeep_of(budget)))
    }

    fn count_against_job(&mut self, id: PodId) -> Result<(), JobFailure> {
        let Some(job) = self.group_of(id).job else {
            return Ok(());
        };
        // A manifest does not show how a program stops, so the runs try both ways.
        let exit_code = match self.run.choice {
            Choice::Crowded => jobs::KILLED,
            Choice::Likely | Choice::Random => jobs::TERMINATED,
        };
        let (group, index) = (self.class(id).group, self.pods[id].ordinal);
        let lost = self.run.job_losses.entry(group).or_default();
        let earlier = Losses {
            of_job: lost.len() as i64,
            of_index: lost.iter().filter(|other| **other == index).count() as i64,
        };
        if jobs::counts_disruption(job, exit_code, earlier)? {
            lost.push(index);
        }
        Ok(())
    }
}
