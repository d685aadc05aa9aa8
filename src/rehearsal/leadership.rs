//! What a workload suffers when its leader's pod ends.

use super::installation::is_keelhold;
use super::outcome::Outcome;
use super::plays::Trouble;
use super::world::{PodId, World};
use crate::analysis::{Election, Program, Subject};
use crate::engine::{self, Context, NotFreed};

/// What client-go's elections use unless they are told otherwise.
const USUAL_LEASE_SECONDS: i64 = 15;

/// What becomes of the Lease that one of a workload's pods holds, when that pod ends.
pub(super) enum LeaseFate {
    GivenUp,
    FreedByKeelhold,
    /// With the reason, if the workload is of a kind whose Leases Keelhold can free.
    MayExpire(Option<NotFreed>),
}

impl LeaseFate {
    pub(super) fn of(context: Context, subject: &Subject) -> Self {
        if is_keelhold(subject.workload) || gives_up_every_lease(&subject.programs) {
            return Self::GivenUp;
        }
        match engine::frees_lease(context, subject.workload) {
            Ok(()) => Self::FreedByKeelhold,
            Err(reason) => Self::MayExpire(Some(reason)),
        }
    }
}

/// A Lease names a pod, not a container, so any program that is not known may be its holder.
fn gives_up_every_lease(programs: &[Program]) -> bool {
    let holds_none =
        |program: &Program| program.profile.is_some() && program.election == Election::NoSwitch;
    programs.iter().any(Program::gives_up_lease)
        && programs
            .iter()
            .all(|program| program.gives_up_lease() || holds_none(program))
}

impl World<'_> {
    /// A Ready pod that waits for a Lease does no work.
    pub(super) fn leader_gap(&mut self, id: PodId) -> Option<Trouble> {
        let record = self.pods[id].record.filter(|record| record.is_ready)?;
        let (holder, seconds) = match self.cluster.leases.get(&record.name) {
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
        let note = match self.group_of(id).lease_fate {
            LeaseFate::GivenUp => "its leader changes, and gives up the Lease when it stops",
            LeaseFate::FreedByKeelhold => {
                "its leader changes, and Keelhold frees the Lease for the next"
            }
            LeaseFate::MayExpire(reason) => return Some(wait_for_expiry(&holder, seconds, reason)),
        };
        self.play.note(self.variety(id).group, note.into());
        None
    }
}

fn wait_for_expiry(holder: &str, seconds: i64, reason: Option<NotFreed>) -> Trouble {
    let alternative = match reason {
        Some(NotFreed::NotEnabled) => ", or run Keelhold in enforce mode with leaseRelease.enabled",
        Some(NotFreed::NamespaceExcluded) => ", since Keelhold leaves its namespace alone",
        Some(NotFreed::NotEnforced) => ", or put Keelhold in enforce mode for its namespace",
        Some(NotFreed::RuleDoesNotFix) => ", or let the rule abandoned-lease fix it",
        None => "",
    };
    Trouble {
        outcome: Outcome::Gap,
        cause: format!(
            "{holder}; unless it gives the Lease up when it stops, no other pod leads until that expires"
        ),
        help: format!("Have it release its Lease when it stops{alternative}"),
        is_uncertain: true,
        least_gap_seconds: Some(seconds),
        chain: Vec::new(),
    }
}
