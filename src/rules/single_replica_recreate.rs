use super::{Check, Example, Rule, Settings, Violation, advice};
use crate::analysis::Subject;
use crate::model::{Kind, Strategy};

pub static RULE: Rule = Rule {
    summary: "A Deployment has the Recreate strategy and one replica, or states none.",
    documentation: "\
Recreate ends the only pod before it starts the new one. Every upgrade is an outage, and it has no end if the old pod
is stuck in Terminating or the new one cannot start. The rule also applies when a scale-down reaches one replica;
autoscalers are only warned.

If the controller elects a leader, use `RollingUpdate`. Many cannot, or mount a volume that only one pod can have.
Those are right to use Recreate: exempt them with a reason. The `known-singletons` pack does so for well-known ones.",
    what_to_do: "Use `RollingUpdate` if two copies may run at once. Otherwise exempt the workload, with a reason.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
"],
        good: "
spec:
  strategy: {type: RollingUpdate}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    if workload.kind != Kind::Deployment
        || workload.strategy != Strategy::Recreate
        || subject.replicas() != 1
    {
        return Vec::new();
    }
    let message = "strategy Recreate with 1 replica: an upgrade ends the only pod first, and never finishes if that pod is stuck";
    let help = advice::surge_first(subject);
    vec![Violation::new("spec.strategy.type", message, help).offering_exemption()]
}
