//! What a workload suffers when its leader's pod ends.

mod holders;

pub(super) use holders::{Leaders, find_leaders};

use super::outcome::Outcome;
use super::runs::Impact;
use super::state::{PodId, Simulation};
use crate::analysis::{Election, Program, Subject};
use crate::engine::NotFreed;
use crate::engine::installed::is_keelhold;

/// A Lease that a pod holds or may hold.
pub(super) struct Leadership {
    /// Says so, as a clause.
    holder: String,
    seconds: i64,
    /// Whether Keelhold frees the Lease when the pod ends.
    release: Result<(), NotFreed>,
}

pub(super) fn gives_up_every_lease(subject: &Subject) -> bool {
    // A Lease names a pod, not a container, so any program that is not known may be its holder.
    let holds_none =
        |program: &Program| program.profile.is_some() && program.election == Election::NoSwitch;
    let programs = &subject.programs;
    is_keelhold(subject.workload)
        || (programs.iter().any(Program::gives_up_lease)
            && programs
                .iter()
                .all(|program| program.gives_up_lease() || holds_none(program)))
}

impl Simulation<'_> {
    /// A Ready pod that waits for a Lease does no work.
    pub(super) fn leader_gap(&mut self, id: PodId) -> Option<Impact> {
        let record = self.pods[id].record.filter(|record| record.is_ready)?;
        let leadership = self
            .setup
            .leaders
            .get(&(&*record.namespace, &*record.name))?;
        let note = match &leadership.release {
            _ if self.group_of(id).gives_up_lease => {
                "its leader changes, and gives up the Lease when it stops"
            }
            Ok(()) => "its leader changes, and Keelhold frees the Lease for the next",
            Err(reason) => return Some(wait_for_expiry(leadership, reason)),
        };
        self.run.note(self.class(id).group, note.into());
        None
    }
}

fn wait_for_expiry(leadership: &Leadership, reason: &NotFreed) -> Impact {
    let alternative = match reason {
        NotFreed::NotEnabled => {
            ", or run Keelhold in enforce mode with leaseRelease.enabled".into()
        }
        NotFreed::NamespaceExcluded => ", since Keelhold leaves its namespace alone".into(),
        NotFreed::NotEnforced => ", or put Keelhold in enforce mode for its namespace".into(),
        NotFreed::RuleDoesNotFix => ", or let the rule abandoned-lease fix it".into(),
        _ => format!(". {}", reason.sentence().unwrap_or_default()),
    };
    Impact {
        outcome: Outcome::Gap,
        cause: format!(
            "{}; unless it gives the Lease up when it stops, no other pod leads until that expires",
            leadership.holder
        ),
        help: format!("Have it release its Lease when it stops{alternative}"),
        is_uncertain: true,
        least_gap_seconds: Some(leadership.seconds),
        chain: Vec::new(),
    }
}
