//! Budgets that select no template, and cover pods by the labels that those get as they run.
//!
//! Every eviction of a pod with two budgets fails, so one that only may come to cover it rules a second one out.

use super::Subject;
use crate::kubernetes::budgets::may_come_to_cover;
use crate::model::{Budget, Labels, Operator, Requirement, Selector, Source, Workload};
use crate::store::{Inventory, View};
use std::rc::Rc;

impl<'a> Subject<'a> {
    /// The budgets that may come to cover some of its pods, by name.
    pub fn budgets_to_come(&self) -> Vec<&'a Budget> {
        let (workload, view) = (self.workload, self.view);
        let inventory = view.read_or_last_seen(Source::Budgets);
        let mut found =
            budgets_waiting_for(&workload.meta.namespace, &workload.pod.labels, inventory);
        found.retain(|budget| !is_for_other_pods(budget, workload, view));
        found.sort_by_key(|budget| &budget.meta.name);
        found.dedup_by_key(|budget| &budget.meta.name);
        found
    }

    /// Those of them that select a role among its own pods, and not just any workload's.
    pub fn role_budgets(&self) -> Vec<&'a Budget> {
        let is_shown_by_pods = |budget: &Budget| self.view.is_live() && budget.has_pods();
        let mut found = self.budgets_to_come();
        found.retain(|budget| {
            budget.role_key().is_some() && (!budget.selects_only_role() || is_shown_by_pods(budget))
        });
        found
    }

    /// Whether a budget covers one of its running pods, as far as they are cached.
    pub fn has_covered_pod(&self) -> bool {
        let (inventory, namespace) = (self.view.last_seen(), &self.workload.meta.namespace);
        let pods = || {
            self.view
                .unfinished_pods(namespace, &self.workload.selector)
        };
        let mut pods = inventory
            .knows_pods
            .then(pods)
            .flatten()
            .into_iter()
            .flatten();
        pods.any(|pod| {
            !inventory
                .budgets_covering(namespace, &pod.meta.labels)
                .is_empty()
        })
    }
}

/// The budgets that may come to cover pods with these labels. Some may come twice.
pub fn budgets_waiting_for<'a>(
    namespace: &str,
    labels: &Labels,
    inventory: &'a Inventory,
) -> Vec<&'a Budget> {
    let mut found = inventory.budgets_asking_for(namespace, labels);
    // Where another template has the labels, they are fixed ones that tell the two workloads apart.
    found.retain(|budget| {
        may_come_to_cover(budget, labels)
            && !budget.covers(labels)
            && !budget.meta.is_made_by_keelhold()
            && !inventory.is_in_use(budget)
    });
    found
}

/// The workloads whose pods a budget covers once they have its role.
pub fn role_holders<'a>(budget: &Budget, inventory: &'a Inventory) -> Vec<&'a Workload> {
    let (Some(selector), Some(role)) = (&budget.selector, budget.role_key()) else {
        return Vec::new();
    };
    let mut rest = selector.clone();
    rest.match_labels = selector
        .match_labels
        .iter()
        .filter(|(key, _)| *key != role)
        .collect();
    rest.match_expressions
        .retain(|requirement| requirement.key != role);
    if rest.is_empty() {
        return Vec::new();
    }
    let mut found = inventory.workloads_selected_by(&budget.meta.namespace, &rest);
    found.retain(|workload| may_come_to_cover(budget, &workload.pod.labels));
    found
}

/// Whether it selects only a role, and the running pods that have roles are all another workload's.
fn is_for_other_pods(budget: &Budget, workload: &Workload, view: &View) -> bool {
    let Some(role) = budget.role_key() else {
        return false;
    };
    if !view.is_live() || !budget.has_pods() || !budget.selects_only_role() {
        return false;
    }
    let namespace = &budget.meta.namespace;
    let with_role = || labels_of_pods_with(role, namespace, view);
    match view.memo.answer(("pods with", namespace, role), with_role) {
        Some(pods) => {
            !pods.is_empty() && !pods.iter().any(|labels| workload.selector.matches(labels))
        }
        None => {
            view.note_unknown(Source::Pods.plural());
            false
        }
    }
}

fn labels_of_pods_with(key: &str, namespace: &str, view: &View) -> Option<Rc<[Labels]>> {
    let has_key = Requirement {
        key: key.into(),
        operator: Operator::Exists,
        values: Default::default(),
    };
    let selector = Selector {
        match_expressions: vec![has_key],
        ..Selector::default()
    };
    let pods = view.unfinished_pods(namespace, &selector)?;
    Some(pods.iter().map(|pod| pod.meta.labels.clone()).collect())
}
