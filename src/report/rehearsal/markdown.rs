//! A rehearsal for a pull request or a change ticket.

use super::plan::{self, Detail, Entry, Part};
use super::{cause, closing, label, listed_workloads, notes_of_safe, standing, upgraders, verdict};
use crate::report::printable;
use crate::simulation::{Rehearsal, WorkloadOutcome};

/// A pull request's comment holds 65,536 characters.
const SHORT: Detail = Detail::new(12, 4, 8);

/// Text that Markdown shows as it is: no emphasis, link, mention, HTML or end of a table's cell.
pub fn literal(text: &str) -> String {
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

pub fn markdown(rehearsal: &Rehearsal, shows_all: bool) -> String {
    let (_, word) = standing(rehearsal);
    let mut text = format!("**{word}**: {}\n\n", literal(&verdict(rehearsal)));
    let opening = upgraders::opening(rehearsal).join(" ");
    if !opening.is_empty() {
        text += &format!("{}\n\n", literal(&opening));
    }
    let wording = plan::wording(rehearsal, if shows_all { Detail::ALL } else { SHORT });
    text.extend((1..).zip(&wording.entries).map(entry));
    let rows = listed_workloads(rehearsal).filter(|_| shows_all);
    let rows: String = rows.map(row).collect();
    if !rows.is_empty() {
        text += &format!("| outcome | workload | cause | help |\n|---|---|---|---|\n{rows}\n");
    }
    let notes = notes_of_safe(rehearsal).filter(|_| !shows_all);
    for line in notes
        .into_iter()
        .chain(wording.remarks)
        .chain(closing(rehearsal))
    {
        text += &format!("- {}\n", literal(&line));
    }
    if let Some(ending) = wording.ending {
        let verdict = literal(&ending.verdict);
        text += &format!(
            "\n{}: **{}**: {verdict}\n",
            ending.introduction, ending.label
        );
    }
    text
}

fn entry((number, entry): (usize, &Entry)) -> String {
    let mut text = format!("### {number}. {}\n\n", literal(&entry.title));
    for workload in &entry.workloads {
        let (name, cause) = (literal(&workload.name), literal(&workload.cause));
        let help = workload
            .help
            .as_ref()
            .map(|help| format!(". Not tried: {}", literal(help)));
        text += &format!(
            "- **{}**: {name}: {cause}{}\n",
            workload.label,
            help.unwrap_or_default()
        );
    }
    text.extend(
        entry
            .others
            .iter()
            .map(|others| format!("- {}\n", literal(others))),
    );
    for part in &entry.parts {
        text += &match part {
            Part::Sentence(sentence) => format!("\n{}\n", literal(sentence)),
            // A command is one line that starts with a program's name, so it cannot end its fence.
            Part::Command(command) => format!("\n```sh\n{command}\n```\n"),
        };
    }
    text + "\n"
}

fn row(workload: &WorkloadOutcome) -> String {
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
