//! Findings as GitHub's workflow commands, which it shows as annotations.

use super::{Location, Results, STUCK_NODE, printable};
use crate::engine::Verdict;

pub fn github(results: &Results, all: bool) -> String {
    let mut commands = String::new();
    for problem in &results.problems {
        let location = Some(&problem.location);
        commands += &command("error", "unreadable input", location, &problem.message);
    }
    for node in &results.stuck_nodes {
        let level = if node.distribution.is_some() {
            "notice"
        } else {
            "warning"
        };
        commands += &command(level, STUCK_NODE, None, &node.sentence());
    }
    for row in results.listed_with_distributions(all) {
        let level = match row.finding.verdict {
            Verdict::Deny => "error",
            Verdict::Fix | Verdict::Warn => "warning",
            Verdict::Audit | Verdict::Exempt => "notice",
        };
        let rule = row.finding.rule.name();
        commands += &command(level, rule, row.location.as_ref(), &row.sentence());
    }
    for warning in &results.warnings {
        commands += &command("warning", "keelhold", None, warning);
    }
    for note in results
        .notes
        .iter()
        .chain(&results.distributions_sentence())
    {
        commands += &command("notice", "keelhold", None, note);
    }
    commands
}

fn command(level: &str, title: &str, location: Option<&Location>, message: &str) -> String {
    let place = match location {
        Some(location) if !location.file.is_empty() => {
            let file = escaped(location.file.trim_start_matches("./"));
            let file = file.replace(':', "%3A").replace(',', "%2C");
            format!("file={file},line={},", location.line.max(1))
        }
        _ => String::new(),
    };
    format!("::{level} {place}title={title}::{}\n", escaped(message))
}

fn escaped(text: &str) -> String {
    printable(text).replace('%', "%25")
}
