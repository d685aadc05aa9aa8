//! A namespace's findings as OpenReports or wgpolicyk8s.io reports, which share one format.

use crate::engine::{Finding, Verdict};
use crate::model::{ResourceType, keys, stable_hash};
use serde_json::{Value, json};

/// The annotation that tells whether a stored report is current.
pub const REPORT_HASH: &str = "keelhold.dev/hash";
const MOST_RESULTS: usize = 250;
const MOST_REPORTS: usize = 8;
const MAX_MESSAGE_BYTES: usize = 1_024;

pub struct PolicyReport<'a> {
    pub name: String,
    pub hash: String,
    findings: &'a [Finding],
    /// How many findings of the namespace are in no report.
    omitted: usize,
}

/// Past the limits, the least severe findings are left out.
pub fn policy_reports(findings: &mut [Finding]) -> impl Iterator<Item = PolicyReport<'_>> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    let omitted = findings.len().saturating_sub(MOST_RESULTS * MOST_REPORTS);
    let shares = findings.chunks(MOST_RESULTS).zip(0..MOST_REPORTS);
    shares.map(move |(findings, index)| {
        let is_last = index + 1 == MOST_REPORTS;
        let omitted = if is_last { omitted } else { 0 };
        PolicyReport {
            name: match index {
                0 => "keelhold".into(),
                _ => format!("keelhold-{index}"),
            },
            hash: format!("{:016x}-{omitted}", hash_of(findings)),
            findings,
            omitted,
        }
    })
}

fn hash_of(findings: &[Finding]) -> u64 {
    let mut parts: Vec<&str> = Vec::new();
    for one in findings {
        let (rule, verdict) = (one.rule.name(), one.verdict.name());
        parts.extend([&one.object.uid, rule, verdict, &one.message, &one.help]);
    }
    stable_hash(&parts)
}

fn result_and_severity(verdict: Verdict) -> (&'static str, &'static str) {
    match verdict {
        Verdict::Deny => ("fail", "high"),
        Verdict::Fix | Verdict::Warn => ("warn", "medium"),
        Verdict::Audit => ("warn", "low"),
        Verdict::Exempt => ("skip", "info"),
    }
}

impl PolicyReport<'_> {
    /// Results carry no time, so that a report changes only when a finding does.
    pub fn to_json(&self, resource: &ResourceType) -> Value {
        let results = self.findings.iter().map(|finding| {
            let ((result, severity), object) = (result_and_severity(finding.verdict), &finding.object);
            let message = format!("{}. {}", finding.message, finding.help);
            json!({
                "source": "keelhold",
                "category": "Upgrade safety",
                "policy": finding.rule.name(),
                "rule": finding.rule.name(),
                "result": result,
                "severity": severity,
                "message": message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)],
                "resources": [{"apiVersion": object.api_version, "kind": object.kind, "namespace": object.namespace, "name": object.name, "uid": object.uid}],
                "properties": {"action": finding.verdict.name(), "path": finding.path},
            })
        });
        let results: Vec<Value> = results.collect();
        let count = |kind| results.iter().filter(|one| one["result"] == kind).count();
        let summary = ["pass", "fail", "warn", "error", "skip"].map(|kind| (kind, count(kind)));
        json!({
            "apiVersion": resource.api_version,
            "kind": resource.kind,
            "metadata": {
                "name": self.name,
                "labels": {keys::MANAGED_BY: "keelhold"},
                "annotations": {REPORT_HASH: self.hash, "keelhold.dev/omitted": self.omitted.to_string()},
            },
            "summary": Value::from_iter(summary),
            "results": results,
        })
    }
}
