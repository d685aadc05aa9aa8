use super::{Check, Example, Rule, Violation, example};
use crate::analysis::{Subject, room_for};
use crate::kubernetes::budgets;
use crate::model::{Budget, Kind, SpreadConstraint, counted, listed};
use crate::store::View;

/// Placing pods costs by the pod, and a workload this large does not run one to a node.
const MOST_PLACED: i64 = 500;

pub static RULE: Rule = Rule {
    summary: "A budget allows no eviction even with every pod healthy.",
    documentation: "\
`kubectl drain` waits for ever on such a budget, and so does a node upgrade. The usual causes are `minAvailable` equal to
the replicas (or to an autoscaler's minimum), a percentage that rounds up to all of them, `maxUnavailable: 0`, and a
replica for which the nodes have no room.

A chart creates its budget first, so under `deny` it is the workload that is refused. Helm creates an autoscaler last: a
workload that leaves its replicas to one is judged at that moment as having one replica.

Use `maxUnavailable: 1`, which stays right when the replicas change. Keelhold never edits a budget that it did not make.",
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

fn check(budget: &Budget, workloads: &[Subject], _: &View) -> Option<Violation> {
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
    let names = || listed(workloads.iter().map(|subject| subject.workload.to_string()));
    let (path, setting) = match (budget.max_unavailable, budget.min_available) {
        (Some(amount), _) => ("spec.maxUnavailable", format!("maxUnavailable {amount}")),
        (None, Some(amount)) => ("spec.minAvailable", format!("minAvailable {amount}")),
        (None, None) => (
            "spec",
            "a budget with neither minAvailable nor maxUnavailable".into(),
        ),
    };
    let is_daemon =
        |subject: &Subject| subject.workload.kind == Kind::DaemonSet && subject.pods() != Some(0);
    if !budgets::counts_pods(budget) && workloads.iter().any(is_daemon) {
        let message = format!(
            "{setting} allows no eviction of {}: Kubernetes cannot count a DaemonSet's pods for it",
            names()
        );
        return Some(Violation::new(
            path,
            message,
            "Leave DaemonSet pods out of the selector; a drain does not evict them",
        ));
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
    let is_leader_only = workloads
        .iter()
        .any(|subject| subject.ready_only_as_leader().is_some());
    let help = if is_leader_only && count.healthy < count.expected {
        "Only the leader is ever Ready, so remove the budget"
    } else if count.healthy < count.expected {
        "The nodes have no room for every replica. Add nodes that can run them, and use maxUnavailable: 1"
    } else {
        "Use maxUnavailable: 1 instead"
    };
    let ready = counted(count.healthy, "Ready pod");
    let message = format!(
        "{when}{setting} allows no eviction of {} ({ready} at best), so a drain never finishes",
        names()
    );
    Some(Violation::new(path, message, help))
}
