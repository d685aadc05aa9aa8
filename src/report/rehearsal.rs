//! A rehearsal for a terminal, for a pull request, and as a web page. All three use the same sentences.

mod causes;
mod edits;
mod exemptions;
mod help;
mod html;
mod json;
mod markdown;
mod plan;
mod text;
mod upgraders;

pub use exemptions::exemptions;
pub use html::{escape as escape_html, html};
pub use json::json;
pub use markdown::{literal as escape_markdown, markdown};
pub use text::text;

use crate::model::{Duration, Name, counted, listed};
use crate::simulation::cause::{Cause, Note};
use crate::simulation::{Action, Outcome, Pool, Rehearsal, WorkloadOutcome};
use itertools::Itertools;
use std::fmt;

/// A longer order of nodes is left to the JSON output.
const LONGEST_ORDER: usize = 20;

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (action, subject) = match self {
            Self::Drain { nodes } => ("drain", listed(nodes.iter().map(Name::as_str))),
            Self::Upgrade { nodes } => ("upgrade", counted(nodes, "node")),
            Self::Apply { workloads } => ("apply", counted(workloads, "workload")),
        };
        write!(f, "the {action} of {subject}")
    }
}

fn count_of(outcome: Outcome, count: usize) -> Option<String> {
    match (outcome, count) {
        (_, 0) => None,
        (Outcome::Gap, _) => Some(format!("{count} with a gap")),
        _ => Some(format!("{count} {}", outcome.name())),
    }
}

/// The verdict, after the name of the outcome.
fn verdict(rehearsal: &Rehearsal) -> String {
    let problems = Outcome::WORST_FIRST
        .into_iter()
        .filter(|outcome| *outcome != Outcome::Safe)
        .filter_map(|outcome| count_of(outcome, rehearsal.count(outcome)))
        .join(", ");
    let is_held = rehearsal.steps.iter().any(|step| !step.finishes);
    let holds = |workload: &WorkloadOutcome| {
        workload.outcome == Outcome::Stuck || matches!(workload.cause, Cause::HoldsDrain { .. })
    };
    let is_held_for_certain = rehearsal.workloads.iter().any(|one| holds(one) && !one.may);
    let end = match rehearsal.outcome {
        Outcome::Refused => "would be refused",
        _ if is_held_for_certain => "would not finish",
        _ if is_held => "may not finish",
        _ if rehearsal.count(Outcome::Unknown) > 0 || !rehearsal.unknown.is_empty() => {
            "cannot be fully predicted"
        }
        _ => "would finish",
    };
    if problems.is_empty() {
        return format!("{} {end}", rehearsal.action);
    }
    let total = counted(rehearsal.workloads.len(), "workload");
    let accepted = match accepted_in(rehearsal).count() {
        0 => String::new(),
        count => format!("; {count} accepted"),
    };
    format!(
        "{} {end}; of {total}: {problems}{accepted}",
        rehearsal.action
    )
}

/// The word before the verdict, and the outcome whose colour it has.
fn standing(rehearsal: &Rehearsal) -> (Outcome, &'static str) {
    match rehearsal.outstanding() {
        _ if accepted_in(rehearsal).next().is_none() => {
            (rehearsal.outcome, rehearsal.outcome.name())
        }
        Outcome::Safe => (Outcome::Safe, "accepted"),
        outstanding => (outstanding, outstanding.name()),
    }
}

fn accepted_in(rehearsal: &Rehearsal) -> impl Iterator<Item = &WorkloadOutcome> {
    rehearsal
        .workloads
        .iter()
        .filter(|one| one.accepted.is_some())
}

/// Such as "stuck" or "may have a gap".
pub(super) fn label(workload: &WorkloadOutcome) -> String {
    match (workload.may, workload.outcome) {
        (false, outcome) => outcome.name().into(),
        (true, Outcome::Gap) => "may have a gap".into(),
        (true, outcome) => format!("may be {}", outcome.name()),
    }
}

fn cause(workload: &WorkloadOutcome) -> String {
    let cause = workload.cause_in_words();
    let mut length = match workload.least_gap {
        None => return cause,
        Some(gap) if gap.as_seconds() == 0 => "as long as a pod takes to start".into(),
        Some(gap) => gap.to_string(),
    };
    if let Some(gap) = workload.worst_gap {
        length += &format!(", and {gap} in the worst run");
    }
    let steps = workload.steps.iter();
    let count = steps.filter(|step| step.outcome == Outcome::Gap).count();
    if count > 1 {
        length += &format!(", {count} times");
    }
    let lengths = || {
        workload
            .gaps
            .iter()
            .map(|gap| Duration::seconds(gap.seconds))
    };
    if !lengths().all_equal() {
        length += &format!(
            "; in one run {}",
            listed(lengths().map(|gap| gap.to_string()))
        );
    }
    format!("{cause} (at least {length})")
}

/// The problems are listed, and the safe workloads of which there is something to say.
fn is_listed(workload: &WorkloadOutcome) -> bool {
    let is_remarkable = workload.outcome != Outcome::Safe || !workload.notes.is_empty();
    is_remarkable && !workload.is_distributions_gap()
}

fn listed_workloads(rehearsal: &Rehearsal) -> impl Iterator<Item = &WorkloadOutcome> {
    rehearsal.workloads.iter().filter(|one| is_listed(one))
}

/// The sentences that close a report.
fn closing(rehearsal: &Rehearsal) -> Vec<String> {
    [
        unknowns(rehearsal),
        conclusions(rehearsal),
        assumptions(rehearsal),
        vec![count_of_safe(rehearsal)],
    ]
    .concat()
}

fn unknowns(rehearsal: &Rehearsal) -> Vec<String> {
    let unknown = rehearsal.unknown.iter();
    unknown.map(|what| format!("Unknown: {what}.")).collect()
}

fn conclusions(rehearsal: &Rehearsal) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(plan) = &rehearsal.upgrade {
        if plan.is_best_order {
            let order = plan.order.iter().take(LONGEST_ORDER).join(", ");
            lines.push(match plan.order.len().saturating_sub(LONGEST_ORDER) {
                0 => format!("Best order: {order}."),
                more => format!("Best order: {order}, and {more} more (see -o json)."),
            });
        }
        if let Some(seconds) = plan.least_seconds {
            let own_time = |pool: &Pool| pool.upgrader.node_takes.as_seconds() == 0;
            let rest = match plan.upgraders.iter().any(own_time) {
                true => ", besides the work on each node",
                false => "",
            };
            lines.push(format!(
                "It takes at least {}{rest}.",
                Duration::seconds(seconds)
            ));
        }
        let held = rehearsal.steps.iter().filter(|step| !step.finishes);
        let held = listed(held.flat_map(|step| &step.nodes).map(Name::as_str));
        if !held.is_empty() {
            lines.push(format!("Held at: {held}."));
        }
        lines.push(match plan.fewest_spare {
            Some(0) => "It needs no spare node to finish.".into(),
            Some(count) => format!("It needs {} to finish.", counted(count, "spare node")),
            None => "Spare nodes alone do not make it finish.".into(),
        });
    }
    let gaps = rehearsal
        .workloads
        .iter()
        .filter(|one| one.is_distributions_gap());
    let distributions = listed(
        gaps.clone()
            .flat_map(|one| one.distribution.as_deref())
            .sorted()
            .dedup(),
    );
    if !distributions.is_empty() {
        let names = listed(gaps.map(|one| one.object.name.as_str()));
        lines.push(format!(
            "Gaps in the components of {distributions}, which are not yours to mend: {names}."
        ));
    }
    lines.extend(accepted(rehearsal));
    lines
}

fn assumptions(rehearsal: &Rehearsal) -> Vec<String> {
    let assumed = rehearsal.assumptions.iter();
    assumed.map(|what| format!("Assumed: {what}.")).collect()
}

fn count_of_safe(rehearsal: &Rehearsal) -> String {
    let safe = rehearsal.count(Outcome::Safe);
    let verb = if safe == 1 { "is" } else { "are" };
    format!("{} {verb} safe.", counted(safe, "workload"))
}

fn accepted(rehearsal: &Rehearsal) -> Option<String> {
    let names =
        listed(accepted_in(rehearsal).map(|one| format!("{} ({})", one.object.name, label(one))));
    let ends = accepted_in(rehearsal).filter_map(|one| one.accepted.as_ref()?.until);
    let first_end = ends
        .min()
        .map(|day| format!(" The first exemption ends after {day}."));
    (!names.is_empty()).then(|| format!("Accepted: {names}.{}", first_end.unwrap_or_default()))
}

/// One sentence in place of a line for each safe workload that has a note. Lost data and missing pods come first.
fn notes_of_safe(rehearsal: &Rehearsal) -> Option<String> {
    let is_loss = |note: &&Note| {
        matches!(
            note,
            Note::LosesLocalData { .. } | Note::EndsShort { .. } | Note::Dispensed { .. }
        )
    };
    let safe = listed_workloads(rehearsal).filter(|one| one.outcome == Outcome::Safe);
    let noted: Vec<&WorkloadOutcome> = safe.collect();
    let notes = || {
        noted
            .iter()
            .flat_map(|one| one.notes.iter().map(move |note| (one, note)))
    };
    let (workload, note) = notes().find(|(_, note)| is_loss(note)).or(notes().next())?;
    let first = format!("{} is safe, and {}.", workload.object, workload.note(note));
    Some(match notes().count() - 1 {
        0 => first,
        more => format!("{first} {}: see --all.", counted(more, "more note")),
    })
}
