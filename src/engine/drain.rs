//! Whether `kubectl drain` would finish on each node.

use super::Context;
use crate::model::{Budget, Name, Node, Pod};
use crate::rules::{self, listed};
use std::collections::BTreeMap;

pub struct Drain {
    pub node: Name,
    /// Empty if the drain would finish.
    pub holds: Vec<Hold>,
}

pub struct Hold {
    pub namespace: Name,
    pub budgets: Vec<Name>,
    pub pod: Name,
    pub reason: String,
}

pub fn predict_drains(context: Context, pods: &[Pod]) -> Vec<Drain> {
    let mut by_node: BTreeMap<&str, Vec<&Pod>> = BTreeMap::new();
    for pod in pods.iter().filter(|pod| needs_budget_check(pod)) {
        by_node.entry(&pod.node).or_default().push(pod);
    }
    let drain = |node: &Node| Drain {
        node: node.name.clone(),
        holds: holds(context, node, by_node.get(node.name.as_str()).map_or(&[], Vec::as_slice)),
    };
    context.view.inventory.nodes().map(drain).collect()
}

/// A drain skips DaemonSet and mirror pods, and the API server evicts the other kinds here without asking a budget.
fn needs_budget_check(pod: &Pod) -> bool {
    let is_skipped = pod.meta.controller().is_some_and(|owner| matches!(owner.kind.as_str(), "DaemonSet" | "Node"));
    !is_skipped && !pod.is_finished() && pod.phase != "Pending" && !pod.meta.is_terminating()
}

fn holds(context: Context, node: &Node, pods: &[&Pod]) -> Vec<Hold> {
    let covering = |pod: &Pod| context.view.inventory.budgets_covering(&pod.meta.namespace, &pod.meta.labels);
    let mut groups: BTreeMap<(&Name, Vec<Name>), Vec<&Pod>> = BTreeMap::new();
    for pod in pods {
        groups
            .entry((&pod.meta.namespace, covering(pod).iter().map(|budget| budget.meta.name.clone()).collect()))
            .or_default()
            .push(pod);
    }
    let holds = groups.into_iter().filter_map(|((namespace, budgets), pods)| {
        let first = *pods.first()?;
        let (pod, reason) = match covering(first).as_slice() {
            [] => return None,
            [budget] => held_by(context, node, budget, &pods)?,
            _ => (first, format!("the budgets {} overlap, so its eviction fails", listed(budgets.iter().map(Name::as_str)))),
        };
        Some(Hold { namespace: namespace.clone(), budgets, pod: pod.meta.name.clone(), reason })
    });
    holds.collect()
}

fn held_by<'p>(context: Context, node: &Node, budget: &Budget, pods: &[&'p Pod]) -> Option<(&'p Pod, String)> {
    let frees_unready =
        budget.always_evicts_unhealthy || (budget.current_healthy >= budget.desired_healthy && budget.desired_healthy > 0);
    let counted: Vec<&Pod> = pods.iter().copied().filter(|pod| pod.is_ready || !frees_unready).collect();
    let (name, first) = (&budget.meta.name, *counted.first()?);
    if budget.disruptions_allowed <= 0 {
        return Some((
            first,
            format!("budget {name} allows no eviction: {} healthy, {} required", budget.current_healthy, budget.desired_healthy),
        ));
    }
    // Further evictions wait for replacements, which need somewhere else to run.
    let workloads = context.view.inventory.workloads_selected_by(&budget.meta.namespace, budget.selector.as_ref()?);
    let replacements = workloads.iter().map(|workload| {
        let evicted = counted.iter().filter(|pod| workload.owns(pod)).count() as i64;
        let elsewhere = (workload.status.available - evicted).max(0);
        evicted - (rules::room_without(&context.subject(workload), node, elsewhere + evicted) - elsewhere).clamp(0, evicted)
    });
    let stranded: i64 = replacements.sum();
    let needed = (stranded + 1).min(counted.len() as i64);
    (needed > budget.disruptions_allowed).then(|| {
        (
            first,
            format!(
                "budget {name} allows {}, and no other node has room for the replacements",
                crate::model::counted(budget.disruptions_allowed, "eviction")
            ),
        )
    })
}
