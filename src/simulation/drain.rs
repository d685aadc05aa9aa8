//! A drain, by any upgrader: close the nodes, ask for their pods again and again, and wait until those are gone.

mod attempt;
mod eviction;
pub(super) mod objections;

use super::Error;
use super::hold::Held;
use super::outcome::{Action, Outcome, Rehearsal, Step};
use super::pools::{self, UpgraderChoice};
use super::runs::run_count;
use super::setup::resources::Resource;
use super::setup::{self, Controller};
use super::state::{Phase, PodId, Simulation};
use super::times::DrainTimes;
use crate::engine::Context;
use crate::kubernetes::{NodeId, NodeState, node_named};
use crate::model::{Node, listed};
use crate::policy::nearest;
use crate::policy::upgrader::PodRemoval;
use crate::store::Cluster;

const WORK_OF_A_REVIEW: usize = 20;
/// What each other pod of a resource adds to the evaluation of its description.
const WORK_OF_A_PEER: usize = 4;
/// The least priority of the two system-critical classes.
const CRITICAL: i32 = 2_000_000_000;

/// Unless an upgrader is chosen, it is one `kubectl drain`.
pub fn drain(
    cluster: &Cluster,
    context: Context,
    names: &[&str],
    mut choice: UpgraderChoice,
) -> Result<Rehearsal, Error> {
    let all: Vec<&Node> = cluster.inventory.nodes().collect();
    let mut nodes = Vec::new();
    for name in names {
        let node = node_named(&all, name);
        nodes.push(node.ok_or_else(|| Error::NoSuchNode {
            name: name.to_string(),
            suggestion: nearest(name, all.iter().map(|node| node.name.as_str())),
        })?);
    }
    nodes.sort_unstable();
    nodes.dedup();
    let plain = context.policies.plain_upgrader();
    choice.name.get_or_insert_with(|| plain.name.to_string());
    let pools = pools::find(cluster, context.policies, &nodes, &choice)?;
    let mut simulation = setup::assemble(cluster, context, &[], &[]);
    simulation.upgrader = pools.first().map_or(plain, |pool| &pool.upgrader);
    let runs = run_count(simulation.work_of(&nodes));
    let mut rehearsal = simulation.rehearse_drain(&nodes, runs, |_, _| {});
    for node in nodes.iter().map(|node| all[*node]) {
        rehearsal.add_halt(objections::to_node(simulation.upgrader, node), &[0]);
    }
    rehearsal.sum_up();
    Ok(rehearsal)
}

impl Simulation<'_> {
    /// `inspect` is shown what holds the drain in each run.
    pub(super) fn rehearse_drain(
        &mut self,
        nodes: &[NodeId],
        runs: usize,
        mut inspect: impl FnMut(&Self, &[Held]),
    ) -> Rehearsal {
        let step = self.step_for(nodes);
        let action = Action::Drain {
            nodes: step.nodes.clone(),
        };
        self.rehearse(action, runs, vec![step], |simulation| {
            let (_, held) = simulation.accept_and_drain(nodes);
            inspect(simulation, &held);
            simulation.conclude();
        })
    }

    pub(super) fn step_for(&self, nodes: &[NodeId]) -> Step {
        let names = || nodes.iter().map(|node| self.node_name(*node));
        Step {
            name: listed(names()),
            nodes: names().map(Into::into).collect(),
            finishes: true,
            outcome: Outcome::Safe,
        }
    }

    /// About how many pods a drain of these nodes moves, with those that Keelhold judges counted many times.
    pub(super) fn work_of(&self, nodes: &[NodeId]) -> usize {
        let pods = nodes.iter().flat_map(|node| &self.on_node[*node]);
        nodes.len() + pods.map(|pod| self.work_of_eviction(*pod)).sum::<usize>()
    }

    /// The engine is asked again and again, and each time looks at all the pods of the workload or its budget.
    fn work_of_eviction(&self, id: PodId) -> usize {
        let class = self.class(id);
        if self.resource_of(id).is_some_and(Resource::is_asked) {
            return WORK_OF_A_REVIEW + WORK_OF_A_PEER * self.peers(id).count();
        }
        if !class.is_judged || self.waits_only_with_node(id) {
            return 1;
        }
        let covered = class
            .budgets
            .first()
            .map(|budget| self.setup.budgets[*budget].expected);
        let seen = covered.or(self.group_of(id).scale).unwrap_or(0);
        WORK_OF_A_REVIEW + seen.max(0) as usize
    }

    pub(super) fn evictable(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        // A pod that has exited takes no room, but a drain waits for it too.
        let exited = self.setup.terminating.iter().filter(move |id| {
            self.pods[**id].phase == Phase::Exited && self.pods[**id].node == Some(node)
        });
        let pods = self.on_node[node].iter().chain(exited).copied();
        pods.filter(|pod| !self.is_daemon(*pod))
    }

    /// Whether it is a DaemonSet's pod or a static one.
    pub(super) fn is_daemon(&self, id: PodId) -> bool {
        self.group_of(id).controller == Controller::PerNode
    }

    pub(super) fn is_critical(&self, id: PodId) -> bool {
        let class = &self.shape_of(id).template.placement.priority_class;
        self.priority(id) >= CRITICAL || class.starts_with("system-")
    }

    /// The pods that the upgrader takes off a node.
    fn listed_on(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        let upgrader = self.upgrader;
        let mut troubles = upgrader.skips_drain_of.iter();
        let is_drained = upgrader.removes_pods != PodRemoval::Never
            && !troubles.any(|trouble| trouble.is_had_by(self.scheduler.nodes()[node]));
        self.evictable(node)
            .filter(move |id| is_drained && !self.is_left(*id))
    }

    /// Whether the upgrader leaves the pod to end with its node.
    fn is_left(&self, id: PodId) -> bool {
        let shape = self.shape_of(id);
        self.is_daemon(id)
            || self
                .upgrader
                .leaves_pod(shape.template, &shape.labels, self.is_bare(id))
    }

    fn is_bare(&self, id: PodId) -> bool {
        self.class(id).owner.is_none() && self.group_of(id).workload.is_none()
    }

    /// Returns the nodes that the upgrader takes, and the pods that hold it up.
    pub(super) fn accept_and_drain(&mut self, nodes: &[NodeId]) -> (Vec<NodeId>, Vec<Held>) {
        let from = self.run.clock.now();
        let (accepted, mut held) = self.accept(nodes);
        held.extend(self.drain(&accepted));
        let names = nodes.iter().map(|node| self.node_name(*node).into());
        let times = DrainTimes {
            nodes: names.collect(),
            from,
            until: self.run.clock.now(),
            is_held: !held.is_empty() || accepted.len() < nodes.len(),
        };
        self.run.drains.push(times);
        (accepted, held)
    }

    /// Returns when the pods are gone, or with those that fail the drain or hold it for ever.
    fn drain(&mut self, nodes: &[NodeId]) -> Vec<Held> {
        self.tend_drain_records();
        for node in nodes {
            self.set_node(*node, NodeState::Cordoned);
        }
        self.run.cordoned_at = self.run.clock.now();
        let mut pods: Vec<PodId> = nodes
            .iter()
            .flat_map(|node| self.listed_on(*node))
            .collect();
        pods.sort_unstable();
        self.run.shuffle(&mut pods);
        let held = self.attempt(nodes, &pods);
        // While the drain hangs, the node does not come back for those who have nowhere else to go.
        let is_for_good = held
            .iter()
            .any(|held| held.is_lasting() && self.doubt_about(held).is_none());
        for held in &held {
            self.enter_step_of(held.pod);
            if self.pods[held.pod].is_leaving() {
                self.report_outage(self.class(held.pod).group, is_for_good);
            }
            self.report_hold(held, self.run.cordoned_at);
        }
        self.abandon_migrations();
        for pod in pods {
            self.enter_step_of(pod);
            self.report_outage(self.class(pod).group, is_for_good);
        }
        held
    }

    /// What happens next belongs to the step of the pod's node.
    pub(super) fn enter_step_of(&mut self, id: PodId) {
        let step = self.pods[id]
            .node
            .and_then(|node| self.setup.step_of_node.get(&node));
        self.run.step = step.copied().unwrap_or(self.run.step);
    }
}
