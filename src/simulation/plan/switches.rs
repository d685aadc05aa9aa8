//! Keelhold's own switches, and which workloads each might mend.

use super::change::{Change, Proposal, Remedy};
use crate::engine::{Mode, NotFreed, Options};
use crate::model::Strategy;
use crate::policy::REPLACE_FIRST;
use crate::simulation::WorkloadOutcome;
use crate::simulation::cause::{Cause, Removal};
use serde::Serialize;

const KUBE_SYSTEM: &str = "kube-system";
/// For fewer workloads, a change to each is less to ask than to install a webhook.
pub(super) const MANY: usize = 3;

/// A value of the chart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::IntoStaticStr)]
#[serde(into = "&str")]
pub enum Switch {
    #[strum(serialize = "mode=enforce")]
    Enforce,
    #[strum(serialize = "drains.enabled=true")]
    Drains,
    #[strum(serialize = "drains.allWorkloads=true")]
    AllWorkloads,
    #[strum(serialize = "includeKubeSystem=true")]
    KubeSystem,
    #[strum(serialize = "leaseRelease.enabled=true")]
    LeaseRelease,
}

impl Switch {
    fn is_on(self, options: &Options) -> bool {
        match self {
            Self::Enforce => options.mode == Mode::Enforce,
            Self::Drains => options.drains,
            Self::AllWorkloads => options.packs.iter().any(|pack| pack == REPLACE_FIRST),
            Self::KubeSystem => !options.excludes(KUBE_SYSTEM),
            Self::LeaseRelease => options.lease_release,
        }
    }

    pub(super) fn turn_on(self, options: &mut Options) {
        match self {
            _ if self.is_on(options) => {}
            Self::Enforce => options.mode = Mode::Enforce,
            Self::Drains => options.drains = true,
            Self::AllWorkloads => options.packs.push(REPLACE_FIRST.into()),
            Self::KubeSystem => options
                .excluded_namespaces
                .retain(|name| name != KUBE_SYSTEM),
            Self::LeaseRelease => options.lease_release = true,
        }
    }

    /// The values that give a new installation these options. It frees Leases by default.
    pub(super) fn to_install(options: &Options) -> Vec<Self> {
        let switches = [Self::Drains, Self::AllWorkloads, Self::KubeSystem].into_iter();
        switches.filter(|switch| switch.is_on(options)).collect()
    }
}

impl WorkloadOutcome {
    /// Whether its trouble comes of an eviction, and Keelhold could wait for another of its pods.
    fn could_be_held(&self) -> bool {
        let comes_of_eviction = match &self.cause {
            Cause::Gap(loss)
            | Cause::UnluckyOrder(loss)
            | Cause::DelayedReturn(loss, _)
            | Cause::NoReturn(Some(loss), _) => {
                matches!(loss.removal, Removal::Evicted | Removal::Forced)
            }
            Cause::HoldsDrain { .. } | Cause::ForcedOut { .. } => true,
            _ => false,
        };
        comes_of_eviction && (self.replicas > Some(1) || self.may_be_replaced_first())
    }

    fn may_be_replaced_first(&self) -> bool {
        self.object.kind == "Deployment" && matches!(self.strategy, Some(Strategy::Rolling { .. }))
    }

    fn waits_for_freed_lease(&self) -> bool {
        use NotFreed::{NamespaceExcluded, NotEnabled, NotEnforced};
        matches!(&self.cause, Cause::LeaseMustExpire(leadership)
            if matches!(leadership.release, Err(NotEnabled | NotEnforced | NamespaceExcluded)))
    }

    /// Pacing alone keeps one of several replicas, and controllers are replaced first anyway.
    fn needs_all_workloads(&self) -> bool {
        let is_held = matches!(
            self.cause,
            Cause::HoldsDrain { .. } | Cause::ForcedOut { .. }
        );
        self.could_be_held()
            && self.may_be_replaced_first()
            && !self.is_controller
            && (self.ready_before <= 1 || is_held || self.forcing().is_some())
    }
}

/// What all of the workloads need comes first, and then what only some do.
pub(super) fn propose(
    findings: &[&WorkloadOutcome],
    options: &Options,
    is_installed: bool,
) -> Vec<Proposal> {
    let is_candidate = |one: &&WorkloadOutcome| one.could_be_held() || one.waits_for_freed_lease();
    let candidates: Vec<_> = findings.iter().copied().filter(is_candidate).collect();
    let any = |is_so: fn(&WorkloadOutcome) -> bool| candidates.iter().any(|one| is_so(one));
    let mut basic = vec![Switch::Enforce];
    basic.extend((!is_installed || any(WorkloadOutcome::could_be_held)).then_some(Switch::Drains));
    let frees_leases = !is_installed || any(WorkloadOutcome::waits_for_freed_lease);
    basic.extend(frees_leases.then_some(Switch::LeaseRelease));
    let proposal = |switches: &[Switch], needs_them: fn(&WorkloadOutcome) -> bool| {
        let off = switches.iter().filter(|switch| !switch.is_on(options));
        let subjects = candidates.iter().filter(|one| needs_them(one));
        Proposal {
            remedy: Remedy::Keelhold,
            changes: off.copied().map(Change::TurnOn).collect(),
            subjects: subjects.map(|one| one.object.clone()).collect(),
        }
    };
    let mut proposals = vec![
        proposal(&basic, |_| true),
        proposal(
            &[Switch::AllWorkloads],
            WorkloadOutcome::needs_all_workloads,
        ),
        proposal(&[Switch::KubeSystem], |one| {
            one.object.namespace == KUBE_SYSTEM
        }),
    ];
    proposals.retain(|one| !one.changes.is_empty() && !one.subjects.is_empty());
    proposals
}
