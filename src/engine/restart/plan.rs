//! What restarting each workload would involve.

use crate::engine::Context;
use crate::model::{Duration, Strategy, Workload};
use crate::rules;
use std::collections::HashMap;
use std::sync::Arc;

#[derive(Clone, Debug, Default)]
pub struct RestartPlan {
    /// Workloads in one lane share an owner or a budget, and go one at a time.
    pub lane: usize,
    pub least_time: Duration,
    pub outage: Option<String>,
    pub deadlock: Option<String>,
    /// Why a rehearsal could not tell whether it has an outage or gets stuck.
    pub unknown: Option<String>,
    /// Why a restart would not replace its pods.
    pub inert: Option<&'static str>,
}

/// One plan for each workload, in the same order.
pub fn plan_restarts(context: Context, workloads: &[Arc<Workload>]) -> Vec<RestartPlan> {
    let mut lanes = Lanes::new(workloads.len());
    let mut first_user_of: HashMap<String, usize> = HashMap::new();
    for (index, workload) in workloads.iter().enumerate() {
        for shared in owner_and_budgets(context, workload) {
            lanes.join(index, *first_user_of.entry(shared).or_insert(index));
        }
    }
    let mut plans = Vec::new();
    for (index, workload) in workloads.iter().enumerate() {
        let subject = context.subject(workload);
        plans.push(RestartPlan {
            lane: lanes.lane_of(index),
            least_time: rules::least_duration(&subject),
            outage: rules::outage(&subject).map(|violation| violation.message),
            deadlock: rules::deadlock(&subject).map(|violation| violation.message),
            unknown: None,
            inert: why_inert(workload),
        });
    }
    plans
}

/// A key for each thing that the workload may share with another.
fn owner_and_budgets(context: Context, workload: &Workload) -> Vec<String> {
    let namespace = &workload.meta.namespace;
    let budgets = context.view.budgets_over(workload);
    let mut keys: Vec<String> = budgets
        .iter()
        .map(|budget| format!("{namespace}/{}", budget.meta.name))
        .collect();
    keys.extend(workload.meta.manager().map(|owner| owner.uid.to_string()));
    keys
}

fn why_inert(workload: &Workload) -> Option<&'static str> {
    if workload.paused {
        Some("it is paused")
    } else if workload.strategy == Strategy::OnDelete {
        Some("its strategy is OnDelete")
    } else {
        None
    }
}

/// A union-find: each workload points at an earlier one of its lane, and the first at itself.
struct Lanes(Vec<usize>);

impl Lanes {
    fn new(workloads: usize) -> Self {
        Self((0..workloads).collect())
    }

    fn lane_of(&self, mut index: usize) -> usize {
        while self.0[index] != index {
            index = self.0[index];
        }
        index
    }

    fn join(&mut self, a: usize, b: usize) {
        let (a, b) = (self.lane_of(a), self.lane_of(b));
        self.0[a.max(b)] = a.min(b);
    }
}
