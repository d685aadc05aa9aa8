//! A policy that accepts the present findings, so that CI fails only on new ones.

use super::{Results, printable};
use crate::engine::Verdict;
use crate::yaml;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

const REASON: &str = "it was there when the baseline was taken";

pub fn exemptions(results: &Results, all: bool) -> String {
    let mut rules_by_object: BTreeMap<_, BTreeSet<&str>> = BTreeMap::new();
    for finding in results.rows.iter().map(|row| &row.finding) {
        let is_wanted = match finding.verdict {
            // A new baseline replaces the old one, so it has to keep what that accepts.
            Verdict::Exempt => finding.exemption.as_deref() == Some(REASON),
            Verdict::Audit => all,
            Verdict::Warn | Verdict::Fix | Verdict::Deny => true,
        };
        if !is_wanted {
            continue;
        }
        let object = &finding.object;
        let key = [&object.namespace, &object.kind, &object.name];
        let rules = rules_by_object.entry(key).or_default();
        rules.insert(finding.rule.name());
    }
    let mut exemptions = Vec::new();
    for ([namespace, kind, name], rules) in rules_by_object {
        exemptions.push(json!({
            "match": {"namespaces": [namespace], "kinds": [kind], "names": [name]},
            "rules": rules,
            "reason": REASON,
        }));
    }
    let policy = json!({
        "apiVersion": "keelhold.dev/v1",
        "kind": "Policy",
        "metadata": {"name": "baseline"},
        "spec": {"exemptions": exemptions},
    });
    let mut text = String::new();
    for node in &results.stuck_nodes {
        text += &format!(
            "# No exemption mends this: {}\n",
            printable(&node.sentence())
        );
    }
    if let Some(sentence) = results.distributions_sentence() {
        text += &format!("# {}. They need no exemption.\n", printable(&sentence));
    }
    text + &yaml::to_yaml(&policy)
}
