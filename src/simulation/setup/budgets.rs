//! The budgets over each kind of pod, and how many pods each expects.

use super::{BudgetId, Builder, Controller, GroupId, Guarded};
use crate::kubernetes::{PodOwner, Shape, budgets};
use crate::simulation::state::Pod;
use std::collections::BTreeMap;

/// The pods that a budget selects.
#[derive(Clone, Default)]
struct Selected<'a> {
    pods: i64,
    replica_sets: ReplicaSets<'a>,
}

/// The replicas of each ReplicaSet that has a scale of its own, by its group and name. A Rollout has several.
type ReplicaSets<'a> = BTreeMap<GroupId, BTreeMap<&'a str, i64>>;

impl<'a> Builder<'a> {
    pub(super) fn budgets(&mut self, group: GroupId, shape: &Shape<'a>) -> Vec<BudgetId> {
        let inventory = &self.cluster.inventory;
        let (policies, view) = (self.context.policies, self.context.view);
        let mut ids = Vec::new();
        for budget in inventory.budgets_covering(shape.namespace, &shape.labels) {
            let budgets = &mut self.setup.budgets;
            let key = (shape.namespace, budget.meta.name.as_str());
            let id = *self.budgets.entry(key).or_insert_with(|| {
                budgets.push(Guarded {
                    budget,
                    keeper: policies.owners.keeper_of(budget, view),
                    groups: Default::default(),
                    expected: 0,
                    required: None,
                });
                budgets.len() - 1
            });
            budgets[id].groups.insert(group);
            self.setup.groups[group].budget.get_or_insert(budget);
            ids.push(id);
        }
        ids
    }

    pub(super) fn count_budgets(&mut self, pods: &[Pod<'a>]) {
        let mut selected = vec![Selected::default(); self.setup.budgets.len()];
        let mut all_sets = ReplicaSets::new();
        for pod in pods {
            let class = &self.setup.classes[pod.shape];
            let has_workload = self.setup.groups[class.group].workload.is_some();
            let owner = pod
                .record
                .filter(|_| !has_workload)
                .map(|record| self.owner_of(record));
            let add_replica_set = |sets: &mut ReplicaSets<'a>| {
                if let Some(PodOwner::ReplicaSet(reference, set)) = owner {
                    sets.entry(class.group)
                        .or_default()
                        .insert(&reference.name, set.replicas);
                }
            };
            add_replica_set(&mut all_sets);
            for budget in &class.budgets {
                selected[*budget].pods += 1;
                add_replica_set(&mut selected[*budget].replica_sets);
            }
        }
        for (group, sets) in all_sets {
            self.setup.groups[group].scale = Some(sets.values().sum());
        }
        for (id, selected) in selected.iter().enumerate() {
            self.count_budget(id, selected);
        }
    }

    fn count_budget(&mut self, id: BudgetId, selected: &Selected) {
        let (guarded, groups) = (&mut self.setup.budgets[id], &mut self.setup.groups);
        let budget = guarded.budget;
        let scale_of = |group: &GroupId| match selected.replica_sets.get(group) {
            Some(sets) => Some(sets.values().sum()),
            None if groups[*group].controller == Controller::Nobody => Some(0),
            None => groups[*group].scale,
        };
        let scale: Option<i64> = guarded.groups.iter().map(scale_of).sum();
        let lacks_scale =
            |group: &GroupId| scale_of(group).is_none() && !groups[*group].is_scale_unread;
        let lacks_status = budget.expected_pods == 0 && !budget.sync_failed;
        let is_uncounted = scale.is_none() && lacks_status && !budgets::counts_pods(budget);
        let (scale, is_guessed) = match scale {
            None if guarded.groups.iter().any(lacks_scale) => (Some(0), false),
            // It is taken to expect the pods that there are. Unless it holds a drain even so, that is unknown.
            None if is_uncounted => (Some(selected.pods), true),
            scale => (scale, false),
        };
        guarded.expected = budgets::expected_pods(budget, selected.pods, scale);
        guarded.required = budgets::required_healthy(budget, guarded.expected);
        for group in guarded.groups.iter().filter(|_| is_guessed) {
            let doubt = format!(
                "how many pods budget {} expects was not read",
                budget.meta.name
            );
            groups[*group].doubt.get_or_insert(doubt);
        }
    }
}
