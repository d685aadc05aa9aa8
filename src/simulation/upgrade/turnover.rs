//! What becomes of the pods and volumes on a node that is restarted, reimaged or removed, and what a new node gets.

use crate::kubernetes::{HOSTNAME, NodeId, NodeState, ShapeId};
use crate::model::{Kind, Name};
use crate::policy::upgrader::NodeFate;
use crate::simulation::cause::{Blocker, Removal};
use crate::simulation::runs::Choice;
use crate::simulation::state::{Phase, Pod, PodId, Simulation};

/// A DaemonSet's pod or a static one, as a new node gets it.
pub struct Daemon {
    shape: ShapeId,
    is_failing: bool,
}

impl Simulation<'_> {
    /// Those of the node that the new one is modelled on.
    pub(super) fn daemons_for(&self, new: NodeId, original: NodeId) -> Vec<Daemon> {
        let daemon = |id: PodId| {
            let shape = self.class(id).successor;
            let is_wanted = self.is_daemon(id)
                && self.is_member(id)
                && self
                    .scheduler
                    .shape(shape)
                    .selects(self.scheduler.nodes()[new]);
            let is_failing = !self.is_ready(id) && self.lost_node(id).is_none();
            is_wanted.then_some(Daemon { shape, is_failing })
        };
        self.on_node[original]
            .iter()
            .copied()
            .filter_map(daemon)
            .collect()
    }

    /// They get their room before any other pod does.
    pub(super) fn start_daemons(&mut self, node: NodeId, daemons: &[Daemon]) {
        for daemon in daemons {
            let id = self.pods.len();
            let wanted = Pod {
                only_node: Some(node),
                is_failing: daemon.is_failing && self.run.choice != Choice::Likely,
                ..Pod::wanted(daemon.shape)
            };
            self.add(wanted);
            let is_static = self.group_of(id).kind != Kind::DaemonSet.name();
            if is_static || self.refusal(id).is_none() {
                self.set(
                    id,
                    Pod {
                        node: Some(node),
                        phase: Phase::Bound,
                        ..wanted
                    },
                );
            }
        }
    }

    /// The nodes go down together, and are back when this returns. A node that is lost stays so.
    pub(super) fn restart_nodes(&mut self, nodes: &[NodeId]) {
        let mut stopped = Vec::new();
        for node in nodes.iter().copied() {
            if !self.scheduler.nodes()[node].is_ready {
                continue;
            }
            for id in self.end_pods_on(node) {
                // Its containers start again, and the pod is not made anew.
                if self.pods[id].phase != Phase::Unready {
                    self.set_phase(id, Phase::Unready);
                    stopped.push(id);
                }
            }
            // An empty disk may do for a pod, so in the likely run it starts.
            if self.upgrader.nodes == NodeFate::Reimaged && self.run.choice != Choice::Likely {
                self.wipe(node);
            }
        }
        self.act();
        self.wait_for_node();
        for id in stopped {
            if self.is_member(id) {
                self.set_phase(id, Phase::Bound);
            }
        }
    }

    pub(super) fn remove_nodes(&mut self, nodes: &[NodeId]) {
        for node in nodes.iter().copied() {
            for id in self.end_pods_on(node) {
                self.set_phase(id, Phase::Gone);
            }
            self.wipe(node);
            self.set_node(node, NodeState::Absent);
        }
        self.act();
    }

    /// Ends what the drain has left, and returns the DaemonSets' pods and the static ones, whose loss it has reported.
    fn end_pods_on(&mut self, node: NodeId) -> Vec<PodId> {
        let mut daemons = Vec::new();
        for id in self.on_node[node].clone() {
            self.enter_step_of(id);
            if self.is_member(id) && self.is_daemon(id) {
                self.report_loss(id, Removal::WithNode);
                daemons.push(id);
                self.end_leadership(id);
                continue;
            }
            if self.is_member(id) {
                self.delete(id, Removal::WithNode);
            }
            let has_finalizer = self.pods[id]
                .record
                .is_some_and(|record| record.finalizer.is_some());
            let is_kept = has_finalizer && self.never_ends(id).is_some();
            self.set_phase(id, if is_kept { Phase::Exited } else { Phase::Gone });
            self.end_leadership(id);
        }
        daemons
    }

    fn wipe(&mut self, node: NodeId) {
        let node = self.scheduler.nodes()[node];
        self.run.wiped.insert(node.name.clone());
        self.run
            .wiped
            .extend(node.labels.get(HOSTNAME).map(Name::from));
    }

    /// A volume of the pod's that only one node can reach, if that node's disks are gone.
    pub(in crate::simulation) fn lost_volume(&self, id: PodId) -> Option<Blocker> {
        if self.run.wiped.is_empty() || self.pods[id].node.is_some() {
            return None;
        }
        self.shape_of(id).mounts.iter().find_map(|mount| {
            let mut required = mount
                .reach?
                .affinity
                .as_ref()?
                .required_labels()
                .into_iter();
            required.find_map(|(_, values)| match values[..] {
                [node] if self.run.wiped.contains(node) => Some(Blocker::VolumeLost {
                    claim: mount.claim.clone(),
                    node: node.into(),
                }),
                _ => None,
            })
        })
    }
}
