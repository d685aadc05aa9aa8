//! A rehearsal of the nodes that remain. It runs on a copy of the cluster, so the watch can go on meanwhile.

use super::upgrade::{Rules, Scope};
use crate::engine::Context;
use crate::kubernetes::{NodeId, node_named};
use crate::model::{Name, Node};
use crate::simulation::cause::OperatorHold;
use crate::simulation::{self, Outcome, WorkloadOutcome};
use crate::store::{Cluster, Fetched, History, Key, View};
use jiff::Timestamp;
use std::collections::BTreeMap;
use std::sync::Arc;

/// No more are played, so that an answer comes within seconds in the largest cluster too.
const MOST_NODES: usize = 500;
/// An eviction that Keelhold judges takes many times as long to play.
const MOST_JUDGED_NODES: usize = 100;

pub struct Forecast {
    pub made: Timestamp,
    /// How many nodes were played, and how many remain.
    pub nodes: usize,
    pub remaining: usize,
    pub outcome: Outcome,
    /// Those that are not safe, the worst first.
    pub workloads: Vec<WorkloadOutcome>,
    /// What could not be read.
    pub unknown: Vec<String>,
    pub(super) operator_holds: BTreeMap<Key, OperatorHold>,
}

/// All that a forecast is made from.
pub struct Premises {
    pub cluster: Cluster,
    pub(super) rules: Arc<Rules>,
    pub(super) scope: Arc<Scope>,
    /// Those that are being drained come first.
    pub(super) remaining: Vec<Name>,
    /// The closed nodes on which operators have pods.
    pub(super) with_operators: Vec<Name>,
}

impl Premises {
    /// `None` if no node remains.
    pub fn rehearse(self, now: Timestamp) -> Option<Forecast> {
        let (cluster, history, present) = (&self.cluster, History::loaded(), Fetched::nothing(now));
        let context = Context {
            policies: &self.rules.policies,
            options: &self.rules.options,
            view: &View::new(&cluster.inventory, &history, &present),
        };
        let nodes: Vec<&Node> = cluster.inventory.nodes().collect();
        let positions = |names: &[Name]| -> Vec<NodeId> {
            let names = names.iter();
            names.filter_map(|name| node_named(&nodes, name)).collect()
        };
        let operator_holds = match &positions(&self.with_operators)[..] {
            [] => BTreeMap::new(),
            closed => simulation::operator_holds(cluster, context, closed),
        };
        let mut played = positions(&self.remaining);
        played.truncate(match self.rules.options.drains {
            true => MOST_JUDGED_NODES,
            false => MOST_NODES,
        });
        played.sort_unstable();
        let count = played.len();
        let rehearsal = simulation::upgrade_nodes(cluster, context, played, &self.scope.upgrader);
        let mut rehearsal = rehearsal.ok()?;
        // What could not be read is said once, and not for each workload.
        let is_all_unknown = !rehearsal.unknown.is_empty();
        rehearsal
            .workloads
            .retain(|workload| match workload.outcome {
                Outcome::Safe => false,
                Outcome::Unknown => !is_all_unknown,
                _ => !workload.is_distributions_gap(),
            });
        rehearsal.workloads.shrink_to_fit();
        Some(Forecast {
            made: now,
            nodes: count,
            remaining: self.remaining.len(),
            outcome: rehearsal.outcome,
            workloads: rehearsal.workloads,
            unknown: rehearsal.unknown,
            operator_holds,
        })
    }
}
