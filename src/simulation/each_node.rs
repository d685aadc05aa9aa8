//! The drain of each node by itself, which is what `keelhold audit` reports.

use super::cause::{Doubt, DrainBlock, OperatorHold, WorkloadName};
use super::hold::{EvictionBlock, Held};
use super::outcome::{Outcome, WorkloadOutcome};
use super::runs::run_count;
use super::setup;
use super::state::Simulation;
use crate::engine::Context;
use crate::kubernetes::NodeId;
use crate::model::Name;
use crate::store::{Cluster, Key};
use serde::Serialize;
use std::collections::BTreeMap;

/// What a drain of one node would do. It is also `audit`'s JSON output.
#[derive(Serialize)]
pub struct NodeDrain {
    pub name: Name,
    pub drainable: bool,
    pub holds: Vec<HeldPod>,
    /// The workloads that have a Ready pod now, and would be left with none.
    pub outages: Vec<WorkloadOutcome>,
    /// How many of its workloads have an unknown outcome.
    pub unknown: usize,
    /// Those workloads.
    #[serde(skip)]
    pub unknown_workloads: Vec<WorkloadName>,
}

/// One pod for all those that the same budgets cover.
#[derive(Serialize)]
pub struct HeldPod {
    pub namespace: Name,
    pub budgets: Vec<Name>,
    pub pod: Name,
    pub reason: DrainBlock,
    /// The scheduler's choice decides.
    pub may: bool,
    /// Why its operator may let it go after all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unknown: Option<Doubt>,
    /// In how many runs such a pod held the drain.
    #[serde(skip)]
    runs: usize,
}

/// A namespace, and the budgets in it that cover a pod.
type Cover = (Name, Vec<Name>);

pub fn drain_each_node(cluster: &Cluster, context: Context) -> Vec<NodeDrain> {
    let mut simulation = setup::assemble(cluster, context, &[], &[]);
    let nodes: Vec<NodeId> = (0..simulation.scheduler.nodes().len()).collect();
    let runs = run_count(simulation.work_of(&nodes));
    let drains = nodes.iter().map(|node| simulation.drain_alone(*node, runs));
    drains.collect()
}

/// The pods that their operators would keep for good, if these nodes were drained together.
pub fn operator_holds(
    cluster: &Cluster,
    context: Context,
    nodes: &[NodeId],
) -> BTreeMap<Key, OperatorHold> {
    let mut holds = BTreeMap::new();
    let mut simulation = setup::assemble(cluster, context, &[], &[]);
    simulation.rehearse_drain(nodes, 1, |simulation, held| {
        for held in held {
            if let DrainBlock::Operator(hold) = simulation.explain_hold(held) {
                let namespace = simulation.group_of(held.pod).namespace.into();
                holds.insert((namespace, simulation.pod_name(held.pod)), *hold);
            }
        }
    });
    holds
}

impl NodeDrain {
    pub fn is_held_for_certain(&self) -> bool {
        self.holds.iter().any(|held| held.unknown.is_none())
    }

    /// Leaves out what concerns other namespaces.
    pub fn narrow(&mut self, namespace: &str) {
        self.holds.retain(|held| held.namespace == namespace);
        self.outages
            .retain(|down| down.object.namespace == namespace);
        self.unknown_workloads
            .retain(|unknown| unknown.namespace == namespace);
        self.unknown = self.unknown_workloads.len();
        self.drainable = self.holds.is_empty();
    }
}

impl Simulation<'_> {
    fn drain_alone(&mut self, node: NodeId, runs: usize) -> NodeDrain {
        let mut sightings = BTreeMap::new();
        let rehearsal = self.rehearse_drain(&[node], runs, |simulation, held| {
            simulation.count_holds(held, &mut sightings);
        });
        let mut holds: Vec<HeldPod> = sightings.into_values().collect();
        for held in &mut holds {
            held.may = held.runs < runs;
        }
        let workloads = rehearsal.workloads.iter();
        let unknown = workloads.filter(|workload| workload.outcome == Outcome::Unknown);
        let unknown_workloads: Vec<WorkloadName> =
            unknown.map(|workload| workload.object.clone()).collect();
        let mut outages = rehearsal.workloads;
        outages.retain(|workload| workload.outcome == Outcome::Down && workload.ready_before > 0);
        NodeDrain {
            name: self.node_name(node).into(),
            drainable: holds.is_empty(),
            holds,
            outages,
            unknown: unknown_workloads.len(),
            unknown_workloads,
        }
    }

    /// Adds one run's holds to those of the runs before it.
    fn count_holds(&self, held: &[Held], sightings: &mut BTreeMap<Cover, HeldPod>) {
        let mut by_cover: BTreeMap<Cover, &Held> = BTreeMap::new();
        for held in held {
            by_cover.entry(self.cover_of(held)).or_insert(held);
        }
        for (cover, held) in by_cover {
            let sighting = sightings.entry(cover.clone()).or_insert_with(|| HeldPod {
                namespace: cover.0,
                budgets: cover.1,
                pod: self.pod_name(held.pod),
                reason: self.explain_hold(held),
                may: false,
                unknown: self.doubt_about(held),
                runs: 0,
            });
            sighting.runs += 1;
        }
    }

    fn cover_of(&self, held: &Held) -> Cover {
        let names = match held.block {
            EvictionBlock::Budget(_) | EvictionBlock::OverlappingBudgets => {
                self.budget_names(held.pod)
            }
            _ => Vec::new(),
        };
        (self.group_of(held.pod).namespace.into(), names)
    }
}
