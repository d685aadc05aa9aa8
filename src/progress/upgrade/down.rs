//! Why each workload that is down has no Ready pod, and whether it wants one.

use super::Upgrade;
use crate::model::{Duration, Kind, Source};
use crate::progress::holds::Inquiry;
use crate::progress::outages::{Outage, workload_of};
use crate::progress::outlook::Outlook;
use crate::progress::room::shape_of;
use crate::progress::seen::SeenPod;
use crate::progress::trouble::{Lack, Trouble};
use crate::simulation::WorkloadName;
use itertools::Itertools;
use jiff::Timestamp;

/// How long an owner that Keelhold cannot read has to make a new pod, before it is taken to want none.
const REMADE_WITHIN: Duration = Duration::minutes(1);

impl Upgrade {
    pub(super) fn survey_outages(&self, inquiry: &Inquiry) -> Vec<Outage> {
        let why = |workload: &WorkloadName| match workload.find_in(&self.seen.cluster.inventory) {
            Some(stored) => inquiry.first_lack_of(stored),
            None if workload.kind == Source::Pods.kind() => Some(Lack {
                of: workload.clone(),
                trouble: Trouble::NoController,
                outlook: Outlook::Stays,
            }),
            None => {
                let lacks = inquiry.lacks_among(&self.pods_of_other(workload, inquiry.now));
                lacks.into_iter().min_by_key(|lack| lack.outlook)
            }
        };
        let outages = self.outages.down().map(|(workload, began)| Outage {
            workload: workload.clone(),
            began: began.clone(),
            lack: why(workload).map(|lack| self.awaiting_node(&lack).unwrap_or(lack)),
        });
        outages
            .sorted_by(|a, b| a.workload.cmp(&b.workload))
            .collect()
    }

    /// A pod that is tied to a node comes back with it.
    fn awaiting_node(&self, lack: &Lack) -> Option<Lack> {
        if !matches!(lack.trouble, Trouble::Unschedulable(_)) {
            return None;
        }
        let pod = self.seen.pods.get(&lack.of.namespace, &lack.of.name)?;
        let shape = shape_of(&self.seen, pod)?;
        let mut nodes = self.seen.cluster.inventory.nodes();
        let node = nodes.find(|node| self.will_reopen(node) && shape.selects(node))?;
        Some(Lack {
            of: lack.of.clone(),
            trouble: Trouble::AwaitsNode(node.name.clone()),
            outlook: Outlook::Clears,
        })
    }

    /// The pods of an owner that is no stored workload.
    fn pods_of_other(&self, owner: &WorkloadName, now: Timestamp) -> Vec<&SeenPod> {
        let pods = self.seen.pods.in_namespace(&owner.namespace);
        self.seen.with_view(now, |view| {
            let owner_of = |pod| workload_of(pod, view, &self.rules.policies.owners);
            pods.filter(|pod| !pod.is_serving() && owner_of(pod).as_ref() == Some(owner))
                .collect()
        })
    }

    pub(super) fn forget_unwanted_workloads(&mut self, now: Timestamp) {
        let mut outages = std::mem::take(&mut self.outages);
        outages.forget_unwanted(|workload, began| match Kind::from_name(&workload.kind) {
            _ if workload.kind == Source::Pods.kind() => true,
            Some(_) if let Some(stored) = workload.find_in(&self.seen.cluster.inventory) => {
                stored.desired() > 0 && !stored.meta.is_terminating()
            }
            Some(_) => false,
            None => {
                now < REMADE_WITHIN.after(began.at) || !self.pods_of_other(workload, now).is_empty()
            }
        });
        self.outages = outages;
    }
}
