use super::{Check, Example, Rule, Settings, Violation, advice};
use crate::analysis::Subject;
use crate::model::{Kind, Overlap};

pub static RULE: Rule = Rule {
    summary: "Two pods can run at once, though a profile says that they must not.",
    documentation: "\
Some controllers keep their state in memory, or treat work in progress as failed when they start. A second copy damages
data, for some even as a short-lived surge pod, and an election in their sidecars does not prevent it.

Run one replica, and where a surge is unsafe too, use Recreate and exempt the workload from `single-replica-recreate`.
`maxSurge: 0` is not enough for a Deployment, which starts the new pod while the old one terminates.
For a DaemonSet, keep `maxSurge` at 0.",
    what_to_do: "Run one replica. Where a surge pod is unsafe too, use Recreate with an exemption.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: sealed-secrets}
spec:
  replicas: 2
  selector: {matchLabels: {app: sealed-secrets}}
  template:
    metadata: {labels: {app: sealed-secrets}}
    spec:
      containers:
        - {name: controller, image: bitnami/sealed-secrets-controller:0.36.6}
"],
        good: "
spec:
  replicas: 1
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let Some(program) = subject.limits_overlap(Overlap::SurgeOnly) else {
        return Vec::new();
    };
    let (kind, replicas) = (subject.workload.kind, subject.most_replicas());
    let violation = |path, cause: &str, help: String| {
        vec![Violation::new(
            path,
            format!("{cause}, but {}", program.overlap_reason()),
            help,
        )]
    };
    if replicas >= 2 {
        let cause = format!("up to {replicas} replicas run at once");
        return violation("spec.replicas", &cause, advice::one_pod(subject));
    }
    if program.overlap() != Overlap::Never || !subject.overlaps_in_rollout() {
        return Vec::new();
    }
    if kind == Kind::DaemonSet {
        return violation(
            kind.strategy_path(),
            "maxSurge runs two pods on one node",
            advice::no_daemon_surge(subject),
        );
    }
    violation(
        kind.strategy_path(),
        advice::rollout_overlap(subject),
        advice::one_pod(subject),
    )
}
