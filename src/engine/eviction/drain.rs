//! The record of a node's drain: when it started, and what it moves.
//!
//! The first eviction on a closed node writes it, before any pod goes. So the later ones can tell which pods the
//! upgrade has taken from those that were missing anyway, with no write of their own. The leader trims the record as
//! workloads come back, and deletes it when no later drain needs it.

use super::allowance::{Allowance, Draining};
use super::gap::node_of;
use super::pacing::{self, Replicated, Trouble};
use crate::engine::judge::Judge;
use crate::engine::{Context, Effect, Request};
use crate::kubernetes::PodOwner;
use crate::model::{Drain, Duration, Kind, Moving, Name, Node, Pod};
use crate::store::{Fact, Lookup, View};
use jiff::Timestamp;
use std::borrow::Cow;
use std::collections::BTreeSet;

/// A request after this long a silence belongs to a new drain. OpenShift pauses for half as long.
const LONGEST_SILENCE: Duration = Duration::minutes(10);
/// A drainer that keeps asking costs a write only this often.
const ASKED_PRECISION: Duration = Duration::minutes(1);
/// A drain that starts this long after another node's is no part of the same upgrade.
pub(super) const SAME_UPGRADE_WITHIN: Duration = Duration::minutes(30);
/// Of the nodes that have reopened, and of those that have joined, only the latest are looked at. They show a broken
/// image as well as all would, and the work then does not grow with the upgrade.
pub(super) const MOST_FRESH_NODES: usize = 10;

/// The drain that an eviction is part of.
pub(super) struct NodeDrain<'a> {
    pub node: &'a Node,
    user: &'a str,
    pub record: Cow<'a, Drain>,
    /// False while the record has yet to be written as it is here.
    pub is_stored: bool,
    /// The other drains in the same upgrade.
    pub others: Vec<&'a Drain>,
    /// What keeps the node from losing its first pod.
    pub trouble: Option<Trouble>,
}

impl<'a> NodeDrain<'a> {
    /// `None` unless the pod's node is closed to it.
    pub fn of(context: Context<'a>, request: &Request<'a>, pod: &'a Pod) -> Option<Self> {
        let (view, user) = (context.view, request.envelope.user);
        let node = view.if_answered(|| node_of(view, pod));
        let node = node.or_else(|| view.last_seen().node(&pod.node).map(|node| &**node));
        let node = node.filter(|node| node.is_closed_to(pod))?;
        let is_own = |drain: &&Drain| is_of(drain, node, pod);
        let (own, mut others): (Vec<&Drain>, Vec<&Drain>) =
            records(view, request, is_own).into_iter().partition(is_own);
        if view.awaits(&Lookup::Drains) {
            // Beginning a record is costly, and there may be one already.
            return None;
        }
        let record = match own.first().copied() {
            Some(stored) if continues(stored, view.now) => Cow::Borrowed(stored),
            earlier => Cow::Owned(begin(context, user, pod, node, earlier)),
        };
        others.retain(|other| bears_on(other, record.started, view));
        let mut drain = Self {
            node,
            user,
            is_stored: matches!(record, Cow::Borrowed(_)),
            record,
            others,
            trouble: None,
        };
        if !drain.record.is_cleared {
            drain.trouble = pacing::trouble_before(context, &drain);
        }
        Some(drain)
    }

    pub fn draining(&self) -> Draining<'a> {
        Draining {
            node: self.node,
            user: self.user,
            started: self.record.started,
        }
    }

    pub fn earlier_drains(&self) -> impl Iterator<Item = &'a Drain> {
        let others = self.others.iter().copied();
        others.filter(|other| self.is_new() || other.started_before(&self.record))
    }

    fn is_new(&self) -> bool {
        !self.is_stored && self.record.first_version.is_none()
    }

    /// Records the pods that a workload has gained since the drain started, before one of them goes.
    pub fn including(mut self, context: Context, judge: &Judge, replicated: &Replicated) -> Self {
        let recorded = self.record.workloads.get(&replicated.key);
        if recorded.is_some_and(|then| then.available >= replicated.workload.desired()) {
            return self;
        }
        let has_gained = |now: &Moving| recorded.is_none_or(|then| now.available > then.available);
        let Some(moving) = replicated.to_be_moved(context, judge).filter(has_gained) else {
            return self;
        };
        if self.is_stored {
            (self.record, self.is_stored) = (Cow::Owned(self.record.amended()), false);
        }
        let workloads = &mut self.record.to_mut().workloads;
        workloads.insert(replicated.key.clone(), moving);
        self
    }

    /// What this request has to write of the drain.
    pub fn effect(&self, now: Timestamp) -> Option<Effect> {
        let stored = &*self.record;
        let is_cleared = self.trouble.is_none();
        let current = |record| {
            Box::new(Drain {
                asked: now,
                is_cleared,
                ..record
            })
        };
        if !self.is_stored {
            return Some(Effect::RecordDrain(current(stored.clone())));
        }
        let is_due = is_cleared != stored.is_cleared || now >= ASKED_PRECISION.after(stored.asked);
        is_due.then(|| Effect::RenewDrain(current(stored.amended())))
    }
}

/// The node of an evicted pod, if the cache shows it closed and has no record of its drain.
pub(super) fn unrecorded_node<'a>(view: &View<'a>, pod: &Pod) -> Option<&'a Name> {
    let inventory = view.last_seen();
    let node = inventory.node(&pod.node)?;
    let is_current = |drain: &Drain| is_of(drain, node, pod) && continues(drain, view.now);
    (node.is_closed_to(pod) && !inventory.drains().any(is_current)).then_some(&node.name)
}

/// Whether a pod was made since another node's drain in this upgrade started.
pub(super) fn has_arrived_in_upgrade(view: &View, pod: &Pod) -> bool {
    let mut drains = view.last_seen().drains();
    drains.any(|drain| {
        drain.node != pod.node
            && pacing::is_made_since(pod, drain.started)
            && bears_on(drain, view.now, view)
    })
}

fn is_of(drain: &Drain, node: &Node, evicted: &Pod) -> bool {
    drain.node == node.name && drain.taint.as_ref() == node.closing_taint(evicted)
}

/// A cache that shows this node's drain also shows each that started before it. A dry run races with none.
fn records<'a>(
    view: &View<'a>,
    request: &Request,
    is_own: impl Fn(&&Drain) -> bool,
) -> Vec<&'a Drain> {
    let inventory = view.last_seen();
    let cached: Vec<&Drain> = inventory.drains().collect();
    let is_current = |drain: &&Drain| is_own(drain) && continues(drain, view.now);
    if inventory.knows_pods && (request.is_dry_run() || cached.iter().any(is_current)) {
        return cached;
    }
    match view.if_answered(|| view.fresh_drains()) {
        Some(fresh) => fresh.iter().collect(),
        None => cached,
    }
}

/// Whether a request on its node is part of this drain. The allowance starts afresh only once while the node stays
/// closed, or a drainer that asks rarely would never finish.
fn continues(drain: &Drain, now: Timestamp) -> bool {
    drain.ended.is_none() && (drain.is_retry || is_underway(drain, now))
}

pub(super) fn is_underway(drain: &Drain, now: Timestamp) -> bool {
    drain.ended.is_none() && now < LONGEST_SILENCE.after(drain.asked)
}

/// Whether what a drain moved matters to one that started at this time.
fn bears_on(drain: &Drain, started: Timestamp, view: &View) -> bool {
    let node = || view.last_seen().node(&drain.node);
    let last_active = match drain.ended {
        Some(ended) => ended,
        None if node().is_some_and(|node| drain.still_closes(node)) => drain.asked,
        // The leader has yet to note its end.
        None => view.now,
    };
    started < SAME_UPGRADE_WITHIN.after(last_active)
}

/// `earlier` is the record of the node's last drain.
fn begin<'a>(
    context: Context<'a>,
    user: &str,
    evicted: &'a Pod,
    node: &Node,
    earlier: Option<&Drain>,
) -> Drain {
    let (view, now) = (context.view, context.view.now);
    let mut drain = Drain {
        node: node.name.clone(),
        started: now,
        asked: now,
        until: now,
        taint: node.closing_taint(evicted).cloned(),
        ..Drain::default()
    };
    let draining = Draining {
        node,
        user,
        started: now,
    };
    let mut seen: BTreeSet<Name> = BTreeSet::new();
    for pod in view.latest_pods_on(&node.name).into_iter().chain([evicted]) {
        let owner = view.if_answered(|| PodOwner::of(view, &pod.meta));
        let Some(replicated) = Replicated::of(owner, pod) else {
            continue;
        };
        let workload = &*replicated.workload;
        if workload.kind == Kind::DaemonSet {
            drain
                .unready_daemons
                .extend((!pod.is_ready).then_some(replicated.key));
        } else if pod.is_ready && seen.insert(replicated.key.clone()) {
            let judge = view.if_answered(|| context.judge_of(workload));
            let allowance = Allowance::of(context, draining, &judge, workload);
            drain.until = drain.until.max(allowance.until);
            if let Some(moving) = replicated.to_be_moved(context, &judge) {
                drain.workloads.insert(replicated.key.clone(), moving);
            }
        }
    }
    if let Some(earlier) = earlier {
        take_over(&mut drain, earlier, view);
    }
    drain
}

/// What the last attempt moved is still waited for, but only by the next one, or the wait would never expire.
fn take_over(drain: &mut Drain, earlier: &Drain, view: &View) {
    drain.resource_version = earlier.resource_version.clone();
    drain.is_retry = earlier.ended.is_none();
    if earlier.is_retry || !bears_on(earlier, drain.started, view) {
        return;
    }
    for (key, moving) in &mut drain.workloads {
        let before = earlier.workloads.get(key);
        if let Some(before) = before.filter(|before| before.available > moving.available) {
            (moving.available, drain.is_retry) = (before.available, true);
        }
    }
}

/// What the leader does with a drain's record.
#[derive(Debug, PartialEq)]
pub enum DrainFate {
    Keep,
    Store(Box<Drain>),
    Delete,
}

pub fn drain_fate(context: Context, drain: &Drain) -> DrainFate {
    let view = context.view;
    if drain.node.is_empty() || !context.options.drains {
        return DrainFate::Delete;
    }
    if drain
        .ended
        .is_some_and(|ended| !is_needed(drain, ended, view))
    {
        return DrainFate::Delete;
    }
    let mut current = drain.clone();
    if drain.ended.is_none() && has_ended(drain, view) {
        current.ended = Some(view.now);
    }
    // A pod that fails later is no longer the upgrade's doing.
    current
        .workloads
        .retain(|key, moving| !pacing::has_come_back(view, drain, key, *moving));
    match current == *drain {
        true => DrainFate::Keep,
        false => DrainFate::Store(Box::new(current.amended())),
    }
}

fn is_needed(drain: &Drain, ended: Timestamp, view: &View) -> bool {
    let drains = || view.last_seen().drains();
    let is_later = |other: &&Drain| other.ended.is_some() && drain.started_before(other);
    if drain.workloads.is_empty() && drains().filter(is_later).count() >= MOST_FRESH_NODES {
        return false;
    }
    // A drain that started in time may go on waiting for this one's pods.
    view.now < SAME_UPGRADE_WITHIN.after(ended)
        || drains().any(|later| view.now < later.until && bears_on(drain, later.started, view))
}

/// The cache may not show the cordon yet, so a node that it shows open is looked up.
fn has_ended(drain: &Drain, view: &View) -> bool {
    let cached = view.last_seen().node(&drain.node);
    if cached.is_some_and(|node| drain.still_closes(node)) {
        return false;
    }
    match view.fresh_node(&drain.node) {
        Fact::Known(node) => !drain.still_closes(node),
        Fact::Absent => true,
        Fact::Unknown => false,
    }
}
