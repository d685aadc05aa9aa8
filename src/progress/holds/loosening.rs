//! The ways past a budget, the least harmful first.

use super::budgets::{BudgetHold, Count};
use super::{Drain, Inquiry};
use crate::analysis::{self, Keepers, SecondPod};
use crate::kubernetes::{PodOwner, budgets};
use crate::model::{Amount, Kind, Manager, Node, Source};
use crate::progress::pools::is_drained_by;
use crate::progress::remedy::{BudgetTerms, Remedy};
use crate::progress::room;
use crate::progress::seen::SeenPod;
use crate::progress::trouble::{Lack, Trouble};
use crate::rules::eviction_gap::overlap_obstacle;
use crate::simulation::WorkloadName;

/// The budget's pods that this drain has yet to evict.
fn to_evict<'a>(count: &Count, drain: &Drain<'a>) -> Vec<&'a SeenPod> {
    let namespace = &count.budget.meta.namespace;
    let is_covered = |seen: &&SeenPod| {
        let meta = &seen.pod.meta;
        meta.namespace == *namespace && count.budget.covers(&meta.labels) && !seen.is_leaving()
    };
    drain.pods.iter().copied().filter(is_covered).collect()
}

impl<'a> Inquiry<'a> {
    pub(super) fn past_budget(
        &self,
        pod: &'a SeenPod,
        drain: &Drain<'a>,
        count: &Count<'a>,
        (hold, lacks): (&BudgetHold, &[Lack]),
    ) -> Vec<Remedy> {
        if !pod.pod.is_ready {
            return Vec::from_iter(self.deletion_of(&[pod]));
        }
        let pods = to_evict(count, drain);
        let is_users_own = hold.upkeep.is_none();
        let one_more_pod = match lacks {
            _ if count.shortfall() != Some(1) => None,
            [] if is_users_own => self.scaling_up(pod, count, pods.len()),
            [lack, ..] if pods.len() == 1 => self.uncordoning_for(lack, count, drain),
            _ => None,
        };
        let loosened = is_users_own.then(|| loosening(count, &pods, lacks));
        [one_more_pod, loosened, self.deletion_of(&pods)]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Keeping the strictest budget protects the pods as well as before.
    pub(super) fn past_overlap(
        &self,
        pod: &'a SeenPod,
        drain: &Drain<'a>,
        counts: &[Count<'a>],
    ) -> Vec<Remedy> {
        let owners = &self.context.policies.owners;
        let is_kept = |count: &Count| owners.upkeep_of(count.budget, self.context.view).is_some();
        let strictest = counts
            .iter()
            .max_by_key(|count| (is_kept(count), count.pods.len(), count.required()));
        let Some(kept) = strictest else {
            return Vec::new();
        };
        let others = || counts.iter().filter(|other| other.budget != kept.budget);
        let is_enough = kept.permits(pod) && !others().any(is_kept);
        let removal = is_enough.then(|| Remedy::DeleteBudgets {
            namespace: kept.budget.meta.namespace.clone(),
            names: others().map(|one| one.budget.meta.name.clone()).collect(),
            kept: kept.budget.meta.name.clone(),
        });
        let mut pods = to_evict(kept, drain);
        pods.retain(|seen| others().any(|one| one.budget.covers(&seen.pod.meta.labels)));
        let mut remedies = [removal, self.deletion_of(&pods)];
        // To delete one pod that each budget can spare is all that its eviction would do.
        if pods.len() == 1 && counts.iter().all(|count| count.permits(pod)) {
            remedies.reverse();
        }
        remedies.into_iter().flatten().collect()
    }

    /// One more replica opens a budget that asks for a number of pods, if it may run and has room.
    fn scaling_up(&self, pod: &'a SeenPod, count: &Count<'a>, leaving: usize) -> Option<Remedy> {
        let workload = PodOwner::of(self.context.view, &pod.pod.meta).workload()?;
        let subject = self.context.subject(workload);
        let is_users_to_scale = workload.kind == Kind::Deployment
            && Manager::of(&workload.meta).is_none()
            && self.seen.cluster.has_all(Source::Autoscalers)
            && subject.autoscaler().is_none()
            && !workload.paused;
        let may_run_one_more = overlap_obstacle(&subject).is_none()
            && !matches!(subject.second_pod(), SecondPod::OnlyBriefly)
            && analysis::quota_against_replacement(&subject).is_none();
        if !budgets::counts_pods(count.budget) || !is_users_to_scale || !may_run_one_more {
            return None;
        }
        // Each pod that leaves must be replaced before the next can.
        let is_open = |node: &Node| !node.is_cordoned && node.name != pod.pod.node;
        let places = room::nodes_for(self.seen, pod, &count.pods, is_open, leaving);
        (places.len() == leaving).then(|| Remedy::Scale {
            workload: WorkloadName::of(workload),
            from: workload.desired(),
            to: workload.desired() + 1,
        })
    }

    /// Only a node that nobody is draining is offered.
    fn uncordoning_for(&self, lack: &Lack, count: &Count<'a>, drain: &Drain<'a>) -> Option<Remedy> {
        if !matches!(lack.trouble, Trouble::Unschedulable(_)) {
            return None;
        }
        let pending = self.seen.pods.get(&lack.of.namespace, &lack.of.name)?;
        let is_emptied = |node: &Node| {
            let mut pods = self.seen.pods.on_node(&node.name);
            node.is_cordoned && !pods.any(|pod| is_drained_by(drain.upgrader, pod, self.seen))
        };
        Some(Remedy::Uncordon {
            node: room::nodes_for(self.seen, pending, &count.pods, is_emptied, 1).pop()?,
            pod: lack.of.name.clone(),
        })
    }
}

/// The least change that lets all of `pods` go.
fn loosening(count: &Count, pods: &[&SeenPod], lacks: &[Lack]) -> Remedy {
    let serving = pods.iter().filter(|pod| pod.is_serving()).count() as i64;
    let scale = count.scale.filter(|scale| *scale > 0);
    let are_replaced = pods.iter().all(|pod| pod.pod.meta.controller().is_some());
    let (to, keeps) = match scale {
        // With every pod in place, one at a time is enough.
        Some(scale) if lacks.is_empty() && are_replaced && count.healthy >= scale => {
            let terms = BudgetTerms {
                min_available: None,
                max_unavailable: Some(Amount::Count(1)),
            };
            (terms, scale - 1)
        }
        _ => {
            let keeps = (count.healthy - serving).max(0);
            let terms = BudgetTerms {
                min_available: Some(Amount::Count(u32::try_from(keeps).unwrap_or(0))),
                max_unavailable: None,
            };
            (terms, keeps)
        }
    };
    let meta = &count.budget.meta;
    Remedy::LoosenBudget {
        budget: (meta.namespace.clone(), meta.name.clone()),
        from: count.terms(),
        to,
        keeps,
    }
}
