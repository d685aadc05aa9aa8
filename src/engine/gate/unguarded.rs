//! Finds the gated groups that a node drain would walk past.

use super::members;
use crate::engine::judge::Judge;
use crate::engine::{Context, Finding};
use crate::kubernetes::budgets::lets_only_pod_go;
use crate::model::{Budget, Kind, Source, Workload};
use crate::policy::Action;
use crate::rules::Violation;

/// A gate sees evictions only with `drains.enabled`. Without that, only a budget can space them.
pub(in crate::engine) fn unguarded_member<'a>(
    context: Context<'a>,
    judge: &Judge,
    member: &'a Workload,
) -> Option<Finding> {
    // A drain leaves a DaemonSet's pods alone.
    if context.options.drains || member.kind == Kind::DaemonSet || member.desired() == 0 {
        return None;
    }
    let mut gates = judge.gates().peekable();
    gates.peek()?;
    let inventory = context.view.read(Source::Budgets)?;
    let namespace = &member.meta.namespace;
    let spaces_evictions = |budget: &Budget| {
        let selector = budget.selector.as_ref();
        let covers_others = selector.is_some_and(|selector| {
            let mut covered = inventory.workloads_matching(namespace, selector);
            covered.any(|other| !other.is(member))
        });
        covers_others || member.desired() > 1 || !lets_only_pod_go(budget)
    };
    let budgets = inventory.budgets_over(member);
    if budgets.into_iter().any(spaces_evictions) {
        return None;
    }
    let (name, _) =
        gates.find(|(_, gate)| members::is_group_large_enough(context, member, gate))?;
    let violation = Violation::new(
        "spec.template.metadata.labels",
        format!(
            "gate {name} does not see evictions and no budget covers its group, so a drain can take several members at once"
        ),
        match context.subject(member).budgets_to_come()[..] {
            [] if !context.policies.owners.protect(member) => {
                "Set the chart's drains.enabled, or add one budget over all members"
            }
            _ => "Set the chart's drains.enabled",
        },
    );
    Some(judge.gate_finding(name, Action::Warn, violation))
}
