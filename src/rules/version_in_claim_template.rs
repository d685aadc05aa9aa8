//! `version-in-claim-template`: the next release will need `volumeClaimTemplates` that cannot be changed.

use super::version_in_selector::changes_with_release;
use super::{Check, Example, Rule, Settings, Violation};
use crate::analysis::Subject;
use crate::model::listed;
use std::collections::BTreeSet;

pub static RULE: Rule = Rule {
    summary: "A StatefulSet's `volumeClaimTemplates`, which cannot be changed, hold a release's version.",
    documentation: "\
The API server refuses any change of the labels and annotations in `volumeClaimTemplates`. A chart that puts its usual labels
there, with `helm.sh/chart` or `app.kubernetes.io/version`, installs well and can never be upgraded.

Give the claims only the selector's labels. Versions are recognised as in `version-in-selector`.",
    what_to_do: "Give the claims only the selector's labels.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - {name: db, image: example.com/db:1.0.0}
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app: db, helm.sh/chart: db-1.0.0}}
"],
        good: "
spec:
  volumeClaimTemplates:
    - metadata: {name: data, labels: {app: db}}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let marks = workload.claim_metadata.iter();
    let versioned = marks.filter(|(key, value)| changes_with_release(key, value, workload));
    let keys: BTreeSet<&str> = versioned.map(|(key, _)| key).collect();
    if keys.is_empty() {
        return Vec::new();
    }
    let keys = listed(keys);
    vec![Violation::new(
        "spec.volumeClaimTemplates",
        format!(
            "its volumeClaimTemplates cannot be changed and hold a version in {keys}, so the next upgrade is refused"
        ),
        format!(
            "Take {keys} out of volumeClaimTemplates. Where it is installed already, first delete it with --cascade=orphan, which keeps its pods running"
        ),
    )]
}
