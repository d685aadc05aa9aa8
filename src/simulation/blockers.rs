//! What stands in a pod's way, and what that leaves of its workload.

use super::cause::{Blocker, Note, Unanswered};
use super::events::Event;
use super::outcome::Outcome;
use super::runs::Choice;
use super::setup::{Controller, GroupId};
use super::state::{Phase, PodId, Simulation};
use crate::kubernetes::PodRequest;

impl Simulation<'_> {
    /// The first webhook that this request for the pod has to pass, and that has no Ready pod.
    pub(super) fn unanswered(&self, id: PodId, request: PodRequest) -> Option<Blocker> {
        let class = self.class(id);
        let call = class.calls.iter().find(|call| {
            let is_made = call.is_certain || self.run.choice != Choice::Likely;
            call.request == request && is_made && self.serving[call.hook] == 0
        })?;
        let hook = &self.setup.hooks[call.hook];
        let is_own = hook.backend == Some(class.group);
        let has_just_gone = |backend| self.run.observer.workloads.contains_key(&backend);
        Some(Blocker::Webhook(Box::new(Unanswered {
            webhook: hook.webhook.name.clone(),
            service: hook.webhook.service.clone(),
            backend: hook
                .backend
                .map(|backend| self.setup.groups[backend].full_name()),
            is_own,
            request: Some(request),
            is_race: !is_own && hook.backend.is_some_and(has_just_gone),
        })))
    }

    /// What keeps a pod from its next step, other than a lack of room or the refusal of its creation.
    pub(super) fn blocker_of_step(&self, id: PodId) -> Option<Blocker> {
        let unanswered = |request| self.unanswered(id, request);
        match self.pods[id].phase {
            Phase::Wanted => self.blocker_of_remaking(id),
            Phase::Pending => {
                let lacking = self.class(id).needs.scheduling.first();
                unanswered(PodRequest::Bind).or_else(|| lacking.cloned().map(Blocker::Obstacle))
            }
            Phase::Bound => self
                .lost_node(id)
                .or_else(|| unanswered(PodRequest::IssueToken))
                .or_else(|| self.blockers_of_start(id).next()),
            Phase::Started => {
                let has_leader = self.ready[self.class(id).group] > 0;
                let is_follower = self.group_of(id).is_ready_only_as_leader && has_leader;
                unanswered(PodRequest::UpdateStatus)
                    .or_else(|| unanswered(PodRequest::UpdateEndpoints))
                    .or(is_follower.then_some(Blocker::Leader))
            }
            Phase::Terminating => self.never_ends(id),
            // The kubelet reports that the pod has ended before it deletes it.
            Phase::Exited => self
                .never_ends(id)
                .or_else(|| unanswered(PodRequest::Delete))
                .or_else(|| unanswered(PodRequest::UpdateStatus)),
            _ => None,
        }
    }

    /// Why a pod does not become Ready, or does not go. `None` if that is only a matter of time.
    pub(super) fn blocker_of(&self, id: PodId) -> Option<Blocker> {
        Some(self.with_later_blockers(id, self.first_blocker_of(id)?))
    }

    fn first_blocker_of(&self, id: PodId) -> Option<Blocker> {
        let pod = &self.pods[id];
        self.blocker_of_step(id).or_else(|| match pod.phase {
            Phase::Wanted => match self.predecessor(id) {
                Some(predecessor) => self.blocker_of(predecessor),
                None => self.refusal(id),
            },
            Phase::Pending => Some(Blocker::Obstacle(
                self.scheduler.explain(pod.shape, pod.only_node),
            )),
            Phase::Unready => self
                .lost_node(id)
                .or_else(|| self.lost_volume(id))
                .or_else(|| {
                    Some(Blocker::NeverReady(
                        pod.record.map(|record| record.name.clone()),
                    ))
                }),
            _ => None,
        })
    }

    /// The pod that best explains why a group lacks Ready pods: one that the run made, if any.
    pub(super) fn first_unready(&self, group: GroupId) -> Option<PodId> {
        let unready = self
            .members(group)
            .filter(|id| self.pods[*id].phase != Phase::Ready);
        unready.min_by_key(|id| self.pods[*id].record.is_some())
    }

    /// Reports a group that is out of work, and has no pod on the way.
    pub(super) fn report_outage(&mut self, group: GroupId, is_for_good: bool) {
        let lacks_pod = self.ready[group] == 0 && !self.run.dispensed.contains(&group);
        let is_out = lacks_pod || self.run.observer.is_in_outage(group);
        // Finding the blocker can take a look at every node, so it is not done again.
        if !is_out || self.run.observer.outcome_of(group) == Outcome::Down {
            return;
        }
        let is_on_its_way = |id: PodId| self.pods[id].phase == Phase::Starting;
        // A refusal that may pass is no more than a delay.
        let is_delayed =
            |id: PodId| self.pods[id].phase != Phase::Pending || self.blocker_of_step(id).is_some();
        if !self.members(group).any(is_on_its_way)
            && let Some(pod) = self.first_unready(group)
            && (is_for_good || !is_delayed(pod))
            && let Some(blocker) = self.blocker_of(pod)
        {
            self.run.emit(
                group,
                Event::PodCannotStart {
                    blocker,
                    is_for_good,
                },
            );
        }
    }

    /// Lets the run come to its end, and reports how each workload that was touched is left.
    pub(super) fn conclude(&mut self) {
        self.settle();
        let observed = self.run.observer.workloads.iter();
        let last_steps =
            observed.map(|(group, observed)| (*group, observed.steps.last().map(|last| last.step)));
        for (group, last_step) in last_steps.collect::<Vec<_>>() {
            // If it is down, it has been so since the step that last touched it.
            self.run.step = last_step.unwrap_or(0);
            self.report_outage(group, true);
            self.report_lack_of_nodes(group);
            self.report_shortfall(group);
        }
    }

    /// Reports a DaemonSet whose last pod has ended with its node.
    fn report_lack_of_nodes(&mut self, group: GroupId) {
        if self.setup.groups[group].controller == Controller::PerNode
            && self.member_count(group) == 0
            && self.run.observer.is_in_outage(group)
        {
            let event = Event::PodCannotStart {
                blocker: Blocker::NoNewNode,
                is_for_good: true,
            };
            self.run.emit(group, event);
        }
    }

    /// Notes a group that goes on working, but lacks a pod.
    fn report_shortfall(&mut self, group: GroupId) {
        let missing = self
            .first_unready(group)
            .filter(|id| self.pods[*id].record.is_none());
        let missing = missing.filter(|_| self.run.observer.outcome_of(group) < Outcome::Stuck);
        let (ready, wanted) = (self.ready[group], self.members(group).count() as i64);
        let note = match (missing, self.setup.groups[group].resource) {
            (Some(id), _) if ready > 0 => self.blocker_of(id).map(|blocker| Note::EndsShort {
                ready,
                wanted,
                blocker,
            }),
            (Some(id), Some(resource)) if self.run.dispensed.contains(&group) => {
                let resource = self.setup.resources[resource].name.clone();
                self.blocker_of(id)
                    .map(|blocker| Note::Dispensed { resource, blocker })
            }
            _ => None,
        };
        if let Some(note) = note {
            self.run.note(group, note);
        }
    }
}
