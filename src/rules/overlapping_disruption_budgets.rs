use super::{Check, Example, Rule, Violation, example};
use crate::analysis::Subject;
use crate::model::{Budget, Source, listed};
use crate::store::View;

pub static RULE: Rule = Rule {
    summary: "Two budgets cover one pod.",
    documentation: "\
The API server refuses to evict a pod that more than one budget selects, whatever the budgets allow, and `kubectl drain`
fails instead of waiting.

Narrow the selectors, or remove one of the budgets. A budget that Keelhold made does not count: it is withdrawn.",
    example: Example {
        bad: &[
            "
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: team}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: operator}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: operator}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: operator}}
---
",
            example::REPLICATED_OPERATOR,
        ],
        good: "
spec:
  selector: {matchLabels: {app: web}}
",
    },
    settings: &[],
    check: Check::Budget(check),
};

fn check(budget: &Budget, workloads: &[Subject], view: &View) -> Option<Violation> {
    workloads
        .iter()
        .filter(|subject| subject.pods() != Some(0))
        .find_map(|subject| {
            let workload = subject.workload;
            let mut others = view.read(Source::Budgets)?.budgets_over(workload);
            others.retain(|other| {
                other.meta.name != budget.meta.name && !other.meta.is_made_by_keelhold()
            });
            let names = listed(others.iter().map(|other| other.meta.name.as_str()));
            let message = format!(
                "the pods of {workload} are also covered by {names}, so evicting them fails"
            );
            (!others.is_empty()).then(|| {
                Violation::new(
                    "spec.selector",
                    message,
                    "Narrow the selectors so that each pod has one budget",
                )
            })
        })
}
