//! When a detached pod goes back to its ReplicaSet, which then removes whichever pod is spare.
//!
//! All that this needs is on the pod and its [`Marker`], so any replica can take over at any point.

use super::detachment::{Hold, Marker, PodChange};
use super::gap::node_of;
use super::{RULE, replaces_first, workload_of};
use crate::engine::judge::Judge;
use crate::engine::{Context, Identity};
use crate::model::{Duration, Owner, Pod, Workload};
use crate::rules::eviction_gap;
use crate::store::{Fact, View};
use std::sync::Arc;

/// Up to 10 s in the queue and 15 s for the marker; the API server gives up on the pod's patch after 34 s.
const LONGEST_DETACHMENT: Duration = Duration::minutes(1);
/// An eviction that was just allowed counts on the replacement, which the ReplicaSet might remove.
const EVICTION_IN_FLIGHT: Duration = Duration::seconds(4);

#[derive(Debug)]
pub enum DetachedFate {
    Waiting,
    /// The pod is gone or bears no trace of the detachment, so its marker can go.
    Settled,
    /// The pod was handed back earlier, and its drain is over.
    Forget(PodChange),
    Reattach {
        change: PodChange,
        workload: Option<Arc<Identity>>,
        message: String,
    },
}

/// Why a pod goes back.
enum Ending {
    /// The drainer is silent, and may come back.
    Lapsed {
        hold: Hold,
        why: String,
    },
    Over(String),
}

pub fn detached_fate(context: Context, marker: &Marker) -> DetachedFate {
    let view = context.view;
    let pod = match marked_pod(view, marker) {
        Fact::Known(pod) if pod.meta.uid == marker.uid && !pod.meta.is_terminating() => pod,
        Fact::Known(_) | Fact::Absent => return DetachedFate::Settled,
        Fact::Unknown => return DetachedFate::Waiting,
    };
    let Some(change) = marker.reattach(&pod.meta) else {
        let may_yet_be_detached = pod.meta.resource_version == marker.resource_version
            && view.now < LONGEST_DETACHMENT.after(marker.written);
        return if may_yet_be_detached {
            DetachedFate::Waiting
        } else {
            DetachedFate::Settled
        };
    };
    let (workload, unknown) = view.noting_unknown(|| workload_of(view, &pod.meta));
    let ending = match (Hold::on_record(&pod.meta), workload) {
        _ if unknown.is_some() => None,
        (Some(hold), Some(workload)) => how_hold_ends(context, workload, pod, hold),
        _ => Some(Ending::Over("its hold or its Deployment is gone".into())),
    };
    let is_back = pod.meta.controller().is_some_and(Owner::is_replica_set);
    let (change, why) = match ending {
        None => return DetachedFate::Waiting,
        Some(Ending::Lapsed { .. }) if is_back => return DetachedFate::Waiting,
        Some(Ending::Over(_)) if is_back => return DetachedFate::Forget(change),
        Some(Ending::Lapsed { hold, why }) => (change.keeping(hold), why),
        Some(Ending::Over(why)) => (change, why),
    };
    DetachedFate::Reattach {
        change,
        workload: workload.map(|workload| context.judge_of(workload).object),
        message: format!(
            "[{RULE}] pod {} is back with its ReplicaSet, because {why}.",
            marker.pod
        ),
    }
}

/// The cache may be behind, so it is believed only where it shows the hold. The write that follows
/// applies only to the version that was read.
pub(super) fn marked_pod<'a>(view: &View<'a>, marker: &Marker) -> Fact<&'a Pod> {
    match view.cached_pod(&marker.namespace, &marker.pod) {
        Some(pod) if Hold::on_record(&pod.meta).is_some() => Fact::Known(pod),
        _ => view.fresh_pod(&marker.namespace, &marker.pod),
    }
}

fn how_hold_ends<'a>(
    context: Context<'a>,
    workload: &'a Workload,
    pod: &Pod,
    hold: Hold,
) -> Option<Ending> {
    let view = context.view;
    if workload.desired() == 0 {
        return Some(Ending::Over("the Deployment was scaled to zero".into()));
    }
    let subject = context.subject(workload);
    let (terms, unknown) = view.noting_unknown(|| {
        subject.doubt_role();
        replaces_first(context, workload)
    });
    let is_in_doubt = unknown.is_some() || context.options.lacks_policies;
    // Keelhold cannot judge the drainer's requests either, and so does not note them.
    if is_in_doubt && view.now < hold.until {
        return None;
    }
    if let Some(why) = eviction_gap::overlap_obstacle(&subject) {
        return Some(Ending::Over(why));
    }
    if view.now < EVICTION_IN_FLIGHT.after(hold.asked) {
        return None;
    }
    if terms.is_none() && !is_in_doubt {
        let why = "Keelhold no longer holds this Deployment's evictions";
        return Some(Ending::Over(why.into()));
    }
    if let Some(node) = node_of(view, pod).filter(|node| !node.is_closed_to(pod)) {
        return Some(Ending::Over(format!("node {} is open again", node.name)));
    }
    let settings = Judge::of_workload(context, &subject).config(RULE).settings;
    let undo_after = settings.get(&eviction_gap::UNDO_AFTER);
    let why = match view.now < hold.until {
        true => format!("nobody has asked to evict it for {undo_after}"),
        false => "its hold has expired".into(),
    };
    hold.has_lapsed(view.now, undo_after)
        .then_some(Ending::Lapsed { hold, why })
}
