//! Adjusts the findings that speak of drains to what Keelhold does about drains.

use super::replaces_first_once_enabled;
use crate::analysis::{self, Subject};
use crate::engine::{Context, Finding, Verdict};
use crate::kubernetes::budgets;
use crate::model::{Budget, Node};
use crate::policy::Upgrader;
use crate::policy::upgrader::Objection;
use crate::rules::RuleId;

const OFFER: &str = "Or set the chart's drains.enabled, and a drain starts a replacement first";
const OFFER_WITHOUT_BUDGET: &str = "Or remove the budget and set the chart's drains.enabled, and a drain starts a replacement first";

/// Drops `single-replica` and `blocking-disruption-budget` where a drain would start a replacement
/// first, and offers that where it could. `budget` is the one that the findings are about, if any.
pub(in crate::engine) fn adjust_for_drains<'a>(
    context: Context<'a>,
    workloads: &[&Subject<'a>],
    budget: Option<&Budget>,
    findings: &mut Vec<Finding>,
) {
    let is_about_drains = |finding: &Finding| {
        matches!(
            finding.rule,
            RuleId::SingleReplica | RuleId::BlockingDisruptionBudget
        ) && finding.verdict != Verdict::Exempt
    };
    if !findings.iter().any(is_about_drains) || !would_be_mended(context, workloads, budget) {
        return;
    }
    if let Some(upgrader) = budget.and_then(|_| put_off_by_budget(context, workloads)) {
        for finding in findings.iter_mut().filter(|one| is_about_drains(one)) {
            let upgrader = upgrader.title();
            finding.message += &format!("; {upgrader} does not even start on its node");
            finding.help = match context.options.drains {
                true => format!(
                    "Remove the budget. {upgrader} then starts the drain, and Keelhold a replacement first"
                ),
                false => format!("{}. {OFFER_WITHOUT_BUDGET}", finding.help),
            };
        }
        return;
    }
    if context.options.drains {
        findings.retain(|finding| !is_about_drains(finding));
        return;
    }
    for finding in findings {
        if is_about_drains(finding) {
            finding.help = format!("{}. {OFFER}", finding.help);
        }
    }
}

/// An upgrader of their nodes that never asks for an eviction under a closed budget, so that Keelhold cannot open it.
fn put_off_by_budget<'a>(context: Context<'a>, workloads: &[&Subject]) -> Option<&'a Upgrader> {
    let is_used = |node: &Node| {
        let mut pods = workloads.iter().map(|subject| &subject.workload.pod);
        pods.any(|pod| node.is_selected_by(pod) && node.untolerated_taint(pod).is_none())
    };
    let upgraders = context.policies.upgraders.values();
    upgraders
        .filter(|upgrader| upgrader.passes_over.contains(&Objection::ClosedBudget))
        .find(|upgrader| {
            let mut nodes = context.view.last_seen().nodes();
            nodes.any(|node| upgrader.sign_on(node).is_some() && is_used(node))
        })
}

fn would_be_mended<'a>(
    context: Context<'a>,
    workloads: &[&Subject<'a>],
    budget: Option<&Budget>,
) -> bool {
    let says_ask_first = budget.is_some_and(|budget| budget.max_unavailable.is_some());
    let is_replaced_first = |subject: &&Subject<'a>| {
        replaces_first_once_enabled(context, subject)
            .is_some_and(|terms| terms.even_if_max_unavailable_zero || !says_ask_first)
            && has_room_for_one_more(subject)
    };
    !workloads.is_empty()
        && workloads.iter().all(is_replaced_first)
        && budget.is_none_or(|budget| opens_with_one_more(budget, workloads))
}

/// Without nodes to look at, as in most files, only a quota can say no.
fn has_room_for_one_more(subject: &Subject) -> bool {
    if analysis::quota_against_replacement(subject).is_some() {
        return false;
    }
    if !subject.view.has_nodes() {
        return true;
    }
    let pod = &subject.workload.pod;
    let mut usable = subject
        .view
        .nodes()
        .filter(|node| node.is_selected_by(pod) && node.is_tolerated_by(pod));
    let pods = subject.replicas();
    usable
        .next()
        .is_some_and(|drained| analysis::room_without(subject, drained, pods) >= pods)
}

fn opens_with_one_more(budget: &Budget, workloads: &[&Subject]) -> bool {
    let fewest = |subject: &&Subject| {
        let scaler = subject.autoscaler();
        scaler.map_or(subject.replicas(), |scaler| scaler.min_replicas)
    };
    let others = budgets::other_pods(budget, workloads.iter().map(|subject| subject.workload));
    let pods = workloads.iter().map(fewest).sum::<i64>() + others;
    budgets::disruptions_allowed(budget, pods, pods + 1) > 0
}
