//! Runs an action several times with different choices, and keeps each workload's worst outcome.

use super::outcome::{Event, Outcome, Rehearsal, Step, WorkloadOutcome};
use super::setup::GroupId;
use super::state::Simulation;
use crate::kubernetes::{NodeId, Obstacle, ShapeId};
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// A small action is played this often, and one that moves a whole large cluster only twice.
const MOST_PLAYS: usize = 48;
const WORK_FOR_ALL_PLAYS: usize = 40_000;

/// How a play decides what Kubernetes leaves to scores and to chance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Choice {
    /// As the default scheduler tends to: away from the pod's siblings, on the emptiest node.
    #[default]
    Likely,
    /// Beside the pod's siblings, which is what lets one drain take them all.
    Crowded,
    Random,
}

/// What befalls a workload, in words.
#[derive(Clone, Default)]
pub(super) struct Impact {
    pub outcome: Outcome,
    pub cause: String,
    pub help: String,
    pub chain: Vec<String>,
    /// A race or something unseen decides whether it happens.
    pub is_uncertain: bool,
    pub least_gap_seconds: Option<i64>,
}

impl Impact {
    pub fn new(outcome: Outcome, Obstacle { cause, help }: Obstacle) -> Self {
        Self {
            outcome,
            cause,
            help,
            ..Self::default()
        }
    }

    /// Puts what led to the cause before it.
    pub fn after(mut self, outcome: Outcome, beginning: &str) -> Self {
        self.outcome = outcome;
        self.cause = format!("{beginning}, and {}", self.cause);
        self
    }

    fn rank(&self) -> (Outcome, bool) {
        (self.outcome, !self.is_uncertain)
    }
}

/// What one play shows of one workload.
#[derive(Default)]
pub(super) struct Seen {
    pub impact: Impact,
    pub events: Vec<Event>,
    pub notes: BTreeSet<String>,
    pub doubt: Option<String>,
    /// How it last lost its last Ready pod.
    pub loss: Option<Impact>,
    pub ready_after: i64,
}

/// The state of one play, besides its pods.
#[derive(Default)]
pub(super) struct Run {
    pub choice: Choice,
    random_state: u64,
    pub step: usize,
    pub seen: HashMap<GroupId, Seen>,
    pub unfinished_steps: Vec<usize>,
    /// A drain hangs for a reason that no number of spare nodes would lift.
    pub is_held_despite_room: bool,
    /// Each node on which room was freed or whose state changed, in order.
    pub opened: Vec<NodeId>,
    /// For a shape that fitted nowhere: how long `opened` was then.
    pub failed_at: HashMap<ShapeId, usize>,
    /// The nodes that came back from an upgrade or joined last, which have the most room.
    pub fresh: Vec<NodeId>,
    pub upgraded: BTreeSet<NodeId>,
}

impl Run {
    fn numbered(number: usize) -> Self {
        Self {
            choice: match number {
                0 => Choice::Likely,
                1 => Choice::Crowded,
                _ => Choice::Random,
            },
            random_state: number as u64,
            ..Self::default()
        }
    }

    /// The same numbers in every run, so that a rehearsal can be repeated.
    pub fn random(&mut self) -> usize {
        let next = xxhash_rust::xxh3::xxh3_64(&self.random_state.to_le_bytes());
        self.random_state = next;
        (next >> 33) as usize
    }

    /// The likely play keeps the order, and the others each try another.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        match self.choice {
            Choice::Likely => {}
            Choice::Crowded => items.reverse(),
            Choice::Random => {
                for last in (1..items.len()).rev() {
                    items.swap(last, self.random() % (last + 1));
                }
            }
        }
    }

    /// Marks the workload as touched in this step.
    pub fn touch(&mut self, group: GroupId, outcome: Outcome) -> &mut Seen {
        let seen = self.seen.entry(group).or_default();
        match seen.events.last_mut() {
            Some(last) if last.step == self.step => last.outcome = last.outcome.max(outcome),
            _ => seen.events.push(Event {
                step: self.step,
                outcome,
            }),
        }
        seen
    }

    /// Keeps the first of a workload's worst impacts.
    pub fn record(&mut self, group: GroupId, impact: Impact) {
        let seen = self.touch(group, impact.outcome);
        if impact.rank() > seen.impact.rank() {
            seen.impact = impact;
        }
    }

    pub fn note(&mut self, group: GroupId, note: String) {
        self.seen.entry(group).or_default().notes.insert(note);
    }

    /// How many times a workload is without a pod or a leader.
    pub fn outages(&self) -> usize {
        let events = self.seen.values().flat_map(|seen| &seen.events);
        events
            .filter(|event| matches!(event.outcome, Outcome::Gap | Outcome::Down))
            .count()
    }
}

/// A workload's worst play, and in how many plays it fared as badly.
struct Worst {
    seen: Seen,
    plays: usize,
}

/// How often to play an action that moves about `work` pods.
pub(super) fn run_count(work: usize) -> usize {
    (WORK_FOR_ALL_PLAYS / work.max(1)).clamp(2, MOST_PLAYS)
}

impl Simulation<'_> {
    /// Plays once, and leaves the cluster as it was.
    pub(super) fn run_once(&mut self, number: usize, action: impl FnOnce(&mut Self)) -> Run {
        self.run = Run::numbered(number);
        action(self);
        for (group, seen) in &mut self.run.seen {
            seen.ready_after = self.ready[*group];
        }
        self.undo();
        std::mem::take(&mut self.run)
    }

    pub(super) fn rehearse(
        &mut self,
        plays: usize,
        mut steps: Vec<Step>,
        action: impl Fn(&mut Self),
    ) -> Rehearsal {
        let mut worst: BTreeMap<GroupId, Worst> = BTreeMap::new();
        for number in 0..plays {
            let play = self.run_once(number, &action);
            for step in play.unfinished_steps {
                steps[step].finishes = false;
            }
            for (group, mut seen) in play.seen {
                match worst.get_mut(&group) {
                    Some(known) if known.seen.impact.outcome >= seen.impact.outcome => {
                        known.plays +=
                            usize::from(known.seen.impact.outcome == seen.impact.outcome);
                        known.seen.doubt = known.seen.doubt.take().or(seen.doubt);
                    }
                    known => {
                        let earlier = known.and_then(|known| known.seen.doubt.take());
                        seen.doubt = seen.doubt.or(earlier);
                        worst.insert(group, Worst { seen, plays: 1 });
                    }
                }
            }
        }
        let workloads = worst.into_iter().map(|(group, worst)| {
            let is_in_every_play = worst.plays == plays;
            self.outcome_of(group, worst.seen, is_in_every_play)
        });
        Rehearsal {
            workloads: workloads.collect(),
            steps,
            unknown: self.setup.unknown.clone(),
            assumptions: self.setup.assumptions.clone(),
            ..Rehearsal::default()
        }
    }

    fn outcome_of(&self, id: GroupId, seen: Seen, is_in_every_play: bool) -> WorkloadOutcome {
        let group = &self.setup.groups[id];
        let mut impact = seen.impact;
        let may = impact.outcome != Outcome::Safe && (impact.is_uncertain || !is_in_every_play);
        if impact.outcome == Outcome::Safe {
            impact.cause = "it always has a Ready pod, and holds nothing up".into();
        }
        let mut outcome = WorkloadOutcome {
            kind: group.kind.into(),
            namespace: group.namespace.into(),
            name: group.name.into(),
            outcome: impact.outcome,
            may,
            cause: impact.cause,
            help: impact.help,
            chain: impact.chain,
            least_gap_seconds: match impact.outcome {
                Outcome::Gap => Some(impact.least_gap_seconds.unwrap_or(0)),
                _ => None,
            },
            ready_before: self.ready[id],
            ready_after: seen.ready_after,
            notes: seen.notes.into_iter().collect(),
            events: seen.events,
        };
        // A budget holds a drain whatever becomes of the pod. Other outcomes rest on the replacement.
        let doubt = match outcome.outcome {
            Outcome::Safe | Outcome::Gap => {
                let own = group.doubt.as_ref().or(seen.doubt.as_ref());
                own.or(self.setup.unknown.first())
            }
            Outcome::Down if group.kind != "Pod" => group.doubt.as_ref(),
            _ => None,
        };
        if let Some(doubt) = doubt {
            outcome.may = true;
            outcome.doubt(doubt);
        }
        outcome
    }
}
