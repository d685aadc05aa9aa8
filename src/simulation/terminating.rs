//! Pods that are Terminating when the cluster is read, and pods that cannot finish terminating.

use super::cause::Blocker;
use super::clock::{Millis, SECOND};
use super::runs::Choice;
use super::state::{Phase, PodId, Simulation};
use crate::model::Node;
use crate::store::{Cluster, PodRecord};
use jiff::Timestamp;

/// A pod whose grace period ends sooner than this is as good as gone.
const SOON: Millis = 60 * SECOND;
/// One that is still there this long after it is stuck.
const OVERDUE: Millis = 300 * SECOND;

/// A saved cluster may be days old, but its control plane had just renewed its Leases.
pub(super) fn time_of_reading(cluster: &Cluster, now: Timestamp) -> Timestamp {
    let renewals = cluster.leases.iter().filter_map(|lease| lease.renewed);
    let latest = renewals.max().or_else(|| cluster.latest_time_in_dump());
    latest.map_or(now, |latest| latest.min(now))
}

/// Negative once the grace period is over. `None` if the pod is not being deleted.
fn grace_left(record: &PodRecord, read_at: Timestamp) -> Option<Millis> {
    Some(record.grace_ends?.as_millisecond() - read_at.as_millisecond())
}

/// Whether a pod that has ended, or is being deleted, may stay for long enough to hold something up.
pub(super) fn lingers(record: &PodRecord, node: &Node, read_at: Timestamp) -> bool {
    grace_left(record, read_at).is_some_and(|left| {
        !node.is_ready || record.finalizer.is_some() || !(-OVERDUE..SOON).contains(&left)
    })
}

impl Simulation<'_> {
    /// Sets the clock for the pods that were read as Terminating and will end.
    pub(super) fn resume_terminations(&mut self) {
        for id in self.setup.terminating.clone() {
            if self.pods[id].phase == Phase::Terminating && self.never_ends(id).is_none() {
                let record = self.pods[id].record;
                let left = record.and_then(|record| grace_left(record, self.setup.read_at));
                self.schedule_end(id, 0, left.unwrap_or(0) / SECOND);
            }
        }
    }

    /// Why a pod that has been told to end stays for good.
    pub(super) fn never_ends(&self, id: PodId) -> Option<Blocker> {
        if let Some(lost) = self.lost_node(id) {
            return Some(lost);
        }
        let record = self.pods[id].record?;
        let is_overdue = grace_left(record, self.setup.read_at)? < -OVERDUE;
        // Without a finalizer nothing shows why it stays, so the likely run lets it go.
        let stays = record.finalizer.is_some() || self.run.choice != Choice::Likely;
        (is_overdue && stays).then(|| Blocker::Overdue {
            pod: record.name.clone(),
            finalizer: record.finalizer.clone(),
        })
    }

    pub(super) fn lost_node(&self, id: PodId) -> Option<Blocker> {
        let node = self.scheduler.nodes()[self.pods[id].node?];
        (!node.is_ready).then(|| Blocker::LostNode(node.name.clone()))
    }
}
