//! Advice that several rules give about replicas and strategy.
//!
//! Each piece is complete: it is tried on a copy of the workload, and says whatever else the change
//! needs. Where a change must lead to another finding, the advice names that rule.

use super::fragile_webhook::is_needed_by_api_server;
use super::missing_readiness_probe::waits_for_readiness;
use super::replicas_not_spread::is_spread;
use super::rollout_deadlock::{Cause, deadlock_cause};
use super::rollout_outage::loses_every_pod;
use crate::analysis::{SecondPod, Subject};
use crate::kubernetes::budgets::lets_only_pod_go;
use crate::model::{Amount, Kind, Strategy, Workload, capitalized, joined};

const SURGE_FIRST: Strategy = Strategy::Rolling {
    max_surge: Amount::Count(1),
    max_unavailable: Amount::Count(0),
    partition: 0,
};

fn changed(workload: &Workload, replicas: i64, strategy: Strategy) -> Workload {
    Workload {
        replicas: Some(replicas),
        strategy,
        ..workload.clone()
    }
}

/// The end of advice that gives up `rule`'s protection.
pub fn accepting_gap(rule: &str) -> String {
    format!("That leaves a gap whenever it is replaced, so also exempt it from {rule}")
}

/// For a Deployment whose only pod ends before the next one is Ready.
pub fn surge_first(subject: &Subject) -> String {
    let second_pod = subject.second_pod();
    let change = match subject.workload.strategy {
        Strategy::Recreate => "set spec.strategy.type to RollingUpdate",
        _ => "set maxUnavailable to 0 and maxSurge to 1",
    };
    if matches!(second_pod, SecondPod::Harmful(_) | SecondPod::CannotElect) {
        return second_pod.advise(change);
    }
    let surging = changed(subject.workload, 1, SURGE_FIRST);
    match deadlock_cause(&subject.rescaled(&surging).without_autoscaler()) {
        Some(cause) if cause.is_certain => {
            format!("There is no safe alternative: a surge pod could not start, since {}", cause.text)
        }
        Some(_) => second_pod.advise(&format!(
            "{change}, given a second node that can run it. Without one, that trades the gap for a rollout-deadlock"
        )),
        None if subject.workload.pod.host_network && !is_spread(subject) => {
            second_pod.advise(&format!("{change}, with an anti-affinity, since two pods on one host's network would clash. Without a second node, that trades the gap for a rollout-deadlock"))
        }
        None => second_pod.advise(change),
    }
}

/// What would stall a rollout even if one old pod went first.
pub fn cause_one_at_a_time(subject: &Subject) -> Option<Cause> {
    let strategy = Strategy::Rolling {
        max_surge: Amount::Count(0),
        max_unavailable: Amount::Count(1),
        partition: 0,
    };
    let rolling = changed(subject.workload, subject.replicas(), strategy);
    deadlock_cause(&subject.rescaled(&rolling))
}

/// `change`, which replaces one pod at a time, and what it needs if the nodes are too few for that.
pub fn one_at_a_time(subject: &Subject, change: &str) -> String {
    match cause_one_at_a_time(subject) {
        Some(cause) => format!(
            "{change}. Make room first, or that trades the gap for a rollout-deadlock, since {}",
            cause.text
        ),
        None => change.into(),
    }
}

/// For a workload that is down whenever its one pod is.
pub fn second_replica(subject: &Subject) -> String {
    let second_pod = subject.second_pod();
    if matches!(second_pod, SecondPod::OnlyBriefly) {
        return "It must keep to one replica, so plan for the gap".into();
    }
    let workload = subject.workload;
    let doubled = changed(workload, 2, workload.strategy);
    let doubled = subject.rescaled(&doubled).without_autoscaler();
    let mut needs = Vec::new();
    if !is_spread(subject) {
        needs.push("a spread over nodes");
    }
    let budgets = subject.view.last_seen().budgets_over(workload);
    if budgets.is_empty() && subject.budgets_to_come().is_empty() {
        needs.push("a PodDisruptionBudget");
    }
    let cause = deadlock_cause(&doubled);
    if workload.stand_in.is_none() && (cause.is_some() || loses_every_pod(&doubled)) {
        needs.push("a RollingUpdate with maxUnavailable: 1");
        if !waits_for_readiness(workload) {
            needs.push("a readiness probe");
        }
    }
    let placement = &workload.pod.placement;
    if !placement.host_ports.is_empty() || !placement.anti_affinity.is_empty() {
        needs.push("a second node that can run it");
    }
    let change = match subject.autoscaler() {
        Some(_) => "raise its autoscaler's minimum to two",
        None => "run two replicas",
    };
    if needs.is_empty() {
        return second_pod.advise(change);
    }
    second_pod.advise(&format!("{change}, with {}", joined(&needs)))
}

/// For a workload that runs two pods at once, and must not.
pub fn one_pod(subject: &Subject) -> String {
    let workload = subject.workload;
    let mut steps = Vec::new();
    if subject.most_replicas() >= 2 {
        steps.push(match subject.autoscaler() {
            Some(_) => "run one replica without an autoscaler".to_string(),
            None => "run one replica".to_string(),
        });
        let budgets = subject.view.last_seen().budgets_over(workload);
        let pins_last_pod = budgets.iter().filter(|budget| !lets_only_pod_go(budget));
        steps.extend(pins_last_pod.map(|budget| match subject.upkeep_of(budget) {
            Some(upkeep) => format!("have {} drop the budget {}", upkeep.by, budget.meta.name),
            None => format!("remove its budget {}", budget.meta.name),
        }));
    }
    let mut accepted = Vec::new();
    if workload.kind == Kind::Deployment {
        let alone = changed(workload, 1, workload.strategy);
        let alone = subject.rescaled(&alone).without_autoscaler();
        let tolerates_surge = matches!(subject.second_pod(), SecondPod::OnlyBriefly);
        if !tolerates_surge || loses_every_pod(&alone) || deadlock_cause(&alone).is_some() {
            if workload.strategy != Strategy::Recreate {
                steps.push("use the strategy Recreate".into());
            }
            accepted.push("single-replica-recreate");
        }
    } else if workload.strategy != Strategy::OnDelete {
        accepted.push("rollout-outage");
    }
    if subject.fewest_replicas() >= 2 && is_needed_by_api_server(subject) {
        accepted.push("fragile-webhook");
    }
    let steps = capitalized(&joined(&steps));
    if accepted.is_empty() {
        return steps;
    }
    format!("{steps}. {}", accepting_gap(&joined(&accepted)))
}

/// For a workload whose new pod cannot become Ready while any old one runs.
pub fn old_pods_first(subject: &Subject) -> String {
    if subject.workload.kind != Kind::Deployment {
        return "Use the strategy OnDelete, and delete its pods yourself to update them".into();
    }
    let rule = if subject.replicas() == 1 {
        "single-replica-recreate"
    } else {
        "rollout-outage"
    };
    format!("Use the strategy Recreate. {}", accepting_gap(rule))
}

/// For a DaemonSet whose surge pod cannot, or must not, run beside the old one.
pub fn no_daemon_surge(subject: &Subject) -> String {
    let change = "Set maxSurge to 0 and maxUnavailable to 1";
    if subject.pods() == Some(1) {
        format!("{change}. {}", accepting_gap("rollout-outage"))
    } else {
        change.into()
    }
}

/// How one replica comes to have two pods, as the start of a message.
pub fn rollout_overlap(subject: &Subject) -> &'static str {
    if subject.surges() {
        "a rolling update runs two pods at once"
    } else {
        "even without a surge, a rolling update starts the new pod while the old one terminates"
    }
}
