//! The plan: its numbered entries, each with what to paste, and the verdict after them.

use super::markup::{badge, escape, paragraphs};
use crate::report::rehearsal::plan::{Detail, Ending, Entry, Part, Workload, wording};
use crate::simulation::Rehearsal;

/// The details have every workload, so an entry names only its first.
const SHORT: Detail = Detail::new(20, 4, 8);

pub fn section(rehearsal: &Rehearsal, shows_all: bool) -> String {
    let wording = wording(rehearsal, if shows_all { Detail::ALL } else { SHORT });
    if wording.entries.is_empty() {
        return String::new();
    }
    let entries: String = wording.entries.iter().map(entry).collect();
    let remarks = paragraphs(&wording.remarks);
    let ending = wording.ending.as_ref().map(ending).unwrap_or_default();
    format!("<h2>Plan</h2>\n<ol id=\"plan\">\n{entries}</ol>\n{remarks}{ending}")
}

fn entry(entry: &Entry) -> String {
    let title = escape(&entry.title);
    let workloads: String = entry.workloads.iter().map(workload).collect();
    let others = paragraphs(entry.others.as_slice());
    let parts: String = entry.parts.iter().map(part).collect();
    format!("<li><h3>{title}</h3>\n{workloads}{others}{parts}</li>\n")
}

fn workload(workload: &Workload) -> String {
    let badge = badge(workload.outcome, &workload.label);
    let (name, cause) = (escape(&workload.name), escape(&workload.cause));
    let mut html = format!(r#"<p>{badge} {name}<span class="aside">: {cause}</span></p>"#);
    if let Some(help) = &workload.help {
        html += &format!(r#"<p class="help">Help, not tried: {}</p>"#, escape(help));
    }
    html + "\n"
}

fn part(part: &Part) -> String {
    match part {
        Part::Sentence(sentence) => format!("<p>{}</p>\n", escape(sentence)),
        Part::Command(command) => format!("<pre><code>{}</code></pre>\n", escape(command)),
    }
}

fn ending(ending: &Ending) -> String {
    let (introduction, verdict) = (escape(&ending.introduction), escape(&ending.verdict));
    let badge = badge(ending.outcome, ending.label);
    format!("<p id=\"after\">{introduction}: {badge} {verdict}</p>\n")
}
