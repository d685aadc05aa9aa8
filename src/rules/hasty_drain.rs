use super::{Check, Example, Rule, Setting, example};
use crate::model::{Amount, Duration, Kind, Workload};

pub const EXPIRES_AFTER: Setting<Duration> = Setting {
    name: "expiresAfter",
    default: Duration::minutes(10),
    stricter: Ord::max,
    meaning: "The allowance that all holds on a node share, from the start of its drain. It is cut to what the upgrader bears, and to 225s for an unknown one.",
};

pub const OUTLAST_UPGRADER: Setting<bool> = Setting {
    name: "outlastUpgrader",
    default: false,
    stricter: Ord::max,
    meaning: "Hold for all of `expiresAfter`, even if the upgrader then fails, or forces the pods out.",
};

pub static RULE: Rule = Rule {
    summary: "A drain takes pods faster than their replacements come back.",
    documentation: "\
No node upgrader waits for the pods that it has moved. So replicas that are slow to start all go down together, and a
broken node image takes one node after another.

The fix paces the upgrader, and needs the chart's `drains.enabled`. An eviction is answered 429 while it would have more of
a workload's pods away than its `maxUnavailable`, which counts as at least one. A node's first eviction also waits until
the controllers that were moved are back, and the DaemonSet pods on new or reopened nodes are Ready. Keelhold does not wait
for a pod that was unready before, is a Job's, has no room, or is protected by a budget or an operator. `deny` does the
same as `fix`.",
    what_to_do: "Let Keelhold [pace the upgrader](pacing.md).",
    example: Example {
        bad: &[example::REPLICATED_OPERATOR],
        good: r#"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: operator}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: operator}}
"#,
    },
    settings: &[&EXPIRES_AFTER, &OUTLAST_UPGRADER],
    check: Check::Eviction,
};

/// How many of a workload's pods an upgrade may have away at once.
pub fn most_away(workload: &Workload) -> i64 {
    let desired = workload.desired();
    let unavailable = match workload.rolling_limits(desired) {
        Some((_, unavailable)) => unavailable,
        // Recreate states no limit, so it gets a rolling update's default.
        None if workload.kind == Kind::Deployment => Amount::Percent(25).rounded_down(desired),
        None => 1,
    };
    unavailable.max(1)
}
