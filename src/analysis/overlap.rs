//! Whether two pods of a workload run at once, and whether they may.

use super::{Election, Program, Subject};
use crate::model::{Kind, Overlap, Source, Strategy, listed};

/// What a workload is known to do with a second pod, for advice that must do no harm.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum SecondPod {
    Safe,
    /// Safe once these containers elect.
    NeedsElection(String),
    /// During a rollout, but not as a second replica.
    OnlyBriefly,
    CannotElect,
    #[default]
    Unknown,
    /// Why it must have none.
    Harmful(String),
}

impl SecondPod {
    pub fn rules_out_replica(&self) -> bool {
        matches!(
            self,
            Self::OnlyBriefly | Self::CannotElect | Self::Harmful(_)
        )
    }

    /// Words `change` as advice, with whatever condition makes it safe.
    pub fn advise(&self, change: &str) -> String {
        match self {
            Self::Safe | Self::OnlyBriefly => format!("To avoid that, {change}"),
            Self::NeedsElection(containers) => {
                format!(
                    "Turn on leader election in {containers}, with access to its Lease, then {change}"
                )
            }
            Self::CannotElect => {
                "It cannot elect a leader, so a second copy may not be safe".into()
            }
            Self::Unknown => format!("If two copies of it may run at once, {change}"),
            Self::Harmful(why) => format!("There is no safe alternative: {why}"),
        }
    }
}

impl<'a> Subject<'a> {
    fn has_pods(&self) -> bool {
        self.workload.kind == Kind::DaemonSet || self.replicas() > 0
    }

    /// Whether an update starts a new pod before it tells an old one to stop.
    pub fn surges(&self) -> bool {
        self.has_pods()
            && matches!(self.workload.strategy, Strategy::Rolling { max_surge, .. } if !max_surge.is_zero())
    }

    /// Whether a new pod can run beside the one that it replaces. A rolling Deployment does not wait
    /// for a terminating pod, so there it can even without a surge.
    pub fn overlaps_in_rollout(&self) -> bool {
        let is_rolling_deployment = self.workload.kind == Kind::Deployment
            && matches!(self.workload.strategy, Strategy::Rolling { .. });
        self.surges() || (is_rolling_deployment && self.has_pods())
    }

    pub fn runs_two_pods(&self) -> bool {
        self.most_replicas() >= 2 || self.overlaps_in_rollout()
    }

    /// The program that is strictest about sharing, if it is at least as strict as `least`.
    pub fn limits_overlap(&self, least: Overlap) -> Option<&Program<'a>> {
        Some(&self.programs[self.strictest_program?]).filter(|program| program.overlap() >= least)
    }

    /// A container that keeps the pod unready unless it leads.
    pub fn ready_only_as_leader(&self) -> Option<&Program<'a>> {
        self.programs.iter().find(|program| {
            program.container.probes_leader_file
                || (program.election == Election::On && program.is_ready_only_as_leader())
        })
    }

    /// Why it must never have a second pod, not even during a rollout.
    fn why_alone(&self) -> Option<String> {
        if let Some(program) = self.limits_overlap(Overlap::Never) {
            return Some(program.overlap_reason());
        }
        // This holds with its election off too, since a second pod would call for turning it on.
        let mut programs = self.programs.iter();
        if let Some(program) = programs.find(|program| program.is_ready_only_as_leader()) {
            let name = &program.container.name;
            return Some(format!("container {name} is Ready only as leader"));
        }
        if self.is_quorum_member() {
            return Some(
                "it is a member of a quorum, and a second pod would claim its identity".into(),
            );
        }
        let namespace = &self.workload.meta.namespace;
        self.workload.pod.claims.iter().find_map(|name| {
            match self
                .view
                .read_or_last_seen(Source::Claims)
                .claim(namespace, name)
            {
                Some(claim) if !claim.is_single_pod && !claim.is_single_node => None,
                Some(_) => Some(format!(
                    "its single-attach volume {name} rules RollingUpdate out"
                )),
                None => Some(format!(
                    "its volume {name} rules RollingUpdate out unless it is ReadWriteMany"
                )),
            }
        })
    }

    pub fn second_pod(&self) -> SecondPod {
        if let Some(why) = self.why_alone() {
            return SecondPod::Harmful(why);
        }
        if self.limits_overlap(Overlap::SurgeOnly).is_some() {
            return SecondPod::OnlyBriefly;
        }
        let unelected: Vec<&str> = self
            .programs
            .iter()
            .filter(|program| program.lacks_election())
            .map(|program| program.container.name.as_str())
            .collect();
        let shares = |program: &Program| {
            program.election == Election::On || program.overlap() == Overlap::Safe
        };
        let has_no_switch =
            |program: &Program| program.profile.is_some() && program.election == Election::NoSwitch;
        if !unelected.is_empty() {
            SecondPod::NeedsElection(listed(unelected))
        } else if self.programs.iter().any(shares) {
            SecondPod::Safe
        } else if !self.programs.is_empty() && self.programs.iter().all(has_no_switch) {
            SecondPod::CannotElect
        } else {
            SecondPod::Unknown
        }
    }
}
