//! `unused-disruption-budget`: a budget that protects nothing, though somebody thinks that it does.

use super::{Check, Example, Rule, Violation, example};
use crate::analysis::Subject;
use crate::model::{Budget, Duration, Source, Workload};
use crate::store::{Inventory, View};

pub static RULE: Rule = Rule {
    summary: "A budget selects no pod.",
    documentation: "\
Such a budget looks like protection and gives none. The usual cause is a selector that asks for a label that the pods lack.
The finding names the workload that the budget seems to be meant for, and `keelhold fix` adds no second budget for that one.

A chart creates its budget before its workload, so the rule is not part of admission. In a cluster it goes by the pods that
Kubernetes counts. Files do not show the pods of a Job or an operator, so exempt a budget that is for those.",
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

fn check(budget: &Budget, workloads: &[Subject], view: &View) -> Option<Violation> {
    if !workloads.is_empty()
        || budget.expected_pods + budget.current_healthy > 0
        || budget.meta.operator().is_some()
        || view.last_seen().has_other_pods_under(budget)
    {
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

/// A budget that selects no workload, and seems to be meant for this one.
pub fn stray_budget<'a>(workload: &Workload, inventory: &'a Inventory) -> Option<&'a Budget> {
    let namespace = &workload.meta.namespace;
    let budgets = inventory.budgets_in(namespace).take(MOST_COMPARED);
    budgets.map(AsRef::as_ref).find(|budget| {
        is_meant_for(budget, workload) && budget.selector.is_some() && !inventory.is_in_use(budget)
    })
}
