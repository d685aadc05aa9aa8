//! Findings for CI systems: GitHub's workflow commands, and SARIF.

use super::{Location, Results, Row, printable};
use crate::engine::Verdict;
use crate::rules::RuleId;
use serde_json::{Value, json};

fn text(Row { finding, .. }: &Row) -> String {
    format!("{}: {}. {}", finding.object, finding.message, finding.help)
}

pub fn github(results: &Results, all: bool) -> String {
    let data = |text: &str| printable(text).replace('%', "%25");
    let command = |level: &str, title: &str, location: Option<&Location>, message: &str| {
        let place = location.filter(|location| !location.file.is_empty()).map(|location| {
            format!("file={},line={},", data(&location.file).replace(':', "%3A").replace(',', "%2C"), location.line.max(1))
        });
        format!("::{level} {}title={title}::{}\n", place.unwrap_or_default(), data(message))
    };
    let problems =
        results.problems.iter().map(|problem| command("error", "unreadable input", Some(&problem.location), &problem.message));
    let findings = results.listed(all).map(|row| {
        let level = match row.finding.verdict {
            Verdict::Deny => "error",
            Verdict::Fix | Verdict::Warn => "warning",
            Verdict::Audit | Verdict::Exempt => "notice",
        };
        command(level, row.finding.rule.name(), row.location.as_ref(), &text(row))
    });
    problems.chain(findings).collect()
}

/// SARIF reads brackets as links and braces as placeholders.
fn message(text: &str) -> Value {
    json!({"text": printable(text).replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn locations(location: Option<&Location>) -> Value {
    let physical = |location: &Location| {
        let encode = |byte: u8| {
            if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
                char::from(byte).into()
            } else {
                format!("%{byte:02X}")
            }
        };
        let path: String = location.file.trim_start_matches("./").bytes().map(encode).collect();
        let uri = if path.starts_with('/') { format!("file://{path}") } else { path };
        json!({"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": location.line.max(1)}}})
    };
    location.filter(|location| !location.file.is_empty()).map(physical).into_iter().collect()
}

pub fn sarif(results: &Results, all: bool) -> Value {
    let rules = RuleId::ALL.iter().map(|id| {
        let rule = id.rule();
        json!({"id": rule.name, "shortDescription": {"text": rule.summary}, "help": {"text": rule.documentation, "markdown": rule.documentation}})
    });
    let findings = results.listed(all).map(|row| {
        let level = match row.finding.verdict {
            Verdict::Deny => "error",
            Verdict::Fix | Verdict::Warn => "warning",
            Verdict::Audit | Verdict::Exempt => "note",
        };
        let mut result = json!({"ruleId": row.finding.rule.name(), "level": level, "message": message(&text(row)), "locations": locations(row.location.as_ref())});
        if row.finding.verdict == Verdict::Exempt {
            result["suppressions"] = json!([{"kind": "external", "justification": printable(&row.finding.help)}]);
        }
        result
    });
    let problems = results.problems.iter().map(|problem| json!({"level": "error", "message": message(&problem.message), "locations": locations(Some(&problem.location))}));
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "keelhold", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()}},
            "invocations": [{"executionSuccessful": results.problems.is_empty(), "toolExecutionNotifications": problems.collect::<Value>()}],
            "results": findings.collect::<Value>(),
        }],
    })
}
