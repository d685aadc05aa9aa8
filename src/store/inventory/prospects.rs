//! Finds the budgets that may come to cover pods, among any number of others.

use super::Inventory;
use crate::model::{Budget, Labels, stable_hash};
use crate::store::index::{Entry, label_key};
use std::sync::Arc;

/// Of the budgets that ask for one label, no more are looked at. A budget nearly always asks for a rarer one too.
const MOST_FOR_A_LABEL: usize = 64;

impl Inventory {
    pub(super) fn index_budget_labels(
        &mut self,
        namespace: &str,
        budget: &Arc<Budget>,
        entry: Entry,
    ) {
        // The index is in the order of IDs, and the budgets that select a role must come first.
        let rank = u64::from(budget.role_key().is_none()) << (u64::BITS - 1);
        let entry = Entry {
            id: rank | entry.id >> 1,
            ..entry
        };
        if budget.selects_only_role() {
            return self
                .budgets_by_label
                .set(stable_hash(&[namespace]), budget, entry);
        }
        for (label, values) in budget.selector.iter().flat_map(|one| one.required_labels()) {
            for value in values {
                self.budgets_by_label
                    .set(label_key(namespace, label, value), budget, entry);
            }
        }
    }

    /// The budgets that ask for one of these labels, or only for a role. Some may come twice.
    pub fn budgets_asking_for(&self, namespace: &str, labels: &Labels) -> Vec<&Budget> {
        let keys = labels
            .iter()
            .map(|(label, value)| label_key(namespace, label, value));
        keys.chain([stable_hash(&[namespace])])
            .flat_map(|key| self.budgets_by_label.get(key).take(MOST_FOR_A_LABEL))
            .map(Arc::as_ref)
            .filter(|budget| budget.meta.namespace == namespace)
            .collect()
    }
}
