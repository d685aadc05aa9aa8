//! An upgrade of a pool of nodes: each is drained, comes back empty, and only then is the next begun.
//!
//! A drain that hangs is given up, and the run goes on, so that one rehearsal shows every hold.

use super::Error;
use super::outcome::{Action, Rehearsal, UpgradePlan};
use super::runs::run_count;
use super::setup::{self, GroupId, Spare};
use super::state::{Pod, Simulation};
use crate::engine::Context;
use crate::kubernetes::{HOSTNAME, NodeId, NodeState};
use crate::model::{Kind, Node, Selector};
use crate::store::Cluster;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, VecDeque};

/// The search for the fewest spare nodes ends here, unless more nodes than this are drained at once.
const MOST_SPARE: usize = 32;
/// Up to this many nodes, every order is tried.
const FEW_NODES: usize = 5;
/// In a pool with more pods than this, only one is.
const MOST_WORK_FOR_ORDERS: usize = 5_000;
/// How far ahead in the order to look for a node that may be drained along with others.
const LOOK_AHEAD: usize = 32;
const ZONE: &str = "topology.kubernetes.io/zone";

pub struct UpgradeOptions {
    pub pool: Selector,
    pub spare: usize,
    pub at_once: usize,
}

/// The nodes in order, in the sets that are drained together.
type Batches = Vec<Vec<NodeId>>;

#[derive(Clone, Copy, PartialEq)]
enum AtHold {
    GoOn,
    Stop,
}

pub fn upgrade(
    cluster: &Cluster,
    context: Context,
    options: &UpgradeOptions,
) -> Result<Rehearsal, Error> {
    let nodes: Vec<&Node> = cluster.inventory.nodes().collect();
    let pool = (0..nodes.len()).filter(|node| options.pool.matches(&nodes[*node].labels));
    let pool: Vec<NodeId> = pool.collect();
    if pool.is_empty() {
        return Err(Error::EmptyPool);
    }
    let searched = MOST_SPARE.max(options.at_once.min(pool.len()));
    let spares = copies(&nodes, &pool, searched.max(options.spare));
    let chosen = &spares[..options.spare];
    let mut simulation = setup::assemble(cluster, context, &spares, &[]);
    let runs = run_count(simulation.work_of(&pool));
    let batches = simulation.best_order(&pool, chosen, options.at_once);
    let steps = batches
        .iter()
        .map(|batch| simulation.step_for(batch))
        .collect();
    let mut is_hopeless = false;
    let action = Action::Upgrade { nodes: pool.len() };
    let mut rehearsal = simulation.rehearse(action, runs, steps, |simulation| {
        simulation.upgrade(&batches, chosen, AtHold::GoOn);
        simulation.conclude();
        is_hopeless |= simulation.run.is_held_despite_room;
    });
    let finishes = rehearsal.steps.iter().all(|step| step.finishes);
    let finishes_with = |count: usize| {
        if count == options.spare {
            return finishes;
        }
        // The likely run goes last, since it is the least likely to end early.
        (0..runs).rev().all(|number| {
            let run = simulation.run_once(number, |simulation| {
                simulation.upgrade(&batches, &spares[..count], AtHold::Stop)
            });
            run.unfinished_steps.is_empty()
        })
    };
    let most = if finishes {
        options.spare
    } else {
        spares.len()
    };
    rehearsal.upgrade = Some(UpgradePlan {
        fewest_spare: if is_hopeless {
            None
        } else {
            fewest(most, finishes_with)
        },
        order: batches
            .iter()
            .flatten()
            .map(|node| nodes[*node].name.clone())
            .collect(),
        spare: options.spare,
    });
    Ok(rehearsal)
}

/// The least number up to `most` that is enough. Small ones are tried first, since a run that
/// fails ends early and one that finishes is costly.
fn fewest(most: usize, mut is_enough: impl FnMut(usize) -> bool) -> Option<usize> {
    let (mut low, mut high) = (0, 0);
    while !is_enough(high) {
        if high == most {
            return None;
        }
        low = high + 1;
        high = (2 * high).clamp(1, most);
    }
    while low < high {
        let middle = low.midpoint(high);
        if is_enough(middle) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    Some(high)
}

/// New nodes like the pool's, from each of its zones in turn.
fn copies(nodes: &[&Node], pool: &[NodeId], count: usize) -> Vec<Spare> {
    let mut zones: BTreeMap<Option<&str>, Vec<NodeId>> = BTreeMap::new();
    for node in pool {
        zones
            .entry(nodes[*node].labels.get(ZONE))
            .or_default()
            .push(*node);
    }
    let zones: Vec<Vec<NodeId>> = zones.into_values().collect();
    let copy = |index: usize| {
        let zone = &zones[index % zones.len()];
        let original = zone[index / zones.len() % zone.len()];
        let mut node = nodes[original].as_new();
        node.name = compact_str::format_compact!("spare-{}", index + 1);
        let labels = nodes[original].labels.iter().map(|(key, value)| {
            // Storage drivers, too, label a node with its own name.
            let is_own_name = key == HOSTNAME || value == nodes[original].name;
            (key, if is_own_name { &node.name } else { value })
        });
        node.labels = labels.collect();
        Spare { node, original }
    };
    (0..count).map(copy).collect()
}

impl Simulation<'_> {
    fn upgrade(&mut self, batches: &Batches, spares: &[Spare], at_hold: AtHold) {
        let first_spare = self.cluster.inventory.nodes().count();
        for (index, spare) in spares.iter().enumerate() {
            self.join(first_spare + index, spare.original);
        }
        for (step, batch) in batches.iter().enumerate() {
            self.run.step = step;
            let held = self.drain(batch);
            if !held.is_empty() && at_hold == AtHold::Stop {
                return;
            }
            for held in held {
                self.run.is_held_despite_room |= self.holds_despite_room(&held);
            }
            for node in batch {
                self.reopen(*node);
            }
            self.end_lapsed_holds(&[]);
            self.settle();
        }
    }

    fn reopen(&mut self, node: NodeId) {
        self.set_node(node, NodeState::Open);
        self.run.fresh.push(node);
        self.run.upgraded.insert(node);
    }

    fn join(&mut self, node: NodeId, original: NodeId) {
        self.reopen(node);
        for id in self.on_node[original].clone() {
            if self.group_of(id).kind == Kind::DaemonSet.name() {
                self.add(Pod {
                    node: Some(node),
                    record: None,
                    ..self.pods[id]
                });
            }
        }
    }

    /// Of the orders that are tried, the one with the fewest holds, and then the fewest gaps.
    fn best_order(&mut self, pool: &[NodeId], spares: &[Spare], at_once: usize) -> Batches {
        // A lone pod that is moved early may land on a node whose turn is still to come, and so
        // have a second gap. The later it moves, the more nodes are done.
        let mut lone_last = pool.to_vec();
        lone_last.sort_by_cached_key(|node| {
            let pods = || self.evictable(*node);
            let lone = pods().filter(|pod| self.ready[self.class(*pod).group] == 1);
            (lone.count(), pods().count())
        });
        let orders = if pool.len() <= FEW_NODES {
            lone_last.into_iter().permutations(pool.len()).collect()
        } else if self.work_of(pool) <= MOST_WORK_FOR_ORDERS {
            let lone_first = lone_last.iter().rev().copied().collect();
            vec![lone_last, pool.to_vec(), lone_first]
        } else {
            return self.batches(lone_last, at_once);
        };
        let best = orders.into_iter().min_by_key(|order| {
            let batches = self.batches(order.clone(), at_once);
            let run = self.run_once(0, |simulation| {
                simulation.upgrade(&batches, spares, AtHold::GoOn)
            });
            (run.unfinished_steps.len(), run.observer.outages())
        });
        self.batches(best.unwrap_or_default(), at_once)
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
