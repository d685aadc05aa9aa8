//! Whether a pod would find room, by the scheduler's own filters.

use super::seen::{Seen, SeenPod};
use crate::kubernetes::{NodeId, NodeState, Scheduler, Shape, node_named};
use crate::model::{Name, Node};
use itertools::Itertools;

/// Only so many nodes are tried, so that the answer costs little in a large cluster.
const MOST_NODES: usize = 32;

pub fn shape_of<'a>(seen: &'a Seen, pod: &SeenPod) -> Option<Shape<'a>> {
    let record = seen.cluster.pods.get(&pod.key())?;
    let (template, inventory) = (&record.spec.template, &seen.cluster.inventory);
    Some(Shape::new(
        &record.namespace,
        template,
        &template.placement.demand,
        inventory,
    ))
}

/// The candidates that would take up to `count` more pods like `model` if they were open, one for each pod.
/// `siblings` are the pods that its affinities and its spread are about.
pub fn nodes_for(
    seen: &Seen,
    model: &SeenPod,
    siblings: &[&SeenPod],
    is_candidate: impl Fn(&Node) -> bool,
    count: usize,
) -> Vec<Name> {
    let inventory = &seen.cluster.inventory;
    let Some(wanted) = shape_of(seen, model) else {
        return Vec::new();
    };
    let nodes: Vec<&Node> = inventory.nodes().collect();
    let may_suit = |id: &NodeId| {
        let node = nodes[*id];
        node.is_ready
            && is_candidate(node)
            && wanted.selects(node)
            && node.untolerated_taint(wanted.template).is_none()
    };
    let candidates: Vec<NodeId> = (0..nodes.len()).filter(may_suit).take(MOST_NODES).collect();
    let neighbours = candidates
        .iter()
        .flat_map(|id| seen.pods.on_node(&nodes[*id].name));
    let others = neighbours.chain(siblings.iter().copied());
    let (mut shapes, places): (Vec<Shape>, Vec<NodeId>) = others
        .filter(|pod| !pod.is_leaving())
        .unique_by(|pod| pod.key())
        .filter_map(|pod| Some((shape_of(seen, pod)?, node_named(&nodes, &pod.pod.node)?)))
        .unzip();
    shapes.push(wanted);
    let mut scheduler = Scheduler::new(nodes.clone(), shapes, inventory);
    for (shape, node) in places.iter().enumerate() {
        scheduler.add(shape, *node);
    }
    for node in &candidates {
        scheduler.set_state(*node, NodeState::Open);
    }
    let mut place_one = || {
        let filter = scheduler.filter(places.len());
        let node = *candidates
            .iter()
            .find(|node| filter.check(**node).is_ok())?;
        scheduler.add(places.len(), node);
        Some(nodes[node].name.clone())
    };
    (0..count).map_while(|_| place_one()).collect()
}
