use super::{Check, Example, Rule, Settings, Violation, advice};
use crate::analysis::{SecondPod, Subject};
use crate::model::{Amount, Kind, Strategy, counted};

pub static RULE: Rule = Rule {
    summary: "An update takes every pod down at once.",
    documentation: "\
The strategy's name does not decide this; the numbers do. Recreate with several replicas, a `maxUnavailable` that rounds
to all of them, and a StatefulSet or DaemonSet with a single pod each leave nothing running during an update.

Keep `maxUnavailable` below the number of pods, or let a surge pod start first. A Deployment with Recreate and one
replica is reported as `single-replica-recreate` instead.

A StatefulSet's `maxUnavailable` needs the feature gate `MaxUnavailableStatefulSet`, which is off by default up to Kubernetes
1.36. An API server without it drops the field, so only a finding in a file has to say that it depends on the gate.",
    what_to_do: "Keep `maxUnavailable` below the number of pods, or let a surge pod start first.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: Deployment
metadata: {name: operator}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxUnavailable: 2}}
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
"],
        good: "
spec:
  strategy: {rollingUpdate: {maxUnavailable: 1}}
",
    },
    settings: &[],
    check: Check::Workload(check),
};

fn check(subject: &Subject, _: &Settings) -> Vec<Violation> {
    let workload = subject.workload;
    let is_single_replica_recreate = workload.kind == Kind::Deployment
        && workload.strategy == Strategy::Recreate
        && subject.replicas() == 1;
    if is_single_replica_recreate {
        return Vec::new();
    }
    outage(subject).into_iter().collect()
}

/// The number of pods at which an update ends them all: the present one, or an autoscaler's minimum.
fn pods_lost_at_once(subject: &Subject) -> Option<i64> {
    let workload = subject.workload;
    match workload.strategy {
        Strategy::OnDelete => return None,
        Strategy::Recreate => return Some(subject.replicas()).filter(|replicas| *replicas > 0),
        Strategy::Rolling { .. } => {}
    }
    if workload.kind == Kind::DaemonSet && subject.surges() || workload.partition() > 0 {
        return None;
    }
    let takes_all = |pods: &i64| {
        let limits = workload.rolling_limits(*pods);
        *pods > 0 && limits.is_some_and(|(_, unavailable)| unavailable >= *pods)
    };
    [subject.pods()?, subject.fewest_replicas()]
        .into_iter()
        .find(takes_all)
}

pub(super) fn loses_every_pod(subject: &Subject) -> bool {
    pods_lost_at_once(subject).is_some()
}

pub fn outage(subject: &Subject) -> Option<Violation> {
    let workload = subject.workload;
    let Strategy::Rolling {
        max_unavailable, ..
    } = workload.strategy
    else {
        return Some(recreates(subject, pods_lost_at_once(subject)?));
    };
    let path = format!(
        "{}.rollingUpdate.maxUnavailable",
        workload.kind.strategy_path()
    );
    if subject.pods().is_none()
        && !subject.surges()
        && matches!(max_unavailable, Amount::Percent(100..))
    {
        let message = "maxUnavailable 100% ends the pod on every node at once";
        return Some(Violation::new(path, message, LOWER).offering_exemption());
    }
    let lost = pods_lost_at_once(subject)?;
    let when = if Some(lost) == subject.pods() {
        ""
    } else {
        "at its autoscaler's minimum, "
    };
    let violation = match workload.kind {
        _ if lost > 1 => {
            let gate = if subject.may_ignore_max_unavailable() {
                "where the feature gate MaxUnavailableStatefulSet is on, "
            } else {
                ""
            };
            let message = format!(
                "{when}{gate}maxUnavailable {max_unavailable} lets an update end all {lost} pods at once"
            );
            Violation::new(path, message, keep_some_pods(subject, LOWER))
        }
        Kind::Deployment => Violation::new(
            path,
            format!(
                "{when}maxUnavailable {max_unavailable} lets an update end its only pod before the new one is Ready"
            ),
            advice::surge_first(subject),
        ),
        Kind::StatefulSet => Violation::new(
            "spec.replicas",
            format!("{when}an update ends its only pod before it starts the new one"),
            advice::second_replica(subject),
        ),
        Kind::DaemonSet => Violation::new(
            path,
            "it runs on one node, and an update ends that pod before it starts the new one",
            if max_unavailable == Amount::Count(1) {
                "Run it on a second node, or plan for the gap"
            } else {
                "Run it on a second node and set maxUnavailable to 1, or plan for the gap"
            },
        ),
    };
    Some(violation.offering_exemption())
}

const LOWER: &str =
    "Set maxUnavailable to 1 so that some pods stay, unless two versions must not meet";

fn recreates(subject: &Subject, replicas: i64) -> Violation {
    let message = format!(
        "strategy Recreate ends all of its {} before it starts a new one",
        counted(replicas, "pod")
    );
    let change = "It already runs several pods at once, so use RollingUpdate with maxUnavailable: 1, unless two versions must not meet";
    let help = if replicas == 1 && subject.workload.kind == Kind::Deployment {
        advice::surge_first(subject)
    } else if replicas == 1 {
        advice::second_replica(subject)
    } else {
        keep_some_pods(subject, change)
    };
    Violation::new(
        format!("{}.type", subject.workload.kind.strategy_path()),
        message,
        help,
    )
    .offering_exemption()
}

/// `change`, unless a new pod must not or cannot run beside the old ones.
fn keep_some_pods(subject: &Subject, change: &str) -> String {
    let workload = subject.workload;
    if workload.kind == Kind::DaemonSet {
        return change.into();
    }
    // One member at a time is right for a quorum that rolls already.
    let is_rolling_quorum = subject.is_quorum_member() && workload.strategy != Strategy::Recreate;
    if let harmful @ SecondPod::Harmful(_) = subject.second_pod()
        && !is_rolling_quorum
    {
        return harmful.advise(change);
    }
    if subject.fewest_replicas() == 1 {
        return advice::one_at_a_time(
            subject,
            &format!("{change}. Raise its autoscaler's minimum to two as well"),
        );
    }
    advice::one_at_a_time(subject, change)
}
