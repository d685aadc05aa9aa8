//! The workloads that lose every pod if their nodes come one after another.
//!
//! A few runs cannot try every order of a large pool, so this is worked out for each workload by itself.

use crate::engine;
use crate::kubernetes::{NodeId, PodOwner};
use crate::model::Glob;
use crate::policy::upgrader::{Awaited, NodeFate, PodRemoval};
use crate::simulation::cause::{Lost, Removal};
use crate::simulation::clock::{Millis, SECOND};
use crate::simulation::pools::Pool;
use crate::simulation::setup::{Controller, GroupId};
use crate::simulation::state::{PodId, Simulation};
use itertools::Itertools;
use std::collections::HashMap;

impl<'a> Simulation<'a> {
    pub(super) fn find_exposed(&mut self, pools: &'a [Pool]) {
        let mut pool_of: HashMap<NodeId, usize> = HashMap::new();
        for (position, pool) in pools.iter().enumerate() {
            pool_of.extend(pool.nodes.iter().map(|node| (*node, position)));
        }
        for group in 0..self.setup.groups.len() {
            let ready: Vec<PodId> = self
                .members(group)
                .filter(|id| self.is_ready(*id))
                .collect();
            let place = |id: &PodId| {
                let node = self.pods[*id].node?;
                Some((*pool_of.get(&node)?, node))
            };
            let places: Option<Vec<(usize, NodeId)>> = ready.iter().map(place).collect();
            let (Some(places), Some(pod)) = (places, ready.last().copied()) else {
                continue;
            };
            // Pools may be upgraded side by side, so each has only to take its own share in time.
            let mut by_pool = places.into_iter().unique().into_group_map().into_iter();
            if by_pool.all(|(pool, nodes)| self.takes_all_in_time(&pools[pool], &nodes, pod)) {
                let removal = match self.setup.groups[group].controller {
                    Controller::PerNode => Removal::WithNode,
                    _ => Removal::Evicted,
                };
                let loss = self.loss(pod, removal, Lost::LastPod, None);
                self.setup.exposed.insert(group, loss);
            }
        }
    }

    /// Whether the last of these nodes can lose its pod before the first one's is back.
    fn takes_all_in_time(&mut self, pool: &'a Pool, nodes: &[NodeId], pod: PodId) -> bool {
        self.upgrader = &pool.upgrader;
        if self.is_waited_for(pool, self.class(pod).group, pod) {
            return false;
        }
        let in_zones = nodes
            .iter()
            .counts_by(|node| self.zone_that_goes_alone(pool, *node));
        let batches: usize = in_zones
            .values()
            .map(|count| count.div_ceil(pool.at_once))
            .sum();
        let stated = self.class(pod).traits.stop_seconds
            + pool.upgrader.node_takes.as_seconds()
            + pool.upgrader.pause.as_seconds();
        let paced = nodes
            .first()
            .map_or(0, |node| self.longest_pacing(pod, *node));
        // Pacing also keeps the pods on nodes that are drained together from going together.
        if paced > 0 && paced * SECOND >= self.slow_replacement(pod) {
            return false;
        }
        let between_drains = (stated + paced + 1) * SECOND;
        between_drains.saturating_mul(batches as Millis - 1) < self.slow_replacement(pod)
    }

    /// In seconds.
    fn longest_pacing(&self, id: PodId, node: NodeId) -> i64 {
        if !self.class(id).is_judged || self.upgrader.removes_pods != PodRemoval::Evict {
            return 0;
        }
        let (context, pod) = (self.keelhold.context, self.pod_meta(id));
        let mut node = self.scheduler.nodes()[node].clone();
        if let Some(key) = self.upgrader.taint() {
            node.add_taint(&key);
        }
        let user = self.upgrader.users.first().map(Glob::example);
        let owner = PodOwner::of(context.view, &pod);
        engine::longest_pacing(context, (owner, &pod), &node, &user.unwrap_or_default())
            .as_seconds()
    }

    /// Whether something links one node's drain to the pods that the last one moved.
    fn is_waited_for(&self, pool: &Pool, id: GroupId, pod: PodId) -> bool {
        let (upgrader, group, class) = (&pool.upgrader, &self.setup.groups[id], self.class(pod));
        let waits = match upgrader.waits_for {
            Awaited::Nothing => false,
            Awaited::CriticalPods => self.is_critical(pod),
            Awaited::AllPods => true,
        };
        if waits || group.job.is_some() || group.resource.is_some() {
            return true;
        }
        if group.controller == Controller::PerNode {
            return upgrader.nodes == NodeFate::Replaced && pool.surge > 0;
        }
        let keeps_one = |budget: &usize| self.disruptions_allowed(*budget) < self.ready[id];
        upgrader.removes_pods == PodRemoval::Evict
            && (class.budgets.iter().any(keeps_one) || (class.is_judged && group.concerns_keelhold))
    }
}
