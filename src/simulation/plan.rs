//! Turns what a rehearsal finds into a short, ranked list of changes, each of which has been tried.
//!
//! ```text
//! findings ──> proposals ──> variant ─────> search ─────────────> Plan
//!              what might    the cluster    keeps what helps,     the changes, and by
//!              mend them     with it made   and harms no other    cause what they leave
//! ```

mod change;
mod leftovers;
mod proposals;
mod search;
mod switches;
mod trial;
mod variant;

pub use change::{Change, Edit, Remedy, Setting};
pub use switches::Switch;

use super::cause::WorkloadName;
use super::outcome::{Action, Outcome, Rehearsal, WorkloadOutcome};
use crate::engine::{Acceptance, Context, Options};
use crate::model::Manager;
use crate::policy::{PolicyFile, PolicySet};
use crate::store::Cluster;
use jiff::Timestamp;
use search::Search;
use std::cmp::Reverse;

/// Each trial is a whole rehearsal, so a cluster of more pods gets none unless the user asks.
pub const MOST_PODS_FOR_TRIALS: usize = 20_000;

#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// The most urgent first.
    pub entries: Vec<Entry>,
    /// The same rehearsal with every change made, and the gaps that are left accepted. `None` if there is neither.
    pub after: Option<Box<Rehearsal>>,
    /// There are findings, and no change was tried.
    pub is_untried: bool,
    /// The changes are to the manifests of an apply, and not to what is stored.
    pub is_of_manifests: bool,
    pub keelhold: Installation,
    /// The flags that take kubectl to the cluster.
    pub kubectl_flags: Vec<(&'static str, String)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Installation {
    #[default]
    Absent,
    Present(Option<Manager>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub advice: Advice,
    /// The worst first, and of those the controllers.
    pub workloads: Vec<WorkloadOutcome>,
}

#[derive(Clone, Debug)]
pub enum Advice {
    Tried(Tried),
    /// No change closes these gaps.
    Accept,
    /// The workloads have one cause, for which there is no change to try.
    ByHand,
}

#[derive(Clone, Debug)]
pub struct Tried {
    pub remedy: Remedy,
    pub changes: Vec<Change>,
    /// How each of the entry's workloads fares with these changes alone, and with all of the plan's.
    pub alone: Vec<Outcome>,
    pub together: Vec<Outcome>,
    /// The workloads that would be worse off if the entries before it were skipped.
    pub harmed_alone: Vec<WorkloadName>,
}

/// Plays the action again on a copy of the cluster, and with this many spare nodes if that is given.
pub type Replay<'a> = dyn Fn(&Cluster, Context, Option<usize>) -> Option<Rehearsal> + 'a;

pub struct Planner<'a> {
    pub cluster: &'a Cluster,
    /// The user's own, from which `policies` was loaded with the packs in `options`.
    pub files: &'a [PolicyFile],
    pub policies: &'a PolicySet,
    pub options: &'a Options,
    pub now: Timestamp,
    /// `None` if no change is to be tried.
    pub replay: Option<&'a Replay<'a>>,
    /// Whether the user asked about a workload.
    pub is_wanted: &'a dyn Fn(&WorkloadOutcome) -> bool,
}

impl Planner<'_> {
    /// Marks what is accepted, adds the plan, and leaves out the workloads that are not wanted.
    pub fn complete(&self, mut rehearsal: Rehearsal) -> Rehearsal {
        self.unchanged()
            .decide(|context| rehearsal.mark_accepted(context));
        let mut plan = Plan {
            is_of_manifests: matches!(rehearsal.action, Action::Apply { .. }),
            keelhold: self.installation(),
            ..Plan::default()
        };
        if let Some(replay) = self.replay {
            let found = Search::new(self, replay, &rehearsal).run();
            (plan.entries, plan.after) = (found.entries, found.after.map(Box::new));
            for workload in &mut rehearsal.workloads {
                if found.safe_by_switches.contains(&workload.object) {
                    workload.remedy = found.switches.clone();
                }
            }
        }
        rehearsal.narrow(self.is_wanted);
        if let Some(after) = &mut plan.after {
            after.narrow(self.is_wanted);
        }
        plan.is_untried = self.replay.is_none() && rehearsal.findings().next().is_some();
        plan.add_leftovers(&rehearsal);
        plan.rank_entries();
        rehearsal.plan = plan;
        rehearsal
    }

    fn installation(&self) -> Installation {
        match self.cluster.installed() {
            Some(installed) => Installation::Present(Manager::of(&installed.workload.meta)),
            None => Installation::Absent,
        }
    }
}

impl Plan {
    /// An entry that needs others keeps the place in which it was tried, behind those that do not.
    fn rank_entries(&mut self) {
        self.entries.sort_by_key(|entry| match &entry.advice {
            Advice::Accept => (2, None),
            Advice::Tried(tried) if !tried.harmed_alone.is_empty() => (1, None),
            Advice::Tried(_) | Advice::ByHand => (0, Some(entry.rank())),
        });
    }

    fn add_leftovers(&mut self, before: &Rehearsal) {
        let left = self.after.as_deref().unwrap_or(before).findings();
        let is_to_accept = |one: &&WorkloadOutcome| one.outcome == Outcome::Gap && !self.is_untried;
        let (gaps, others): (Vec<_>, Vec<_>) = left.partition(is_to_accept);
        let by_cause = leftovers::by_cause(others).into_iter();
        self.entries
            .extend(by_cause.map(|workloads| Entry::new(Advice::ByHand, workloads)));
        if gaps.is_empty() {
            return;
        }
        self.entries.push(Entry::new(Advice::Accept, gaps));
        let after = self.after.get_or_insert_with(|| before.clone().into());
        for workload in &mut after.workloads {
            if workload.is_finding() && workload.outcome == Outcome::Gap {
                workload.accepted = Some(Acceptance::default());
            }
        }
    }
}

impl Entry {
    fn new(advice: Advice, mut workloads: Vec<&WorkloadOutcome>) -> Self {
        workloads.sort_by_key(|one| urgency(one));
        Self {
            advice,
            workloads: workloads.into_iter().cloned().collect(),
        }
    }

    pub fn outcome(&self) -> Outcome {
        let worst = self.workloads.first();
        worst.map(|one| one.outcome).unwrap_or_default()
    }

    /// A switch that mends many; what stops the upgrade or takes most down; controllers; the rest.
    fn rank(&self) -> impl Ord + use<> {
        let count = |is_counted: fn(&WorkloadOutcome) -> bool| {
            Reverse(self.workloads.iter().filter(|one| is_counted(one)).count())
        };
        let is_switch =
            matches!(&self.advice, Advice::Tried(tried) if tried.remedy == Remedy::Keelhold);
        (
            Reverse(is_switch && self.workloads.len() >= switches::MANY),
            count(|one| one.outcome >= Outcome::Stuck),
            Reverse(self.outcome()),
            count(|one| one.is_controller),
            count(|_| true),
        )
    }
}

fn urgency(workload: &WorkloadOutcome) -> impl Ord + use<> {
    let WorkloadOutcome {
        outcome,
        is_controller,
        may,
        ..
    } = *workload;
    (Reverse(outcome), Reverse(is_controller), may)
}
