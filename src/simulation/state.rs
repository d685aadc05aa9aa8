//! Where each pod is during a play, and the counts that follow from that.
//!
//! Every change goes through [`Simulation::set`] or [`Simulation::set_node`], which keep the counts and write
//! a journal. Undoing the journal costs as much as the play did, however large the cluster is.

use super::runs::Run;
use super::setup::{Group, GroupId, PodClass, Setup};
use crate::kubernetes::{NodeId, NodeState, Scheduler, ShapeId};
use crate::model::Resources;
use crate::store::{Cluster, PodRecord};
use std::collections::BTreeSet;

/// A pod's replacement takes over its id.
pub(super) type PodId = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Phase {
    /// Its controller wants it, and has not been able to create it yet.
    Wanted,
    Pending,
    Starting,
    /// It is not Ready, and nothing in the play will change that.
    Unready,
    Ready,
    Gone,
}

#[derive(Clone, Copy)]
pub(super) struct Pod<'a> {
    pub shape: ShapeId,
    pub phase: Phase,
    pub node: Option<NodeId>,
    /// `None` for a pod that the play made.
    pub record: Option<&'a PodRecord>,
    /// How many pods have had this id before it.
    pub generation: u32,
    /// The node that a DaemonSet made it for.
    pub only_node: Option<NodeId>,
    /// Its number in a StatefulSet.
    pub ordinal: i64,
    /// It has the template that an apply brought.
    pub is_updated: bool,
    /// It is like a pod that is failing, and will fail too.
    pub is_failing: bool,
    /// The pod that Keelhold has started in its place.
    pub replacement: Option<PodId>,
}

impl Pod<'_> {
    pub fn wanted(shape: ShapeId) -> Self {
        Self {
            shape,
            phase: Phase::Wanted,
            node: None,
            record: None,
            generation: 0,
            only_node: None,
            ordinal: 0,
            is_updated: false,
            is_failing: false,
            replacement: None,
        }
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.phase, Phase::Wanted | Phase::Pending | Phase::Starting)
    }
}

enum Undo<'a> {
    Changed(PodId, Pod<'a>),
    Added,
    Node(NodeId, NodeState),
}

pub(super) struct Simulation<'a> {
    pub cluster: &'a Cluster,
    pub setup: Setup<'a>,
    pub scheduler: Scheduler<'a>,
    pub run: Run,
    pub pods: Vec<Pod<'a>>,
    /// The pods that are on their way to Ready.
    pub waiting: BTreeSet<PodId>,
    pub on_node: Vec<Vec<PodId>>,
    /// By group, those that are gone included.
    members: Vec<Vec<PodId>>,
    /// Ready pods by group, by budget and by webhook.
    pub ready: Vec<i64>,
    pub healthy: Vec<i64>,
    pub serving: Vec<i64>,
    pub quota_used: Vec<Resources>,
    journal: Vec<Undo<'a>>,
}

impl<'a> Simulation<'a> {
    pub fn new(
        cluster: &'a Cluster,
        setup: Setup<'a>,
        scheduler: Scheduler<'a>,
        pods: Vec<Pod<'a>>,
    ) -> Self {
        let mut simulation = Self {
            cluster,
            run: Run::default(),
            pods: Vec::new(),
            waiting: BTreeSet::new(),
            on_node: vec![Vec::new(); scheduler.nodes().len()],
            members: vec![Vec::new(); setup.groups.len()],
            ready: vec![0; setup.groups.len()],
            healthy: vec![0; setup.budgets.len()],
            serving: vec![0; setup.hooks.len()],
            quota_used: vec![Resources::default(); setup.quotas.len()],
            journal: Vec::new(),
            setup,
            scheduler,
        };
        for pod in pods {
            simulation.add(pod);
        }
        // A pod that fits and is Pending all the same waits for something that is not modelled.
        for id in simulation.waiting.clone() {
            let pod = simulation.pods[id];
            if simulation.scheduler.feasible(pod.shape, 0).next().is_some() {
                simulation.set(
                    id,
                    Pod {
                        phase: Phase::Unready,
                        ..pod
                    },
                );
            }
        }
        simulation.journal = Vec::new();
        simulation
    }

    pub fn class(&self, pod: PodId) -> &PodClass {
        &self.setup.classes[self.pods[pod].shape]
    }

    pub fn group_of(&self, pod: PodId) -> &Group<'a> {
        &self.setup.groups[self.class(pod).group]
    }

    pub fn members(&self, group: GroupId) -> impl Iterator<Item = PodId> {
        let ids = self.members[group].iter().copied();
        ids.filter(|id| self.pods[*id].phase != Phase::Gone)
    }

    pub fn node_name(&self, node: NodeId) -> &'a str {
        &self.scheduler.nodes()[node].name
    }

    pub fn add(&mut self, pod: Pod<'a>) -> PodId {
        let id = self.pods.len();
        self.pods.push(pod);
        self.members[self.setup.classes[pod.shape].group].push(id);
        self.count(id, 1);
        self.journal.push(Undo::Added);
        id
    }

    pub fn set(&mut self, id: PodId, pod: Pod<'a>) {
        let before = self.pods[id];
        // One entry restores the pod, so its later steps toward Ready need none.
        if before.record.is_some() || !before.is_waiting() {
            self.journal.push(Undo::Changed(id, before));
        }
        if let Some(node) = before.node.filter(|node| Some(*node) != pod.node) {
            self.run.opened.push(node);
        }
        self.replace(id, pod);
    }

    pub fn set_phase(&mut self, id: PodId, phase: Phase) {
        self.set(
            id,
            Pod {
                phase,
                ..self.pods[id]
            },
        );
    }

    pub fn set_node(&mut self, node: NodeId, state: NodeState) {
        self.journal
            .push(Undo::Node(node, self.scheduler.state(node)));
        self.scheduler.set_state(node, state);
        self.run.opened.push(node);
    }

    /// Puts the cluster back as it was read.
    pub fn undo(&mut self) {
        while let Some(entry) = self.journal.pop() {
            match entry {
                Undo::Changed(id, pod) => self.replace(id, pod),
                Undo::Node(node, state) => self.scheduler.set_state(node, state),
                Undo::Added => {
                    let id = self.pods.len() - 1;
                    self.count(id, -1);
                    let group = self.class(id).group;
                    self.members[group].pop();
                    self.pods.pop();
                }
            }
        }
    }

    fn replace(&mut self, id: PodId, pod: Pod<'a>) {
        let before = self.pods[id];
        let moves = (before.shape, before.node) != (pod.shape, pod.node);
        self.count_phase(id, -1);
        if moves {
            self.count_place(id, -1);
        }
        self.pods[id] = pod;
        self.count_phase(id, 1);
        if moves {
            self.count_place(id, 1);
        }
    }

    /// Adds the pod to every count, or with `by` of -1 takes it out.
    fn count(&mut self, id: PodId, by: i64) {
        self.count_phase(id, by);
        self.count_place(id, by);
    }

    fn count_place(&mut self, id: PodId, by: i64) {
        let Pod {
            shape,
            node: Some(node),
            ..
        } = self.pods[id]
        else {
            return;
        };
        if by > 0 {
            self.scheduler.add(shape, node);
            self.on_node[node].push(id);
        } else {
            self.scheduler.remove(shape, node);
            self.on_node[node].retain(|other| *other != id);
        }
    }

    fn count_phase(&mut self, id: PodId, by: i64) {
        let pod = &self.pods[id];
        let class = &self.setup.classes[pod.shape];
        if pod.is_waiting() && by > 0 {
            self.waiting.insert(id);
        } else if pod.is_waiting() {
            self.waiting.remove(&id);
        }
        if !matches!(pod.phase, Phase::Wanted | Phase::Gone) {
            for (quota, charge) in &class.charges {
                self.quota_used[*quota].add(charge, by);
            }
        }
        if pod.phase == Phase::Ready {
            self.ready[class.group] += by;
            for budget in &class.budgets {
                self.healthy[*budget] += by;
            }
            for hook in &class.serves {
                self.serving[*hook] += by;
            }
        }
    }
}
