//! Whether a workload can spare one more pod, and which of its pods that is.
//!
//! An eviction that has just been allowed shows nowhere yet. So each sibling on a node that is being drained is a
//! *rival*, which may be going at this moment. If the workload can spare them all, the eviction passes, and nothing is
//! written. If not, the pods take turns, by compare-and-swap of a Lease.
//!
//! An eviction on an earlier drain's node may have passed without a turn, before this drain was on record. So its pods
//! count as going until such a request would have timed out.

use super::Pacing;
use super::replicated::{Baseline, Pods, is_to_leave};
use super::trouble::{Trouble, what_is_coming};
use crate::engine::RecordWrite;
use crate::engine::eviction::drain::is_underway;
use crate::engine::record::LONGEST_REQUEST;
use crate::model::{CustomObject, Name, Pod, stable_hash};
use crate::rules::hasty_drain;
use crate::store::Fact;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use std::collections::BTreeMap;

/// The annotation that holds [`Turns`].
const TURNS: &str = "keelhold.dev/turns";
/// Beyond this many, the rivals are not looked up. A workload of that size has no last pod to lose to a stale cache.
const MOST_CONFIRMED: usize = 8;

/// When each pod's eviction was allowed, by its UID.
type Turns = BTreeMap<Name, Timestamp>;

pub(super) enum Turn {
    /// It needs none.
    Free,
    /// It has one, if this write succeeds.
    Taken(Box<RecordWrite>),
    NotYet(Trouble),
}

pub(super) fn ask(pacing: &Pacing) -> Turn {
    let Pacing {
        replicated, drain, ..
    } = pacing;
    let view = pacing.context.view;
    if !pacing.pod.is_ready || !replicated.takes_turns(view) {
        return Turn::Free;
    }
    let drains = drain.others.iter().copied().chain([&*drain.record]);
    let Some(before) = Baseline::in_drains(drains, &replicated.key) else {
        return Turn::Free;
    };
    let pods = replicated.pods(view);
    let is_evicted = |pod: &&Pod| pod.meta.name == pacing.pod.meta.name;
    // A pod that is not available yet is among those that are away.
    let own = i64::from(pods.available.iter().any(is_evicted));
    let away = replicated.away(&pods, before, drain.record.started, view.now);
    let queue = Queue {
        pacing,
        spare: hasty_drain::most_away(&replicated.workload) - away - own,
        away,
        pods: &pods,
    };
    let siblings = pods
        .available
        .iter()
        .copied()
        .filter(|pod| !is_evicted(pod));
    let rivals: Vec<&Pod> = siblings.filter(|pod| queue.is_rival(pod)).collect();
    if queue.spare < 0 {
        queue.not_yet(0)
    } else if rivals.len() as i64 <= queue.spare {
        Turn::Free
    } else {
        view.if_answered(|| queue.contend(&rivals))
    }
}

struct Queue<'a> {
    pacing: &'a Pacing<'a>,
    pods: &'a Pods<'a>,
    away: i64,
    /// How many more pods may go, besides the evicted one.
    spare: i64,
}

impl Queue<'_> {
    fn is_rival(&self, sibling: &Pod) -> bool {
        let (drain, view) = (self.pacing.drain, self.pacing.context.view);
        let mut others = drain.others.iter();
        let cached_node = view.last_seen().node(&sibling.node);
        sibling.node == drain.node.name
            // The cache may still show a pod that has long gone.
            || others.any(|other| is_to_leave(sibling, other))
            || (!drain.is_stored && cached_node.is_some_and(|node| node.is_closed_to(sibling)))
    }

    fn contend(&self, rivals: &[&Pod]) -> Turn {
        let Pacing {
            replicated,
            drain,
            pod,
            ..
        } = self.pacing;
        let view = self.pacing.context.view;
        if !drain.is_stored {
            return self.undecided("Keelhold has yet to record this drain");
        }
        let name = format!("keelhold-turns-{:016x}", stable_hash(&[&replicated.key]));
        let lease = view.turns(&name);
        let mut turns = lease.known().map(stored_turns).unwrap_or_default();
        turns.retain(|_, allowed| view.now < LONGEST_REQUEST.after(*allowed));
        let is_going = |rival: &&&Pod| {
            turns.contains_key(&rival.meta.uid)
                || self.may_go_without_turn(rival)
                || (rivals.len() <= MOST_CONFIRMED && self.has_gone(rival))
        };
        let going = rivals.iter().filter(is_going).count() as i64;
        if going > self.spare {
            return self.not_yet(going);
        }
        if matches!(lease, Fact::Unknown) {
            return self.undecided("Keelhold cannot read whose turn it is");
        }
        turns.insert(pod.meta.uid.clone(), view.now);
        Turn::Taken(Box::new(RecordWrite {
            lease: name,
            purpose: "turns",
            annotation: TURNS,
            state: serde_json::json!(turns).to_string(),
            resource_version: lease
                .known()
                .map(|lease| lease.meta.resource_version.clone()),
            owner: Some(OwnerReference {
                api_version: "coordination.k8s.io/v1".into(),
                kind: "Lease".into(),
                name: drain.record.lease_name(),
                uid: drain.record.uid.to_string(),
                ..OwnerReference::default()
            }),
            denial_if_unwritten: None,
        }))
    }

    fn may_go_without_turn(&self, rival: &Pod) -> bool {
        let (drain, now) = (self.pacing.drain, self.pacing.context.view.now);
        let mut earlier = drain.earlier_drains();
        // Pods on one node always see each other as rivals.
        rival.node != drain.node.name
            && now < LONGEST_REQUEST.after(drain.record.started)
            && earlier.any(|other| other.node == rival.node && is_underway(other, now))
    }

    /// Whether the cache is behind. A pod that another drain has reached is not counted on without an answer.
    fn has_gone(&self, rival: &Pod) -> bool {
        let view = self.pacing.context.view;
        match view.fresh_pod(&rival.meta.namespace, &rival.meta.name) {
            Fact::Known(fresh) => {
                fresh.meta.uid != rival.meta.uid || fresh.meta.is_terminating() || !fresh.is_ready
            }
            Fact::Absent => true,
            Fact::Unknown => rival.node != self.pacing.pod.node,
        }
    }

    fn not_yet(&self, going: i64) -> Turn {
        let workload = &self.pacing.replicated.workload;
        let message = format!(
            "the upgrade has {} of its {} pods away{}, and its rollout allows {} at once",
            self.away + going,
            workload.desired(),
            what_is_coming(self.pods),
            hasty_drain::most_away(workload)
        );
        Turn::NotYet(Trouble::awaiting(message, &self.pods.coming))
    }

    fn undecided(&self, why: &str) -> Turn {
        let message = format!("more of its pods are being drained than may go at once, and {why}");
        Turn::NotYet(Trouble::awaiting(message, &[]))
    }
}

fn stored_turns(lease: &CustomObject) -> Turns {
    let text = lease.meta.annotations.get(TURNS).unwrap_or_default();
    serde_json::from_str(text).unwrap_or_default()
}
