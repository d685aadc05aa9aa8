//! What happens in a run, and the one place that turns it into outcomes.
//!
//! The [`Observer`] knows nothing of the simulation. It sees only events.

use super::cause::{Blocker, Cause, Doubt, DrainBlock, Failure, Leadership, Loss, Note, Stall};
use super::clock::{Millis, SECOND};
use super::outcome::{Gap, Outcome, StepOutcome};
use super::setup::GroupId;
use super::times::{End, WorkloadTimes};
use crate::kubernetes::jobs::JobFailure;
use crate::model::{Duration, Name};
use std::collections::HashMap;

/// Helm and Flux give a whole upgrade this long.
const LONGEST_IDLE_ROLLOUT: Duration = Duration::minutes(5);

/// Something that happens to a workload.
pub enum Event {
    /// A pod is told to end, and the workload has another or had none Ready.
    PodEnded,
    /// It cannot work without this pod, which most often is its last Ready one.
    NeededPodEnded(Loss),
    /// Its primary is told to end, and a replica takes over.
    FailedOver(Loss),
    /// A pod that no controller replaces is told to end.
    BarePodEnded(Loss),
    /// A Job has lost a pod too many.
    JobFailed(Loss, JobFailure),
    PodReady,
    /// A leader has exited, and its Lease stays held.
    LeaseAbandoned(Leadership),
    /// The API server refuses a request that a new pod needs.
    PodRefused(Blocker),
    /// It has no Ready pod, and its next cannot start: ever, or until the drained node is back.
    PodCannotStart {
        blocker: Blocker,
        is_for_good: bool,
    },
    /// The drainer would ask, or wait, for ever.
    DrainHeld {
        node: Name,
        block: DrainBlock,
        /// What may let the pod go after all.
        doubt: Option<Doubt>,
        /// It wants a pod, and has no Ready one.
        is_down: bool,
    },
    /// The upgrader has ended a pod that it was refused until its limit.
    ForcedOut {
        node: Name,
        failure: Box<Failure>,
        is_ready: bool,
    },
    RolloutBegan,
    RolloutStalled(Stall),
    /// A rollout's pods could have been created this much sooner.
    RolloutBackedOff {
        idle: Duration,
        blocker: Blocker,
    },
    /// A rollout has ended every pod, and wants none.
    NoPodsWanted,
    Noted(Note),
    Doubted(Doubt),
}

/// The worst that has befallen a workload.
#[derive(Clone, Default)]
pub struct Impact {
    pub outcome: Outcome,
    pub cause: Cause,
    /// A race or something unseen decides whether it happens.
    pub is_uncertain: bool,
    /// How long the gap lasts, if it is one.
    pub gap: Millis,
}

/// A time without a Ready pod that has not ended yet.
struct Outage {
    since: Millis,
    step: usize,
    loss: Loss,
    cause: Cause,
}

/// What one run shows of one workload.
#[derive(Default)]
pub struct Observed {
    pub impact: Impact,
    pub steps: Vec<StepOutcome>,
    pub gaps: Vec<Gap>,
    times: WorkloadTimes,
    pub notes: Vec<Note>,
    pub doubt: Option<Doubt>,
    /// How many Ready pods the run leaves it with.
    pub ready_after: i64,
    outage: Option<Box<Outage>>,
}

#[derive(Default)]
pub struct Observer {
    /// Those that something has happened to.
    pub workloads: HashMap<GroupId, Observed>,
}

impl Observer {
    pub fn outcome_of(&self, workload: GroupId) -> Outcome {
        let observed = self.workloads.get(&workload);
        observed.map_or(Outcome::Safe, |observed| observed.impact.outcome)
    }

    pub fn is_in_outage(&self, workload: GroupId) -> bool {
        let observed = self.workloads.get(&workload);
        observed.is_some_and(|observed| observed.outage.is_some())
    }

    /// How many times a workload is without a pod or a leader.
    pub fn outages(&self) -> usize {
        let steps = self.workloads.values().flat_map(|observed| &observed.steps);
        steps
            .filter(|step| matches!(step.outcome, Outcome::Gap | Outcome::Down))
            .count()
    }

    pub fn observe(&mut self, now: Millis, step: usize, workload: GroupId, event: Event) {
        // These say nothing of a workload that has lost no pod.
        let only_follows_a_loss = matches!(event, Event::PodReady | Event::PodRefused(_));
        if only_follows_a_loss && !self.workloads.contains_key(&workload) {
            return;
        }
        let observed = self.workloads.entry(workload).or_insert_with(|| Observed {
            times: WorkloadTimes::beginning_at(now),
            ..Observed::default()
        });
        if matches!(
            event,
            Event::PodEnded | Event::NeededPodEnded(_) | Event::PodReady | Event::RolloutBegan
        ) {
            observed.times.see_change(now);
        }
        if let Some(impact) = observed.impact_of(now, step, event) {
            let out_since = observed.outage.as_ref().map(|outage| outage.since);
            observed.times.add(now, &impact, out_since);
            observed.record(step, impact);
        }
    }
}

impl Impact {
    fn new(outcome: Outcome, cause: Cause) -> Self {
        Self {
            outcome,
            cause,
            ..Self::default()
        }
    }

    fn rank(&self) -> (Outcome, bool, Millis) {
        (self.outcome, !self.is_uncertain, self.gap)
    }
}

impl Observed {
    /// The step in which it lost its last pod, if it has had none since.
    pub fn down_since_step(&self) -> Option<usize> {
        Some(self.outage.as_ref()?.step)
    }

    /// It turns out to have wanted no pod.
    pub fn forget_outage(&mut self) {
        self.outage = None;
    }

    /// For when the run is over.
    pub(super) fn take_times(&mut self) -> WorkloadTimes {
        if let Some(outage) = self.outage.take() {
            self.times.add_gap(outage.since, End::Never, &outage.cause);
        }
        std::mem::take(&mut self.times)
    }

    /// What the event means for the present step, if anything.
    fn impact_of(&mut self, now: Millis, step: usize, event: Event) -> Option<Impact> {
        Some(match event {
            Event::PodEnded | Event::RolloutBegan => Impact::default(),
            Event::FailedOver(loss) => Impact::new(Outcome::Gap, Cause::Failover(loss)),
            Event::NeededPodEnded(loss) => {
                let cause = Cause::Gap(loss.clone());
                let earlier = self.outage.as_ref();
                let (since, step) =
                    earlier.map_or((now, step), |outage| (outage.since, outage.step));
                self.outage = Some(Box::new(Outage {
                    since,
                    step,
                    loss,
                    cause: cause.clone(),
                }));
                Impact::new(Outcome::Gap, cause)
            }
            Event::BarePodEnded(loss) => Impact::new(Outcome::Down, Cause::NoController(loss)),
            Event::JobFailed(loss, why) => Impact::new(Outcome::Down, Cause::JobFails(loss, why)),
            Event::PodReady => {
                let outage = self.outage.take()?;
                self.gaps.push(Gap {
                    step: outage.step,
                    seconds: (now - outage.since) / SECOND,
                });
                self.times
                    .add_gap(outage.since, End::At(now), &outage.cause);
                self.keep_if_worse(Impact {
                    gap: now - outage.since,
                    ..Impact::new(Outcome::Gap, outage.cause)
                });
                return None;
            }
            Event::LeaseAbandoned(leadership) => Impact {
                is_uncertain: true,
                gap: leadership.duration.as_seconds().saturating_mul(SECOND),
                ..Impact::new(Outcome::Gap, Cause::LeaseMustExpire(leadership))
            },
            Event::PodRefused(blocker) => {
                let outage = self.outage.as_mut()?;
                if matches!(outage.cause, Cause::Gap(_)) {
                    outage.cause = Cause::DelayedReturn(outage.loss.clone(), blocker);
                }
                return None;
            }
            Event::PodCannotStart {
                blocker,
                is_for_good,
            } => self.no_return(blocker, is_for_good),
            Event::DrainHeld {
                node,
                block,
                doubt,
                is_down,
            } => match doubt {
                _ if is_down => Impact::new(Outcome::Down, Cause::HoldsDrain { node, block }),
                None => Impact::new(Outcome::Stuck, Cause::HoldsDrain { node, block }),
                Some(doubt) => {
                    Impact::new(Outcome::Unknown, Cause::MayHoldDrain { node, block, doubt })
                }
            },
            // Whether it can work with fewer pods than its budget asks for is not known.
            Event::ForcedOut {
                node,
                failure,
                is_ready: true,
            } if self.outage.is_none() => Impact {
                is_uncertain: true,
                ..Impact::new(Outcome::Gap, Cause::ForcedOut { node, failure })
            },
            Event::ForcedOut { failure, .. } => {
                return self.impact_of(now, step, Event::Noted(Note::ForcedOut(failure)));
            }
            Event::RolloutStalled(stall) => Impact {
                is_uncertain: stall.blocker.is_race(),
                ..Impact::new(Outcome::Stuck, Cause::RolloutStalls(stall))
            },
            Event::RolloutBackedOff { idle, blocker } if idle >= LONGEST_IDLE_ROLLOUT => {
                Impact::new(Outcome::Stuck, Cause::RolloutBacksOff(blocker))
            }
            Event::RolloutBackedOff { blocker, .. } => {
                return self.impact_of(now, step, Event::Noted(Note::BacksOff(blocker)));
            }
            Event::NoPodsWanted => {
                self.outage.as_ref()?;
                Impact::new(Outcome::Down, Cause::NoPodsWanted)
            }
            Event::Noted(note) => {
                if !self.notes.contains(&note) {
                    self.notes.push(note);
                }
                return None;
            }
            Event::Doubted(doubt) => {
                self.doubt = Some(doubt);
                return None;
            }
        })
    }

    fn no_return(&mut self, blocker: Blocker, is_for_good: bool) -> Impact {
        let is_uncertain = is_for_good && blocker.is_race();
        let loss = self.outage.as_ref().map(|outage| outage.loss.clone());
        let cause = Cause::NoReturn(loss, blocker);
        if let Some(outage) = &mut self.outage {
            outage.cause = cause.clone();
        }
        let outcome = if is_for_good {
            Outcome::Down
        } else {
            Outcome::Gap
        };
        Impact {
            is_uncertain,
            ..Impact::new(outcome, cause)
        }
    }

    fn record(&mut self, step: usize, impact: Impact) {
        let outcome = impact.outcome;
        match self.steps.last_mut() {
            Some(last) if last.step == step => last.outcome = last.outcome.max(outcome),
            _ => self.steps.push(StepOutcome { step, outcome }),
        }
        self.keep_if_worse(impact);
    }

    fn keep_if_worse(&mut self, impact: Impact) {
        if impact.rank() > self.impact.rank() {
            self.impact = impact;
        }
    }
}

impl Blocker {
    fn is_race(&self) -> bool {
        matches!(self, Self::Webhook(unanswered) if unanswered.is_race)
    }
}
