//! The upgrader of each node, and what it counts as a closed node and as a pod to take off it.

use super::seen::{Seen, SeenPod};
use crate::model::{Glob, Name, Node, any_matches};
use crate::policy::upgrader::PodRemoval;
use crate::policy::{PolicySet, Upgrader};
use crate::simulation::{Error, Pool, Recognition, UpgraderChoice, find_pools};
use std::collections::HashMap;

#[derive(Default)]
pub struct Pools {
    pub all: Vec<Pool>,
    /// Positions among the pools.
    by_node: HashMap<Name, usize>,
    /// The latest kubelet version in each pool that has more than one.
    latest_versions: Vec<Option<(u64, u64, u64)>>,
}

impl Pools {
    pub fn find(seen: &Seen, policies: &PolicySet, choice: &UpgraderChoice) -> Result<Self, Error> {
        let nodes: Vec<&Node> = seen.cluster.inventory.nodes().collect();
        let ids = Vec::from_iter(0..nodes.len());
        let mut pools = Self {
            all: find_pools(&seen.cluster, policies, &ids, choice)?,
            ..Self::default()
        };
        for (position, pool) in pools.all.iter().enumerate() {
            let names = || pool.nodes.iter().map(|id| &nodes[*id].name);
            let versions = || names().filter_map(|name| seen.nodes.get(name)?.version);
            let latest = versions()
                .max()
                .filter(|latest| Some(*latest) > versions().min());
            pools.latest_versions.push(latest);
            pools
                .by_node
                .extend(names().map(|name| (name.clone(), position)));
        }
        Ok(pools)
    }

    /// The taint by which a node was closed says more than its labels do, unless the user has named the upgrader.
    pub fn upgrader_of<'a>(&'a self, node: &Node, policies: &'a PolicySet) -> &'a Upgrader {
        let has_tainted = |upgrader: &&Upgrader| has_taint_of(node, &upgrader.taints);
        let Some(pool) = self.by_node.get(&node.name).map(|at| &self.all[*at]) else {
            return policies.plain_upgrader();
        };
        if matches!(pool.recognition, Recognition::Chosen) || has_tainted(&&pool.upgrader) {
            return &pool.upgrader;
        }
        let mut known = policies.upgraders.values();
        known.rfind(has_tainted).unwrap_or(&pool.upgrader)
    }

    /// Whether it runs the latest kubelet of its pool. `None` where all run the same.
    pub fn is_current(&self, node: &str, seen: &Seen) -> Option<bool> {
        let latest = self.latest_versions[*self.by_node.get(node)?]?;
        Some(seen.nodes.get(node)?.version? >= latest)
    }
}

fn has_taint_of(node: &Node, taints: &[Glob]) -> bool {
    node.taint_keys().any(|key| any_matches(taints, key))
}

/// The key of a taint by which a known upgrader or drainer has closed the node.
pub fn closing_taint<'a>(node: &'a Node, policies: &PolicySet) -> Option<&'a str> {
    node.taint_keys().find(|key| {
        let drainers = policies.policies.values().flat_map(|one| &one.drainers);
        let of_upgraders = policies.upgraders.values().map(|one| &one.taints);
        let mut all = drainers.map(|one| &one.taints).chain(of_upgraders);
        all.any(|taints| any_matches(taints, key))
    })
}

/// Whether the upgrader takes this pod off its node, and does not leave it to end with the node.
pub fn is_drained_by(upgrader: &Upgrader, pod: &SeenPod, seen: &Seen) -> bool {
    let Some(record) = seen.cluster.pods.get(&pod.key()) else {
        return false;
    };
    let template = &record.spec.template;
    let has_ended = pod.pod.is_finished() && !pod.pod.meta.is_terminating();
    upgrader.removes_pods != PodRemoval::Never
        && !record.is_bound_to_its_node()
        && !has_ended
        && !upgrader.leaves_pod(template, &template.labels, record.owner.is_none())
}
