//! What a workload suffers when its leader's pod ends.

use super::outcome::Outcome;
use super::plays::Trouble;
use super::world::{PodId, World};

/// What client-go's elections use unless they are told otherwise.
const USUAL_LEASE_SECONDS: i64 = 15;

impl World<'_> {
    /// A Ready pod that waits for a Lease does no work.
    pub(super) fn leader_gap(&mut self, id: PodId) -> Option<Trouble> {
        let record = self.pods[id].record.filter(|record| record.is_ready)?;
        let (cause, seconds) = match self.cluster.leases.get(&record.name) {
            Some(lease) => (
                format!("pod {} holds Lease {}", record.name, lease.name),
                lease.seconds,
            ),
            None if self.group_of(id).has_unseen_leader => (
                format!("pod {} may be its leader", record.name),
                USUAL_LEASE_SECONDS,
            ),
            None => return None,
        };
        if self.group_of(id).is_lease_freed {
            let note = "its leader changes, and Keelhold frees the Lease for the next";
            self.play.note(self.variety(id).group, note.into());
            return None;
        }
        Some(Trouble {
            outcome: Outcome::Gap,
            cause: format!("{cause}; unless it gives the Lease up when it stops, no other pod leads until that expires"),
            help: "Have it release its Lease when it stops, or install Keelhold with leaseRelease.enabled".into(),
            is_uncertain: true,
            least_gap_seconds: Some(seconds),
            chain: Vec::new(),
        })
    }
}
