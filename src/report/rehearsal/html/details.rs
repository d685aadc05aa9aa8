//! Each workload's cause, chain of events, notes and help.

use super::filter;
use super::markup::{badge, escape, first_and_folded, numbered};
use crate::model::counted;
use crate::report::rehearsal::{cause, is_listed, label};
use crate::simulation::{Outcome, Rehearsal, WorkloadOutcome};
use itertools::Itertools;

/// More are left to the JSON output.
pub const MOST_DETAILS: usize = 5000;
const MOST_OPEN_DETAILS: usize = 10;

/// `position` is among the rehearsal's workloads.
pub fn anchor(position: usize) -> String {
    format!("w{position}")
}

pub fn section(rehearsal: &Rehearsal) -> String {
    let workloads = rehearsal.workloads.iter().enumerate();
    let mut listed = workloads.filter(|(_, one)| is_listed(one) || one.is_distributions_gap());
    let articles = listed
        .by_ref()
        .take(MOST_DETAILS)
        .map(article)
        .collect_vec();
    if articles.is_empty() {
        return String::new();
    }
    let title = |count| counted(count, "more workload");
    let articles = first_and_folded(&articles, MOST_OPEN_DETAILS, title);
    let left_out = match listed.count() {
        0 => String::new(),
        count => {
            format!("<p>{count} more are left out; <code>-o json</code> lists them all.</p>\n")
        }
    };
    format!("<section id=\"details\"><h2>Details</h2>\n{articles}</section>\n{left_out}")
}

fn article((position, workload): (usize, &WorkloadOutcome)) -> String {
    let (anchor, keys) = (anchor(position), filter::keys(workload));
    let badge = badge(workload.outcome, &label(workload));
    let name = escape(&workload.object.to_string());
    let mut html = format!(r#"<article id="{anchor}" {keys}><h3>{badge} {name}</h3>"#);
    if workload.outcome != Outcome::Safe {
        html += &format!("<p>{}</p>", escape(&cause(workload)));
    }
    html += &numbered(&workload.chain());
    for note in &workload.notes_in_words() {
        html += &format!("<p><b>Note:</b> {}</p>", escape(note));
    }
    let help = workload.help();
    if !help.is_empty() {
        html += &format!("<p><b>Help:</b> {}</p>", escape(&help));
    }
    html + "</article>\n"
}
