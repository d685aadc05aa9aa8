use super::{Check, Fix, Remedy, Rule, Settings, Subject, Violation};
use crate::model::{Amount, Kind, Source, Workload};
use serde_json::{Value, json};

pub static RULE: Rule = Rule {
    name: "missing-disruption-budget",
    summary: "A Deployment or StatefulSet has two or more replicas, and no budget covers them.",
    documentation: "\
Without a PodDisruptionBudget, draining nodes can evict every replica at once.

The fix is a budget that a reconciler makes once the workload has been uncovered for 10 s. It is owned by the workload
and labelled `app.kubernetes.io/managed-by: keelhold`. It is withdrawn when replicas fall below two, when another budget
covers the pods, and outside `enforce` mode. If it allows no eviction for `expiresAfter`, it is withdrawn until the
workload is healthy again. None is made where the selector also takes in other pods, where only the leader is Ready, or
where the operator makes budgets of its own.",
    settings: &[
        ("maxUnavailable", "1", "The budget's `maxUnavailable`: a count or a percentage, not zero."),
        (
            "unhealthyPodEvictionPolicy",
            "AlwaysAllow",
            "`IfHealthyBudget` suits quorum stores, but lets crashing pods hold a drain.",
        ),
        ("expiresAfter", "30m", "How long the budget may allow no eviction."),
        ("otherwise", "warn", "`deny` refuses a CREATE or template change of a workload that cannot be given a budget."),
    ],
    can_fix: true,
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let is_uncovered = || {
        let inventory = subject.view.read(Source::Budgets);
        inventory.is_some_and(|inventory| inventory.budgets_covering(&workload.meta.namespace, &workload.pod.labels).is_empty())
    };
    if !wants_budget(subject) || !is_uncovered() {
        return Vec::new();
    }
    let (remedy, help) = match budget_obstacle(subject) {
        Some(why) => (Remedy::Unsafe { why, may_deny: true }, "Cover its pods with one budget that allows an eviction"),
        None => (Remedy::Fix(Fix::CreateBudget), "Add a PodDisruptionBudget with maxUnavailable: 1"),
    };
    let message =
        format!("no PodDisruptionBudget covers its {} replicas, so drains can evict them all at once", subject.replicas());
    vec![Violation { remedy, ..Violation::new("spec.replicas", message, help) }]
}

/// With standbys that are never Ready, any budget would pin the leader to its node.
pub fn wants_budget(subject: &Subject) -> bool {
    subject.replicas() >= 2 && subject.ready_only_as_leader().is_none()
}

/// Why a budget over the workload's selector could block a drain or overlap another.
pub fn budget_obstacle(subject: &Subject) -> Option<String> {
    let (workload, view) = (subject.workload, subject.view);
    if workload.selector.is_empty() {
        return Some("it has no selector".into());
    }
    if view.is_live() && Kind::ALL.iter().any(|kind| view.read(Source::Workloads(*kind)).is_none()) {
        return Some("other workloads could not be read".into());
    }
    if let Some(owner) = workload.meta.operator().filter(|owner| view.inventory.has_budget_owned_by(&owner.uid)) {
        return Some(format!("the operator of {} {} makes its own budgets", owner.kind, owner.name));
    }
    let selected = view.inventory.workloads_selected_by(&workload.meta.namespace, &workload.selector);
    selected.into_iter().find(|other| !other.is(workload)).map(|other| format!("its selector also takes in the pods of {other}"))
}

pub fn budget_spec(workload: &Workload, settings: &Settings) -> Value {
    json!({
        "maxUnavailable": settings.max_unavailable.unwrap_or(Amount::Count(1)),
        "unhealthyPodEvictionPolicy": if settings.always_evict_unhealthy == Some(false) { "IfHealthyBudget" } else { "AlwaysAllow" },
        "selector": workload.selector.to_json(),
    })
}
