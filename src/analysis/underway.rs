//! Whether a rollout is under way, from a workload's status, its revisions and what is remembered of it.

use crate::model::{Activity, Duration, Kind, Progress, Strategy, Workload};
use crate::store::View;
use jiff::Timestamp;

pub struct Underway {
    /// When it last made progress, if that is known.
    pub progressed: Option<Timestamp>,
    pub was_down_before: bool,
}

pub fn underway(workload: &Workload, view: &View) -> Option<Underway> {
    let record = view.history.rollout(workload);
    let is_rolling = match workload.activity() {
        _ if workload.desired() == 0 || workload.status.observed_generation == 0 => false,
        Activity::Replacing => true,
        _ if record.is_some() => true,
        Activity::AtRest => false,
        Activity::Unclear => view
            .revisions(workload)
            .is_some_and(|revisions| revisions.first().is_some_and(|newest| !newest.is_current)),
    };
    if !is_rolling {
        return None;
    }
    let status = &workload.status;
    // A finished rollout's condition stays as it is until the next one has made a ReplicaSet.
    let reported = match workload.activity() {
        _ if !workload.is_observed() => None,
        Activity::Replacing if status.progress != Progress::Complete => status.progressed_at,
        _ => status.unavailable_since,
    };
    let available_before = record.and_then(|record| record.available_before);
    let progressed = match (record, reported) {
        (Some(record), _) if available_before.is_some() => reported.max(Some(record.progressed)),
        (record, reported) => reported.or(record.map(|record| record.progressed)),
    };
    Some(Underway {
        progressed,
        was_down_before: available_before
            .map_or_else(|| seems_down_before(workload), |before| before == 0),
    })
}

/// Without a record, only a Recreate rollout that began with its outage explains why no pod is available.
fn seems_down_before(workload: &Workload) -> bool {
    let status = &workload.status;
    if status.available > 0 {
        return false;
    }
    let is_outage_expected = workload.kind == Kind::Deployment
        && (workload.strategy == Strategy::Recreate || !workload.has_old_pods())
        && workload.is_observed();
    let shutdown = Duration::seconds(workload.pod.termination_grace_seconds.saturating_add(60));
    let began_with_rollout = status.unavailable_since.is_some_and(|since| {
        let was_up_once = workload
            .meta
            .creation_timestamp
            .is_none_or(|created| since > Duration::seconds(1).after(created));
        was_up_once
            && status
                .progressed_at
                .is_none_or(|progressed| progressed <= shutdown.after(since))
    });
    !(is_outage_expected && began_with_rollout)
}
