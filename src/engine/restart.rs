//! What restarting each workload would involve.

use super::Context;
use crate::model::{Duration, Strategy, Workload};
use crate::rules;
use std::collections::HashMap;

#[derive(Clone, Debug)]
pub struct RestartPlan {
    /// Workloads in one lane share an owner or a budget, and go one at a time.
    pub lane: usize,
    pub least_time: Duration,
    pub outage: Option<String>,
    pub deadlock: Option<String>,
    /// Why a restart would not replace its pods.
    pub inert: Option<&'static str>,
}

/// One plan for each workload, in the same order.
pub fn plan_restarts(context: Context, workloads: &[&Workload]) -> Vec<RestartPlan> {
    let mut lanes: Vec<usize> = (0..workloads.len()).collect();
    let root = |lanes: &[usize], index: usize| {
        std::iter::successors(Some(index), |at| Some(lanes[*at]).filter(|next| next != at)).last().unwrap_or(index)
    };
    let mut first_with: HashMap<String, usize> = HashMap::new();
    for (index, workload) in workloads.iter().enumerate() {
        let budgets = context.view.inventory.budgets_covering(&workload.meta.namespace, &workload.pod.labels);
        let budgets = budgets.into_iter().map(|budget| format!("{}/{}", budget.meta.namespace, budget.meta.name));
        for shared in budgets.chain(workload.meta.controller().map(|owner| owner.uid.to_string())) {
            let (own, other) = (root(&lanes, index), root(&lanes, *first_with.entry(shared).or_insert(index)));
            lanes[own.max(other)] = own.min(other);
        }
    }
    let plan = |(index, workload): (usize, &&Workload)| {
        let subject = context.subject(workload);
        let inert = if workload.paused {
            Some("it is paused")
        } else {
            (workload.strategy == Strategy::OnDelete).then_some("its strategy is OnDelete")
        };
        RestartPlan {
            lane: root(&lanes, index),
            least_time: rules::least_duration(&subject),
            outage: rules::outage(&subject).map(|violation| violation.message),
            deadlock: rules::deadlock(&subject).map(|violation| violation.message),
            inert,
        }
    };
    workloads.iter().enumerate().map(plan).collect()
}
