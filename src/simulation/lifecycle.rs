//! Moves pods along, from wanted to Ready and to gone, as time passes.

use super::cause::{Blocker, Note, Removal};
use super::clock::{Millis, SECOND, Task};
use super::events::Event;
use super::loss::Sequel;
use super::runs::Choice;
use super::setup::Controller;
use super::state::{Phase, Pod, PodId, Simulation};
use crate::kubernetes::PodRequest;
use crate::model::Duration;
use std::cmp::Reverse;

/// What the kubelet takes, besides what a pod's spec states.
const QUICKEST_START: Millis = 500;
const QUICKEST_STOP: Millis = 400;
/// In a slow run each start takes this much longer, as it does when an image is pulled.
const SLOW_START: Millis = 10 * SECOND;
/// The same for a pod whose node has restarted, and still has the image.
const SLOW_RESTART: Millis = SECOND;

impl Simulation<'_> {
    /// Lets everything happen that can.
    pub(super) fn settle(&mut self) {
        self.act();
        while self.step() {}
    }

    pub(super) fn run_until(&mut self, time: Millis) {
        while self.run.clock.next_due().is_some_and(|due| due <= time) {
            self.step();
        }
        self.run.clock.advance_to(time);
    }

    /// Goes to the next moment at which something is due. Returns whether there is one.
    pub(super) fn step(&mut self) -> bool {
        let Some(due) = self.run.clock.next_due() else {
            return false;
        };
        for task in self.run.clock.advance_to(due) {
            match task {
                Task::FinishStarting(id) if self.pods[id].phase != Phase::Starting => {}
                Task::FinishStarting(id) if self.pods[id].is_failing => {
                    self.set_phase(id, Phase::Unready)
                }
                Task::FinishStarting(id) => self.set_phase(id, Phase::Started),
                Task::FinishTerminating(id) if self.pods[id].phase != Phase::Terminating => {}
                Task::FinishTerminating(id) => {
                    self.set_phase(id, Phase::Exited);
                    self.end_leadership(id);
                }
                Task::Retry => {}
            }
        }
        self.act();
        true
    }

    /// Controllers, the scheduler and the kubelets do all that they can at this moment, the highest priority first.
    pub(super) fn act(&mut self) {
        loop {
            let version = self.version;
            let mut queue: Vec<PodId> = self.waiting.iter().copied().collect();
            self.run.shuffle(&mut queue);
            queue.sort_by_key(|id| Reverse(self.priority(*id)));
            for id in queue {
                while self.advance(id) {}
            }
            if self.version == version {
                return;
            }
        }
    }

    /// Takes the pod one step further, if nothing is in the way.
    fn advance(&mut self, id: PodId) -> bool {
        let (phase, group) = (self.pods[id].phase, self.class(id).group);
        if let Some(blocker) = self.blocker_of_step(id) {
            if matches!(blocker, Blocker::Webhook(_) | Blocker::NoOperator { .. })
                && phase != Phase::Exited
            {
                self.run.emit(group, Event::PodRefused(blocker));
            }
            return false;
        }
        match phase {
            Phase::Wanted => self.try_to_create(id),
            Phase::Pending if self.lost_volume(id).is_some() => self.set_phase(id, Phase::Unready),
            Phase::Pending => self.schedule(id),
            Phase::Bound if !self.waits_for_victims(id) => self.start(id),
            Phase::Started => {
                self.set_phase(id, Phase::Ready);
                self.run.emit(group, Event::PodReady);
            }
            Phase::Exited => self.set_phase(id, Phase::Gone),
            _ => {}
        }
        self.pods[id].phase != phase
    }

    fn start(&mut self, id: PodId) {
        let stated = self.class(id).traits.start_seconds.saturating_mul(SECOND);
        let more = if self.run.is_slow {
            self.slowness(id)
        } else {
            0
        };
        self.run
            .clock
            .schedule(stated + QUICKEST_START + more, Task::FinishStarting(id));
        self.set_phase(id, Phase::Starting);
    }

    /// How much longer a start takes in a slow run. Where nodes are restarted or made anew, an image is taken to
    /// need as long as a node, so that the node's time alone makes nothing safe. A DaemonSet's comes with the node.
    fn slowness(&self, id: PodId) -> Millis {
        match self.group_of(id).controller {
            Controller::PerNode if self.pods[id].record.is_some() => SLOW_RESTART,
            Controller::PerNode => SLOW_START,
            _ => SLOW_START + self.upgrader.node_takes.as_seconds() * SECOND,
        }
    }

    /// In a slow run, from the time when the pod is told to end until its replacement is Ready.
    pub(super) fn slow_replacement(&self, id: PodId) -> Millis {
        let traits = &self.class(id).traits;
        let stated = traits.stop_seconds.saturating_add(traits.start_seconds);
        stated.saturating_mul(SECOND) + QUICKEST_STOP + QUICKEST_START + self.slowness(id)
    }

    fn waits_for_victims(&self, id: PodId) -> bool {
        let pod = &self.pods[id];
        let mut neighbours = pod.node.into_iter().flat_map(|node| &self.on_node[node]);
        pod.has_preempted && neighbours.any(|other| self.pods[*other].is_leaving())
    }

    /// Whether a controller or the scheduler could delete the pod now. An eviction is a request of another kind.
    pub(super) fn can_delete(&self, id: PodId) -> bool {
        self.pods[id].phase == Phase::Wanted || self.unanswered(id, PodRequest::Delete).is_none()
    }

    /// Tells a pod to end, and has its controller want another unless that is seen to.
    pub(super) fn delete(&mut self, id: PodId, removal: Removal) {
        let sequel = self.report_loss(id, removal);
        let (pod, successor) = (self.pods[id], self.class(id).successor);
        let controller = self.group_of(id).controller;
        self.terminate(id);
        let is_replaced_already = self.run.detached.remove(&id).is_some();
        if sequel == Sequel::AllEnd {
            for other in self.members(self.class(id).group).collect::<Vec<_>>() {
                self.terminate(other);
            }
        }
        if sequel != Sequel::Replaced || is_replaced_already || removal == Removal::ByController {
            return;
        }
        if self.group_of(id).is_remade_by_operator {
            self.count_on_operator(id);
        }
        let has_started = pod.record.is_none_or(|record| !record.is_pending);
        self.add(Pod {
            ordinal: pod.ordinal,
            is_updated: pod.is_updated,
            only_node: pod
                .node
                .or(pod.only_node)
                .filter(|_| controller.keeps_node()),
            // Whether a restart mends a failing pod cannot be known, so the runs try both.
            is_failing: pod.phase == Phase::Unready
                && has_started
                && self.run.choice != Choice::Likely,
            ..Pod::wanted(successor)
        });
    }

    fn terminate(&mut self, id: PodId) {
        let grace = self.shape_of(id).template.termination_grace_seconds;
        let is_lost = self.lost_node(id).is_some();
        // With no grace period, the API server does not wait for the kubelet.
        if self.pods[id].node.is_none() || (is_lost && grace == 0) {
            return self.set_phase(id, Phase::Gone);
        }
        self.set_phase(id, Phase::Terminating);
        if !is_lost {
            self.schedule_end(id, self.class(id).traits.stop_seconds.max(0), grace);
        }
    }

    /// The pod ends in `least` seconds, or in a slow run at any time up to the end of its grace period.
    pub(super) fn schedule_end(&mut self, id: PodId, least: i64, grace: i64) {
        let upgrader = self.upgrader;
        let grace = upgrader
            .longest_grace
            .map_or(grace, |longest| grace.min(longest.as_seconds()));
        let least = least.min(grace.max(0));
        let mut seconds = least;
        let may_outlast = |limit: Duration| grace > limit.as_seconds();
        if self.run.choice == Choice::Crowded && upgrader.gives_up_after.is_some_and(may_outlast) {
            seconds = Duration::seconds(grace).as_seconds();
        } else if self.run.is_slow {
            let spare = grace.saturating_sub(least).clamp(0, i32::MAX.into());
            seconds += self.run.random() as i64 % (spare + 1);
        }
        let task = Task::FinishTerminating(id);
        self.run
            .clock
            .schedule(seconds * SECOND + QUICKEST_STOP, task);
    }

    /// A Ready pod that waits for a Lease does no work.
    pub(super) fn end_leadership(&mut self, id: PodId) {
        let group = self.class(id).group;
        let record = self.pods[id].record.filter(|record| record.is_ready);
        let key = record.map(|record| (&*record.namespace, &*record.name));
        let Some(leadership) = key.and_then(|key| self.setup.leaders.get(&key)) else {
            return;
        };
        let event = if self.group_of(id).gives_up_lease {
            Event::Noted(Note::LeaseGivenUp)
        } else if leadership.release.is_ok() && self.keelhold_runs() {
            Event::Noted(Note::LeaseFreed)
        } else {
            Event::LeaseAbandoned(leadership.clone())
        };
        self.run.emit(group, event);
    }
}
