use super::{Check, Example, Rule, Setting, example};
use crate::analysis::{SecondPod, Subject};
use crate::model::{Duration, Kind};

pub const EXPIRES_AFTER: Setting<Duration> = Setting {
    name: "expiresAfter",
    default: Duration::minutes(5),
    stricter: Ord::max,
    meaning: "How long an eviction waits for the replacement. It also ends with the node's allowance, which `hasty-drain` sets.",
};

pub const SCHEDULE_WITHIN: Setting<Duration> = Setting {
    name: "scheduleWithin",
    default: Duration::seconds(15),
    stricter: Ord::max,
    meaning: "How long it waits for a replacement that the API server refuses, or for which the scheduler finds no node.",
};

pub const UNDO_AFTER: Setting<Duration> = Setting {
    name: "undoAfter",
    default: Duration::minutes(1),
    stricter: Ord::max,
    meaning: "The pod goes back to its ReplicaSet when nobody has asked to evict it for this long. A later request resumes the hold.",
};

pub const EVEN_IF_MAX_UNAVAILABLE_ZERO: Setting<bool> = Setting {
    name: "evenIfMaxUnavailableZero",
    default: false,
    stricter: Ord::min,
    meaning: "Also start a replacement under a budget with `maxUnavailable: 0`, which then lets the eviction pass.",
};

pub static RULE: Rule = Rule {
    summary: "An eviction takes a workload's last Ready pod, or a budget would hold it for ever.",
    documentation: "\
Kubernetes replaces an evicted pod only after it is told to stop, so a lone replica is down at every drain. A budget that
requires every pod prevents that, but then the drain never finishes.

The fix starts the replacement first, and needs the chart's `drains.enabled`. Keelhold makes the Deployment the pod's
controlling owner, so that the ReplicaSet starts another pod, and answers the eviction with 429 until that one is
available. No spec changes. It applies where the node is being drained, two pods may run, and another node can take one.
Any other eviction passes at once, with a warning if it leaves a gap. `deny` does the same as `fix`.",
    what_to_do: "Let Keelhold [start the replacement first](drains.md).",
    example: Example {
        bad: &[example::ELECTING_CONTROLLER],
        good: r#"
spec:
  replicas: 2
"#,
    },
    settings: &[
        &EXPIRES_AFTER,
        &SCHEDULE_WITHIN,
        &UNDO_AFTER,
        &EVEN_IF_MAX_UNAVAILABLE_ZERO,
    ],
    check: Check::Eviction,
};

/// Why a replacement must not run beside the pod that it replaces.
pub fn overlap_obstacle(subject: &Subject) -> Option<String> {
    if subject.workload.kind != Kind::Deployment || subject.workload.stand_in.is_some() {
        return Some("only a Deployment can run a replacement beside its pod".into());
    }
    match subject.second_pod() {
        SecondPod::Harmful(why) => return Some(why),
        SecondPod::NeedsElection(containers) => {
            return Some(format!(
                "leader election is off in {containers}, so two pods would act at once"
            ));
        }
        SecondPod::CannotElect => {
            return Some("it cannot elect a leader, so two pods would act at once".into());
        }
        SecondPod::Safe | SecondPod::OnlyBriefly | SecondPod::Unknown => {}
    }
    if !subject.surges() {
        return Some("its strategy allows no extra pod".into());
    }
    None
}
