use super::placement::{selects_own_pods, spreads_own_pods};
use super::{Check, Rule, Settings, Subject, Violation};

pub static RULE: Rule = Rule {
    name: "replicas-not-spread",
    summary: "Nothing keeps the replicas on different nodes, so one drain can take them all.",
    documentation: "\
The scheduler only leans toward spreading pods, and after a few drains they often share a node.

Add a `topologySpreadConstraints` entry on `kubernetes.io/hostname` with `ScheduleAnyway`, or a preferred anti-affinity.
A required anti-affinity counts too, but can cause `rollout-deadlock`.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let (workload, replicas) = (subject.workload, subject.replicas());
    let placement = &workload.pod.placement;
    let is_spread = || {
        !workload.pod.host_ports.is_empty()
            || placement
                .anti_affinity
                .iter()
                .chain(&placement.preferred_anti_affinity)
                .any(|term| selects_own_pods(term, subject))
            || placement.spread.iter().any(|constraint| spreads_own_pods(constraint, workload))
    };
    if replicas < 2 || is_spread() {
        return Vec::new();
    }
    let help = "Add a topology spread constraint on kubernetes.io/hostname with whenUnsatisfiable: ScheduleAnyway";
    vec![Violation::new("spec.template.spec", format!("nothing keeps its {replicas} replicas on different nodes"), help)]
}
