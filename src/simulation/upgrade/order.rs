//! The order of a pool's nodes: any, where an upgrader chooses it, and the best, where the user does.

use super::turns::{AtHold, Turns};
use crate::kubernetes::NodeId;
use crate::simulation::pools::Pool;
use crate::simulation::setup::GroupId;
use crate::simulation::state::Simulation;
use itertools::Itertools;
use std::collections::{HashMap, VecDeque};

/// Up to this many nodes, every order is tried.
const FEW_NODES: usize = 5;
/// In a pool with more pods than this, only one is.
const MOST_WORK_FOR_ORDERS: usize = 5_000;
/// How far ahead in the order to look for a node that may be drained along with others.
const LOOK_AHEAD: usize = 32;

/// The nodes in order, in the sets that are drained together.
pub type Batches = Vec<Vec<NodeId>>;

impl<'a> Simulation<'a> {
    /// The likely run takes the nodes by name, and each other run in another order.
    pub(super) fn any_order(&mut self, pool: &Pool) -> Batches {
        let mut order = pool.nodes.clone();
        self.run.shuffle(&mut order);
        let zones: Vec<_> = order
            .iter()
            .map(|node| self.zone_that_goes_alone(pool, *node))
            .unique()
            .collect();
        let in_zone = |zone| {
            let nodes = order
                .iter()
                .copied()
                .filter(|node| self.zone_that_goes_alone(pool, *node) == zone);
            let nodes: Vec<NodeId> = nodes.collect();
            nodes
                .chunks(pool.at_once)
                .map(Vec::from)
                .collect::<Batches>()
        };
        zones.into_iter().flat_map(in_zone).collect()
    }

    /// The node's zone, if its upgrader takes one after another.
    pub(super) fn zone_that_goes_alone(&self, pool: &Pool, node: NodeId) -> Option<&'a str> {
        let zone = self.scheduler.nodes()[node].zone();
        zone.filter(|_| pool.upgrader.zone_by_zone)
    }

    /// Of the orders that are tried, the one with the fewest holds, and then the fewest gaps.
    pub(super) fn choose_best_order(&mut self, turns: &mut Turns<'a>) {
        let (pool, at_once) = (&turns.pool.nodes, turns.pool.at_once);
        turns.keeps_order = true;
        // A lone pod that is moved early may land on a node whose turn is still to come, and so
        // have a second gap. The later it moves, the more nodes are done.
        let mut lone_last = pool.clone();
        lone_last.sort_by_cached_key(|node| {
            let pods = || self.evictable(*node);
            let lone = pods().filter(|pod| self.ready[self.class(*pod).group] == 1);
            (lone.count(), pods().count())
        });
        let orders = if pool.len() <= FEW_NODES {
            lone_last.into_iter().permutations(pool.len()).collect()
        } else if self.work_of(pool) <= MOST_WORK_FOR_ORDERS {
            let lone_first = lone_last.iter().rev().copied().collect();
            vec![lone_last, pool.clone(), lone_first]
        } else {
            turns.batches = self.batches(lone_last, at_once);
            return;
        };
        let best = orders.into_iter().min_by_key(|order| {
            turns.batches = self.batches(order.clone(), at_once);
            let run = self.run_once(0, |simulation| {
                simulation.upgrade(std::slice::from_ref(turns), None, AtHold::GoOn)
            });
            (run.unfinished_steps.len(), run.observer.outages())
        });
        turns.batches = self.batches(best.unwrap_or_default(), at_once);
    }

    /// Cuts an order into batches, keeping apart the nodes that together have all of a workload's pods.
    fn batches(&self, order: Vec<NodeId>, at_once: usize) -> Batches {
        let mut order = VecDeque::from(order);
        let mut batches = Batches::new();
        while !order.is_empty() {
            let mut batch = Vec::new();
            let mut taken: HashMap<GroupId, i64> = HashMap::new();
            while batch.len() < at_once {
                let groups = |node: NodeId| self.evictable(node).map(|pod| self.class(pod).group);
                let takes_last_pod = |group| {
                    taken
                        .get(&group)
                        .is_some_and(|count| count + 1 >= self.ready[group])
                };
                let mut ahead = order.iter().take(LOOK_AHEAD);
                let harmless = ahead.position(|node| !groups(*node).any(takes_last_pod));
                let Some(node) = order.remove(harmless.unwrap_or(0)) else {
                    break;
                };
                for group in groups(node) {
                    *taken.entry(group).or_default() += 1;
                }
                batch.push(node);
            }
            batches.push(batch);
        }
        batches
    }
}
