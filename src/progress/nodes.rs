//! What has happened to each node since the watch began.

use super::pools::{Pools, closing_taint};
use super::seen::{Seen, SeenPod};
use crate::model::{Name, Node};
use crate::policy::PolicySet;
use jiff::Timestamp;
use std::collections::{BTreeMap, HashMap, HashSet};

/// One time for which a node is closed to new pods.
pub struct Closure {
    pub since: Timestamp,
    /// False if it was closed before the watch began, and does not say when.
    pub is_dated: bool,
    /// The UIDs of the pods that it had then.
    pub pods: HashSet<Name>,
    /// When the first of them was told to end, or its eviction was asked for.
    pub first_eviction: Option<Timestamp>,
    /// When it was first seen to be its turn.
    pub turn_came: Option<Timestamp>,
    /// When each was last seen to be held, by UID.
    pub last_held: HashMap<Name, Timestamp>,
    /// It was seen to be closed or drained, and not only found closed.
    pub is_part_of_upgrade: bool,
}

#[derive(Default)]
pub struct NodeHistory {
    pub closure: Option<Closure>,
    /// The pods that it had when it was last closed, while it is not known that they have all left.
    pub pods_before_reopening: Option<HashSet<Name>>,
    pub is_done: bool,
    pub is_gone: bool,
    incarnation: [Name; 3],
}

#[derive(Default)]
pub struct Nodes {
    pub histories: BTreeMap<Name, NodeHistory>,
    /// The last time that a node was closed or reopened, joined or left, or lost a pod to its drain.
    pub last_step: Timestamp,
}

/// The UIDs of a node's pods that are no younger than this time.
fn pods_since(seen: &Seen, node: &str, time: Timestamp) -> HashSet<Name> {
    let metas = seen.pods.on_node(node).map(|pod| &pod.pod.meta);
    let older = metas.filter(|meta| meta.creation_timestamp <= Some(time));
    older.map(|meta| meta.uid.clone()).collect()
}

impl Closure {
    fn begin(node: &Node, seen: &Seen, policies: &PolicySet, moment: Moment) -> Self {
        let status = seen.nodes.get(&node.name);
        let stated = status.and_then(|status| match closing_taint(node, policies) {
            _ if node.is_cordoned => status.cordoned,
            taint => Some(status.tainted.iter().find(|one| Some(&*one.0) == taint)?.1),
        });
        let since = stated.unwrap_or(moment.now).min(moment.now);
        // A node that was found closed may have been given pods since.
        let latest_pod = if moment.is_start {
            since
        } else {
            Timestamp::MAX
        };
        let mut closure = Self {
            since,
            is_dated: stated.is_some() || !moment.is_start,
            pods: pods_since(seen, &node.name, latest_pod),
            first_eviction: None,
            turn_came: None,
            last_held: HashMap::new(),
            is_part_of_upgrade: !moment.is_start,
        };
        for (deleted, _) in seen.pods.on_node(&node.name).filter_map(|pod| pod.deletion) {
            closure.note_eviction(deleted.max(closure.since).min(moment.now));
        }
        closure
    }

    fn note_eviction(&mut self, time: Timestamp) {
        self.first_eviction = Some(self.first_eviction.map_or(time, |first| first.min(time)));
    }
}

#[derive(Clone, Copy)]
pub struct Moment {
    pub now: Timestamp,
    /// The watch is beginning, so what it sees did not just happen.
    pub is_start: bool,
}

impl Nodes {
    /// `None` is a node that is gone.
    pub fn see_node(
        &mut self,
        name: &Name,
        node: Option<&Node>,
        (seen, policies): (&Seen, &PolicySet),
        moment: Moment,
    ) {
        let Some((node, status)) = node.zip(seen.nodes.get(name)) else {
            if let Some(history) = self.histories.get_mut(name) {
                (history.is_gone, history.is_done, history.closure) = (true, true, None);
                self.last_step = moment.now;
            }
            return;
        };
        let history = self.histories.entry(name.clone()).or_default();
        let before = std::mem::replace(&mut history.incarnation, status.incarnation.clone());
        let is_renewed = before != status.incarnation && !moment.is_start;
        history.is_done |= is_renewed;
        history.is_gone = false;
        let is_closed = node.is_cordoned || closing_taint(node, policies).is_some();
        let has_turned = is_closed != history.closure.is_some();
        if has_turned {
            let closure = is_closed.then(|| Closure::begin(node, seen, policies, moment));
            let ended = std::mem::replace(&mut history.closure, closure);
            history.pods_before_reopening = ended.map(|closure| closure.pods);
        }
        if has_turned || is_renewed {
            self.last_step = moment.now;
        }
    }

    /// Notes a pod that has just been told to end.
    pub fn see_removal(&mut self, pod: &SeenPod, now: Timestamp) {
        let history = self.histories.get_mut(&pod.pod.node);
        if let Some(closure) = history.and_then(|history| history.closure.as_mut())
            && closure.pods.contains(&pod.pod.meta.uid)
        {
            closure.note_eviction(now);
            closure.is_part_of_upgrade = true;
            self.last_step = now;
        }
    }

    /// A node that is ahead of others in its pool was upgraded before the watch began.
    pub fn note_versions(&mut self, pools: &Pools, seen: &Seen) {
        for (name, history) in &mut self.histories {
            history.is_done |= pools.is_current(name, seen) == Some(true);
        }
    }

    /// Keelhold sees the first request for an eviction, even if that is refused. And it remembers, for half an hour,
    /// the drains that ended before the watch began.
    pub fn note_recorded_drains(&mut self, seen: &Seen) {
        for drain in seen.drains() {
            let Some(history) = self.histories.get_mut(&drain.node) else {
                continue;
            };
            match &mut history.closure {
                Some(closure) if drain.ended.is_none() => {
                    closure.note_eviction(drain.started.max(closure.since))
                }
                None if drain.ended.is_some()
                    && !history.is_done
                    && history.pods_before_reopening.is_none() =>
                {
                    history.pods_before_reopening =
                        Some(pods_since(seen, &drain.node, drain.started));
                }
                _ => {}
            }
        }
    }

    pub fn is_closed(&self, node: &str) -> bool {
        let history = self.histories.get(node);
        history.is_some_and(|history| history.closure.is_some())
    }
}
