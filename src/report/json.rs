//! Findings as the JSON of `-o json`.

use super::{Problem, Results, Row};
use crate::engine::Verdict;
use serde::Serialize;
use serde_json::Value;
use std::collections::BTreeMap;

#[derive(Serialize)]
struct Document<'a> {
    findings: Vec<FindingJson<'a>>,
    errors: Vec<ErrorJson<'a>>,
    notes: &'a [String],
    warnings: &'a [String],
    summary: BTreeMap<&'static str, usize>,
    #[serde(flatten)]
    more: Value,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FindingJson<'a> {
    rule: &'a str,
    action: &'a str,
    kind: &'a str,
    namespace: &'a str,
    name: &'a str,
    path: &'a str,
    message: &'a str,
    help: &'a str,
    policy: Option<&'a str>,
    excuse: Option<&'a str>,
    withheld_fix: Option<&'a str>,
    exemption: Option<&'a str>,
    caveat: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<usize>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    rendered_by: &'a [String],
}

#[derive(Serialize)]
struct ErrorJson<'a> {
    file: &'a str,
    line: usize,
    message: &'a str,
}

impl Results {
    /// The JSON document, with any more top-level fields that a command has.
    pub fn to_json(&self, more: Value) -> impl Serialize {
        let mut summary = BTreeMap::from([
            ("workloads", self.workloads),
            ("errors", self.problems.len()),
        ]);
        for verdict in Verdict::ALL {
            summary.insert(verdict.name(), self.count(verdict));
        }
        Document {
            findings: self.rows.iter().map(finding).collect(),
            errors: self.problems.iter().map(error).collect(),
            notes: &self.notes,
            warnings: &self.warnings,
            summary,
            more,
        }
    }
}

fn finding(Row { finding, location }: &Row) -> FindingJson<'_> {
    let location = location.as_ref();
    FindingJson {
        rule: finding.rule.name(),
        action: finding.verdict.name(),
        kind: &finding.object.kind,
        namespace: &finding.object.namespace,
        name: &finding.object.name,
        path: &finding.path,
        message: &finding.message,
        help: &finding.help,
        policy: finding.policy.as_deref(),
        excuse: finding.excuse.as_deref(),
        withheld_fix: finding.withheld_fix.as_deref(),
        exemption: finding.exemption.as_deref(),
        caveat: finding.caveat,
        file: location.map(|location| location.file.as_str()),
        line: location.map(|location| location.line),
        rendered_by: location.map_or(&[], |location| &location.rendered_by),
    }
}

fn error(Problem { location, message }: &Problem) -> ErrorJson<'_> {
    ErrorJson {
        file: &location.file,
        line: location.line,
        message,
    }
}
