//! One page with no outside resource: the verdict, a timeline of steps against workloads, and the problems.
//!
//! The timeline has an element only where something happens, so its size follows the pods that move
//! and not nodes times workloads. The page is complete without its script, which only filters.

use super::{cause, closing, is_listed, label, listed_workloads, upgraders, verdict};
use crate::report::printable;
use crate::simulation::{Outcome, Rehearsal, StepOutcome, WorkloadOutcome};
use itertools::Itertools;

const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("filter.js");

/// Every problem has a row. A browser would crawl under a row for each of 30,000 safe workloads.
const MOST_SAFE_ROWS: usize = 2000;
/// With more steps than this, their names are turned upright; with many more, only some are shown.
const MOST_LEVEL_NAMES: usize = 8;
const MOST_NAMES: usize = 60;

fn escape(text: &str) -> String {
    printable(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn list_items(lines: &[String]) -> String {
    let item = |line: &String| format!("<li>{}</li>", escape(line));
    lines.iter().map(item).collect()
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
    let summary = list_items(&[upgraders::opening(rehearsal), closing(rehearsal)].concat());
    let mut choices = String::new();
    for outcome in Outcome::WORST_FIRST {
        let (name, count) = (outcome.name(), rehearsal.count(outcome));
        if count > 0 {
            choices += &format!(
                r#"<label class="{name}"><input type="checkbox" value="{name}" checked> {name} ({count})</label>"#
            );
        }
    }
    let details = listed_workloads(rehearsal).enumerate().map(detail).join("");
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
        page += &format!(
            r#"<b class="{outcome}" style="--at:{index}" title="{name}" data-nodes="{nodes}"><span>{shown}</span></b>"#
        );
    }
    page.push_str("</div></div>\n");
    let safe = rehearsal.count(Outcome::Safe);
    let left_out = safe.saturating_sub(MOST_SAFE_ROWS);
    let mut details = 0;
    for workload in &rehearsal.workloads[..rehearsal.workloads.len() - left_out] {
        let name = escape(&workload.object.to_string());
        let (keys, badge) = (filter_keys(workload), badge(workload));
        let mut link = name.clone();
        if is_listed(workload) {
            link = format!(r##"<a href="#w{details}">{name}</a>"##);
            details += 1;
        }
        page += &format!(
            r#"<div class="row" {keys}><span class="name" title="{name}">{badge} {link}</span><div class="track">"#
        );
        for StepOutcome { step, outcome } in &workload.steps {
            let (class, meaning) = (outcome.name(), meaning(*outcome));
            let title = format!("{}: {meaning}", escape(&rehearsal.steps[*step].name));
            page +=
                &format!(r#"<i class="{class}" style="--at:{step}" title="{title}">{meaning}</i>"#);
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
        let (class, meaning) = (outcome.name(), meaning(outcome));
        page += &format!(r#"<span class="{class}">{meaning}</span>"#);
    }
    if left_out > 0 {
        page += &format!("{left_out} more safe workloads have no row.");
    }
    page + "</p>"
}

/// What the filter goes by.
fn filter_keys(workload: &WorkloadOutcome) -> String {
    let steps = workload.steps.iter().map(|event| event.step).join(" ");
    let (outcome, name) = (
        workload.outcome.name(),
        escape(&workload.object.to_string()),
    );
    format!(r#"data-outcome="{outcome}" data-name="{name}" data-steps="{steps}""#)
}

fn badge(workload: &WorkloadOutcome) -> String {
    let (outcome, label) = (workload.outcome.name(), label(workload));
    format!(r#"<span class="badge {outcome}">{label}</span>"#)
}

fn detail((index, workload): (usize, &WorkloadOutcome)) -> String {
    let (keys, badge) = (filter_keys(workload), badge(workload));
    let (name, cause) = (
        escape(&workload.object.to_string()),
        escape(&cause(workload)),
    );
    let mut page =
        format!(r#"<article id="w{index}" {keys}><h2>{badge} {name}</h2><p>{cause}</p>"#);
    if !workload.chain().is_empty() {
        page += &format!("<ol>{}</ol>", list_items(&workload.chain()));
    }
    for note in &workload.notes_in_words() {
        page += &format!("<p><b>Note:</b> {}</p>", escape(note));
    }
    if !workload.help().is_empty() {
        page += &format!("<p><b>Help:</b> {}</p>", escape(&workload.help()));
    }
    page + "</article>\n"
}
