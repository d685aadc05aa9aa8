//! When, within one run, each node is drained and each workload is hit.
//!
//! Runs differ in their order of nodes and in their pace, so the times of two runs do not fit on one axis.

use super::cause::Cause;
use super::clock::Millis;
use super::events::Impact;
use super::outcome::Outcome;
use crate::model::Name;

#[derive(Clone, Debug)]
pub struct RunTimes {
    /// In the order in which they began. An apply has none.
    pub drains: Vec<DrainTimes>,
    pub has_slow_pods: bool,
    pub has_slow_nodes: bool,
}

/// The drain of the nodes that are taken together.
#[derive(Clone, Debug)]
pub struct DrainTimes {
    pub nodes: Vec<Name>,
    pub from: Millis,
    /// When it finished or was given up.
    pub until: Millis,
    pub is_held: bool,
}

#[derive(Clone, Debug, Default)]
pub struct WorkloadTimes {
    /// A position in the rehearsal's runs.
    pub run: usize,
    pub first_touched: Millis,
    pub hits: Vec<Hit>,
    /// When a pod was last told to end or became Ready, or its rollout began.
    last_change: Millis,
}

/// A time for which a workload is not safe.
#[derive(Clone, Debug)]
pub struct Hit {
    pub outcome: Outcome,
    pub from: Millis,
    pub end: End,
    /// The node that it lost a pod on, or whose drain it holds.
    pub node: Option<Name>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    /// It ends, and the simulation does not know when.
    Untimed,
    At(Millis),
    Never,
}

impl Hit {
    pub fn length(&self) -> Option<Millis> {
        match self.end {
            End::At(time) => Some(time - self.from),
            End::Untimed | End::Never => None,
        }
    }
}

impl WorkloadTimes {
    pub(super) fn beginning_at(now: Millis) -> Self {
        Self {
            first_touched: now,
            last_change: now,
            ..Self::default()
        }
    }

    pub(super) fn see_change(&mut self, now: Millis) {
        self.last_change = now;
    }

    /// `out_since` is when it lost its last pod, if it has had none since.
    pub(super) fn add(&mut self, now: Millis, impact: &Impact, out_since: Option<Millis>) {
        let (from, end) = match (impact.outcome, &impact.cause) {
            (Outcome::Safe, _) => return,
            // A gap without a pod is added at its end.
            (Outcome::Gap, Cause::Gap(_) | Cause::NoReturn(Some(_), _)) => return,
            (Outcome::Gap, Cause::LeaseMustExpire(_)) => {
                (now, End::At(now.saturating_add(impact.gap)))
            }
            (Outcome::Gap, _) => (now, End::Untimed),
            (_, Cause::RolloutBacksOff(_)) => (self.last_change, End::At(now)),
            // These two come to light only when the run has nothing left to do.
            (_, Cause::RolloutStalls(_)) => (self.last_change, End::Never),
            (_, Cause::NoReturn(..)) => (out_since.unwrap_or(self.last_change), End::Never),
            (Outcome::Down, _) => (out_since.unwrap_or(now), End::Never),
            _ => (now, End::Never),
        };
        self.hits.push(Hit {
            outcome: impact.outcome,
            from,
            end,
            node: node_in(&impact.cause).cloned(),
        });
    }

    pub(super) fn add_gap(&mut self, from: Millis, end: End, cause: &Cause) {
        self.hits.push(Hit {
            outcome: Outcome::Gap,
            from,
            end,
            node: node_in(cause).cloned(),
        });
    }
}

fn node_in(cause: &Cause) -> Option<&Name> {
    match cause {
        Cause::Gap(loss)
        | Cause::DelayedReturn(loss, _)
        | Cause::NoReturn(Some(loss), _)
        | Cause::Failover(loss)
        | Cause::NoController(loss)
        | Cause::JobFails(loss, _) => Some(&loss.node),
        Cause::HoldsDrain { node, .. }
        | Cause::MayHoldDrain { node, .. }
        | Cause::ForcedOut { node, .. } => Some(node),
        _ => None,
    }
    .filter(|node| !node.is_empty())
}
