//! Findings as SARIF 2.1.0, for code scanning.
//!
//! GitHub refuses a result without a file, so an object in a cluster gets a path made of its name.

use super::{Location, Results, Row, STUCK_NODE, StuckNode, printable};
use crate::engine::Verdict;
use crate::model::stable_hash;
use crate::rules::RuleId;
use serde_json::{Value, json};

/// GitHub's limit on a description.
const LONGEST_DESCRIPTION: usize = 1024;
const STUCK_NODE_SUMMARY: &str = "A drain of the node would not finish.";
const STUCK_NODE_HELP: &str = "A pod on the node cannot be evicted, so a drain or an upgrade of the node would wait for \
    it. The message names the pod and what holds it.";

pub fn sarif(results: &Results, all: bool) -> Value {
    let mut rules: Vec<Value> = RuleId::ALL
        .iter()
        .map(|id| descriptor(id.name(), id.rule().summary, id.rule().documentation))
        .collect();
    rules.push(descriptor(STUCK_NODE, STUCK_NODE_SUMMARY, STUCK_NODE_HELP));
    let mut findings: Vec<Value> = results
        .listed_with_distributions(all)
        .map(finding)
        .collect();
    findings.extend(results.stuck_nodes.iter().map(stuck_node));
    let mut notifications = Vec::new();
    for problem in &results.problems {
        let mut notification = json!({"level": "error", "message": message(&problem.message)});
        if !problem.location.file.is_empty() {
            notification["locations"] = json!([in_file(&problem.location)]);
        }
        notifications.push(notification);
    }
    for warning in &results.warnings {
        notifications.push(json!({"level": "warning", "message": message(warning)}));
    }
    for note in results
        .notes
        .iter()
        .chain(&results.distributions_sentence())
    {
        notifications.push(json!({"level": "note", "message": message(note)}));
    }
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "keelhold", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
            "invocations": [{
                "executionSuccessful": results.problems.is_empty(),
                "toolExecutionNotifications": notifications,
            }],
            "results": findings,
        }],
    })
}

fn descriptor(name: &str, summary: &str, documentation: &str) -> Value {
    let first_paragraph = documentation.split("\n\n").next().unwrap_or_default();
    let full = format!("{summary} {}", first_paragraph.replace('\n', " "));
    json!({
        "id": name,
        "shortDescription": {"text": summary},
        "fullDescription": {"text": &full[..full.floor_char_boundary(LONGEST_DESCRIPTION)]},
        "help": {"text": documentation, "markdown": documentation},
    })
}

fn finding(row: &Row) -> Value {
    let finding = &row.finding;
    let object = &finding.object;
    let level = match finding.verdict {
        Verdict::Deny => "error",
        Verdict::Fix | Verdict::Warn => "warning",
        Verdict::Audit | Verdict::Exempt => "note",
    };
    let subject = Subject {
        name: [&object.namespace, &object.kind, &object.name].map(|part| part.as_str()),
        field: &finding.path,
        location: row.location.as_ref(),
    };
    let mut result = result(finding.rule.name(), level, &row.sentence(), &subject);
    if finding.verdict == Verdict::Exempt {
        let justification = printable(&finding.help);
        result["suppressions"] = json!([{"kind": "external", "justification": justification}]);
    }
    if let Some(distribution) = &finding.distribution {
        result["properties"] = json!({"distribution": distribution});
    }
    result
}

fn stuck_node(node: &StuckNode) -> Value {
    let subject = Subject {
        name: ["", "Node", &node.name],
        field: "",
        location: None,
    };
    let level = if node.distribution.is_some() {
        "note"
    } else {
        "warning"
    };
    result(STUCK_NODE, level, &node.sentence(), &subject)
}

/// What a result is about.
struct Subject<'a> {
    /// The namespace, the kind and the name.
    name: [&'a str; 3],
    field: &'a str,
    /// `None` in a cluster.
    location: Option<&'a Location>,
}

fn result(rule: &str, level: &str, text: &str, subject: &Subject) -> Value {
    let name = subject.name.join("/");
    let name = name.trim_start_matches('/');
    let in_cluster = Location::of_file(&format!("cluster/{name}"));
    let place = subject.location.unwrap_or(&in_cluster);
    let mut location = in_file(place);
    location["logicalLocations"] = json!([{"fullyQualifiedName": name, "kind": "resource"}]);
    // The line and the wording are left out, so that an alert outlives edits around it.
    let hash = stable_hash(&[
        rule,
        place.file.trim_start_matches("./"),
        name,
        subject.field,
    ]);
    let mut fingerprints = json!({"keelhold/v1": format!("{hash:016x}")});
    if subject.location.is_none() {
        // GitHub matches alerts by this one, and can work it out only from a file.
        fingerprints["primaryLocationLineHash"] = format!("{hash:016x}:1").into();
    }
    json!({
        "ruleId": rule,
        "level": level,
        "message": message(text),
        "locations": [location],
        "partialFingerprints": fingerprints,
    })
}

/// SARIF reads brackets as links and braces as placeholders.
fn message(text: &str) -> Value {
    let text = printable(text)
        .replace('\\', "\\\\")
        .replace('[', "\\[")
        .replace(']', "\\]")
        .replace('{', "{{")
        .replace('}', "}}");
    json!({ "text": text })
}

fn in_file(location: &Location) -> Value {
    json!({"physicalLocation": {
        "artifactLocation": {"uri": uri(&location.file)},
        "region": {"startLine": location.line.max(1)},
    }})
}

fn uri(file: &str) -> String {
    let mut uri = String::from(if file.starts_with('/') { "file://" } else { "" });
    for byte in file.trim_start_matches("./").bytes() {
        if byte.is_ascii_alphanumeric() || b"/-._~".contains(&byte) {
            uri.push(byte.into());
        } else {
            uri += &format!("%{byte:02X}");
        }
    }
    uri
}
