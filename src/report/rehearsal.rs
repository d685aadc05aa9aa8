//! A rehearsal for a terminal, for a pull request, and as a web page. All three use the same sentences.

mod causes;
mod help;
mod html;
mod json;
mod upgraders;

pub use html::html;

use super::printable;
use crate::model::{Duration, Name, counted, listed};
use crate::simulation::cause::Cause;
use crate::simulation::{Action, Outcome, Pool, Rehearsal, WorkloadOutcome};
use annotate_snippets::renderer::{AnsiColor, Style};
use itertools::Itertools;
use std::collections::BTreeMap;
use std::fmt;

/// A longer order of nodes is left to the JSON output.
const LONGEST_ORDER: usize = 20;
/// A pull request's comment holds 65,536 characters.
const MOST_MARKDOWN_ROWS: usize = 100;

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

/// The verdict, after the name of the outcome.
fn verdict(rehearsal: &Rehearsal) -> String {
    let problem = |outcome: Outcome| match (outcome, rehearsal.count(outcome)) {
        (Outcome::Safe, _) | (_, 0) => None,
        (Outcome::Gap, count) => Some(format!("{count} with a gap")),
        (_, count) => Some(format!("{count} {}", outcome.name())),
    };
    let problems = Outcome::WORST_FIRST
        .into_iter()
        .flat_map(problem)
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
    format!("{} {end}; of {total}: {problems}", rehearsal.action)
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
    lines.extend(remedies(rehearsal));
    if rehearsal.has_untried_remedies {
        lines.push("Keelhold's drains.enabled and drains.allWorkloads may help. To try them, add --drains --pack replace-first.".into());
    }
    for what in &rehearsal.unknown {
        lines.push(format!("Unknown: {what}."));
    }
    for what in &rehearsal.assumptions {
        lines.push(format!("Assumed: {what}."));
    }
    let safe = rehearsal.count(Outcome::Safe);
    let verb = if safe == 1 { "is" } else { "are" };
    lines.push(format!("{} {verb} safe.", counted(safe, "workload")));
    lines
}

/// One sentence for each set of Keelhold's switches that makes some workloads safe.
fn remedies(rehearsal: &Rehearsal) -> impl Iterator<Item = String> {
    let mut mended: BTreeMap<(usize, String), Vec<&str>> = BTreeMap::new();
    for workload in rehearsal
        .workloads
        .iter()
        .filter(|one| !one.remedy.is_empty())
    {
        let values = (workload.remedy.len(), help::chart_values(&workload.remedy));
        mended
            .entry(values)
            .or_default()
            .push(&workload.object.name);
    }
    mended.into_iter().map(|((_, values), names)| {
        format!(
            "Tried with Keelhold's {values}, and then safe: {}.",
            listed(names)
        )
    })
}

fn style(outcome: Outcome) -> Style {
    let colour = match outcome {
        Outcome::Safe => AnsiColor::Green,
        Outcome::Gap => AnsiColor::Yellow,
        Outcome::Unknown => AnsiColor::BrightBlue,
        Outcome::Stuck => AnsiColor::BrightMagenta,
        Outcome::Down | Outcome::Refused => AnsiColor::BrightRed,
    };
    colour.on_default().bold()
}

fn headline(outcome: Outcome, label: &str, subject: &str) -> String {
    let colour = style(outcome);
    format!("{colour}{label}{colour:#}: {}\n", printable(subject))
}

pub fn text(rehearsal: &Rehearsal) -> String {
    let outcome = rehearsal.outcome;
    let mut text = headline(outcome, outcome.name(), &verdict(rehearsal));
    for line in upgraders::opening(rehearsal) {
        text += &format!("{}\n", printable(&line));
    }
    text.push('\n');
    for workload in listed_workloads(rehearsal) {
        text += &headline(
            workload.outcome,
            &label(workload),
            &workload.object.to_string(),
        );
        let mut add_line = |line: String| text += &format!("  {}\n", printable(&line));
        if workload.outcome != Outcome::Safe {
            add_line(cause(workload));
        }
        for (number, link) in (1..).zip(workload.chain()) {
            add_line(format!("  {number}. {link}"));
        }
        for note in workload.notes_in_words() {
            add_line(format!("note: {note}"));
        }
        if !workload.help().is_empty() {
            add_line(format!("help: {}", workload.help()));
        }
        text.push('\n');
    }
    for line in closing(rehearsal) {
        text += &format!("{}\n", printable(&line));
    }
    text
}

/// Text that Markdown shows as it is: no emphasis, link, mention, HTML or end of a table's cell.
fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '@' => escaped.push_str("@&#8203;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '#' | '$' | '!' => {
                escaped.extend(['\\', character])
            }
            _ => escaped.push(character),
        }
    }
    escaped.replace("://", ":&#8203;//")
}

pub fn markdown(rehearsal: &Rehearsal) -> String {
    let outcome = rehearsal.outcome.name();
    let mut text = format!("**{outcome}**: {}\n\n", literal(&verdict(rehearsal)));
    let opening = upgraders::opening(rehearsal).join(" ");
    if !opening.is_empty() {
        text += &format!("{}\n\n", literal(&opening));
    }
    let mut workloads = listed_workloads(rehearsal);
    let shown = workloads.by_ref().take(MOST_MARKDOWN_ROWS);
    let rows: String = shown.map(markdown_row).collect();
    if !rows.is_empty() {
        text += &format!("| outcome | workload | cause | help |\n|---|---|---|---|\n{rows}\n");
    }
    let left_out = workloads.count();
    if left_out > 0 {
        text += &format!("- {left_out} more are left out; `-o html` lists them all.\n");
    }
    for line in closing(rehearsal) {
        text += &format!("- {}\n", literal(&line));
    }
    text
}

fn markdown_row(workload: &WorkloadOutcome) -> String {
    let mut cause = literal(&cause(workload));
    for (number, link) in (1..).zip(workload.chain()) {
        cause += &format!("<br>{number}. {}", literal(&link));
    }
    for note in workload.notes_in_words() {
        cause += &format!("<br>Note: {}", literal(&note));
    }
    let (name, help) = (
        literal(&workload.object.to_string()),
        literal(&workload.help()),
    );
    format!("| **{}** | {name} | {cause} | {help} |\n", label(workload))
}
