use super::{Check, Example, Rule, Setting, Settings, Violation};
use crate::analysis::Subject;
use crate::model::{Duration, Kind, Strategy};

const BUDGET: Setting<Duration> = Setting {
    name: "budget",
    default: Duration::minutes(10),
    stricter: Ord::min,
    meaning: "The longest acceptable rollout.",
};

pub static RULE: Rule = Rule {
    summary: "Even the fastest possible rollout outlasts the time budget.",
    documentation: "\
Upgrades and CA rotations run under time limits, and one slow workload fails the whole run. The least time is the number
of batches times what each must wait: its probes' `initialDelaySeconds`, `minReadySeconds`, and a `preStop` sleep where
the old pod has to end first. Real rollouts take longer.

Shorten those waits, update more pods at a time, or raise `budget`.",
    what_to_do: "Shorten those waits, update more pods at a time, or raise the setting `budget`.",
    example: Example {
        bad: &["
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: operator}
spec:
  replicas: 5
  minReadySeconds: 180
  selector: {matchLabels: {app: operator}}
  template:
    metadata: {labels: {app: operator}}
    spec:
      containers:
        - {name: manager, image: example.com/operator:1.0}
"],
        good: "
spec:
  minReadySeconds: 60
",
    },
    settings: &[&BUDGET],
    check: Check::Workload(check),
};

fn check(subject: &Subject, settings: &Settings) -> Vec<Violation> {
    let budget = settings.get(&BUDGET);
    let (batches, each) = batches(subject);
    let least = least_duration(subject);
    if least <= budget {
        return Vec::new();
    }
    let gate = if is_gated(subject) {
        "unless the feature gate MaxUnavailableStatefulSet is on, "
    } else {
        ""
    };
    let message = format!(
        "{gate}a rollout takes at least {least} ({batches} x {each}), which is over the budget of {budget}"
    );
    let help = "Shorten initialDelaySeconds, minReadySeconds or the preStop sleep, or raise this rule's budget";
    vec![Violation::new(
        subject.workload.kind.strategy_path(),
        message,
        help,
    )]
}

/// It asks for several pods at a time, which a cluster may ignore.
fn is_gated(subject: &Subject) -> bool {
    let limits = subject.workload.rolling_limits(subject.replicas());
    subject.may_ignore_max_unavailable() && limits.is_some_and(|(_, unavailable)| unavailable > 1)
}

/// A lower bound on the time that a rollout takes.
pub fn least_duration(subject: &Subject) -> Duration {
    let (batches, each) = batches(subject);
    Duration::seconds(batches.saturating_mul(each.as_seconds()))
}

fn batches(subject: &Subject) -> (i64, Duration) {
    let workload = subject.workload;
    let start = workload.pod.start_seconds() + workload.min_ready_seconds;
    let stop = workload.pod.stop_seconds();
    if start + stop == 0 || workload.strategy == Strategy::OnDelete {
        return (0, Duration::default());
    }
    let pods = subject.pods().unwrap_or(1);
    let updated = (pods - workload.partition()).max(0);
    let (surge, unavailable) = workload.rolling_limits(pods).unwrap_or((0, pods));
    let waits_for_old_pod = surge == 0
        && (workload.kind != Kind::Deployment || workload.strategy == Strategy::Recreate);
    let each = start + if waits_for_old_pod { stop } else { 0 };
    let at_once = if is_gated(subject) {
        1
    } else {
        (surge + unavailable).max(1)
    };
    ((updated + at_once - 1) / at_once, Duration::seconds(each))
}
