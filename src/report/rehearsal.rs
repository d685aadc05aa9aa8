//! A rehearsal for a terminal, for a pull request, and as a web page. All three use the same sentences.

mod causes;
mod help;
mod html;
mod json;

pub use html::html;

use super::printable;
use crate::model::{counted, listed};
use crate::simulation::{Action, Outcome, Rehearsal, WorkloadOutcome};
use annotate_snippets::renderer::{AnsiColor, Style};
use std::fmt::{self, Write};

/// A longer order of nodes is left to the JSON output.
const LONGEST_ORDER: usize = 20;
/// A pull request's comment holds 65,536 characters.
const MOST_MARKDOWN_ROWS: usize = 100;

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Drain { nodes } => write!(
                f,
                "the drain of {}",
                listed(nodes.iter().map(|node| node.as_str()))
            ),
            Self::Upgrade { nodes } => {
                write!(f, "the upgrade of {}", counted(*nodes as i64, "node"))
            }
            Self::Apply { workloads } => {
                write!(f, "the apply of {}", counted(*workloads as i64, "workload"))
            }
        }
    }
}

/// The verdict, after the name of the outcome.
fn verdict(rehearsal: &Rehearsal) -> String {
    let count = |outcome| rehearsal.count(outcome) as i64;
    let problems = Outcome::WORST_FIRST
        .into_iter()
        .filter(|outcome| *outcome != Outcome::Safe && count(*outcome) > 0);
    let problems: Vec<String> = problems
        .map(|outcome| match outcome {
            Outcome::Gap => format!("{} with a gap", count(outcome)),
            _ => format!("{} {}", count(outcome), outcome.name()),
        })
        .collect();
    let is_held = rehearsal.steps.iter().any(|step| !step.finishes);
    let is_held_for_certain = rehearsal
        .workloads
        .iter()
        .any(|workload| workload.outcome == Outcome::Stuck && !workload.may);
    let end = match rehearsal.outcome {
        Outcome::Refused => "would be refused",
        _ if is_held_for_certain => "would not finish",
        _ if is_held => "may not finish",
        _ if count(Outcome::Unknown) > 0 || !rehearsal.unknown.is_empty() => {
            "cannot be fully predicted"
        }
        _ => "would finish",
    };
    if problems.is_empty() {
        return format!("{} {end}", rehearsal.action);
    }
    let total = counted(rehearsal.workloads.len() as i64, "workload");
    format!(
        "{} {end}; of {total}: {}",
        rehearsal.action,
        problems.join(", ")
    )
}

/// Such as "stuck" or "may have a gap".
fn label(workload: &WorkloadOutcome) -> String {
    match (workload.may, workload.outcome) {
        (false, outcome) => outcome.name().into(),
        (true, Outcome::Gap) => "may have a gap".into(),
        (true, outcome) => format!("may be {}", outcome.name()),
    }
}

fn cause(workload: &WorkloadOutcome) -> String {
    let cause = workload.cause_in_words();
    let least = match workload.least_gap {
        None => return cause,
        Some(gap) if gap.as_seconds() == 0 => "as long as a pod takes to start".into(),
        Some(gap) => gap.to_string(),
    };
    let worst = workload
        .worst_gap
        .map(|gap| format!(", and {gap} in the worst run"));
    let gaps = workload
        .steps
        .iter()
        .filter(|event| event.outcome == Outcome::Gap)
        .count();
    let times = if gaps > 1 {
        format!(", {gaps} times")
    } else {
        String::new()
    };
    format!(
        "{cause} (at least {least}{}{times})",
        worst.unwrap_or_default()
    )
}

/// The problems, and the safe workloads of which there is something to say.
fn listed_workloads(rehearsal: &Rehearsal) -> impl Iterator<Item = &WorkloadOutcome> {
    let workloads = rehearsal.workloads.iter();
    workloads.filter(|workload| workload.outcome != Outcome::Safe || !workload.notes.is_empty())
}

/// The sentences that close a report.
fn closing(rehearsal: &Rehearsal) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(plan) = &rehearsal.upgrade {
        let mut order: Vec<&str> = plan
            .order
            .iter()
            .take(LONGEST_ORDER)
            .map(|node| node.as_str())
            .collect();
        let more = format!("and {} more (see -o json)", plan.order.len() - order.len());
        if plan.order.len() > LONGEST_ORDER {
            order.push(&more);
        }
        lines.push(format!("Best order: {}.", order.join(", ")));
        let held = rehearsal.steps.iter().filter(|step| !step.finishes);
        let held: Vec<&str> = held
            .flat_map(|step| &step.nodes)
            .map(|node| node.as_str())
            .collect();
        if !held.is_empty() {
            lines.push(format!("Held at: {}.", listed(held)));
        }
        lines.push(match plan.fewest_spare {
            Some(0) => "It needs no spare node to finish.".into(),
            Some(count) => format!(
                "It needs {} to finish.",
                counted(count as i64, "spare node")
            ),
            None => "Spare nodes alone do not make it finish.".into(),
        });
    }
    lines.extend(
        rehearsal
            .unknown
            .iter()
            .map(|what| format!("Unknown: {what}.")),
    );
    lines.extend(
        rehearsal
            .assumptions
            .iter()
            .map(|what| format!("Assumed: {what}.")),
    );
    let safe = rehearsal.count(Outcome::Safe);
    let verb = if safe == 1 { "is" } else { "are" };
    lines.push(format!("{} {verb} safe.", counted(safe as i64, "workload")));
    lines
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

pub fn text(rehearsal: &Rehearsal) -> String {
    let colour = style(rehearsal.outcome);
    let outcome = rehearsal.outcome.name();
    let mut text = format!(
        "{colour}{outcome}{colour:#}: {}\n\n",
        printable(&verdict(rehearsal))
    );
    for workload in listed_workloads(rehearsal) {
        let colour = style(workload.outcome);
        let name = workload.to_string();
        writeln!(
            text,
            "{colour}{}{colour:#}: {}",
            label(workload),
            printable(&name)
        )
        .ok();
        let mut lines = Vec::new();
        if workload.outcome != Outcome::Safe {
            lines.push(cause(workload));
        }
        lines.extend(
            (1..)
                .zip(workload.chain())
                .map(|(number, link)| format!("  {number}. {link}")),
        );
        lines.extend(
            workload
                .notes_in_words()
                .iter()
                .map(|note| format!("note: {note}")),
        );
        if !workload.help().is_empty() {
            lines.push(format!("help: {}", workload.help()));
        }
        for line in lines {
            writeln!(text, "  {}", printable(&line)).ok();
        }
        text.push('\n');
    }
    for line in closing(rehearsal) {
        writeln!(text, "{}", printable(&line)).ok();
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
    let mut text = format!(
        "**{}**: {}\n\n",
        rehearsal.outcome.name(),
        literal(&verdict(rehearsal))
    );
    let rows: Vec<&WorkloadOutcome> = listed_workloads(rehearsal).collect();
    if !rows.is_empty() {
        text.push_str("| outcome | workload | cause | help |\n|---|---|---|---|\n");
        for workload in rows.iter().take(MOST_MARKDOWN_ROWS) {
            let mut lines = vec![cause(workload)];
            lines.extend(
                (1..)
                    .zip(workload.chain())
                    .map(|(number, link)| format!("{number}. {link}")),
            );
            lines.extend(
                workload
                    .notes_in_words()
                    .iter()
                    .map(|note| format!("Note: {note}")),
            );
            let lines: Vec<String> = lines.iter().map(|line| literal(line)).collect();
            let (name, help) = (literal(&workload.to_string()), literal(&workload.help()));
            writeln!(
                text,
                "| **{}** | {name} | {} | {help} |",
                label(workload),
                lines.join("<br>")
            )
            .ok();
        }
        text.push('\n');
    }
    if rows.len() > MOST_MARKDOWN_ROWS {
        writeln!(
            text,
            "- {} more are left out; `-o html` lists them all.",
            rows.len() - MOST_MARKDOWN_ROWS
        )
        .ok();
    }
    for line in closing(rehearsal) {
        writeln!(text, "- {}", literal(&line)).ok();
    }
    text
}
