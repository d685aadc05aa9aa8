//! An upgrade of nodes, each pool by its own upgrader.
//!
//! A drain that hangs or fails is given up, and the run goes on, so that one rehearsal shows every hold.

mod exposure;
mod new_nodes;
mod order;
mod turnover;
mod turns;

use super::Error;
use super::clock::SECOND;
use super::drain::objections;
use super::outcome::{Action, Rehearsal, Step, UpgradePlan};
use super::pools::{self, Pool, UpgraderChoice};
use super::runs::run_count;
use super::setup;
use super::state::Simulation;
use crate::engine::Context;
use crate::kubernetes::NodeId;
use crate::model::{Node, Selector};
use crate::store::Cluster;
use itertools::Itertools;
use new_nodes::NewNodes;
use turns::{AtHold, Turns};

/// The search for the fewest spare nodes ends here, unless more nodes than this are drained at once.
const MOST_SPARE: usize = 32;

pub fn upgrade(
    cluster: &Cluster,
    context: Context,
    selector: &Selector,
    choice: &UpgraderChoice,
) -> Result<Rehearsal, Error> {
    let nodes: Vec<&Node> = cluster.inventory.nodes().collect();
    let chosen = (0..nodes.len()).filter(|node| selector.matches(&nodes[*node].labels));
    upgrade_nodes(cluster, context, chosen.collect(), choice)
}

/// `chosen` are positions among the cluster's nodes.
pub fn upgrade_nodes(
    cluster: &Cluster,
    context: Context,
    chosen: Vec<NodeId>,
    choice: &UpgraderChoice,
) -> Result<Rehearsal, Error> {
    let nodes: Vec<&Node> = cluster.inventory.nodes().collect();
    if chosen.is_empty() {
        return Err(Error::EmptyPool);
    }
    let pools = pools::find(cluster, context.policies, &chosen, choice)?;
    let new_nodes = NewNodes::for_pools(&pools, &nodes);
    let mut simulation = setup::assemble(cluster, context, &new_nodes.spares, &[]);
    simulation.setup.assumptions.extend(new_nodes.assumption());
    simulation
        .setup
        .unknown
        .extend(pools.iter().flat_map(|pool| pool.unclear.clone()).unique());
    let mut plan: Vec<Turns> = pools
        .iter()
        .zip(&new_nodes.by_pool)
        .map(|(pool, new)| simulation.turns(pool, new.clone(), &new_nodes.spares))
        .collect();
    if choice.is_patient {
        plan.iter_mut()
            .for_each(|turns| simulation.choose_best_order(turns));
    }
    let steps = simulation.number_steps(&plan);
    simulation.find_exposed(&pools);

    let runs = run_count(simulation.work_of(&chosen));
    let (mut is_hopeless, mut durations) = (false, Vec::new());
    let action = Action::Upgrade {
        nodes: chosen.len(),
    };
    let mut rehearsal = simulation.rehearse(action, runs, steps, |simulation| {
        simulation.upgrade(&plan, None, AtHold::GoOn);
        let run = &simulation.run;
        durations.extend(
            run.unfinished_steps
                .is_empty()
                .then(|| run.clock.now() / SECOND),
        );
        is_hopeless |= run.is_held_despite_room;
        simulation.conclude();
    });
    let is_halted = simulation.add_halts(&pools, &mut rehearsal);
    let finishes = rehearsal.steps.iter().all(|step| step.finishes);
    rehearsal.upgrade = Some(UpgradePlan {
        upgraders: pools.clone(),
        order: rehearsal
            .steps
            .iter()
            .flat_map(|step| step.nodes.clone())
            .collect(),
        is_best_order: choice.is_patient,
        least_seconds: durations.into_iter().min().filter(|_| !is_halted),
        spare: pools.iter().map(|pool| pool.surge).max().unwrap_or(0),
        fewest_spare: match is_hopeless || is_halted || choice.is_trial {
            true => None,
            false => simulation.fewest_spare(&plan, runs, finishes),
        },
    });
    Ok(rehearsal)
}

/// How many new nodes to have at hand for a pool whose own nodes stay.
fn most_spare(pool: &Pool) -> usize {
    MOST_SPARE
        .max(pool.at_once.min(pool.nodes.len()))
        .max(pool.surge)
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

impl<'a> Simulation<'a> {
    fn number_steps(&mut self, plan: &[Turns]) -> Vec<Step> {
        let mut steps = Vec::new();
        for batch in plan.iter().flat_map(|turns| &turns.batches) {
            let numbered = batch.iter().map(|node| (*node, steps.len()));
            self.setup.step_of_node.extend(numbered);
            steps.push(self.step_for(batch));
        }
        steps
    }

    /// Returns whether there are any.
    fn add_halts(&self, pools: &[Pool], rehearsal: &mut Rehearsal) -> bool {
        let before = rehearsal.workloads.len();
        let step_of = |node: &NodeId| self.setup.step_of_node[node];
        for pool in pools {
            let steps: Vec<usize> = pool.nodes.iter().map(step_of).unique().collect();
            rehearsal.add_halt(pool.halt.clone(), &steps);
            for node in &pool.nodes {
                let halt = objections::to_node(&pool.upgrader, self.scheduler.nodes()[*node]);
                rehearsal.add_halt(halt, &[step_of(node)]);
            }
        }
        rehearsal.sum_up();
        rehearsal.workloads.len() > before
    }

    /// The fewest for each pool with which every run finishes. `finishes` says whether they do with their own.
    fn fewest_spare(&mut self, plan: &[Turns<'a>], runs: usize, finishes: bool) -> Option<usize> {
        let surges = || plan.iter().map(|turns| turns.pool.surge);
        let own = surges().all_equal_value().ok();
        let most = match finishes {
            true => surges().max(),
            false => plan.iter().map(Turns::most_surge).max(),
        };
        fewest(most?, |count| {
            if own == Some(count) {
                return finishes;
            }
            // The likely run goes last, since it is the least likely to end early.
            (0..runs).rev().all(|number| {
                let upgrade =
                    |simulation: &mut Self| simulation.upgrade(plan, Some(count), AtHold::Stop);
                self.run_once(number, upgrade).unfinished_steps.is_empty()
            })
        })
    }
}
