//! Findings as people and programs read them.
//!
//! A command gathers [`Results`], and each output format is a function of them, in a file of its own.

mod audit;
mod command;
mod documentation;
mod exemptions;
mod github;
mod json;
mod policy_report;
pub mod rehearsal;
pub mod restart;
mod sarif;
mod text;
pub mod watch;
mod workload;

pub use audit::{Audit, Injected};
pub use command::Kubectl;
pub use documentation::{explanation, rule_index, rules_in_brief, rules_markdown};
pub use exemptions::exemptions;
pub use github::github;
pub use policy_report::{REPORT_HASH, policy_reports};
pub use sarif::sarif;
pub use text::{diagnostic, problem_text, summary_line};
pub use workload::workload_explanation;

use crate::engine::{Finding, Verdict};
use crate::model::{Name, counted, listed};
use std::borrow::Cow;
use std::collections::BTreeSet;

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
    if let Some(distribution) = &finding.distribution {
        return format!("It is a component of {distribution}, and not yours to mend");
    }
    match finding.denying_policy() {
        Some(policy) => format!("Denied by policy \"{policy}\". {}", finding.help),
        None => finding.help.clone(),
    }
}

/// A node whose drain would not finish.
pub struct StuckNode {
    pub name: String,
    pub reasons: Vec<String>,
    /// `Some` if only budgets of this distribution hold it.
    pub distribution: Option<Name>,
}

impl StuckNode {
    fn sentence(&self) -> String {
        let reasons = self.reasons.join("; ");
        let whose = self.whose();
        format!(
            "Node {}: a drain would not finish{whose}: {reasons}",
            self.name
        )
    }

    fn whose(&self) -> String {
        match &self.distribution {
            Some(distribution) => format!(", for budgets of {distribution} alone"),
            None => String::new(),
        }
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

    /// The user's own rows to list. Without `all`, the rest are only counted.
    pub fn listed(&self, all: bool) -> impl Iterator<Item = &Row> {
        let own = self
            .rows
            .iter()
            .filter(|row| row.finding.distribution.is_none());
        own.filter(move |row| all || row.finding.verdict >= Verdict::Warn)
    }

    /// The rows about distributions' components. All of them are exempt.
    fn of_distributions(&self) -> impl Iterator<Item = &Row> {
        self.rows
            .iter()
            .filter(|row| row.finding.distribution.is_some())
    }

    /// The user's own rows to list and then, with `all`, those of distributions.
    pub fn listed_with_distributions(&self, all: bool) -> impl Iterator<Item = &Row> {
        self.listed(all)
            .chain(self.of_distributions().filter(move |_| all))
    }

    /// One sentence that counts the rows of distributions, if there are any.
    fn distributions_sentence(&self) -> Option<String> {
        let findings = || self.of_distributions().map(|row| &row.finding);
        let names: BTreeSet<&Name> = findings().flat_map(|one| &one.distribution).collect();
        let objects: BTreeSet<String> = findings().map(|one| one.object.to_string()).collect();
        (!names.is_empty()).then(|| {
            format!(
                "Not yours to mend: {} on {} of {}",
                counted(findings().count(), "finding"),
                counted(objects.len(), "component"),
                listed(names)
            )
        })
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
