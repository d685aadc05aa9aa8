//! `tolerates-cordon`: an evicted pod can return to the node that is being drained.

use super::{Check, Example, Rule, Settings, Violation, example};
use crate::analysis::Subject;

pub static RULE: Rule = Rule {
    summary: "A Deployment's or StatefulSet's pods can be scheduled on a cordoned node.",
    documentation: "\
A drain first cordons its node, which taints it `node.kubernetes.io/unschedulable`. A toleration with `operator: Exists` and
no key covers that taint too. The replacement of an evicted pod can then land on the same node, which looks attractive
because it is emptying. The pod is killed with the node, whatever its budget says, or the drainer evicts it in a loop.

Tolerate the taints that the workload needs by their keys. DaemonSets are meant to stay, and are not judged.",
    what_to_do: "Tolerate only the taints that the workload needs, by their keys.",
    example: Example {
        bad: &[
            example::OPERATOR,
            "
      tolerations: [{operator: Exists}]
",
        ],
        good: "
spec:
  template:
    spec:
      tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let pod = &subject.workload.pod;
    // A pod that names its node does not go through the scheduler.
    if !pod.tolerates_cordon() || subject.replicas() == 0 || !pod.placement.node_name.is_empty() {
        return Vec::new();
    }
    vec![Violation::new(
        "spec.template.spec.tolerations",
        "it tolerates a cordon, so an evicted pod can land on the node that is being drained",
        "Tolerate by key each taint that it needs, and not node.kubernetes.io/unschedulable",
    )]
}
