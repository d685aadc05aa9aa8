//! Runs an action several times with different choices, and keeps each workload's worst outcome.

use super::cause::{Cause, Doubt, Note, WorkloadName};
use super::clock::{Clock, Millis, SECOND};
use super::creation::Refusals;
use super::events::{Event, Impact, Observed, Observer};
use super::outcome::{Action, Outcome, Rehearsal, Step, StepOutcome, WorkloadOutcome};
use super::plan::Plan;
use super::setup::GroupId;
use super::state::{PodId, Simulation};
use super::times::{DrainTimes, RunTimes};
use crate::engine::Marker;
use crate::kubernetes::{NodeId, ShapeId};
use crate::model::{Duration, Meta, Name};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

/// A small action is run this often, and one that moves a whole large cluster only twice.
const MOST_RUNS: usize = 48;
const WORK_FOR_ALL_RUNS: usize = 40_000;

/// How a run decides what Kubernetes leaves to scores and to chance.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Choice {
    /// As the default scheduler tends to: away from the pod's siblings, on the emptiest node. What only may go
    /// wrong, such as a webhook's condition that cannot be evaluated, does not.
    #[default]
    Likely,
    /// Beside the pod's siblings, which is what lets one drain take them all.
    Crowded,
    Random,
}

/// The state of one run, besides its pods.
#[derive(Default)]
pub(super) struct Run {
    pub choice: Choice,
    /// Pods take longer than they must to start and to end.
    pub is_slow: bool,
    /// How often a controller tries again for one change to a pod. The pod's status and its own are written in
    /// several steps, and its queue merges some of them.
    pub attempts_for_a_change: u32,
    /// Operators act on a cordon before the first eviction is asked for.
    pub has_quick_operators: bool,
    /// Nodes take longer than they must to start.
    pub has_slow_nodes: bool,
    random_state: u64,
    pub clock: Clock,
    pub step: usize,
    pub cordoned_at: Millis,
    pub drains: Vec<DrainTimes>,
    pub observer: Observer,
    pub unfinished_steps: Vec<usize>,
    /// A drain hangs for a reason that no number of spare nodes would lift.
    pub is_held_despite_room: bool,
    /// By the controller, which for a Deployment is its old or its new ReplicaSet.
    pub refusals: HashMap<(GroupId, bool), Refusals>,
    /// The pods that are migrating, each with its successor.
    pub migrations: BTreeMap<PodId, PodId>,
    /// The groups that have lost a pod without which their resource goes on working.
    pub dispensed: BTreeSet<GroupId>,
    /// By Job: the numbers of the lost pods that it has counted.
    pub job_losses: HashMap<GroupId, Vec<i64>>,
    /// The pods that Keelhold has taken from their ReplicaSets, and those whose metadata it has written.
    pub detached: BTreeMap<PodId, Marker>,
    pub patched: HashMap<PodId, Meta>,
    /// How many records of drains Keelhold has written.
    pub drain_writes: u64,
    /// Each node on which room was freed or whose state changed, in order.
    pub opened: Vec<NodeId>,
    /// For a shape that fitted nowhere: how long `opened` was then.
    pub failed_at: HashMap<ShapeId, usize>,
    /// The nodes that came back from an upgrade or joined, in order, and how many of them came last together.
    pub fresh: Vec<NodeId>,
    pub last_opened: usize,
    pub upgraded: BTreeSet<NodeId>,
    /// The old nodes that the scheduler uses only if no other will do.
    pub shunned: HashSet<NodeId>,
    /// The names and host names of the nodes whose disks are gone.
    pub wiped: HashSet<Name>,
}

impl Run {
    fn numbered(number: usize) -> Self {
        Self {
            choice: match number {
                0 => Choice::Likely,
                1 => Choice::Crowded,
                _ => Choice::Random,
            },
            is_slow: number >= 2 && number % 2 == 1,
            attempts_for_a_change: [2, 1, 3][number % 3],
            has_quick_operators: number % 4 == 2,
            has_slow_nodes: number % 3 == 1,
            random_state: number as u64,
            ..Self::default()
        }
    }

    /// The same numbers every time, so that a rehearsal can be repeated.
    pub fn random(&mut self) -> usize {
        let next = xxhash_rust::xxh3::xxh3_64(&self.random_state.to_le_bytes());
        self.random_state = next;
        (next >> 33) as usize
    }

    /// The likely run keeps the order, and the others each try another.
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

    pub fn note(&mut self, workload: GroupId, note: Note) {
        self.emit(workload, Event::Noted(note));
    }

    pub fn emit(&mut self, workload: GroupId, event: Event) {
        self.emit_as_of(self.clock.now(), workload, event);
    }

    /// For what began earlier, and has only now turned out to last.
    pub fn emit_as_of(&mut self, time: Millis, workload: GroupId, event: Event) {
        self.observer.observe(time, self.step, workload, event);
    }
}

/// What all the runs so far show of one workload.
#[derive(Default)]
struct Summary {
    /// The first of its worst runs.
    worst: Observed,
    number_of_worst: usize,
    /// In how many runs it surely fared as badly, and in how many anything happened to it.
    worst_runs: usize,
    runs: usize,
    best: Impact,
    doubt: Option<Doubt>,
    least_gap: Option<Millis>,
    longest_delayed_gap: Millis,
}

impl Summary {
    fn add(&mut self, mut observed: Observed, number: usize, is_slow: bool) {
        let impact = &observed.impact;
        if impact.outcome == Outcome::Gap && !is_slow {
            self.least_gap = Some(self.least_gap.unwrap_or(Millis::MAX).min(impact.gap));
        }
        if matches!(impact.cause, Cause::DelayedReturn(..)) {
            self.longest_delayed_gap = self.longest_delayed_gap.max(impact.gap);
        }
        if self.runs == 0 || impact.outcome < self.best.outcome {
            self.best = impact.clone();
        }
        self.doubt = self.doubt.take().or(observed.doubt.take());
        if self.runs == 0 || impact.outcome > self.worst.impact.outcome {
            (self.worst, self.worst_runs) = (observed, 1);
            self.number_of_worst = number;
        } else if impact.outcome == self.worst.impact.outcome && !impact.is_uncertain {
            self.worst_runs += 1;
        }
        self.runs += 1;
    }
}

/// The worst of each step. A run may have taken the steps in any order.
fn in_order(mut steps: Vec<StepOutcome>) -> Vec<StepOutcome> {
    steps.sort_by_key(|one| (one.step, Reverse(one.outcome)));
    steps.dedup_by_key(|one| one.step);
    steps
}

/// How often to run an action that moves about `work` pods.
pub(super) fn run_count(work: usize) -> usize {
    (WORK_FOR_ALL_RUNS / work.max(1)).clamp(2, MOST_RUNS)
}

impl Simulation<'_> {
    /// Runs once, and leaves the cluster as it was.
    pub(super) fn run_once(&mut self, number: usize, action: impl FnOnce(&mut Self)) -> Run {
        self.run = Run::numbered(number);
        self.resume_terminations();
        action(self);
        for (group, observed) in &mut self.run.observer.workloads {
            observed.ready_after = self.ready[*group];
        }
        self.undo();
        std::mem::take(&mut self.run)
    }

    pub(super) fn rehearse(
        &mut self,
        action: Action,
        runs: usize,
        mut steps: Vec<Step>,
        mut perform: impl FnMut(&mut Self),
    ) -> Rehearsal {
        let mut summaries: BTreeMap<GroupId, Summary> = BTreeMap::new();
        let mut times = Vec::new();
        for number in 0..runs {
            let run = self.run_once(number, &mut perform);
            for step in run.unfinished_steps {
                steps[step].finishes = false;
            }
            for (group, observed) in run.observer.workloads {
                let summary = summaries.entry(group).or_default();
                summary.add(observed, number, run.is_slow);
            }
            times.push(RunTimes {
                drains: run.drains,
                has_slow_pods: run.is_slow,
                has_slow_nodes: run.has_slow_nodes,
            });
        }
        let outcome_of = |(group, summary)| self.outcome_of(group, summary, runs);
        let mut rehearsal = Rehearsal {
            action,
            outcome: Outcome::Safe,
            workloads: summaries.into_iter().map(outcome_of).collect(),
            steps,
            runs: times,
            upgrade: None,
            unknown: self.setup.unknown.clone(),
            assumptions: self.setup.assumptions.clone(),
            plan: Plan::default(),
        };
        rehearsal.sum_up();
        rehearsal
    }

    /// The resource whose operator would put an edit of the workload back. A kind with a template is the user's own.
    fn maker_of(&self, id: GroupId) -> Option<WorkloadName> {
        let group = &self.setup.groups[id];
        match group.resource.map(|id| &self.setup.resources[id]) {
            Some(resource) => resource
                .description
                .pods
                .template
                .is_none()
                .then(|| resource.name.clone()),
            None => group
                .custom_owner
                .map(|owner| WorkloadName::new(&owner.kind, "", &owner.name)),
        }
    }

    fn outcome_of(&self, id: GroupId, mut summary: Summary, runs: usize) -> WorkloadOutcome {
        let group = &self.setup.groups[id];
        let mut times = summary.worst.take_times();
        times.run = summary.number_of_worst;
        let (mut impact, mut notes) = (summary.worst.impact, summary.worst.notes);
        if let Some(loss) = self
            .setup
            .exposed
            .get(&id)
            .filter(|_| impact.outcome == Outcome::Safe)
        {
            (impact.outcome, impact.is_uncertain) = (Outcome::Gap, true);
            impact.cause = Cause::UnluckyOrder(loss.clone());
        }
        if impact.outcome == Outcome::Safe {
            notes.retain(|note| !matches!(note, Note::NotReplacedFirst(_)));
        }
        // What only may happen hides nothing that is certain.
        let best = summary.best;
        if summary.runs == runs && (Outcome::Stuck..impact.outcome).contains(&best.outcome) {
            notes.push(Note::AtBest(Box::new(best.cause)));
        }
        // How long a replica takes to become the primary is not known, and the other two were not timed.
        let is_gap = impact.outcome == Outcome::Gap
            && !matches!(
                impact.cause,
                Cause::Failover(_) | Cause::ForcedOut { .. } | Cause::UnluckyOrder(_)
            );
        let least_gap = Duration::seconds(summary.least_gap.unwrap_or(0) / SECOND);
        let worst_gap = Duration::seconds(summary.longest_delayed_gap / SECOND);
        let is_certain = !impact.is_uncertain && summary.worst_runs == runs;
        let mut outcome = WorkloadOutcome {
            object: group.full_name(),
            outcome: impact.outcome,
            may: !matches!(impact.outcome, Outcome::Safe | Outcome::Unknown) && !is_certain,
            cause: impact.cause,
            least_gap: is_gap.then_some(least_gap),
            worst_gap: (is_gap && worst_gap > least_gap).then_some(worst_gap),
            ready_before: self.ready[id],
            ready_after: summary.worst.ready_after,
            notes,
            steps: in_order(summary.worst.steps),
            gaps: summary.worst.gaps,
            times: Some(times),
            replicas: group.scale,
            strategy: group.workload.map(|workload| workload.strategy),
            is_ready_only_as_leader: group.is_ready_only_as_leader,
            made_by: self.maker_of(id),
            ..WorkloadOutcome::default()
        };
        if outcome.outcome != Outcome::Safe {
            let context = self.keelhold.context;
            outcome.distribution =
                context.distribution_of_named(group.kind, group.namespace, group.name);
            if let Some(subject) = group.workload.map(|workload| context.subject(workload)) {
                outcome.is_controller = subject.is_controller();
                outcome.second_pod = subject.second_pod();
            }
        }
        if group.may_have_unseen_place && matches!(outcome.outcome, Outcome::Stuck | Outcome::Down)
        {
            // The doubt then makes it unknown, and keeps the cause as a note.
            outcome.outcome = Outcome::Gap;
        }
        let own_doubt = group.doubt.clone().map(Doubt::AsRead);
        // A budget holds a drain whatever becomes of the pod. Other outcomes rest on the replacement.
        let doubt = match outcome.outcome {
            Outcome::Safe | Outcome::Gap => {
                let of_cluster = || self.setup.unknown.first().cloned().map(Doubt::AsRead);
                own_doubt.or(summary.doubt).or_else(of_cluster)
            }
            Outcome::Down if group.kind != "Pod" => own_doubt,
            _ => None,
        };
        if let Some(doubt) = doubt {
            outcome.may = true;
            outcome.doubt(doubt);
        }
        outcome
    }
}
