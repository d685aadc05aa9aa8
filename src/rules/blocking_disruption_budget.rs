use super::{Check, Coverage, Rule, Subject, Violation, listed};
use crate::model::{Amount, Budget, Kind, counted};

pub static RULE: Rule = Rule {
    name: "blocking-disruption-budget",
    summary: "A budget allows no eviction even with every pod healthy.",
    documentation: "\
`kubectl drain` waits for ever on such a budget, and so does a node upgrade. The usual causes are `minAvailable` equal to
the replicas (or to an autoscaler's minimum), a percentage that rounds up to all of them, and `maxUnavailable: 0`.

Use `maxUnavailable: 1`, which stays right when the replicas change. Keelhold never edits a budget that it did not make.",
    settings: &[],
    can_fix: false,
    check: Check::Budget(|coverage| check(coverage).into_iter().collect()),
};

fn check(Coverage { budget, workloads }: &Coverage) -> Option<Violation> {
    let now: i64 = workloads.iter().map(Subject::pods).sum::<Option<i64>>().filter(|pods| *pods > 0)?;
    let names = || listed(workloads.iter().map(|subject| subject.workload.to_string()));
    let (path, setting) = match (budget.max_unavailable, budget.min_available) {
        (Some(amount), _) => ("spec.maxUnavailable", format!("maxUnavailable {amount}")),
        (None, Some(amount)) => ("spec.minAvailable", format!("minAvailable {amount}")),
        (None, None) => ("spec", "a budget with neither minAvailable nor maxUnavailable".into()),
    };
    let is_plain_count = matches!((budget.max_unavailable, budget.min_available), (None, Some(Amount::Count(_))));
    if !is_plain_count && workloads.iter().any(|subject| subject.workload.kind == Kind::DaemonSet && subject.pods() != Some(0)) {
        let message = format!("{setting} allows no eviction of {}: Kubernetes cannot count a DaemonSet's pods for it", names());
        return Some(Violation::new(path, message, "Leave DaemonSet pods out of the selector; a drain does not evict them"));
    }
    // Pods of Jobs, or of controllers that Keelhold does not read, count toward a plain number too.
    let others = if is_plain_count {
        (budget.expected_pods - now.max(workloads.iter().map(|subject| subject.workload.status.pods).sum())).max(0)
    } else {
        0
    };
    let is_blocking = |pods: fn(&Subject) -> i64| {
        let healthy = workloads
            .iter()
            .map(|subject| if subject.ready_only_as_leader().is_some() { pods(subject).min(1) } else { pods(subject) });
        let (expected, healthy) = (workloads.iter().map(pods).sum::<i64>() + others, healthy.sum::<i64>() + others);
        allows_none(budget, expected, healthy).then_some(healthy)
    };
    let current = |subject: &Subject| subject.pods().unwrap_or(0);
    let fewest =
        |subject: &Subject| subject.autoscaler().map_or(i64::MAX, |scaler| scaler.min_replicas).min(subject.pods().unwrap_or(0));
    let (when, healthy) = is_blocking(current)
        .map(|healthy| ("", healthy))
        .or_else(|| Some(("at the autoscaler's minimum, ", is_blocking(fewest)?)))?;
    let help = if workloads.iter().any(|subject| subject.ready_only_as_leader().is_some()) {
        "Only the leader is ever Ready, so remove the budget"
    } else {
        "Use maxUnavailable: 1 instead"
    };
    Some(Violation::new(
        path,
        format!(
            "{when}{setting} allows no eviction of {} ({} at best), so a drain never finishes",
            names(),
            counted(healthy, "Ready pod")
        ),
        help,
    ))
}

fn allows_none(budget: &Budget, expected: i64, healthy: i64) -> bool {
    expected > 0 && budget.required_healthy(expected).is_none_or(|required| required >= healthy)
}
