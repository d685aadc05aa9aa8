//! A policy that accepts what a rehearsal finds, for a time.

use crate::model::stable_hash;
use crate::report::printable;
use crate::simulation::{Outcome, Rehearsal, WorkloadOutcome};
use crate::yaml;
use jiff::civil::Date;
use serde_json::{Value, json};

const REASON: &str = "no change that was tried mends it";

/// What is worse than a gap is accepted only with `accepts_all`. Nothing is printed if there is nothing to accept.
pub fn exemptions(rehearsal: &Rehearsal, accepts_all: bool, until: Date) -> String {
    let exemption = |workload: &WorkloadOutcome| {
        let object = &workload.object;
        json!({
            "match": {"namespaces": [object.namespace], "kinds": [object.kind], "names": [object.name]},
            "outcomes": [workload.outcome],
            "reason": REASON,
            "until": until,
        })
    };
    let findings = rehearsal.findings();
    let wanted = findings.filter(|one| accepts_all || one.outcome == Outcome::Gap);
    let exemptions: Value = wanted.map(exemption).collect();
    if exemptions == json!([]) {
        return String::new();
    }
    // Its own name keeps it from replacing an earlier one.
    let name = format!(
        "accepted-{:08x}",
        stable_hash(&[&exemptions.to_string()]) as u32
    );
    let policy = json!({
        "apiVersion": "keelhold.dev/v1",
        "kind": "Policy",
        "metadata": {"name": name},
        "spec": {"exemptions": exemptions},
    });
    let lines = yaml::to_yaml(&policy);
    let lines: String = lines
        .lines()
        .map(|line| format!("{}\n", printable(line)))
        .collect();
    format!("---\n{lines}")
}
