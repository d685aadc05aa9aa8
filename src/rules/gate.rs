use super::{Check, Example, Rule};

pub static RULE: Rule = Rule {
    summary: "A member of a gated group would replace its pods while the gate is shut.",
    documentation: "\
A `Gate` document lets the members of a group, such as the parts of a quorum, replace their pods only so many at a time,
and only while its conditions hold. The denial says which condition failed, what it saw and when the hold expires, and
gives a `kubectl annotate` command that skips the gate for an hour.

With the chart's `drains.enabled`, evicting a member's Ready pod counts too, and is answered 429 while the gate is shut.
Without it, a group that no budget covers is a warning in `check`, `audit` and the reports.

This rule takes no action in a policy: it applies wherever a `Gate` matches. It can be named in an exemption.",
    what_to_do: "Try again later, or see [Gates](gates.md).",
    example: Example {
        bad: &[r#"
# Its image is changed before the data is backed up.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: store
  labels: {backed-up: "no"}
spec:
  selector: {matchLabels: {app: store}}
  template:
    metadata: {labels: {app: store}}
    spec:
      containers:
        - {name: store, image: example.com/store:1.0}
status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}
---
apiVersion: keelhold.dev/v1
kind: Gate
metadata: {name: backup-first}
spec:
  match: {names: [store]}
  minMembers: 1
  okToStop:
    - {name: backed up, expression: "member.metadata.labels['backed-up'] == 'yes'"}
"#],
        good: r#"
metadata:
  labels: {backed-up: "yes"}
"#,
    },
    settings: &[],
    check: Check::Gate,
};
