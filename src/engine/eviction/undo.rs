//! When a detached pod goes back to its ReplicaSet, which then removes whichever pod is spare.
//!
//! All that this needs is on the pod and its [`Marker`], so any replica can take over at any point.

use super::detachment::{Hold, Marker, PodChange};
use super::gap::node_of;
use super::{RULE, replaces_first};
use crate::engine::judge::Judge;
use crate::engine::{Context, Identity};
use crate::model::{Duration, Pod, Workload};
use crate::rules::eviction_gap;
use crate::store::{Fact, View};
use std::sync::Arc;

/// Writing the marker takes up to 15 s, and the API server gives up on the pod's patch after 34 s.
const LONGEST_DETACHMENT: Duration = Duration::minutes(1);
/// An eviction that was just allowed counts on the replacement, which the ReplicaSet might remove.
const EVICTION_IN_FLIGHT: Duration = Duration::seconds(4);

#[derive(Debug)]
pub enum DetachedFate {
    Waiting,
    /// The pod is gone or is not detached, so its marker can go.
    Settled,
    Reattach {
        change: PodChange,
        workload: Option<Arc<Identity>>,
        message: String,
    },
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
    let (workload, unknown) = view.noting_unknown(|| context.workload_of_pod(&pod.meta));
    let why = match (Hold::of(&pod.meta), workload) {
        _ if unknown.is_some() => None,
        (Some(hold), Some(workload)) => why_hold_ends(context, workload, pod, &hold),
        _ => Some("its hold or its Deployment is gone".into()),
    };
    let Some(why) = why else {
        return DetachedFate::Waiting;
    };
    let identity = |workload| Judge::of_workload(context, &context.subject(workload)).object;
    DetachedFate::Reattach {
        change,
        workload: workload.map(identity),
        message: format!(
            "[{RULE}] pod {} is back with its ReplicaSet, because {why}.",
            marker.pod
        ),
    }
}

/// The cache may be behind, so it is believed only where it shows the hold. The write that follows
/// applies only to the version that was read.
fn marked_pod<'a>(view: &View<'a>, marker: &Marker) -> Fact<&'a Pod> {
    match view.inventory.pod(&marker.namespace, &marker.pod) {
        Some(pod) if view.inventory.knows_pods && Hold::of(&pod.meta).is_some() => Fact::Known(pod),
        _ => view.fresh_pod(&marker.namespace, &marker.pod),
    }
}

fn why_hold_ends<'a>(
    context: Context<'a>,
    workload: &'a Workload,
    pod: &Pod,
    hold: &Hold,
) -> Option<String> {
    let view = context.view;
    if workload.desired() == 0 {
        return Some("the Deployment was scaled to zero".into());
    }
    let ((subject, terms), unknown) =
        view.noting_unknown(|| (context.subject(workload), replaces_first(context, workload)));
    // Keelhold cannot judge the drainer's requests either, and so does not note them.
    if (unknown.is_some() || context.options.lacks_policies) && view.now < hold.until {
        return None;
    }
    if let Some(why) = eviction_gap::overlap_obstacle(&subject) {
        return Some(why);
    }
    if view.now < EVICTION_IN_FLIGHT.after(hold.asked) {
        return None;
    }
    if terms.is_none() {
        return Some("Keelhold no longer holds this Deployment's evictions".into());
    }
    let settings = Judge::of_workload(context, &subject).config(RULE).settings;
    let undo_after = settings.get(&eviction_gap::UNDO_AFTER);
    if view.now >= undo_after.after(hold.asked) {
        return Some(format!("nobody has asked to evict it for {undo_after}"));
    }
    let node = node_of(view, pod)?;
    (!node.is_closed_to(pod)).then(|| format!("node {} is open again", node.name))
}
