//! The nodes that can join in an upgrade: a successor for each that is replaced, and copies of those that stay.

use super::most_spare;
use crate::kubernetes::{HOSTNAME, NodeId};
use crate::model::{Name, Node, listed};
use crate::policy::upgrader::NodeFate;
use crate::simulation::pools::Pool;
use crate::simulation::setup::Spare;
use compact_str::format_compact;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub struct NewNodes {
    pub spares: Vec<Spare>,
    /// Their positions in the scheduler, where they follow the cluster's own.
    pub by_pool: Vec<Range<NodeId>>,
    lost_labels: BTreeSet<Name>,
}

impl NewNodes {
    pub fn for_pools(pools: &[Pool], nodes: &[&Node]) -> Self {
        let mut new = Self::default();
        for pool in pools {
            let first = nodes.len() + new.spares.len();
            match pool.upgrader.nodes {
                NodeFate::Replaced => new.add_successors(pool, nodes),
                NodeFate::Kept | NodeFate::Reimaged => new.add_copies(pool, nodes),
            }
            new.by_pool.push(first..nodes.len() + new.spares.len());
        }
        new
    }

    pub fn assumption(&self) -> Option<String> {
        let labels = listed(self.lost_labels.iter().map(Name::as_str));
        (!labels.is_empty()).then(|| {
            format!("new nodes lack the labels that were put on some old ones by hand: {labels}")
        })
    }

    /// In the order of the pool's nodes.
    fn add_successors(&mut self, pool: &Pool, nodes: &[&Node]) {
        let by_hand = labels_put_on_by_hand(pool, nodes);
        for original in pool.nodes.iter().copied() {
            let mut node = renamed(
                nodes[original],
                format_compact!("new-{}", nodes[original].name),
            );
            let labels = node.labels.iter().filter(|(key, _)| !by_hand.contains(key));
            node.labels = labels.collect();
            self.spares.push(Spare { node, original });
        }
        self.lost_labels.extend(by_hand.into_iter().map(Name::from));
    }

    /// From each of the pool's zones in turn.
    fn add_copies(&mut self, pool: &Pool, nodes: &[&Node]) {
        let mut zones: BTreeMap<Option<&str>, Vec<NodeId>> = BTreeMap::new();
        for node in &pool.nodes {
            zones.entry(nodes[*node].zone()).or_default().push(*node);
        }
        let zones: Vec<Vec<NodeId>> = zones.into_values().collect();
        for index in 0..most_spare(pool) {
            let zone = &zones[index % zones.len()];
            let original = zone[index / zones.len() % zone.len()];
            let name = match &pool.name {
                Some(pool) => format_compact!("{pool}-spare-{}", index + 1),
                None => format_compact!("spare-{}", index + 1),
            };
            let node = renamed(nodes[original], name);
            self.spares.push(Spare { node, original });
        }
    }
}

fn renamed(original: &Node, name: Name) -> Node {
    let mut node = original.as_new();
    let labels = original.labels.iter().map(|(key, value)| {
        // Storage drivers, too, label a node with its own name.
        let is_own_name = key == HOSTNAME || value == original.name;
        (key, if is_own_name { &name } else { value })
    });
    node.labels = labels.collect();
    node.name = name;
    node
}

/// A pool gives all of its nodes the same labels. Kubernetes, clouds and agents add others, whose keys have a domain.
fn labels_put_on_by_hand<'a>(pool: &Pool, nodes: &[&'a Node]) -> BTreeSet<&'a str> {
    let members = || pool.nodes.iter().map(|id| nodes[*id]);
    let keys = members().flat_map(|node| node.labels.iter().map(|(key, _)| key));
    let keys = keys.filter(|key| !key.contains('/') || key.starts_with("node-role.kubernetes.io/"));
    let differs = |key: &&str| !members().map(|node| node.labels.get(key)).all_equal();
    keys.unique().filter(differs).collect()
}
