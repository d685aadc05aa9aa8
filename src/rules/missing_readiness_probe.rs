use super::{Check, Example, Rule, Settings, Violation, example};
use crate::analysis::Subject;
use crate::model::{PodTemplate, Strategy, Workload};

pub static RULE: Rule = Rule {
    summary: "New pods count as available before they are.",
    documentation: "\
Without a probe a pod is Ready as soon as its containers start, so a rolling update replaces every working pod with one
that is about to crash.

Give a container a readiness or startup probe, or set `minReadySeconds`. The probe must not depend on leadership.",
    what_to_do: "Add a readiness probe that does not depend on leadership, or set `minReadySeconds`.",
    example: Example {
        bad: &[example::OPERATOR],
        good: "
spec:
  template:
    spec:
      containers:
        - name: manager
          image: example.com/operator:1.0
          readinessProbe: {httpGet: {path: /readyz, port: 8081}}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

/// Whether a pod has to pass some test before it is Ready.
pub(super) fn is_probed(pod: &PodTemplate) -> bool {
    let mut containers = pod.containers.iter();
    pod.has_readiness_gates
        || containers.any(|container| container.has_readiness_probe || container.has_startup_probe)
}

/// Whether anything keeps a new pod from counting as available as soon as it starts.
pub(super) fn waits_for_readiness(workload: &Workload) -> bool {
    workload.min_ready_seconds > 0 || is_probed(&workload.pod)
}

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    // Only a rolling update waits for readiness.
    if waits_for_readiness(workload) || !matches!(workload.strategy, Strategy::Rolling { .. }) {
        return Vec::new();
    }
    let message =
        "no container has a readiness probe, so a new pod counts as available as soon as it starts";
    vec![Violation::new(
        "spec.template.spec.containers",
        message,
        "Add a readiness probe that does not depend on leadership, or set minReadySeconds",
    )]
}
