//! `version-in-selector`: the next release will need a selector that cannot be changed.

use super::{Check, Example, Rule, Settings, Violation};
use crate::analysis::Subject;
use crate::model::{Image, Workload, listed};

pub static RULE: Rule = Rule {
    summary: "The selector, which cannot be changed, holds a release's version.",
    documentation: "\
The API server refuses any change of a workload's selector. When the selector holds a version, the next upgrade fails, and
the usual way out is to delete the workload and create it again, which is an outage.

Keep such labels on the pods, and out of the selector. A workload whose name holds the same version is not reported, since
each release is then a new object. Nor is a bare `version: v1`, which names a track rather than a release.",
    what_to_do: "Keep such labels on the pods, and out of the selector.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  selector: {matchLabels: {app: operator, chart: operator-1.0.0}}
  template:
    metadata: {labels: {app: operator, chart: operator-1.0.0}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0.0}
"],
        good: "
spec:
  selector: {matchLabels: {chart: operator}}
  template:
    metadata: {labels: {chart: operator}}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

/// The dotted number in a value such as `v1.2.0` or `operator-1.2.0-rc.1`.
fn release_in(value: &str) -> Option<&str> {
    let mut numbers =
        value.split(|character: char| !character.is_ascii_digit() && character != '.');
    numbers.find_map(|number| Some(number.trim_matches('.')).filter(|number| number.contains('.')))
}

pub(super) fn changes_with_release(key: &str, value: &str, workload: &Workload) -> bool {
    let key = key.rsplit('/').next().unwrap_or(key).to_ascii_lowercase();
    let names_version = key.ends_with("version") || key.ends_with("chart");
    let mut containers = workload.pod.containers.iter();
    let is_image_tag =
        containers.any(|container| Image::parse(&container.image).tag == Some(value));
    match release_in(value) {
        Some(release) => {
            let name = workload.meta.name.replace('-', ".");
            (names_version || is_image_tag) && !name.contains(release)
        }
        // A commit's hash, but not a track such as `v1` or `stable`.
        None => {
            names_version
                && is_image_tag
                && value.len() >= 7
                && value.bytes().any(|byte| byte.is_ascii_digit())
        }
    }
}

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let mut keys = Vec::new();
    for (key, values) in workload.selector.required_labels() {
        if values
            .iter()
            .any(|value| changes_with_release(key, value, workload))
        {
            keys.push(key);
        }
    }
    if keys.is_empty() {
        return Vec::new();
    }
    let keys = listed(keys);
    vec![Violation::new(
        "spec.selector",
        format!(
            "its selector cannot be changed and holds a version in {keys}, so the next upgrade fails unless it is deleted first"
        ),
        format!(
            "Take {keys} out of the selector. Where it is installed already, first delete it with --cascade=orphan, which keeps its pods running"
        ),
    )]
}
