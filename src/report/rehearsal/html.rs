//! One page with no outside resource: the verdict, a timeline of steps against workloads, and the problems.
//!
//! The timeline has an element only where something happens, so its size follows the pods that move
//! and not nodes times workloads. The page is complete without its script, which only filters.

use super::{cause, closing, label, listed_workloads, verdict};
use crate::report::printable;
use crate::simulation::{Outcome, Rehearsal, StepOutcome, WorkloadOutcome};
use std::fmt::Write;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("filter.js");

/// Every problem has a row. A browser would crawl under a row for each of 30,000 safe workloads.
const MOST_SAFE_ROWS: usize = 2000;
/// With more steps than this, their names are turned upright; with many more, only some are shown.
const MOST_LEVEL_NAMES: usize = 8;
const MOST_NAMES: usize = 60;

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in printable(text).chars() {
        match character {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            '"' => escaped.push_str("&quot;"),
            '\'' => escaped.push_str("&#39;"),
            _ => escaped.push(character),
        }
    }
    escaped
}

fn meaning(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Safe => "a pod moves",
        Outcome::Gap => "gap",
        Outcome::Unknown => "unknown",
        Outcome::Stuck => "holds it up",
        Outcome::Down => "down",
        Outcome::Refused => "refused",
    }
}

pub fn html(rehearsal: &Rehearsal) -> String {
    let (outcome, verdict) = (rehearsal.outcome.name(), escape(&verdict(rehearsal)));
    let summary: String = closing(rehearsal)
        .iter()
        .map(|line| format!("<li>{}</li>", escape(line)))
        .collect();
    let present = Outcome::WORST_FIRST
        .into_iter()
        .filter(|outcome| rehearsal.count(*outcome) > 0);
    let choices: String = present
        .map(|outcome| {
            let (name, count) = (outcome.name(), rehearsal.count(outcome));
            format!(r#"<label class="{name}"><input type="checkbox" value="{name}" checked> {name} ({count})</label>"#)
        })
        .collect();
    let details: String = listed_workloads(rehearsal)
        .enumerate()
        .map(|(index, workload)| detail(index, workload))
        .collect();
    let timeline = timeline(rehearsal);
    format!(
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{outcome}: {verdict}</title>
<style>
{STYLE}</style>
</head>
<body>
<h1><span class="badge {outcome}">{outcome}</span> {verdict}</h1>
<ul class="summary">{summary}</ul>
<form id="filter"><input type="search" aria-label="Filter by workload or node" placeholder="Filter by workload or node">{choices}</form>
{timeline}
<p id="nothing" hidden>No workload matches the filter.</p>
<section class="details">
{details}</section>
<script>
{SCRIPT}</script>
</body>
</html>
"#
    )
}

fn timeline(rehearsal: &Rehearsal) -> String {
    let count = rehearsal.steps.len();
    let density = if count <= MOST_LEVEL_NAMES {
        "few"
    } else {
        "many"
    };
    let mut page = format!(
        r#"<div class="timeline {density}" style="--steps:{count}"><div class="row head"><span class="name">Steps, in order →</span><div class="track">"#
    );
    let every = count.div_ceil(MOST_NAMES).max(1);
    for (index, step) in rehearsal.steps.iter().enumerate() {
        let (name, outcome) = (escape(&step.name), step.outcome.name());
        let nodes = escape(&step.nodes.join(" "));
        let shown = if index % every == 0 {
            name.as_str()
        } else {
            ""
        };
        write!(page, r#"<b class="{outcome}" style="--at:{index}" title="{name}" data-nodes="{nodes}"><span>{shown}</span></b>"#).ok();
    }
    page.push_str("</div></div>\n");
    let safe = rehearsal.count(Outcome::Safe);
    let left_out = safe.saturating_sub(MOST_SAFE_ROWS);
    let mut details = 0;
    for workload in &rehearsal.workloads[..rehearsal.workloads.len() - left_out] {
        let (name, outcome) = (escape(&workload.to_string()), workload.outcome.name());
        let mut link = name.clone();
        if workload.outcome != Outcome::Safe || !workload.notes.is_empty() {
            link = format!(r##"<a href="#w{details}">{name}</a>"##);
            details += 1;
        }
        write!(page, r#"<div class="row" {}><span class="name" title="{name}"><span class="badge {outcome}">{}</span> {link}</span><div class="track">"#, filter_keys(workload), label(workload)).ok();
        for StepOutcome { step, outcome } in &workload.steps {
            let title = format!(
                "{}: {}",
                escape(&rehearsal.steps[*step].name),
                meaning(*outcome)
            );
            write!(
                page,
                r#"<i class="{}" style="--at:{step}" title="{title}">{}</i>"#,
                outcome.name(),
                meaning(*outcome)
            )
            .ok();
        }
        page.push_str("</div></div>\n");
    }
    page.push_str(r#"</div><p class="legend">"#);
    for outcome in [
        Outcome::Safe,
        Outcome::Gap,
        Outcome::Stuck,
        Outcome::Down,
        Outcome::Unknown,
    ] {
        write!(
            page,
            r#"<span class="{}">{}</span>"#,
            outcome.name(),
            meaning(outcome)
        )
        .ok();
    }
    if left_out > 0 {
        write!(page, "{left_out} more safe workloads have no row.").ok();
    }
    page + "</p>"
}

/// What the filter goes by.
fn filter_keys(workload: &WorkloadOutcome) -> String {
    let steps: Vec<String> = workload
        .steps
        .iter()
        .map(|event| event.step.to_string())
        .collect();
    let (outcome, name) = (workload.outcome.name(), escape(&workload.to_string()));
    format!(
        r#"data-outcome="{outcome}" data-name="{name}" data-steps="{}""#,
        steps.join(" ")
    )
}

fn detail(index: usize, workload: &WorkloadOutcome) -> String {
    let mut page = format!(
        r#"<article id="w{index}" {}><h2><span class="badge {}">{}</span> {}</h2><p>{}</p>"#,
        filter_keys(workload),
        workload.outcome.name(),
        label(workload),
        escape(&workload.to_string()),
        escape(&cause(workload))
    );
    if !workload.chain().is_empty() {
        let links: String = workload
            .chain()
            .iter()
            .map(|link| format!("<li>{}</li>", escape(link)))
            .collect();
        write!(page, "<ol>{links}</ol>").ok();
    }
    for note in &workload.notes_in_words() {
        write!(page, "<p><b>Note:</b> {}</p>", escape(note)).ok();
    }
    if !workload.help().is_empty() {
        write!(page, "<p><b>Help:</b> {}</p>", escape(&workload.help())).ok();
    }
    page + "</article>\n"
}
