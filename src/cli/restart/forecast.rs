//! Adds to the plans what only a rehearsal can tell, such as that other workloads have taken the room.

use crate::cli::rehearse::{play_on, reading};
use crate::cluster::{Selection, Snapshot};
use crate::engine::RestartPlan;
use crate::model::Workload;
use crate::simulation::{self, Outcome};
use std::collections::HashMap;
use std::sync::Arc;

/// `plans` holds one plan for each workload, in the same order.
pub async fn add_rehearsal(
    snapshot: &Snapshot,
    selection: &Selection,
    workloads: &[Arc<Workload>],
    plans: &mut [RestartPlan],
) {
    let cache = snapshot.state.cache();
    if cache.inventory.nodes().next().is_none() {
        return;
    }
    let reading = reading::as_much_as_allowed(&snapshot.reader.api, &selection.namespace);
    let cluster = match reading.await {
        Ok(cluster) => cluster,
        Err(error) => {
            for plan in plans {
                plan.unknown = Some(format!("room is not counted: {error:#}"));
            }
            return;
        }
    };
    let options = &snapshot.state.options;
    let rehearsal = play_on(&cluster, &cache.policies, options, |context| {
        simulation::restart(&cluster, context, workloads)
    });
    let mut outcomes = HashMap::new();
    for played in &rehearsal.workloads {
        let key = (played.kind.as_str(), &played.namespace, &played.name);
        outcomes.insert(key, played);
    }
    for (workload, plan) in workloads.iter().zip(plans) {
        let meta = &workload.meta;
        let Some(played) = outcomes.get(&(workload.kind.name(), &meta.namespace, &meta.name))
        else {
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
