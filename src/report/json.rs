//! Findings as the JSON of `-o json`.

use super::{Problem, Results, Row};
use crate::engine::Verdict;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::{Value, json};
use std::collections::BTreeMap;

#[derive(serde::Serialize)]
struct Document<'a> {
    findings: &'a [Row],
    errors: Vec<Value>,
    notes: &'a [String],
    warnings: &'a [String],
    summary: BTreeMap<&'static str, usize>,
    #[serde(flatten)]
    more: Value,
}

impl Results {
    /// The JSON document, with any more top-level fields that a command has.
    pub fn to_json(&self, more: Value) -> impl Serialize {
        let mut summary = BTreeMap::from([
            ("workloads", self.workloads),
            ("distribution", self.of_distributions().count()),
            ("errors", self.problems.len()),
        ]);
        for verdict in Verdict::ALL {
            summary.insert(verdict.name(), self.count(verdict));
        }
        Document {
            findings: &self.rows,
            errors: self.problems.iter().map(error).collect(),
            notes: &self.notes,
            warnings: &self.warnings,
            summary,
            more,
        }
    }
}

impl Serialize for Row {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (finding, location) = (&self.finding, self.location.as_ref());
        let mut json = serializer.serialize_map(None)?;
        json.serialize_entry("rule", finding.rule.name())?;
        json.serialize_entry("action", finding.verdict.name())?;
        json.serialize_entry("kind", &finding.object.kind)?;
        json.serialize_entry("namespace", &finding.object.namespace)?;
        json.serialize_entry("name", &finding.object.name)?;
        json.serialize_entry("path", &finding.path)?;
        json.serialize_entry("message", &finding.message)?;
        json.serialize_entry("help", &finding.help)?;
        json.serialize_entry("policy", &finding.policy)?;
        json.serialize_entry("excuse", &finding.excuse)?;
        json.serialize_entry("withheldFix", &finding.withheld_fix)?;
        json.serialize_entry("exemption", &finding.exemption)?;
        json.serialize_entry("caveat", &finding.caveat)?;
        json.serialize_entry("file", &location.map(|at| &at.file))?;
        json.serialize_entry("line", &location.map(|at| at.line))?;
        if let Some(distribution) = &finding.distribution {
            json.serialize_entry("distribution", distribution)?;
        }
        if let Some(at) = location.filter(|at| !at.rendered_by.is_empty()) {
            json.serialize_entry("renderedBy", &at.rendered_by)?;
        }
        json.end()
    }
}

fn error(Problem { location, message }: &Problem) -> Value {
    json!({"file": location.file, "line": location.line, "message": message})
}
