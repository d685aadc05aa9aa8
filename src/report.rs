//! Findings as people and programs read them.
//!
//! A command gathers [`Results`], and each output format is a function of them, in a file of its own.

mod audit;
mod documentation;
mod exemptions;
mod github;
mod json;
mod policy_report;
pub mod rehearsal;
pub mod restart;
mod sarif;
mod text;
mod workload;

pub use audit::{Audit, Injected};
pub use documentation::{explanation, rule_index, rules_markdown};
pub use exemptions::exemptions;
pub use github::github;
pub use policy_report::{REPORT_HASH, policy_reports};
pub use sarif::sarif;
pub use text::{diagnostic, problem_text, summary_line};
pub use workload::workload_explanation;

use crate::engine::{Finding, Verdict};
use std::borrow::Cow;

/// What stands for a rule's name where a format needs one for a [`StuckNode`].
const STUCK_NODE: &str = "undrainable-node";

/// A place in an input file.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub file: String,
    /// From 1; zero for the file as a whole.
    pub line: usize,
    /// The line, or a part of a long one, and the offset in it to point at. Empty if it may be a Secret's.
    pub excerpt: String,
    pub offset: usize,
    /// The charts or overlays whose output was judged in place of the file.
    pub rendered_by: Vec<String>,
}

impl Location {
    pub fn of_file(name: &str) -> Self {
        Self {
            file: name.into(),
            ..Self::default()
        }
    }

    pub fn rendering_note(&self) -> Option<String> {
        if self.rendered_by.is_empty() {
            return None;
        }
        Some(format!("as rendered from {}", self.rendered_by.join(", ")))
    }
}

pub struct Row {
    pub finding: Finding,
    pub location: Option<Location>,
}

impl Row {
    /// All of it on one line.
    fn sentence(&self) -> String {
        let Finding {
            object, message, ..
        } = &self.finding;
        let help = help(&self.finding);
        match self.location.as_ref().and_then(Location::rendering_note) {
            Some(rendering) => format!("{object}: {message} ({rendering}). {help}"),
            None => format!("{object}: {message}. {help}"),
        }
    }
}

/// The help, which for a denial starts by naming its policy.
fn help(finding: &Finding) -> String {
    match finding.denying_policy() {
        Some(policy) => format!("Denied by policy \"{policy}\". {}", finding.help),
        None => finding.help.clone(),
    }
}

/// A node whose drain would not finish.
pub struct StuckNode {
    pub name: String,
    pub reasons: Vec<String>,
}

impl StuckNode {
    fn sentence(&self) -> String {
        let reasons = self.reasons.join("; ");
        format!("Node {}: a drain would not finish: {reasons}", self.name)
    }
}

/// Input that could not be read.
#[derive(Clone)]
pub struct Problem {
    pub location: Location,
    pub message: String,
}

#[derive(Default)]
pub struct Results {
    pub rows: Vec<Row>,
    pub problems: Vec<Problem>,
    /// What was not judged, and anything else that the reader should know.
    pub notes: Vec<String>,
    /// What does not work as the user may think, such as a policy that matches nothing.
    pub warnings: Vec<String>,
    pub stuck_nodes: Vec<StuckNode>,
    /// Something could not be read or predicted, and may hide a finding or a node that cannot be drained.
    pub has_unknown: bool,
    pub workloads: usize,
}

impl Results {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows
            .iter()
            .filter(|row| row.finding.verdict == verdict)
            .count()
    }

    /// The rows to list. Without `all`, the rest are only counted.
    pub fn listed(&self, all: bool) -> impl Iterator<Item = &Row> {
        self.rows
            .iter()
            .filter(move |row| all || row.finding.verdict >= Verdict::Warn)
    }
}

/// Text from an object, made safe for a terminal, a header or a CI log: one line, with nothing that acts.
pub fn printable(text: &str) -> Cow<'_, str> {
    if text
        .bytes()
        .all(|byte| (b' '..=b'~').contains(&byte) && byte != b'#')
    {
        return text.into();
    }
    let mut escaped = String::new();
    for character in text.chars() {
        let reorders = matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if character.is_control() || reorders {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    // GitHub's runner takes this as a command anywhere in a line.
    escaped.replace("##[", "##\\[").into()
}
