//! Whether a namespace's quotas leave room for a pod that starts beside the old ones.

use super::demand_of;
use crate::analysis::Subject;
use crate::kubernetes::{Obstacle, quota_charge, quota_refusal};
use crate::model::{Resources, Source};

/// Why a quota refuses a new pod while `must_stay` old ones run.
pub fn quota_against_surge(subject: &Subject, must_stay: i64) -> Option<Obstacle> {
    let new = subject.workload;
    let namespace = &new.meta.namespace;
    // Where none was ever seen, a doubt must not excuse what other causes show.
    subject.view.last_seen().quotas_in(namespace).next()?;
    let inventory = subject.view.read([Source::Quotas, Source::LimitRanges])?;
    let stored = inventory.workload(new.kind, namespace, &new.meta.name);
    let old = stored.map_or(new, |stored| stored);
    let (old_demand, new_demand) = (demand_of(old, inventory), demand_of(new, inventory));
    inventory.quotas_in(namespace).find_map(|quota| {
        let new_charge = quota_charge(quota, &new.pod, &new_demand)?;
        let old_charge = quota_charge(quota, &old.pod, &old_demand).unwrap_or_default();
        // What other workloads use: the quota's count, less this one's pods.
        let mut others = quota.used.clone();
        others.add(&old_charge, -old.status.pods);
        let mut used = Resources::default();
        used.raise_to(&others);
        // With no room for even one pod, there are no old pods to be stuck behind.
        if quota_refusal(quota, &used, &old_demand, &old_charge).is_some() && old.status.pods == 0 {
            return None;
        }
        used.add(&old_charge, must_stay);
        quota_refusal(quota, &used, &new_demand, &new_charge)
    })
}

/// Why a quota, as it is used now, refuses one more pod of the workload.
pub fn quota_against_replacement(subject: &Subject) -> Option<Obstacle> {
    let (workload, view) = (subject.workload, subject.view);
    let inventory = view.read_or_last_seen([Source::Quotas, Source::LimitRanges]);
    let (namespace, demand) = (&workload.meta.namespace, demand_of(workload, inventory));
    inventory.quotas_in(namespace).find_map(|quota| {
        let charge = quota_charge(quota, &workload.pod, &demand)?;
        quota_refusal(quota, &quota.used, &demand, &charge)
    })
}
