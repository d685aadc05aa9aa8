//! The state of each node at one moment.

use super::forecast::Forecast;
use super::holds::{Cause, Drain, Hold, Inquiry};
use super::nodes::{Closure, NodeHistory};
use super::outages::{Gap, Outage};
use super::pools::{Pools, is_drained_by};
use super::remedy::Remedy;
use super::seen::{Feed, SeenPod};
use crate::model::{Duration, Name, Node};
use crate::policy::Upgrader;
use crate::policy::upgrader::{AtLimit, Closing};
use jiff::Timestamp;
use serde::Serialize;
use std::sync::Arc;
use strum::IntoStaticStr;

/// Every upgrader asks for an eviction more often than this.
const IDLE_AFTER: Duration = Duration::seconds(30);
/// An upgrader that passes over nodes is asked about no more than this many in one survey.
const MOST_PASSED_OVER: usize = 50;

pub struct Progress {
    pub now: Timestamp,
    /// Some node has been seen to be drained.
    pub has_begun: bool,
    /// By name.
    pub nodes: Vec<NodeProgress>,
    /// The titles of the nodes' upgraders.
    pub upgraders: Vec<Name>,
    pub down: Vec<Outage>,
    pub gaps: Vec<Gap>,
    pub forecast: Option<Arc<Forecast>>,
    /// The types that could not be listed, each with the reason.
    pub unread: Vec<(Feed, String)>,
    /// Why all this may be out of date.
    pub stale: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    Held,
    Draining,
    Waiting,
    Done,
}

pub struct NodeProgress {
    pub name: Name,
    pub state: State,
    pub pods_left: usize,
    pub deadline: Option<Deadline>,
    pub holds: Vec<Hold>,
    pub remark: Option<Remark>,
}

/// When the upgrader stops waiting for a node's pods.
#[derive(Clone)]
pub struct Deadline {
    pub at: Timestamp,
    /// The drain began before the watch did, so it may be sooner.
    pub is_at_most: bool,
    pub upgrader: Name,
    pub then: AtLimit,
}

#[derive(Clone, PartialEq)]
pub enum Remark {
    /// Its pods have left, and it is still closed.
    Emptied {
        is_ready: bool,
    },
    Gone,
    /// Nothing holds its pods, and nothing takes them. With the command that would.
    Idle(Remedy),
}

impl Progress {
    pub fn count(&self, state: State) -> usize {
        self.nodes.iter().filter(|node| node.state == state).count()
    }

    /// What was down before the upgrade began does not count.
    pub fn left_down(&self) -> impl Iterator<Item = &Outage> {
        let outages = self.down.iter();
        outages.filter(|outage| !outage.began.is_before_upgrade)
    }
}

impl NodeProgress {
    pub(super) fn plain(name: &Name, state: State, remark: Option<Remark>) -> Self {
        Self {
            name: name.clone(),
            state,
            pods_left: 0,
            deadline: None,
            holds: Vec::new(),
            remark,
        }
    }

    pub(super) fn is_active(&self) -> bool {
        self.state <= State::Draining && !matches!(self.remark, Some(Remark::Idle(_)))
    }
}

/// An upgrader that closes all of its nodes first begins on each only later.
fn deadline_of(upgrader: &Upgrader, closure: &Closure, now: Timestamp) -> Option<Deadline> {
    let first_eviction = closure.first_eviction;
    let (began, is_at_most) = match upgrader.closes_first {
        Closing::Cordon => {
            let turn_came = closure.turn_came.unwrap_or(now);
            (
                first_eviction.unwrap_or(turn_came),
                first_eviction.is_none(),
            )
        }
        Closing::None | Closing::Soft => (closure.since, !closure.is_dated),
    };
    Some(Deadline {
        at: upgrader.gives_up_after?.after(began),
        is_at_most,
        upgrader: upgrader.title().into(),
        then: upgrader.then,
    })
}

pub(super) struct Survey<'a> {
    pub inquiry: &'a Inquiry<'a>,
    pub pools: &'a Pools,
    /// How many open nodes have been examined.
    pub passed_over: usize,
}

impl<'a> Survey<'a> {
    /// `of_volumes` are the holds of the volumes that are still attached to it.
    pub fn node(
        &mut self,
        name: &Name,
        history: &'a NodeHistory,
        of_volumes: Vec<Hold>,
    ) -> NodeProgress {
        if history.is_done && history.closure.is_none() {
            let remark = history.is_gone.then_some(Remark::Gone);
            return NodeProgress::plain(name, State::Done, remark);
        }
        let waiting = NodeProgress::plain(name, State::Waiting, None);
        let Some(node) = self.inquiry.seen.cluster.inventory.node(name) else {
            return waiting;
        };
        match &history.closure {
            Some(closure) => self.closed_node(node, closure, of_volumes),
            None => self.passed_over_node(node).unwrap_or(waiting),
        }
    }

    fn drain_of(&self, node: &'a Node, closure: Option<&'a Closure>) -> Drain<'a> {
        let Inquiry { seen, context, .. } = *self.inquiry;
        let upgrader = self.pools.upgrader_of(node, context.policies);
        let is_listed = |pod: &&SeenPod| {
            let was_there = |closure: &Closure| closure.pods.contains(&pod.pod.meta.uid);
            (upgrader.lists_again || closure.is_none_or(was_there))
                && is_drained_by(upgrader, pod, seen)
        };
        let mut pods: Vec<&SeenPod> = seen.pods.on_node(&node.name).filter(is_listed).collect();
        pods.sort_by_key(|pod| pod.key());
        Drain {
            node,
            upgrader,
            closure,
            deadline: None,
            pods,
        }
    }

    /// Only a node that is behind others of its pool is known to be due.
    fn passed_over_node(&mut self, node: &'a Node) -> Option<NodeProgress> {
        let Inquiry { seen, context, .. } = *self.inquiry;
        if self.passed_over == MOST_PASSED_OVER || self.pools.is_current(&node.name, seen)? {
            return None;
        }
        let upgrader = self.pools.upgrader_of(node, context.policies);
        if upgrader.passes_over.is_empty() {
            return None;
        }
        self.passed_over += 1;
        let drain = self.drain_of(node, None);
        let mut holds = self.inquiry.holds_on(&drain);
        holds.retain(|hold| !hold.outlook.clears());
        (!holds.is_empty()).then(|| NodeProgress {
            pods_left: drain.pods.len(),
            holds,
            ..NodeProgress::plain(&node.name, State::Held, None)
        })
    }

    fn closed_node(
        &self,
        node: &'a Node,
        closure: &'a Closure,
        of_volumes: Vec<Hold>,
    ) -> NodeProgress {
        let now = self.inquiry.now;
        let mut drain = self.drain_of(node, Some(closure));
        let deadline = deadline_of(drain.upgrader, closure, now);
        drain.deadline = deadline.as_ref().map(|deadline| deadline.at);
        let mut holds = self.inquiry.holds_on(&drain);
        let is_free = |pod: &&&SeenPod| {
            let meta = &pod.pod.meta;
            let is_its_own = |hold: &Hold| {
                let is_inferred = matches!(hold.cause, Cause::WebhookRefuses(_) | Cause::Unread(_));
                let subject = &hold.subject;
                subject.name == meta.name && subject.namespace == meta.namespace && !is_inferred
            };
            !meta.is_terminating() && !holds.iter().any(is_its_own)
        };
        let free: Vec<&&SeenPod> = drain.pods.iter().filter(is_free).collect();
        // Had its turn come, the pods that nothing holds would have been evicted.
        if drain.upgrader.closes_first == Closing::Cordon
            && closure.first_eviction.is_none()
            && !free.is_empty()
        {
            return NodeProgress::plain(&node.name, State::Waiting, None);
        }
        holds.extend(of_volumes);
        let lingers = |pod: &&SeenPod| {
            !pod.pod.meta.is_terminating() && drain.unexplained_stay(pod, now) >= IDLE_AFTER
        };
        let (state, remark) = match (holds.is_empty(), drain.pods.is_empty()) {
            (false, _) => (State::Held, None),
            (true, true) => {
                let is_ready = node.is_ready;
                (State::Done, Some(Remark::Emptied { is_ready }))
            }
            (true, false) => {
                let metas = drain.pods.iter().map(|pod| &pod.pod.meta);
                let bare = metas.filter(|meta| meta.controller().is_none());
                let idle = Remark::Idle(Remedy::Drain {
                    node: node.name.clone(),
                    bare_pods: bare.map(|meta| meta.name.clone()).collect(),
                });
                (
                    State::Draining,
                    drain.pods.iter().all(lingers).then_some(idle),
                )
            }
        };
        NodeProgress {
            name: node.name.clone(),
            state,
            pods_left: drain.pods.len(),
            deadline: deadline.filter(|_| state != State::Done),
            holds,
            remark,
        }
    }
}
