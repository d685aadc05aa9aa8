//! What a rehearsal finds. `report` gives it its words, and with them it is the JSON output.

use super::cause::{Cause, Doubt, Failure, Halt, Note, WorkloadName};
use super::plan::{Plan, Switch};
use super::pools::Pool;
use super::times::{RunTimes, WorkloadTimes};
use crate::analysis::SecondPod;
use crate::engine::Acceptance;
pub use crate::model::Outcome;
use crate::model::{Duration, Name, Strategy};
use serde::Serialize;
use std::cmp::Reverse;

#[derive(Clone, Debug)]
pub enum Action {
    Drain { nodes: Vec<Name> },
    Upgrade { nodes: usize },
    Apply { workloads: usize },
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rehearsal {
    pub action: Action,
    pub outcome: Outcome,
    /// Those that are touched, the worst first.
    pub workloads: Vec<WorkloadOutcome>,
    pub steps: Vec<Step>,
    /// The likely one first.
    #[serde(skip)]
    pub runs: Vec<RunTimes>,
    #[serde(flatten)]
    pub upgrade: Option<UpgradePlan>,
    /// What could not be read, and makes every good outcome `unknown`.
    pub unknown: Vec<String>,
    /// What was taken for granted.
    pub assumptions: Vec<String>,
    pub plan: Plan,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct UpgradePlan {
    pub upgraders: Vec<Pool>,
    /// The steps follow it.
    pub order: Vec<Name>,
    /// It is the best that was found. Otherwise it is one of those that were played.
    #[serde(skip)]
    pub is_best_order: bool,
    /// How long the quickest run took. `None` if none finished.
    pub least_seconds: Option<i64>,
    pub spare: usize,
    /// `None` if spare nodes do not make the upgrade finish.
    pub fewest_spare: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Step {
    /// The nodes that are drained together, or the workloads' apply.
    pub name: String,
    pub nodes: Vec<Name>,
    /// In every run.
    pub finishes: bool,
    /// The worst that happens in this step.
    pub outcome: Outcome,
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadOutcome {
    pub object: WorkloadName,
    pub outcome: Outcome,
    /// The scheduler's choice or a race decides, and this is the worse outcome.
    pub may: bool,
    pub cause: Cause,
    /// Its gap where pods start and end as soon as they can.
    pub least_gap: Option<Duration>,
    /// Its longest gap in any run, if a refusal lengthened that.
    pub worst_gap: Option<Duration>,
    pub ready_before: i64,
    pub ready_after: i64,
    pub notes: Vec<Note>,
    pub steps: Vec<StepOutcome>,
    /// Those of the run that `steps` shows.
    pub gaps: Vec<Gap>,
    /// In the same run. `None` if its outcome needed none.
    pub times: Option<WorkloadTimes>,
    /// These six decide what advice fits.
    pub is_controller: bool,
    pub second_pod: SecondPod,
    pub replicas: Option<i64>,
    pub strategy: Option<Strategy>,
    pub is_ready_only_as_leader: bool,
    pub made_by: Option<WorkloadName>,
    /// The distribution that it is a component of, if anything befalls it.
    pub distribution: Option<Name>,
    /// The switches of Keelhold's with which it was tried, and was safe.
    pub remedy: Vec<Switch>,
    pub accepted: Option<Acceptance>,
}

/// The worst that happens to a workload in one step. `safe` is a pod that moves.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct StepOutcome {
    /// A position in the steps.
    pub step: usize,
    pub outcome: Outcome,
}

/// A time without a Ready pod, and the step in which it began.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gap {
    pub step: usize,
    pub seconds: i64,
}

impl Rehearsal {
    pub fn count(&self, outcome: Outcome) -> usize {
        let workloads = self.workloads.iter();
        workloads
            .filter(|workload| workload.outcome == outcome)
            .count()
    }

    /// The workloads that the user has yet to mend or to accept, the worst first.
    pub fn findings(&self) -> impl Iterator<Item = &WorkloadOutcome> {
        self.workloads.iter().filter(|one| one.is_finding())
    }

    /// The worst of the findings.
    pub fn outstanding(&self) -> Outcome {
        let worst = self.findings().map(|one| one.outcome).max();
        let unread = (!self.unknown.is_empty()).then_some(Outcome::Unknown);
        worst.max(unread).unwrap_or_default()
    }

    /// Leaves out the workloads that are not wanted, unless they stop the whole or are down, or may.
    pub fn narrow(&mut self, is_wanted: impl Fn(&WorkloadOutcome) -> bool) {
        self.workloads
            .retain(|workload| workload.is_listed_despite(&is_wanted));
        self.sum_up();
    }

    /// Lists an object that keeps the upgrader from these steps.
    pub(super) fn add_halt(&mut self, halt: Option<(WorkloadName, Halt)>, steps: &[usize]) {
        let Some((object, halt)) = halt else {
            return;
        };
        let outcome = Outcome::Stuck;
        for step in steps {
            self.steps[*step].finishes = false;
        }
        self.workloads.push(WorkloadOutcome {
            object,
            outcome,
            cause: Cause::Halts(halt),
            steps: steps
                .iter()
                .map(|step| StepOutcome {
                    step: *step,
                    outcome,
                })
                .collect(),
            ..WorkloadOutcome::default()
        });
    }

    /// Sorts the workloads, and gives each step and the whole their outcomes.
    pub(super) fn sum_up(&mut self) {
        let rank = |one: &WorkloadOutcome| (Reverse(one.outcome), one.may);
        self.workloads
            .sort_by(|a, b| (rank(a), &a.object).cmp(&(rank(b), &b.object)));
        for event in self.workloads.iter().flat_map(|workload| &workload.steps) {
            let step = &mut self.steps[event.step];
            step.outcome = step.outcome.max(event.outcome);
        }
        let worst = self.workloads.first().map(|workload| workload.outcome);
        self.outcome = worst.unwrap_or_default();
        if !self.unknown.is_empty() {
            self.outcome = self.outcome.max(Outcome::Unknown);
            for step in &mut self.steps {
                step.outcome = step.outcome.max(Outcome::Unknown);
            }
        }
    }
}

impl WorkloadOutcome {
    /// The gaps of a distribution's components are none. What is worse stops the user's upgrade all the same.
    pub fn is_finding(&self) -> bool {
        self.outcome != Outcome::Safe && self.accepted.is_none() && !self.is_distributions_gap()
    }

    pub(super) fn is_listed_despite(&self, is_wanted: impl Fn(&Self) -> bool) -> bool {
        self.outcome >= Outcome::Unknown || is_wanted(self)
    }

    /// What held the pod that was forced out.
    pub fn forcing(&self) -> Option<&Failure> {
        self.notes.iter().find_map(|note| match note {
            Note::ForcedOut(failure) => Some(&**failure),
            _ => None,
        })
    }

    /// It has a gap that is not the user's to mend.
    pub fn is_distributions_gap(&self) -> bool {
        self.outcome == Outcome::Gap && self.distribution.is_some()
    }

    /// Makes a good outcome unknown. A worse one stands, and the doubt becomes a note.
    pub(super) fn doubt(&mut self, doubt: Doubt) {
        if self.outcome >= Outcome::Unknown {
            self.notes.push(Note::Doubt(doubt));
            return;
        }
        let known_cause = std::mem::replace(&mut self.cause, Cause::Unknown(doubt));
        if self.outcome != Outcome::Safe {
            self.notes.push(Note::AsFarAsKnown(Box::new(known_cause)));
        }
        self.outcome = Outcome::Unknown;
        self.may = false;
        (self.least_gap, self.worst_gap) = (None, None);
        for step in &mut self.steps {
            step.outcome = Outcome::Unknown;
        }
    }
}
