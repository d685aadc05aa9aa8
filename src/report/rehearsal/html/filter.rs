//! The filter's form, and the attributes by which `filter.js` finds a workload.

use super::markup::escape;
use crate::simulation::{Outcome, Rehearsal, WorkloadOutcome};
use itertools::Itertools;

/// It stays hidden unless the script runs.
pub fn form(rehearsal: &Rehearsal) -> String {
    let mut choices = String::new();
    for outcome in Outcome::WORST_FIRST {
        let (name, count) = (outcome.name(), rehearsal.count(outcome));
        if outcome != Outcome::Safe && count > 0 {
            choices += &format!(
                r#"<label><input type="checkbox" value="{name}" checked> <i class="key {name}"></i> {name} ({count})</label>"#
            );
        }
    }
    format!(
        r#"<form id="filter" role="search" autocomplete="off" hidden><input type="search" aria-label="Filter by workload or node" placeholder="Filter by workload or node">{choices}<output></output></form>
"#
    )
}

/// A workload is found by the nodes at which it is hit. Where those are not known, it is by the nodes of its steps.
pub fn keys(workload: &WorkloadOutcome) -> String {
    let hits = workload.times.as_ref().map_or(&[][..], |times| &times.hits);
    let nodes = hits.iter().flat_map(|hit| &hit.node).unique().join(" ");
    let are_nodes_known = workload.outcome != Outcome::Unknown
        && !hits.is_empty()
        && hits.iter().all(|hit| hit.node.is_some());
    let steps = workload
        .steps
        .iter()
        .filter(|step| !are_nodes_known && (hits.is_empty() || step.outcome != Outcome::Safe));
    format!(
        r#"data-outcome="{}" data-name="{}" data-nodes="{}" data-steps="{}""#,
        workload.outcome.name(),
        escape(&workload.object.to_string()),
        escape(&nodes),
        steps.map(|step| step.step).join(" ")
    )
}
