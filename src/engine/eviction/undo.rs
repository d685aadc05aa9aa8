//! When a detached pod goes back to its ReplicaSet, which then removes whichever pod is spare.
//!
//! All that this needs is on the pod and its [`Marker`], so any replica can take over at any point.

use super::detachment::{Hold, Marker, PodChange};
use super::gap::{is_being_drained, live_node};
use super::{LivePod, RULE, replaces_first};
use crate::engine::judge::Judge;
use crate::engine::{Context, Identity};
use crate::model::{Duration, Workload};
use crate::rules::eviction_gap;
use crate::store::Fact;
use std::sync::Arc;

/// The API server gives up on a write after 34 s.
const LONGEST_REQUEST: Duration = Duration::seconds(40);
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
    let object = match view.object(LivePod::reference(&marker.namespace, &marker.pod)) {
        Fact::Known(pod) if pod.meta.uid == marker.uid && !pod.meta.is_terminating() => pod,
        Fact::Known(_) | Fact::Absent => return DetachedFate::Settled,
        Fact::Unknown => return DetachedFate::Waiting,
    };
    let Some(change) = marker.reattach(object) else {
        let may_yet_be_detached = object.meta.resource_version == marker.resource_version
            && view.now < LONGEST_REQUEST.after(marker.written);
        return if may_yet_be_detached {
            DetachedFate::Waiting
        } else {
            DetachedFate::Settled
        };
    };
    let (workload, unknown) = view.noting_unknown(|| context.workload_of_pod(&object.meta));
    let why = match (Hold::of(&object.meta), workload, LivePod::parse(object)) {
        _ if unknown.is_some() => None,
        (Some(hold), Some(workload), Some(pod)) => why_hold_ends(context, workload, &pod, &hold),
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

fn why_hold_ends<'a>(
    context: Context<'a>,
    workload: &'a Workload,
    pod: &LivePod,
    hold: &Hold,
) -> Option<String> {
    let view = context.view;
    let subject = context.subject(workload);
    if workload.desired() == 0 {
        return Some("the Deployment was scaled to zero".into());
    }
    if let Some(why) = eviction_gap::overlap_obstacle(&subject) {
        return Some(why);
    }
    if view.now < EVICTION_IN_FLIGHT.after(hold.asked) {
        return None;
    }
    let (terms, unknown) = view.noting_unknown(|| replaces_first(context, workload));
    if terms.is_none() && unknown.is_none() {
        return Some("Keelhold no longer holds this Deployment's evictions".into());
    }
    let settings = Judge::of_workload(context, &subject).config(RULE).settings;
    let undo_after = settings.get(&eviction_gap::UNDO_AFTER);
    if view.now >= undo_after.after(hold.asked) {
        return Some(format!("nobody has asked to evict it for {undo_after}"));
    }
    let node = live_node(view, &pod.summary.node)?;
    if is_being_drained(&node, &pod.spec) {
        return None;
    }
    Some(format!("node {} is open again", node.name))
}
