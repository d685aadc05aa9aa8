use super::{Check, Rule, Settings, Subject, Violation};
use crate::model::Strategy;

pub static RULE: Rule = Rule {
    name: "missing-readiness-probe",
    summary: "New pods count as available before they are.",
    documentation: "\
Without a probe a pod is Ready as soon as its containers start, so a rolling update replaces every working pod with one
that is about to crash.

Give a container a readiness or startup probe, or set `minReadySeconds`. The probe must not depend on leadership.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let is_checked = workload.min_ready_seconds > 0
        || workload.pod.has_readiness_gates
        || workload.pod.containers.iter().any(|container| container.has_readiness_probe || container.has_startup_probe);
    // Only a rolling update waits for readiness.
    if is_checked || !matches!(workload.strategy, Strategy::Rolling { .. }) {
        return Vec::new();
    }
    let message = "no container has a readiness probe, so a new pod counts as available as soon as it starts";
    vec![Violation::new(
        "spec.template.spec.containers",
        message,
        "Add a readiness probe that does not depend on leadership, or set minReadySeconds",
    )]
}
