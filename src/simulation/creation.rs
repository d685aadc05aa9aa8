//! How a controller gets a pod that it wants: what it waits for, what the API server refuses, and when it tries again.

use super::cause::Blocker;
use super::clock::{Backoff, Millis, SECOND, Task};
use super::events::Event;
use super::runs::Choice;
use super::setup::Controller;
use super::state::{Phase, PodId, Simulation};
use crate::kubernetes::{self, PodRequest};
use crate::model::{Duration, Strategy};

/// One controller's unbroken series of refused attempts.
pub(super) struct Refusals {
    backoff: Backoff,
    first: Blocker,
    /// Since when an attempt would succeed.
    idle_since: Option<Millis>,
    /// How long the controller has waited with nothing in its way.
    idle: Millis,
}

impl Simulation<'_> {
    pub(super) fn try_to_create(&mut self, id: PodId) {
        let (group, now) = (self.class(id).group, self.run.clock.now());
        if let Some(predecessor) = self.predecessor(id) {
            if let Some(blocker @ Blocker::Webhook(_)) = self.blocker_of_step(predecessor) {
                self.run.emit(group, Event::PodRefused(blocker));
            }
            return;
        }
        let controller = (group, self.pods[id].is_updated);
        let refusal = self.refusal(id);
        match (refusal, self.run.refusals.get_mut(&controller)) {
            (None, None) => self.set_phase(id, Phase::Pending),
            (Some(_), Some(refusals)) => refusals.idle_since = None,
            (Some(blocker), None) => {
                self.run.emit(group, Event::PodRefused(blocker.clone()));
                let refusals = Refusals {
                    backoff: Backoff::after_refusal(now),
                    first: blocker,
                    idle_since: None,
                    idle: 0,
                };
                self.run.refusals.insert(controller, refusals);
            }
            (None, Some(refusals)) => match refusals.backoff.wait(now) {
                0 => {
                    refusals.idle += now - refusals.idle_since.take().unwrap_or(now);
                    self.set_phase(id, Phase::Pending);
                    self.end_refusals_if_content(id);
                }
                wait => {
                    refusals.idle_since.get_or_insert(now);
                    self.run.clock.schedule(wait, Task::Retry);
                }
            },
        }
    }

    fn end_refusals_if_content(&mut self, id: PodId) {
        let (group, is_updated) = (self.class(id).group, self.pods[id].is_updated);
        let is_still_wanted = |other: PodId| {
            let pod = &self.pods[other];
            pod.phase == Phase::Wanted
                && pod.is_updated == is_updated
                && self.predecessor(other).is_none()
        };
        if self.members(group).any(is_still_wanted) {
            return;
        }
        let refusals = self.run.refusals.remove(&(group, is_updated));
        if let Some(Refusals { first, idle, .. }) = refusals
            && is_updated
            && idle >= SECOND
        {
            let idle = Duration::seconds(idle / SECOND);
            self.run.emit(
                group,
                Event::RolloutBackedOff {
                    idle,
                    blocker: first,
                },
            );
        }
    }

    /// A controller tries again whenever one of its pods changes.
    pub(super) fn tell_controller(&mut self, id: PodId) {
        let (pod, group) = (self.pods[id], self.class(id).group);
        let Some(refusals) = self.run.refusals.get_mut(&(group, pod.is_updated)) else {
            return;
        };
        if pod.phase != Phase::Started {
            // The controller may hear of a pod's end before a quota does.
            let is_too_early = self.run.is_slow && pod.phase >= Phase::Exited;
            refusals.backoff.hear_of_change(
                self.run.clock.now(),
                self.run.attempts_for_a_change,
                is_too_early,
            );
        }
    }

    /// The pod that has to be Ready, or to have ended, before the controller asks for this one.
    pub(super) fn predecessor(&self, id: PodId) -> Option<PodId> {
        let (pod, group) = (&self.pods[id], self.class(id).group);
        let mut leaving = self.leaving(group);
        match self.group_of(id).controller {
            Controller::Numbered { is_ordered } => {
                let namesake = leaving.find(|other| self.pods[*other].ordinal == pod.ordinal);
                let earlier = self.members(group).filter(|other| {
                    let other = &self.pods[*other];
                    is_ordered && other.ordinal < pod.ordinal && other.phase != Phase::Ready
                });
                namesake.or_else(|| earlier.min_by_key(|other| self.pods[*other].ordinal))
            }
            // It does not wait for the deletion of a pod that is reported to have exited.
            Controller::PerNode | Controller::OnItsNode { .. } => leaving.find(|other| {
                let is_reported = self.pods[*other].phase == Phase::Exited
                    && self.unanswered(*other, PodRequest::UpdateStatus).is_none();
                self.pods[*other].node == pod.only_node && !is_reported
            }),
            Controller::Replicas | Controller::Nobody => {
                let workload = self.group_of(id).workload?;
                let is_recreated = pod.is_updated && workload.strategy == Strategy::Recreate;
                let is_running = |other: &PodId| {
                    self.pods[*other]
                        .record
                        .is_none_or(|record| !record.is_finished)
                };
                leaving.find(is_running).filter(|_| is_recreated)
            }
        }
    }

    /// Why the API server would not create the pod now.
    pub(super) fn refusal(&self, id: PodId) -> Option<Blocker> {
        self.refusals(id).next()
    }

    pub(super) fn refusals(&self, id: PodId) -> impl Iterator<Item = Blocker> {
        let class = self.class(id);
        let is_created =
            |other: PodId| self.pods[other].is_updated && self.pods[other].phase > Phase::Wanted;
        let for_replica_set = self
            .unanswered(id, PodRequest::CreateReplicaSet)
            .filter(|_| self.pods[id].is_updated && !self.members(class.group).any(is_created));
        let by_webhook = for_replica_set.or_else(|| self.unanswered(id, PodRequest::Create));
        let by_quotas = class.charges.iter().flat_map(|(quota, charge)| {
            let (quota, used) = (self.setup.quotas[*quota], &self.quota_used[*quota]);
            kubernetes::quota_refusals(quota, used, &class.demand, charge)
        });
        let possible = class.needs.possible_refusal.iter();
        let possible = possible.filter(|_| self.run.choice != Choice::Likely);
        let lasting = class.needs.creation.iter().chain(possible).cloned();
        lasting
            .map(Blocker::Obstacle)
            .chain(by_webhook)
            .chain(by_quotas.map(Blocker::Obstacle))
    }
}
