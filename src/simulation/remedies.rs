//! Tries Keelhold's own switches on the copy of the cluster, and keeps those that make a workload safe.

use super::cause::{Cause, Removal, WorkloadName};
use super::outcome::{Outcome, Rehearsal, WorkloadOutcome};
use crate::engine::{Mode, Options};
use crate::model::Strategy;
use crate::policy::REPLACE_FIRST;
use crate::store::Cluster;
use serde::Serialize;
use std::collections::BTreeMap;

const KUBE_SYSTEM: &str = "kube-system";
/// Each trial is a whole rehearsal, so a larger cluster gets none.
const MOST_PODS_FOR_TRIALS: usize = 10_000;

/// A value of the chart.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, strum::IntoStaticStr)]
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
}

impl Switch {
    fn is_on(self, options: &Options) -> bool {
        match self {
            Self::Enforce => options.mode == Mode::Enforce,
            Self::Drains => options.drains,
            Self::AllWorkloads => options.packs.iter().any(|pack| pack == REPLACE_FIRST),
            Self::KubeSystem => !options.excludes(KUBE_SYSTEM),
        }
    }

    fn turn_on(self, options: &mut Options) {
        match self {
            Self::Enforce => options.mode = Mode::Enforce,
            Self::Drains => options.drains = true,
            Self::AllWorkloads => options.packs.push(REPLACE_FIRST.into()),
            Self::KubeSystem => options
                .excluded_namespaces
                .retain(|name| name != KUBE_SYSTEM),
        }
    }
}

impl WorkloadOutcome {
    /// Whether its trouble comes of an eviction, the only thing that the switches act on.
    fn is_open_to_remedy(&self) -> bool {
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
        comes_of_eviction
            && self.remedy.is_empty()
            && (self.replicas > Some(1) || self.may_be_replaced_first())
    }

    fn may_be_replaced_first(&self) -> bool {
        self.object.kind == "Deployment" && matches!(self.strategy, Some(Strategy::Rolling { .. }))
    }
}

/// Gives each workload the fewest switches that make it safe and no other worse. `rehearse` plays the same action again.
pub fn find_remedies(
    rehearsal: &mut Rehearsal,
    cluster: &Cluster,
    options: &Options,
    mut rehearse: impl FnMut(&Options) -> Option<Rehearsal>,
) {
    use Switch::{AllWorkloads, Drains, Enforce, KubeSystem};
    let extras: [&[Switch]; 4] = [
        &[],
        &[AllWorkloads],
        &[KubeSystem],
        &[AllWorkloads, KubeSystem],
    ];
    for extra in extras {
        let wanted = [Enforce, Drains].iter().chain(extra).copied();
        let switches: Vec<Switch> = wanted.filter(|switch| !switch.is_on(options)).collect();
        let is_candidate = |workload: &WorkloadOutcome| {
            let needs_kube_system =
                workload.object.namespace == KUBE_SYSTEM && !KubeSystem.is_on(options);
            workload.is_open_to_remedy()
                && (workload.may_be_replaced_first() || !extra.contains(&AllWorkloads))
                && needs_kube_system == extra.contains(&KubeSystem)
        };
        let is_new = !switches.is_empty() && extra.iter().all(|switch| switches.contains(switch));
        if !is_new || !rehearsal.workloads.iter().any(is_candidate) {
            continue;
        }
        if cluster.pods.len() > MOST_PODS_FOR_TRIALS {
            rehearsal.has_untried_remedies = true;
            return;
        }
        let mut tried = options.clone();
        switches
            .iter()
            .for_each(|switch| switch.turn_on(&mut tried));
        let Some(trial) = rehearse(&tried).filter(|trial| harms_none(rehearsal, trial)) else {
            continue;
        };
        let outcomes = outcomes_in(&trial);
        for workload in &mut rehearsal.workloads {
            if is_candidate(workload) && outcomes.get(&workload.object) == Some(&Outcome::Safe) {
                workload.remedy = switches.clone();
            }
        }
    }
}

fn outcomes_in(rehearsal: &Rehearsal) -> BTreeMap<&WorkloadName, Outcome> {
    let workloads = rehearsal.workloads.iter();
    workloads.map(|one| (&one.object, one.outcome)).collect()
}

fn harms_none(before: &Rehearsal, trial: &Rehearsal) -> bool {
    let earlier = outcomes_in(before);
    let mut workloads = trial.workloads.iter();
    workloads.all(|one| one.outcome <= earlier.get(&one.object).copied().unwrap_or_default())
}
