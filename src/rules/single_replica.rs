use super::{Check, Example, Rule, Settings, Violation, advice};
use crate::analysis::Subject;

pub static RULE: Rule = Rule {
    summary: "One replica: every node drain leaves a gap.",
    documentation: "\
An evicted pod is replaced only after it is told to stop, so a lone replica is down at every drain of its node. For many
controllers a short gap is harmless, and some must run alone.

Run two replicas where the controller elects a leader or is safe without one.",
    what_to_do: "Run two replicas where the controller elects a leader or is safe without one.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 1
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
"],
        good: "
spec:
  replicas: 2
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    if subject.replicas() != 1 {
        return Vec::new();
    }
    let help = advice::second_replica(subject);
    vec![Violation::new(
        "spec.replicas",
        "it has one replica, so draining its node leaves a gap",
        help,
    )]
}
