use super::{Check, Example, Rule, Violation, example};
use crate::analysis::{Coverage, Subject};
use crate::model::{Budget, Source, listed};

pub static RULE: Rule = Rule {
    summary: "Two budgets cover one pod.",
    documentation: "\
The API server refuses to evict a pod that more than one budget selects, whatever the budgets allow, and `kubectl drain`
fails instead of waiting. One that selects a role among the pods, such as `role=primary`, counts too.

Narrow the selectors, or remove one of the budgets. A budget that Keelhold made does not count: it is withdrawn. Where an
operator keeps one of the two, the other has to change.",
    what_to_do: "Narrow the selectors, or remove one of the budgets.",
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

fn check(coverage: &Coverage) -> Option<Violation> {
    let mut workloads = coverage.workloads.iter();
    workloads.find_map(|subject| overlap(coverage, subject))
}

fn overlap(coverage: &Coverage, subject: &Subject) -> Option<Violation> {
    let workload = subject.workload;
    let mut others = coverage.view.read(Source::Budgets)?.budgets_over(workload);
    let has_whole_overlap = |other: &&Budget| other.covers(&workload.pod.labels);
    others.extend(subject.role_budgets());
    others.retain(|other| {
        other.meta.name != coverage.budget.meta.name && !other.meta.is_made_by_keelhold()
    });
    if others.is_empty() || subject.pods() == Some(0) {
        return None;
    }
    let which = if others.iter().any(has_whole_overlap) {
        "the"
    } else {
        "some"
    };
    let message = format!(
        "{which} pods of {workload} are also covered by {}, so evicting them fails",
        names(&others)
    );
    Some(Violation::new(
        "spec.selector",
        message,
        help(coverage, subject, others),
    ))
}

fn names(budgets: &[&Budget]) -> String {
    listed(budgets.iter().map(|budget| budget.meta.name.as_str()))
}

/// Names only budgets that the user can edit.
fn help(coverage: &Coverage, subject: &Subject, mut others: Vec<&Budget>) -> String {
    let kept = others
        .iter()
        .find_map(|other| Some((*other, subject.upkeep_of(other)?)));
    let (kept, upkeep, editable) = match (&coverage.upkeep, &kept) {
        (None, None) => return "Narrow the selectors so that each pod has one budget".into(),
        (None, Some((kept, upkeep))) => (*kept, upkeep, vec![coverage.budget]),
        (Some(upkeep), _) => {
            others.retain(|other| subject.upkeep_of(other).is_none());
            (coverage.budget, upkeep, others)
        }
    };
    if editable.is_empty() {
        return upkeep.advice();
    }
    format!(
        "Leave these pods out of {}, since {} is kept by {}",
        names(&editable),
        kept.meta.name,
        upkeep.by
    )
}
