//! The scheduler's filters, over nodes to which pods can be added and from which they can be taken.

use super::nodes::{NodeId, NodeState, Nodes, scattered};
use super::topology::Topology;
use super::{Misfit, Shape};
use crate::model::{CsiNode, Name, Node, Quantity, Resources};
use crate::store::Inventory;
use itertools::Itertools;
use std::collections::{HashMap, HashSet};

/// A position in the list of shapes that a scheduler was given.
pub type ShapeId = usize;

/// A search looks at this many nodes before it builds the list of those that the pod selects.
const FIRST_LOOK: usize = 16;

/// A pod on a node.
#[derive(Clone, Copy, PartialEq)]
pub struct Occupant {
    pub shape: ShapeId,
    /// It keeps its room, its ports and its affinities, but no spread constraint counts it.
    pub is_terminating: bool,
}

impl From<ShapeId> for Occupant {
    fn from(shape: ShapeId) -> Self {
        Self {
            shape,
            is_terminating: false,
        }
    }
}

#[derive(Default)]
struct Load {
    requested: Resources,
    pods: Vec<Occupant>,
}

pub struct Scheduler<'a> {
    pub(super) nodes: Nodes<'a>,
    shapes: Vec<Shape<'a>>,
    /// Made when a node gets its first pod, since admission touches few of a large cluster's nodes.
    loads: Vec<Option<Box<Load>>>,
    topology: Topology<'a>,
    /// How many placed pods mount each ReadWriteOncePod claim, by namespace and name.
    claim_users: HashMap<(&'a str, Name), i64>,
    /// By node. Empty where they were not read.
    csi_nodes: Vec<Option<&'a CsiNode>>,
}

/// The filters for one shape, as the cluster stands.
pub struct Filter<'s, 'a> {
    scheduler: &'s Scheduler<'a>,
    shape: ShapeId,
    floors: Vec<i64>,
}

impl<'a> Scheduler<'a> {
    /// Empty nodes, and every shape of pod that will be asked about or placed.
    pub fn new(nodes: Vec<&'a Node>, shapes: Vec<Shape<'a>>, inventory: &Inventory) -> Self {
        Self {
            loads: nodes.iter().map(|_| None).collect(),
            nodes: Nodes::new(nodes),
            topology: Topology::new(&shapes, inventory),
            shapes,
            claim_users: HashMap::new(),
            csi_nodes: Vec::new(),
        }
    }

    pub fn set_csi_nodes(&mut self, csi_nodes: Vec<Option<&'a CsiNode>>) {
        self.csi_nodes = csi_nodes;
    }

    pub fn csi_node(&self, node: NodeId) -> Option<&'a CsiNode> {
        *self.csi_nodes.get(node)?
    }

    /// For a scheduler that lacks other workloads' pods: an affinity to them is taken to be met.
    pub fn assume_other_workloads_near(&mut self) {
        self.topology.drop_affinity_to_others();
    }

    pub fn nodes(&self) -> &[&'a Node] {
        &self.nodes.all
    }

    pub fn shape(&self, id: ShapeId) -> &Shape<'a> {
        &self.shapes[id]
    }

    pub fn state(&self, node: NodeId) -> NodeState {
        self.nodes.states[node]
    }

    pub fn set_state(&mut self, node: NodeId, state: NodeState) {
        // The state decides whether some spread constraints count the node's pods.
        let pods = self.loads[node].as_ref().map_or(&[][..], |load| &load.pods);
        for pod in pods {
            self.topology.count(*pod, &self.nodes, node, -1);
        }
        self.nodes.states[node] = state;
        for pod in pods {
            self.topology.count(*pod, &self.nodes, node, 1);
        }
    }

    /// Puts a pod on a node, whether or not it fits.
    pub fn add(&mut self, pod: impl Into<Occupant>, node: NodeId) {
        let pod = pod.into();
        self.loads[node].get_or_insert_default().pods.push(pod);
        self.count(pod, node, 1);
    }

    pub fn remove(&mut self, pod: Occupant, node: NodeId) {
        let pods = &mut self.loads[node].get_or_insert_default().pods;
        if let Some(position) = pods.iter().rposition(|other| *other == pod) {
            pods.swap_remove(position);
            self.count(pod, node, -1);
        }
    }

    fn count(&mut self, pod: Occupant, node: NodeId, by: i64) {
        let shape = &self.shapes[pod.shape];
        let load = self.loads[node].get_or_insert_default();
        load.requested.add(&shape.requests, by);
        self.topology.count(pod, &self.nodes, node, by);
        for mount in shape.mounts.iter().filter(|mount| mount.is_single_pod) {
            let claim = (shape.namespace, mount.claim.clone());
            *self.claim_users.entry(claim).or_default() += by;
        }
    }

    /// What a node has left of a resource. `None` if it does not say what it has.
    pub fn left(&self, node: NodeId, resource: &str) -> Option<Quantity> {
        let allocatable = self.nodes.all[node].allocatable.as_ref()?;
        if resource == "pods" && allocatable.get(resource).is_none() {
            return None;
        }
        let all = allocatable.amount(resource);
        let load = self.loads[node].as_ref();
        Some(load.map_or(all, |load| all.minus(load.requested.amount(resource))))
    }

    /// Whether a pod that fits nowhere can come to fit on a node by a change on another.
    pub fn depends_on_other_nodes(&self, shape: ShapeId) -> bool {
        let mounts = &self.shapes[shape].mounts;
        self.topology.binds(shape) || mounts.iter().any(|mount| mount.is_single_pod)
    }

    pub fn filter(&self, shape: ShapeId) -> Filter<'_, 'a> {
        Filter {
            scheduler: self,
            shape,
            floors: self.topology.floors(shape, &self.nodes),
        }
    }

    /// Each node that the shape selects, and a few others. `start` varies the order.
    pub fn candidates(&self, shape: ShapeId, start: usize) -> impl Iterator<Item = NodeId> {
        let selected = std::iter::once_with(move || self.nodes.selected_by(&self.shapes[shape]));
        let selected = selected.flat_map(move |nodes| {
            scattered(nodes.len(), start).map(move |position| nodes[position])
        });
        let count = self.nodes.all.len();
        let first_look = if count > FIRST_LOOK { FIRST_LOOK } else { 0 };
        scattered(count, start).take(first_look).chain(selected)
    }

    /// The nodes on which one more pod of the shape fits. A node may come twice.
    pub fn feasible(&self, shape: ShapeId, start: usize) -> impl Iterator<Item = NodeId> {
        let filter = self.filter(shape);
        self.candidates(shape, start)
            .filter(move |node| filter.check(*node).is_ok())
    }
}

impl<'a> Filter<'_, 'a> {
    /// The first reason why the pod cannot go to the node.
    pub fn check(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        self.check_presence(id)?;
        self.check_taints(id)?;
        self.check_selection(id)?;
        self.shortages(id).next().map_or(Ok(()), Err)?;
        self.check_ports(id)?;
        self.check_claims()?;
        self.check_attach_limits(id)?;
        self.check_topology(id)
    }

    /// Every reason, unless the node is out of the question.
    pub(super) fn misfits(&self, id: NodeId) -> Vec<Misfit<'a>> {
        if let Err(misfit @ (Misfit::Absent | Misfit::Cordoned)) = self.check(id) {
            return vec![misfit];
        }
        let checks = [
            self.check_taints(id),
            self.check_selection(id),
            self.check_ports(id),
            self.check_claims(),
            self.check_attach_limits(id),
            self.check_topology(id),
        ];
        let failed = checks.into_iter().filter_map(Result::err);
        failed.chain(self.shortages(id)).sorted().collect()
    }

    fn shape(&self) -> &Shape<'a> {
        &self.scheduler.shapes[self.shape]
    }

    fn is_scheduled(&self) -> bool {
        self.shape().node_name.is_empty()
    }

    fn check_presence(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        match self.scheduler.state(id) {
            NodeState::Absent => Err(Misfit::Absent),
            _ => Ok(()),
        }
    }

    fn check_selection(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        let is_selected = self.shape().selects(self.scheduler.nodes.all[id]);
        is_selected.then_some(()).ok_or(Misfit::NotSelected)
    }

    fn check_claims(&self) -> Result<(), Misfit<'a>> {
        let (shape, users) = (self.shape(), &self.scheduler.claim_users);
        for (index, mount) in shape.mounts.iter().enumerate() {
            let claim = (shape.namespace, mount.claim.clone());
            if mount.is_single_pod && users.get(&claim).is_some_and(|count| *count > 0) {
                return Err(Misfit::ClaimInUse { mount: index });
            }
        }
        Ok(())
    }

    /// A volume counts once however many pods mount it, and one that the node has already needs no place.
    fn check_attach_limits(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        let (scheduler, shape) = (self.scheduler, self.shape());
        for driver in shape.mounts.iter().filter_map(|mount| mount.driver) {
            let Some(limit) = scheduler
                .csi_node(id)
                .and_then(|node| node.attach_limit(driver))
            else {
                continue;
            };
            let volumes_of = |shape: ShapeId| {
                let shape = &scheduler.shapes[shape];
                let mounts = shape.mounts.iter();
                let of_driver = mounts.filter(move |mount| mount.driver == Some(driver));
                of_driver.map(|mount| (shape.namespace, &mount.claim))
            };
            let others = scheduler.loads[id].iter().flat_map(|load| &load.pods);
            let mut volumes: HashSet<_> = others.flat_map(|pod| volumes_of(pod.shape)).collect();
            let before = volumes.len();
            volumes.extend(volumes_of(self.shape));
            if volumes.len() > before.max(limit as usize) {
                return Err(Misfit::AttachLimit { driver });
            }
        }
        Ok(())
    }

    fn check_topology(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        if !self.is_scheduled() {
            return Ok(());
        }
        let labels = &self.scheduler.nodes.all[id].labels;
        self.scheduler
            .topology
            .check(self.shape, &self.floors, labels)
    }

    fn check_taints(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        let shape = &self.scheduler.shapes[self.shape];
        let node = self.scheduler.nodes.all[id];
        if !self.is_scheduled() || (shape.is_daemon && node.runs_daemon(shape.template)) {
            return Ok(());
        }
        if self.scheduler.state(id) == NodeState::Cordoned && !shape.template.tolerates_cordon() {
            return Err(Misfit::Cordoned);
        }
        match node.untolerated_taint(shape.template) {
            Some(key) => Err(Misfit::Taint { key }),
            None => Ok(()),
        }
    }

    fn shortages(&self, id: NodeId) -> impl Iterator<Item = Misfit<'a>> {
        let requests = self.shape().requests.iter();
        let short = requests.positions(move |(resource, request)| {
            let left = self.scheduler.left(id, resource);
            request.0 > 0 && left.is_some_and(|left| left < request)
        });
        short.map(|request| Misfit::Insufficient { request })
    }

    fn check_ports(&self, id: NodeId) -> Result<(), Misfit<'a>> {
        let ports = |shape: ShapeId| &self.scheduler.shapes[shape].template.placement.host_ports;
        for port in ports(self.shape) {
            let others = self.scheduler.loads[id].iter().flat_map(|load| &load.pods);
            let mut taken = others.flat_map(|other| ports(other.shape));
            if taken.any(|other| other.clashes_with(port)) {
                return Err(Misfit::HostPort { port: port.number });
            }
        }
        Ok(())
    }
}
