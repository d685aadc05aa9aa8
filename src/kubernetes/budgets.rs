//! What a PodDisruptionBudget expects, requires and allows, as Kubernetes' disruption controller counts it.

use super::PodOwner;
use crate::model::{Amount, Budget, Labels, Operator, Pod, Workload, is_role_label};
use crate::store::View;
use std::collections::BTreeMap;

/// Whether it expects the pods that there are. Any other budget expects what their owners ask for.
pub fn counts_pods(budget: &Budget) -> bool {
    let is_whole_number = matches!(budget.min_available, Some(Amount::Count(_)));
    is_whole_number && budget.max_unavailable.is_none()
}

/// The replicas that the pods' owners ask for together. `None` if one has no scale, or that is not known.
pub fn total_scale<'a>(view: &View<'a>, pods: &[&'a Pod]) -> Option<i64> {
    let mut scales = BTreeMap::new();
    for (_, owner) in PodOwner::of_each(view, pods) {
        let key = match owner {
            PodOwner::Nobody => continue,
            PodOwner::Workload(workload) => (workload.kind.name(), &workload.meta.name),
            PodOwner::ReplicaSet(reference, _) => (reference.kind.as_str(), &reference.name),
            _ => return None,
        };
        scales.insert(key, owner.scale()?);
    }
    Some(scales.values().sum())
}

/// How many pods it expects, if it selects `pods` pods whose owners have this [`total_scale`].
pub fn expected_pods(budget: &Budget, pods: i64, total_scale: Option<i64>) -> i64 {
    if counts_pods(budget) {
        pods
    } else if budget.sync_failed {
        0
    } else {
        // A custom resource may have a scale, which only the budget's status shows.
        total_scale.unwrap_or(budget.expected_pods)
    }
}

/// How many pods its status expects beyond those of these workloads, such as a Job's or a bare ReplicaSet's.
pub fn other_pods<'a>(budget: &Budget, workloads: impl Iterator<Item = &'a Workload>) -> i64 {
    let own = workloads.map(|workload| workload.desired().max(workload.status.pods));
    (budget.expected_pods - own.sum::<i64>()).max(0)
}

/// How many pods must stay healthy. Both percentages round up. `None` if it allows nothing, however many are.
pub fn required_healthy(budget: &Budget, expected: i64) -> Option<i64> {
    if expected <= 0 && !counts_pods(budget) {
        return None;
    }
    match budget.max_unavailable {
        Some(unavailable) => Some((expected - unavailable.rounded_up(expected)).max(0)),
        None => Some(budget.min_available?.rounded_up(expected)),
    }
}

/// A pod is healthy if it is Ready and not being deleted.
pub fn disruptions_allowed(budget: &Budget, expected: i64, healthy: i64) -> i64 {
    required_healthy(budget, expected).map_or(0, |required| (healthy - required).max(0))
}

/// Whether the API server evicts a running pod that has this one budget.
pub fn permits_eviction(budget: &Budget, expected: i64, healthy: i64, is_pod_ready: bool) -> bool {
    let is_met = required_healthy(budget, expected)
        .is_some_and(|required| required > 0 && healthy >= required);
    let is_spared = !is_pod_ready && (budget.always_evicts_unhealthy || is_met);
    is_spared || disruptions_allowed(budget, expected, healthy) > 0
}

/// Whether it would let a pod go that is the only one under it.
pub fn lets_only_pod_go(budget: &Budget) -> bool {
    disruptions_allowed(budget, 1, 1) > 0
}

/// Whether a pod with these labels is covered once it gets labels that it lacks now, or changes its role.
pub fn may_come_to_cover(budget: &Budget, labels: &Labels) -> bool {
    let Some(selector) = &budget.selector else {
        return false;
    };
    let mut asks_for_one = false;
    for (key, values) in selector.required_labels() {
        let is_role = |value: &str| is_role_label(key, value);
        match labels.get(key) {
            Some(value) if values.contains(&value) => asks_for_one = true,
            Some(value) if !is_role(value) || !values.into_iter().any(is_role) => return false,
            _ => {}
        }
    }
    let mut others = selector
        .match_expressions
        .iter()
        .filter(|one| one.operator != Operator::In);
    // A budget that asks for none of its labels is taken to be for other pods, unless it asks only for a role.
    (asks_for_one || budget.selects_only_role())
        && others.all(|one| {
            labels
                .get(&one.key)
                .is_none_or(|value| one.accepts(Some(value)))
        })
}
