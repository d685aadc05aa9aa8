use super::{Check, Example, Rule, Settings, Violation, example};
use crate::analysis::{Subject, selects_own_pods, spreads_own_pods};

pub static RULE: Rule = Rule {
    summary: "Nothing keeps the replicas on different nodes, so one drain can take them all.",
    documentation: "\
The scheduler only leans toward spreading pods, and after a few drains they often share a node.

Add a `topologySpreadConstraints` entry on `kubernetes.io/hostname` with `ScheduleAnyway`, or a preferred anti-affinity.
A required anti-affinity counts too, but can cause `rollout-deadlock`.",
    what_to_do: "Add a topology spread constraint on `kubernetes.io/hostname`, with `ScheduleAnyway`.",
    example: Example {
        bad: &[example::REPLICATED_OPERATOR],
        good: "
spec:
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {app: operator}}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

/// Whether anything keeps, or tries to keep, its pods on different nodes.
pub(super) fn is_spread(subject: &Subject) -> bool {
    let workload = subject.workload;
    let placement = &workload.pod.placement;
    let mut terms = placement
        .anti_affinity
        .iter()
        .chain(&placement.preferred_anti_affinity);
    !placement.host_ports.is_empty()
        || terms.any(|term| selects_own_pods(term, subject))
        || placement
            .spread
            .iter()
            .any(|constraint| spreads_own_pods(constraint, workload))
}

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let replicas = subject.replicas();
    if replicas < 2 || is_spread(subject) {
        return Vec::new();
    }
    let help = "Add a topology spread constraint on kubernetes.io/hostname with whenUnsatisfiable: ScheduleAnyway";
    vec![Violation::new(
        "spec.template.spec",
        format!("nothing keeps its {replicas} replicas on different nodes"),
        help,
    )]
}
