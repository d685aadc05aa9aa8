use super::{Check, Example, Rule, Violation, example};
use crate::analysis::{Coverage, Subject, role_holders, room_for};
use crate::kubernetes::budgets;
use crate::model::{Budget, Kind, SpreadConstraint, Workload, counted, listed};

/// Placing pods costs by the pod, and a workload this large does not run one to a node.
const MOST_PLACED: i64 = 500;
const LEAVE_DAEMONS_OUT: &str =
    "Leave DaemonSet pods out of the selector; a drain does not evict them";

pub static RULE: Rule = Rule {
    summary: "A budget allows no eviction even with every pod healthy.",
    documentation: "\
`kubectl drain` waits for ever on such a budget, and so does a node upgrade. The usual causes are `minAvailable` equal to
the replicas (or to an autoscaler's minimum), a percentage that rounds up to all of them, `maxUnavailable: 0`, and a
replica for which the nodes have no room. A budget that selects a role, such as `role=primary`, has only those pods to meet
it, so `maxUnavailable: 1` does not open it. That is reported once its status shows the pods.

A chart creates its budget first, so under `deny` it is the workload that is refused. Helm creates an autoscaler last: a
workload that leaves its replicas to one is judged at that moment as having one replica.

Use `maxUnavailable: 1`, which stays right when the replicas change. That needs an owner with a `scale`, so over the pods of
a DaemonSet only a whole number in `minAvailable` works. Keelhold never edits a budget that it did not make.

Where an owner or an operator keeps the budget, the finding names that, since an edit would be undone. A
[described operator](owners.md) that closes its budgets on purpose is not reported. Its resource is, at the setting with
which it holds every drain, such as a database's only instance.",
    what_to_do: "Usually, set `maxUnavailable: 1`. Where an operator keeps the budget, change the setting that the finding names.",
    example: Example {
        bad: &[
            "
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: operator}
spec:
  minAvailable: 2
  selector: {matchLabels: {app: operator}}
---
",
            example::REPLICATED_OPERATOR,
        ],
        good: "
spec:
  minAvailable: null
  maxUnavailable: 1
",
    },
    settings: &[],
    check: Check::Budget(check),
};

/// How many of a workload's pods the nodes can hold, if that is fewer than its replicas.
pub(super) fn room_below_replicas(subject: &Subject) -> Option<i64> {
    let (workload, replicas) = (subject.workload, subject.replicas());
    let placement = &workload.pod.placement;
    let needs_many_nodes = !placement.host_ports.is_empty()
        || !placement.anti_affinity.is_empty()
        || placement.spread.iter().any(SpreadConstraint::is_required);
    if !needs_many_nodes
        || !(2..=MOST_PLACED).contains(&replicas)
        || workload.status.available >= replicas
    {
        return None;
    }
    // With no room at all, the nodes that it is meant for are not in sight.
    Some(room_for(subject, None, replicas)).filter(|room| (1..replicas).contains(room))
}

/// The most pods of a workload that can be Ready at once, where that is fewer than it asks for.
fn ready_limit(subject: &Subject) -> Option<i64> {
    if subject.ready_only_as_leader().is_some() {
        return Some(1);
    }
    let room = room_below_replicas(subject)?;
    // A drain that is under way takes room away only for a while.
    let is_draining = subject.view.nodes().any(|node| node.is_cordoned);
    (!is_draining).then_some(room)
}

/// The pods that a budget counts.
#[derive(Default)]
struct Count {
    expected: i64,
    healthy: i64,
}

impl Count {
    fn add(&mut self, pods: i64, ready_limit: Option<i64>) {
        self.expected += pods;
        self.healthy += pods.min(ready_limit.unwrap_or(pods));
    }

    fn allows_no_eviction(&self, budget: &Budget) -> bool {
        self.expected > 0 && budgets::disruptions_allowed(budget, self.expected, self.healthy) == 0
    }
}

fn check(coverage: &Coverage) -> Option<Violation> {
    let mut violation = uncountable(coverage)
        .or_else(|| closed(coverage))
        .or_else(|| closed_over_role(coverage))?;
    if let Some(upkeep) = &coverage.upkeep {
        violation.help = upkeep.advice();
    }
    Some(violation)
}

/// A violation at the budget's limit. `words` is given that limit.
fn at_limit(budget: &Budget, words: impl FnOnce(&str) -> String, help: &str) -> Violation {
    let (path, limit) = match (budget.max_unavailable, budget.min_available) {
        (Some(amount), _) => ("spec.maxUnavailable", format!("maxUnavailable {amount}")),
        (None, Some(amount)) => ("spec.minAvailable", format!("minAvailable {amount}")),
        (None, None) => (
            "spec",
            "a budget with neither minAvailable nor maxUnavailable".into(),
        ),
    };
    Violation::new(path, words(&limit), help)
}

fn names(workloads: &[Subject]) -> String {
    listed(workloads.iter().map(|subject| subject.workload.to_string()))
}

/// Whether it has pods, and Kubernetes cannot tell how many it should have.
fn lacks_scale(subject: &Subject) -> bool {
    match &subject.workload.stand_in {
        Some(stand_in) => stand_in.lacks_scale,
        None => subject.workload.kind == Kind::DaemonSet && subject.pods() > Some(0),
    }
}

fn uncountable(coverage: &Coverage) -> Option<Violation> {
    let (budget, workloads) = (coverage.budget, &coverage.workloads);
    if budgets::counts_pods(budget) {
        return None;
    }
    let unscaled = workloads
        .iter()
        .find(|subject| lacks_scale(subject))?
        .workload;
    let (pods, help) = match unscaled.stand_in {
        Some(_) => (
            "the pods of a kind with no scale",
            "Use minAvailable with a whole number that is below the number of pods",
        ),
        None => ("a DaemonSet's pods", LEAVE_DAEMONS_OUT),
    };
    let names = names(workloads);
    let words = |limit: &str| {
        format!("{limit} allows no eviction of {names}: Kubernetes cannot count {pods} for it")
    };
    Some(at_limit(budget, words, help))
}

fn closed(coverage: &Coverage) -> Option<Violation> {
    let (budget, workloads) = (coverage.budget, &coverage.workloads);
    let (mut now, mut at_minimum) = (Count::default(), Count::default());
    for subject in workloads {
        let (pods, limit) = (subject.pods()?, ready_limit(subject));
        now.add(pods, limit);
        at_minimum.add(
            subject
                .autoscaler()
                .map_or(pods, |scaler| scaler.min_replicas.min(pods)),
            limit,
        );
    }
    if now.expected == 0 {
        return None;
    }
    let others = budgets::other_pods(budget, workloads.iter().map(|subject| subject.workload));
    now.add(others, None);
    at_minimum.add(others, None);
    let (when, count) = if now.allows_no_eviction(budget) {
        ("", now)
    } else if at_minimum.allows_no_eviction(budget) {
        ("at the autoscaler's minimum, ", at_minimum)
    } else {
        return None;
    };
    let (names, ready) = (names(workloads), counted(count.healthy, "Ready pod"));
    let words = |limit: &str| {
        format!(
            "{when}{limit} allows no eviction of {names} ({ready} at best), so a drain never finishes"
        )
    };
    Some(at_limit(
        budget,
        words,
        way_to_open(coverage, &count, others),
    ))
}

/// `others` are the pods of no workload, whose owners may have no scale.
fn way_to_open(coverage: &Coverage, count: &Count, others: i64) -> &'static str {
    let (budget, workloads) = (coverage.budget, &coverage.workloads);
    let is_short = count.healthy < count.expected;
    let is_leader_only = |subject: &Subject| subject.ready_only_as_leader().is_some();
    let is_daemon_set =
        |subject: &Subject| lacks_scale(subject) && subject.workload.stand_in.is_none();
    let needs_whole_number =
        workloads.iter().any(lacks_scale) || (others > 0 && budgets::counts_pods(budget));
    if is_short && workloads.iter().any(is_leader_only) {
        "Only the leader is ever Ready, so remove the budget"
    } else if is_short && budget.max_unavailable.is_some_and(|most| !most.is_zero()) {
        "The nodes have no room for every replica. Add nodes that can run them"
    } else if workloads.iter().any(is_daemon_set) {
        LEAVE_DAEMONS_OUT
    } else if needs_whole_number {
        "Set minAvailable below the number of Ready pods"
    } else if is_short {
        "The nodes have no room for every replica. Add nodes that can run them, and use maxUnavailable: 1"
    } else {
        "Use maxUnavailable: 1 instead"
    }
}

/// Only the status shows how many pods have the role. An operator would move it before a drain.
fn closed_over_role(coverage: &Coverage) -> Option<Violation> {
    let Coverage { budget, view, .. } = coverage;
    if !coverage.workloads.is_empty() || coverage.upkeep.is_some() || budget.current_healthy == 0 {
        return None;
    }
    let holders = role_holders(budget, view.last_seen());
    let is_settled =
        |one: &&Workload| one.status.available >= one.desired() && one.meta.operator().is_none();
    if holders.is_empty() || !holders.iter().all(is_settled) {
        return None;
    }
    let healthy = budget.current_healthy;
    let expected = budgets::expected_pods(budget, healthy, None);
    let names = listed(holders.iter().map(ToString::to_string));
    let words = |limit: &str| {
        let pods = counted(healthy, "pod");
        format!(
            "{limit} allows no eviction of the {pods} of {names} that it selects, so a drain waits until the role moves"
        )
    };
    let help = "Hand the role over before each drain. If any pod may go, select them all and allow one eviction";
    (budgets::disruptions_allowed(budget, expected, healthy) == 0)
        .then(|| at_limit(budget, words, help))
}
