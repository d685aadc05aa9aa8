//! Where each pod is during a run, and the counts that follow from that.
//!
//! Every change goes through [`Simulation::set`] or [`Simulation::set_node`], which keep the counts and write
//! a journal. Undoing the journal costs as much as the run did, however large the cluster is.

use super::cause::Doubt;
use super::clock::Millis;
use super::keelhold::Keelhold;
use super::runs::Run;
use super::setup::resources::Resource;
use super::setup::{Group, GroupId, PodClass, Setup};
use crate::kubernetes::{NodeId, NodeState, Occupant, Scheduler, Shape, ShapeId};
use crate::model::Resources;
use crate::policy::Upgrader;
use crate::store::{Cluster, PodRecord};
use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};

pub(super) type PodId = usize;

/// In the order in which a pod goes through them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Phase {
    /// Its controller wants it, and has not been able to create it yet.
    #[default]
    Wanted,
    Pending,
    /// It has a node, and the kubelet has yet to start it.
    Bound,
    Starting,
    /// Its probes would pass, and the cluster has yet to count on it.
    Started,
    /// It is not Ready, and nothing in the run will change that.
    Unready,
    Ready,
    Terminating,
    /// Its containers have exited, and the kubelet has yet to delete it.
    Exited,
    Gone,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Pod<'a> {
    pub shape: ShapeId,
    pub phase: Phase,
    /// When it entered that phase.
    pub since: Millis,
    pub node: Option<NodeId>,
    /// `None` for a pod that the run made.
    pub record: Option<&'a PodRecord>,
    /// The node that a DaemonSet made it for.
    pub only_node: Option<NodeId>,
    /// Its number in a StatefulSet. Other pods have one too, which their replacements inherit.
    pub ordinal: i64,
    /// It has the template that an apply brought.
    pub is_updated: bool,
    /// It is like a pod that is failing, and will fail too.
    pub is_failing: bool,
    /// It got its node by preemption, and starts when its victims have ended.
    pub has_preempted: bool,
}

impl Pod<'_> {
    pub fn wanted(shape: ShapeId) -> Self {
        Self {
            shape,
            ..Self::default()
        }
    }

    fn in_phase(self, phase: Phase) -> Self {
        Self { phase, ..self }
    }

    /// It has been told to end, and its object still exists.
    pub fn is_leaving(&self) -> bool {
        matches!(self.phase, Phase::Terminating | Phase::Exited)
    }

    pub fn occupant(&self) -> Occupant {
        Occupant {
            shape: self.shape,
            is_terminating: self.phase == Phase::Terminating,
        }
    }

    /// The room that it takes.
    fn place(&self) -> Option<(Occupant, NodeId)> {
        Some((
            self.occupant(),
            self.node.filter(|_| self.phase < Phase::Exited)?,
        ))
    }

    /// Its next step waits for something other than time.
    fn is_waiting(&self) -> bool {
        use Phase::{Bound, Exited, Pending, Started, Wanted};
        matches!(self.phase, Wanted | Pending | Bound | Started | Exited)
    }
}

enum Undo<'a> {
    Pod(PodId, Pod<'a>),
    Node(NodeId, NodeState),
}

pub(super) struct Simulation<'a> {
    pub cluster: &'a Cluster,
    pub setup: Setup<'a>,
    pub scheduler: Scheduler<'a>,
    pub keelhold: Keelhold<'a>,
    /// Whoever drains at present.
    pub upgrader: &'a Upgrader,
    pub run: Run,
    /// Those that were read come first.
    pub pods: Vec<Pod<'a>>,
    pods_read: usize,
    pub waiting: BTreeSet<PodId>,
    pub on_node: Vec<Vec<PodId>>,
    /// By group: the pods that its controller counts, and those that are leaving.
    members: Vec<Vec<PodId>>,
    leaving: Vec<Vec<PodId>>,
    /// Ready pods by group, by budget and by webhook.
    pub ready: Vec<i64>,
    pub healthy: Vec<i64>,
    pub serving: Vec<i64>,
    pub quota_used: Vec<Resources>,
    /// These grow with each change to any pod, and by group to one of its own.
    pub version: u64,
    pub versions: Vec<u64>,
    /// What the descriptions' expressions have given, by a hash of each and of what it read.
    pub answers: RefCell<HashMap<u64, Result<bool, Doubt>>>,
    journal: Vec<Undo<'a>>,
}

impl<'a> Simulation<'a> {
    pub fn new(
        cluster: &'a Cluster,
        setup: Setup<'a>,
        scheduler: Scheduler<'a>,
        keelhold: Keelhold<'a>,
        pods: Vec<Pod<'a>>,
    ) -> Self {
        let mut simulation = Self {
            cluster,
            upgrader: keelhold.context.policies.plain_upgrader(),
            run: Run::default(),
            pods_read: pods.len(),
            pods,
            waiting: BTreeSet::new(),
            on_node: vec![Vec::new(); scheduler.nodes().len()],
            members: vec![Vec::new(); setup.groups.len()],
            leaving: vec![Vec::new(); setup.groups.len()],
            ready: vec![0; setup.groups.len()],
            healthy: vec![0; setup.budgets.len()],
            serving: vec![0; setup.hooks.len()],
            quota_used: setup.supplies.taken_by_finished_pods.clone(),
            version: 0,
            versions: vec![0; setup.groups.len()],
            answers: RefCell::default(),
            journal: Vec::new(),
            setup,
            scheduler,
            keelhold,
        };
        for id in 0..simulation.pods_read {
            let pod = simulation.pods[id];
            simulation.pods[id].phase = Phase::Gone;
            simulation.replace(id, pod);
        }
        // A pod that fits and is Pending all the same waits for something that is not modelled.
        for id in simulation.waiting.clone() {
            let pod = simulation.pods[id];
            let fits = || simulation.scheduler.feasible(pod.shape, 0).next().is_some();
            if pod.phase == Phase::Pending && fits() {
                simulation.replace(id, pod.in_phase(Phase::Unready));
            }
        }
        simulation
    }

    pub fn class(&self, pod: PodId) -> &PodClass<'a> {
        &self.setup.classes[self.pods[pod].shape]
    }

    pub fn group_of(&self, pod: PodId) -> &Group<'a> {
        &self.setup.groups[self.class(pod).group]
    }

    pub fn shape_of(&self, pod: PodId) -> &Shape<'a> {
        self.scheduler.shape(self.pods[pod].shape)
    }

    pub fn resource_of(&self, pod: PodId) -> Option<&Resource<'a>> {
        Some(&self.setup.resources[self.group_of(pod).resource?])
    }

    /// Empty while it has no node.
    pub fn node_name_of(&self, pod: PodId) -> &'a str {
        self.pods[pod].node.map_or("", |node| self.node_name(node))
    }

    pub fn is_ready(&self, pod: PodId) -> bool {
        self.pods[pod].phase == Phase::Ready
    }

    /// Whether its controller still counts it.
    pub fn is_member(&self, pod: PodId) -> bool {
        self.pods[pod].phase < Phase::Terminating
    }

    pub fn member_count(&self, group: GroupId) -> i64 {
        self.members[group].len() as i64
    }

    /// The oldest first.
    pub fn members(&self, group: GroupId) -> impl Iterator<Item = PodId> {
        self.members[group].iter().copied()
    }

    pub fn leaving(&self, group: GroupId) -> impl Iterator<Item = PodId> {
        self.leaving[group].iter().copied()
    }

    pub fn node_name(&self, node: NodeId) -> &'a str {
        &self.scheduler.nodes()[node].name
    }

    pub fn add(&mut self, pod: Pod<'a>) {
        self.pods.push(pod.in_phase(Phase::Gone));
        self.set(self.pods.len() - 1, pod);
    }

    pub fn set(&mut self, id: PodId, pod: Pod<'a>) {
        let before = self.pods[id];
        if id < self.pods_read {
            self.journal.push(Undo::Pod(id, before));
        }
        if let Some((_, node)) = before.place().filter(|place| Some(*place) != pod.place()) {
            self.run.opened.push(node);
        }
        let since = self.run.clock.now();
        self.replace(id, Pod { since, ..pod });
        self.tell_controller(id);
    }

    pub fn set_phase(&mut self, id: PodId, phase: Phase) {
        self.set(id, self.pods[id].in_phase(phase));
    }

    pub fn set_node(&mut self, node: NodeId, state: NodeState) {
        self.journal
            .push(Undo::Node(node, self.scheduler.state(node)));
        self.replace_node(node, state);
        self.run.opened.push(node);
    }

    /// Puts the cluster back as it was read.
    pub fn undo(&mut self) {
        for id in (self.pods_read..self.pods.len()).rev() {
            self.replace(id, self.pods[id].in_phase(Phase::Gone));
        }
        self.pods.truncate(self.pods_read);
        self.keelhold.forget_drains();
        while let Some(entry) = self.journal.pop() {
            match entry {
                Undo::Pod(id, pod) => self.replace(id, pod),
                Undo::Node(node, state) => self.replace_node(node, state),
            }
        }
    }

    fn replace_node(&mut self, node: NodeId, state: NodeState) {
        let joins = self.scheduler.state(node) == NodeState::Absent;
        let joined = joins.then(|| self.keelhold.time(self.run.clock.now()));
        self.scheduler.set_state(node, state);
        self.keelhold
            .see_node(self.scheduler.nodes()[node], state, joined, self.upgrader);
    }

    fn replace(&mut self, id: PodId, pod: Pod<'a>) {
        let before = std::mem::replace(&mut self.pods[id], pod);
        if before.place() != pod.place() {
            if let Some((occupant, node)) = before.place() {
                self.scheduler.remove(occupant, node);
                set_listed(&mut self.on_node[node], id, false);
            }
            if let Some((occupant, node)) = pod.place() {
                self.scheduler.add(occupant, node);
                set_listed(&mut self.on_node[node], id, true);
            }
        }
        match (before.is_waiting(), pod.is_waiting()) {
            (false, true) => self.waiting.insert(id),
            (true, false) => self.waiting.remove(&id),
            _ => false,
        };
        let class = &self.setup.classes[pod.shape];
        set_listed(
            &mut self.members[class.group],
            id,
            pod.phase < Phase::Terminating,
        );
        set_listed(&mut self.leaving[class.group], id, pod.is_leaving());
        self.version += 1;
        self.versions[class.group] += 1;

        if before.shape == pod.shape {
            self.count(pod.shape, before.phase, pod.phase);
        } else {
            self.count(before.shape, before.phase, Phase::Gone);
            self.count(pod.shape, Phase::Gone, pod.phase);
        }
    }

    /// Brings the counts up to date with a pod of this kind that goes from one phase to another.
    fn count(&mut self, shape: ShapeId, from: Phase, to: Phase) {
        let class = &self.setup.classes[shape];
        let change = |counts: fn(Phase) -> bool| i64::from(counts(to)) - i64::from(counts(from));
        let charged = change(|phase| (Phase::Pending..Phase::Exited).contains(&phase));
        for (quota, charge) in class.charges.iter().filter(|_| charged != 0) {
            self.quota_used[*quota].add(charge, charged);
        }
        let ready = change(|phase| phase == Phase::Ready);
        self.ready[class.group] += ready;
        for budget in &class.budgets {
            self.healthy[*budget] += ready;
        }
        for hook in &class.serves {
            self.serving[*hook] += ready;
        }
    }
}

/// Puts a pod into a sorted list, or takes it out.
fn set_listed(pods: &mut Vec<PodId>, id: PodId, is_listed: bool) {
    match (pods.binary_search(&id), is_listed) {
        (Err(position), true) => pods.insert(position, id),
        (Ok(position), false) => {
            pods.remove(position);
        }
        _ => {}
    }
}
