//! Adds to the plans of a restart what only a rehearsal can tell, such as that other workloads have taken the room.

use crate::engine::restart::RestartPlan;
use crate::model::Workload;
use crate::simulation::{Outcome, Rehearsal, WorkloadName};
use std::collections::HashMap;
use std::sync::Arc;

/// `plans` holds one plan for each workload, in the same order.
pub fn add_rehearsal(
    rehearsal: &Rehearsal,
    workloads: &[Arc<Workload>],
    plans: &mut [RestartPlan],
) {
    let outcomes = rehearsal.workloads.iter();
    let outcomes: HashMap<_, _> = outcomes.map(|played| (&played.object, played)).collect();
    for (workload, plan) in workloads.iter().zip(plans) {
        let Some(played) = outcomes.get(&WorkloadName::of(workload)) else {
            continue;
        };
        let may = if played.may { "it may be that " } else { "" };
        let cause = || format!("{may}{}", played.cause_in_words());
        if matches!(played.outcome, Outcome::Stuck | Outcome::Down) {
            plan.deadlock.get_or_insert_with(cause);
        }
        if played.outcome == Outcome::Unknown {
            plan.unknown = Some(cause());
        }
        if played.outcome == Outcome::Down {
            plan.outage.get_or_insert_with(cause);
        }
    }
}
