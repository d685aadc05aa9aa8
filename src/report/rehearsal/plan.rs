//! The words of a plan, in parts that each format lays out in its own way.

use super::{cause, edits, label, standing, verdict};
use crate::model::{counted, joined, listed};
use crate::simulation::plan::{self, Advice, MOST_PODS_FOR_TRIALS, Tried};
use crate::simulation::{Outcome, Rehearsal, WorkloadOutcome};
use itertools::Itertools;

/// How much of a plan is shown. What is left out is counted.
#[derive(Clone, Copy)]
pub struct Detail {
    pub entries: usize,
    /// In each entry.
    pub workloads: usize,
    pub changes: usize,
}

impl Detail {
    pub const ALL: Self = Self::new(usize::MAX, usize::MAX, usize::MAX);

    pub const fn new(entries: usize, workloads: usize, changes: usize) -> Self {
        Self {
            entries,
            workloads,
            changes,
        }
    }
}

pub struct Wording {
    pub entries: Vec<Entry>,
    /// What there is to say of the plan as a whole.
    pub remarks: Vec<String>,
    pub ending: Option<Ending>,
}

pub struct Entry {
    pub title: String,
    pub workloads: Vec<Workload>,
    /// The sentence that counts the other workloads.
    pub others: Option<String>,
    pub parts: Vec<Part>,
}

pub struct Workload {
    pub outcome: Outcome,
    pub label: String,
    pub name: String,
    pub cause: String,
    /// Advice that could not be tried.
    pub help: Option<String>,
}

pub enum Part {
    Sentence(String),
    /// One line for a shell.
    Command(String),
}

/// Reads as "INTRODUCTION: LABEL: VERDICT".
pub struct Ending {
    pub introduction: String,
    pub outcome: Outcome,
    pub label: &'static str,
    pub verdict: String,
}

pub fn wording(rehearsal: &Rehearsal, detail: Detail) -> Wording {
    let plan = &rehearsal.plan;
    let shown = plan.entries.iter().take(detail.entries);
    let mut remarks = Vec::new();
    if let Some(rest @ [_, ..]) = plan.entries.get(detail.entries..) {
        let workloads = rest.iter().flat_map(|entry| &entry.workloads);
        let workloads = counted(workloads.unique_by(|one| &one.object).count(), "workload");
        remarks.push(format!(
            "{} for {workloads}: see --all.",
            counted(rest.len(), "more step")
        ));
    }
    if plan.is_untried {
        remarks.push(format!(
            "No change was tried. To try them, also above {MOST_PODS_FOR_TRIALS} pods, pass --trials always."
        ));
    }
    Wording {
        entries: shown
            .map(|entry| entry_wording(&rehearsal.plan, entry, detail))
            .collect(),
        remarks,
        ending: ending(&rehearsal.plan),
    }
}

pub fn ending(plan: &plan::Plan) -> Option<Ending> {
    let after = plan.after.as_deref()?;
    let numbered = (1..).zip(&plan.entries);
    let tried = numbered.filter(|(_, entry)| !matches!(entry.advice, Advice::ByHand));
    let steps: Vec<String> = tried
        .map(|(number, _): (usize, _)| number.to_string())
        .collect();
    let (outcome, label) = standing(after);
    Some(Ending {
        introduction: match &steps[..] {
            [only] => format!("After step {only}"),
            all if all.len() == plan.entries.len() => format!("After these {} steps", all.len()),
            some => format!("After steps {}", joined(some)),
        },
        outcome,
        label,
        verdict: verdict(after),
    })
}

pub fn title(plan: &plan::Plan, entry: &plan::Entry) -> String {
    let workloads = match &entry.workloads[..] {
        [only] => only.object.to_string(),
        several => counted(several.len(), "workload"),
    };
    match &entry.advice {
        Advice::Tried(tried) => edits::title(plan, tried),
        Advice::Accept => format!("Accept a gap in {workloads}"),
        Advice::ByHand => match entry.outcome() {
            Outcome::Safe | Outcome::Gap => format!("By hand: close the gap in {workloads}"),
            Outcome::Unknown => format!("By hand: find out about {workloads}"),
            Outcome::Stuck => format!("By hand: end the hold by {workloads}"),
            Outcome::Down => format!("By hand: keep {workloads} from going down"),
            Outcome::Refused => format!("By hand: get {workloads} admitted"),
        },
    }
}

fn entry_wording(plan: &plan::Plan, entry: &plan::Entry, detail: Detail) -> Entry {
    // A title alone would not say what to mend by hand.
    let most = detail
        .workloads
        .max(matches!(entry.advice, Advice::ByHand).into());
    let (shown, others) = entry.workloads.split_at(most.min(entry.workloads.len()));
    let (mut last_cause, mut last_help) = (String::new(), String::new());
    let unless_repeated = |last: &mut String, text: String| {
        (std::mem::replace(last, text.clone()) != text).then_some(text)
    };
    let mut workload = |one: &WorkloadOutcome| Workload {
        outcome: one.outcome,
        label: label(one),
        name: one.object.to_string(),
        cause: unless_repeated(&mut last_cause, cause(one)).unwrap_or_else(|| "likewise".into()),
        help: match entry.advice {
            Advice::ByHand => unless_repeated(&mut last_help, one.own_help()),
            Advice::Tried(_) | Advice::Accept => None,
        },
    };
    let parts = match &entry.advice {
        Advice::Tried(tried) => {
            let mut parts = edits::instructions(plan, tried, detail.changes);
            parts.push(Part::Sentence(result_of_trials(plan, tried)));
            let harmed = listed(tried.harmed_alone.iter().map(ToString::to_string));
            let warning =
                format!("Take this step only after those above. Alone it would harm {harmed}.");
            parts.extend((!harmed.is_empty()).then_some(Part::Sentence(warning)));
            parts
        }
        Advice::Accept => vec![Part::Sentence(HOW_TO_ACCEPT.into())],
        Advice::ByHand => Vec::new(),
    };
    Entry {
        title: title(plan, entry),
        workloads: shown.iter().map(&mut workload).collect(),
        others: (!others.is_empty()).then(|| count_others(others, shown.is_empty())),
        parts,
    }
}

const HOW_TO_ACCEPT: &str =
    "No tried change closes it. Rehearse last with -o exemptions, and add that to your policies.";

/// What stops the upgrade and the controllers are named, and the rest only counted.
fn count_others(others: &[WorkloadOutcome], is_first: bool) -> String {
    let is_named = |one: &&WorkloadOutcome| one.outcome >= Outcome::Stuck || one.is_controller;
    let (named, rest): (Vec<_>, Vec<_>) = others.iter().partition(is_named);
    let names = listed(
        named
            .iter()
            .map(|one| format!("{}/{}", one.object.namespace, one.object.name)),
    );
    let start = if is_first { "For" } else { "Also" };
    match (named.len(), rest.len()) {
        (_, 0) => format!("{start} {names}."),
        (0, count) if is_first => format!("For {}.", counted(count, "workload")),
        (0, count) => format!("Also {}.", counted(count, "more workload")),
        (_, count) => format!("{start} {names}; and {}.", counted(count, "other workload")),
    }
}

fn result_of_trials(plan: &plan::Plan, tried: &Tried) -> String {
    let is_tried = |entry: &&plan::Entry| matches!(entry.advice, Advice::Tried(_));
    let (alone, together) = (tally(&tried.alone), tally(&tried.together));
    match alone == together {
        _ if plan.entries.iter().filter(is_tried).count() == 1 => format!("Tried: {alone}."),
        true => format!("Tried alone and with the rest: {alone}."),
        false => format!("Tried alone: {alone}. With the rest: {together}."),
    }
}

fn tally(outcomes: &[Outcome]) -> String {
    let best_first = Outcome::WORST_FIRST.into_iter().rev();
    let mut counts = best_first.filter_map(|outcome| {
        super::count_of(
            outcome,
            outcomes.iter().filter(|one| **one == outcome).count(),
        )
    });
    counts.join(", ")
}
