use super::{Check, Rule, Settings, Subject, Violation};
use crate::model::{Kind, Overlap};

pub static RULE: Rule = Rule {
    name: "unsafe-overlap",
    summary: "Two pods can run at once, though a profile says that they must not.",
    documentation: "\
Some controllers keep their state in memory, or treat work in progress as failed when they start. A second copy damages
data, for some even as a short-lived surge pod, and an election in their sidecars does not prevent it.

Run one replica, and where a surge is unsafe too, use Recreate and exempt the workload from `single-replica-recreate`.
For a DaemonSet, keep `maxSurge` at 0.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let Some(program) = subject.limits_overlap(Overlap::SurgeOnly) else { return Vec::new() };
    let (kind, replicas) = (subject.workload.kind, subject.most_replicas());
    let (path, cause, help) = if replicas >= 2 {
        ("spec.replicas", format!("up to {replicas} replicas run at once"), "Run one replica")
    } else if program.overlap() != Overlap::Never || !subject.surges() {
        return Vec::new();
    } else if kind == Kind::DaemonSet {
        (kind.strategy_path(), "maxSurge runs two pods on one node".into(), "Set maxSurge to 0 and maxUnavailable to 1")
    } else {
        (
            kind.strategy_path(),
            "a rolling update runs two pods at once".into(),
            "Use strategy Recreate, and exempt it from single-replica-recreate",
        )
    };
    vec![Violation::new(path, format!("{cause}, but {}", program.overlap_reason()), help)]
}
