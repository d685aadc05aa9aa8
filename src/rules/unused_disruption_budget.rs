//! `unused-disruption-budget`: a budget that protects nothing, though somebody thinks that it does.

use super::{Check, Example, Rule, Violation, example};
use crate::analysis::{Coverage, Subject, role_holders};
use crate::model::{Budget, Duration, Source, Workload};
use crate::store::View;

pub static RULE: Rule = Rule {
    summary: "A budget selects no pod.",
    documentation: "\
Such a budget looks like protection and gives none. The usual cause is a selector that asks for a label that the pods lack.
The finding names the workload that the budget seems to be meant for, and `keelhold fix` adds no second budget for that one.

A chart creates its budget before its workload, so the rule is not part of admission. In a cluster it goes by the pods that
Kubernetes counts. In files it goes by pod templates, a Job's and a CronJob's among them, and by the resources of
[described operators](owners.md). Exempt a budget whose pods come from anything else.

Some budgets select nothing by design, and are not reported: one that an owner or an operator keeps, and one that waits for
a label that pods get as they run, such as `role=primary`.",
    what_to_do: "Correct the selector, or remove the budget.",
    example: Example {
        bad: &[
            r#"
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: operator}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: old-name}}
status:
  conditions: [{type: DisruptionAllowed, status: "False", lastTransitionTime: "2025-01-01T00:00:00Z"}]
---
"#,
            example::OPERATOR,
        ],
        good: "
spec:
  selector: {matchLabels: {app: operator}}
",
    },
    settings: &[],
    check: Check::Budget(check),
};

/// Time for the rest of a release to be created.
const INSTALLATION: Duration = Duration::seconds(10);
/// Bounds the search for a likely match in a very large namespace.
const MOST_COMPARED: usize = 100;

fn check(coverage: &Coverage) -> Option<Violation> {
    let Coverage { budget, view, .. } = coverage;
    if !coverage.workloads.is_empty() || coverage.upkeep.is_some() || has_other_pods(budget, view) {
        return None;
    }
    let inventory = view.read_or_last_seen(Source::WORKLOADS);
    let namespace = &budget.meta.namespace;
    let neighbours = inventory.workloads_in(namespace);
    let mut neighbours = neighbours
        .chain(inventory.stand_ins_in(namespace))
        .peekable();
    let is_settled = if view.is_live() {
        budget
            .closed_since
            .is_some_and(|since| view.now >= INSTALLATION.after(since))
    } else {
        // A budget that is checked on its own says nothing of its pods.
        neighbours.peek().is_some()
    };
    if !is_settled {
        return None;
    }
    let selector = budget.selector.as_ref()?.to_query();
    let is_uncovered = |workload: &Workload| view.budgets_over(workload).is_empty();
    let meant = neighbours
        .take(MOST_COMPARED)
        .find(|workload| is_meant_for(budget, workload) && is_uncovered(workload));
    let help = match meant {
        Some(workload) => format!(
            "Mend its selector: that of {workload} is {}",
            workload.selector.to_query()
        ),
        None => "Mend its selector, or remove it".into(),
    };
    let message = format!("its selector {selector} selects no pod, so it protects nothing");
    Some(Violation::new("spec.selector", message, help).offering_exemption())
}

/// Whether it is for pods that no workload's template shows.
fn has_other_pods(budget: &Budget, view: &View) -> bool {
    let inventory = view.last_seen();
    budget.has_pods()
        || inventory.has_other_pods_under(budget)
        || budget.selects_only_role()
        || !role_holders(budget, inventory).is_empty()
}

/// It has the workload's name, or asks only for the pods' own labels and for some that they lack.
fn is_meant_for(budget: &Budget, workload: &Workload) -> bool {
    let suffix = budget.meta.name.strip_prefix(workload.meta.name.as_str());
    if matches!(suffix, Some("" | "-pdb" | "-budget")) {
        return true;
    }
    let required = budget
        .selector
        .iter()
        .flat_map(|selector| selector.required_labels());
    let mut agreements = required
        .filter_map(|(key, values)| Some(values.contains(&workload.pod.labels.get(key)?)))
        .peekable();
    agreements.peek().is_some() && agreements.all(|agrees| agrees)
}

/// A budget of the user's that selects no pod, and seems to be meant for this workload.
pub fn stray_budget<'a>(subject: &Subject<'a>) -> Option<&'a Budget> {
    let (workload, view) = (subject.workload, subject.view);
    let inventory = view.read_or_last_seen(Source::Budgets);
    let budgets = inventory
        .budgets_in(&workload.meta.namespace)
        .take(MOST_COMPARED);
    budgets.map(AsRef::as_ref).find(|budget| {
        is_meant_for(budget, workload)
            && budget.selector.is_some()
            && !inventory.is_in_use(budget)
            && !has_other_pods(budget, view)
            && subject.upkeep_of(budget).is_none()
    })
}
