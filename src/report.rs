//! Findings as people and programs read them.

mod ci;
mod documentation;
mod exemptions;
mod policy_report;
mod text;

pub use ci::{github, sarif};
pub use documentation::{explanation, rule_index, rules_markdown};
pub use exemptions::exemptions;
pub use policy_report::{REPORT_HASH, policy_reports};
pub use text::{by_namespace, diagnostic, drains, problem_text, summary_line};

use crate::engine::{Finding, Verdict};
use serde_json::{Value, json};
use std::borrow::Cow;

/// A place in an input file.
#[derive(Clone, Debug, Default)]
pub struct Location {
    pub file: String,
    /// From 1; zero for the file as a whole.
    pub line: usize,
    /// The line, or a part of a long one, and the offset in it to point at.
    pub excerpt: String,
    pub offset: usize,
}

pub struct Row {
    pub finding: Finding,
    pub location: Option<Location>,
}

/// Input that could not be read.
pub struct Problem {
    pub location: Location,
    pub message: String,
}

#[derive(Default)]
pub struct Results {
    pub rows: Vec<Row>,
    pub problems: Vec<Problem>,
    pub workloads: usize,
}

impl Results {
    pub fn count(&self, verdict: Verdict) -> usize {
        self.rows.iter().filter(|row| row.finding.verdict == verdict).count()
    }

    /// The rows to list. Without `all`, the rest are only counted.
    pub fn listed(&self, all: bool) -> impl Iterator<Item = &Row> {
        self.rows.iter().filter(move |row| all || row.finding.verdict >= Verdict::Warn)
    }

    /// The JSON document, with any more top-level fields that a command has.
    pub fn to_json(&self, more: Value) -> impl serde::Serialize {
        #[derive(serde::Serialize)]
        struct FindingJson<'a> {
            rule: &'a str,
            action: &'a str,
            kind: &'a str,
            namespace: &'a str,
            name: &'a str,
            path: &'a str,
            message: &'a str,
            help: &'a str,
            file: Option<&'a str>,
            line: Option<usize>,
        }
        #[derive(serde::Serialize)]
        struct Document<'a> {
            findings: Vec<FindingJson<'a>>,
            errors: Value,
            summary: Value,
            #[serde(flatten)]
            more: Value,
        }
        let findings = self.rows.iter().map(|Row { finding, location }| FindingJson {
            rule: finding.rule.name(),
            action: finding.verdict.name(),
            kind: &finding.object.kind,
            namespace: &finding.object.namespace,
            name: &finding.object.name,
            path: &finding.path,
            message: &finding.message,
            help: &finding.help,
            file: location.as_ref().map(|location| location.file.as_str()),
            line: location.as_ref().map(|location| location.line),
        });
        let errors = self
            .problems
            .iter()
            .map(|Problem { location, message }| json!({"file": location.file, "line": location.line, "message": message}));
        let counts = Verdict::ALL.map(|verdict| (verdict.name(), self.count(verdict)));
        let summary = counts.into_iter().chain([("workloads", self.workloads), ("errors", self.problems.len())]).collect();
        Document { findings: findings.collect(), errors: errors.collect(), summary, more }
    }
}

/// Text from an object, made safe for a terminal, a header or a CI log: one line, with nothing that acts.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |character: char| character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if text.bytes().fold(true, |is_plain, byte| is_plain & (b' '..=b'~').contains(&byte) & (byte != b'#')) {
        return text.into();
    }
    let escaped: String = text
        .chars()
        .map(|character| if acts(character) { character.escape_default().to_string() } else { character.into() })
        .collect();
    // GitHub's runner takes this as a command anywhere in a line.
    escaped.replace("##[", "##\\[").into()
}
