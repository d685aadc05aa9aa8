use super::subject::SecondPod;
use super::{Check, Rule, Settings, Subject, Violation};

pub static RULE: Rule = Rule {
    name: "single-replica",
    summary: "One replica: every node drain leaves a gap.",
    documentation: "\
An evicted pod is replaced only after it is told to stop, so a lone replica is down at every drain of its node. For many
controllers a short gap is harmless, and some must run alone.

Run two replicas where the controller elects a leader or is safe without one.",
    settings: &[],
    can_fix: false,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    if subject.replicas() != 1 {
        return Vec::new();
    }
    let help = match subject.second_pod() {
        SecondPod::OnlyBriefly => "It must keep to one replica, so plan for the gap".into(),
        second_pod => second_pod.advise(if subject.autoscaler().is_some() {
            "raise its autoscaler's minimum to two"
        } else {
            "run two replicas"
        }),
    };
    vec![Violation::new("spec.replicas", "it has one replica, so draining its node leaves a gap", help)]
}
