//! The nodes, and indexes over them that are built only when a search needs one.

use super::Shape;
use crate::model::{Labels, Node, NodeTerms, Reach};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// A position in the list of nodes that a scheduler was given.
pub type NodeId = usize;

/// `nodes` are in order of name, as the inventory gives them.
pub fn node_named(nodes: &[&Node], name: &str) -> Option<NodeId> {
    let found = nodes.binary_search_by(|node| node.name.as_str().cmp(name));
    found.ok()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum NodeState {
    Open,
    Cordoned,
    /// Not part of the cluster, as a spare node is before it joins.
    Absent,
}

/// Each number below `count` once, from the `start`th of a fixed scattered order.
pub(super) fn scattered(count: usize, start: usize) -> impl Iterator<Item = usize> {
    // Neighbours in the list of nodes are often alike, so a search takes steps of this prime length.
    const STRIDE: usize = 1_000_003;
    (0..count).map(move |step| (start % count + step) % count * (STRIDE % count) % count)
}

/// The nodes that have each value of one label. A topology rule calls such a group a domain.
pub(super) type Domains<'a> = BTreeMap<&'a str, Vec<NodeId>>;

/// What [`Shape::selects`] reads. Most shapes of a cluster share a few of these.
#[derive(PartialEq, Eq, Hash)]
struct Selection<'a> {
    node_name: &'a str,
    selector: &'a Labels,
    affinity: Option<&'a NodeTerms>,
    volumes: Vec<&'a Reach>,
}

pub(super) struct Nodes<'a> {
    pub all: Vec<&'a Node>,
    pub states: Vec<NodeState>,
    domains: RefCell<HashMap<&'a str, Rc<Domains<'a>>>>,
    selected: RefCell<HashMap<Selection<'a>, Rc<[NodeId]>>>,
}

impl<'a> Nodes<'a> {
    pub fn new(all: Vec<&'a Node>) -> Self {
        let state = |node: &&Node| {
            if node.is_cordoned {
                NodeState::Cordoned
            } else {
                NodeState::Open
            }
        };
        Self {
            states: all.iter().map(state).collect(),
            all,
            domains: RefCell::default(),
            selected: RefCell::default(),
        }
    }

    pub fn domains(&self, key: &'a str) -> Rc<Domains<'a>> {
        let mut known = self.domains.borrow_mut();
        let domains = known.entry(key).or_insert_with(|| {
            let mut domains = Domains::new();
            for (id, node) in self.all.iter().enumerate() {
                if let Some(value) = node.labels.get(key) {
                    domains.entry(value).or_default().push(id);
                }
            }
            Rc::new(domains)
        });
        domains.clone()
    }

    /// The nodes that a shape selects, in order, whatever their state.
    pub fn selected_by(&self, shape: &Shape<'a>) -> Rc<[NodeId]> {
        let placement = &shape.template.placement;
        let selection = Selection {
            node_name: shape.node_name,
            selector: &placement.node_selector,
            affinity: placement.node_affinity.as_ref(),
            volumes: shape.reaches().collect(),
        };
        let mut known = self.selected.borrow_mut();
        let selected = known.entry(selection).or_insert_with(|| {
            let mut nodes = self.with_rarest_label(shape);
            nodes.retain(|id| shape.selects(self.all[*id]));
            nodes.sort_unstable();
            nodes.dedup();
            nodes.into()
        });
        selected.clone()
    }

    /// A pod with a local volume has one node, and finding it must not take a look at each.
    fn with_rarest_label(&self, shape: &Shape<'a>) -> Vec<NodeId> {
        let rarest = shape
            .required_node_labels()
            .into_iter()
            .map(|(key, values)| (self.domains(key), values))
            .min_by_key(|(domains, values)| {
                let groups = values.iter().filter_map(|value| domains.get(value));
                groups.map(Vec::len).sum::<usize>()
            });
        let Some((domains, values)) = rarest else {
            return (0..self.all.len()).collect();
        };
        let groups = values.iter().filter_map(|value| domains.get(value));
        groups.flatten().copied().collect()
    }
}
