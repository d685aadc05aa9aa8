//! What keeps an upgrader from beginning on a node at all.

use crate::kubernetes::{NodeId, NodeState};
use crate::model::Node;
use crate::policy::Upgrader;
use crate::policy::upgrader::{Mark, Objection};
use crate::simulation::cause::{Halt, Note, WorkloadName};
use crate::simulation::events::Event;
use crate::simulation::hold::{EvictionBlock, Held};
use crate::simulation::runs::Choice;
use crate::simulation::state::{Phase, PodId, Simulation};

/// What the upgrader has against the node itself.
pub fn to_node(upgrader: &Upgrader, node: &Node) -> Option<(WorkloadName, Halt)> {
    upgrader
        .passes_over
        .iter()
        .find_map(|objection| match objection {
            Objection::NodeAnnotation(mark) if mark.is_in(&node.annotations) => {
                let halt = Halt::Annotated {
                    upgrader: upgrader.title().into(),
                    annotation: mark.clone(),
                };
                Some((WorkloadName::of_node(node), halt))
            }
            _ => None,
        })
}

impl Simulation<'_> {
    /// Waits for as long as that can help. Returns the nodes that the upgrader takes, and the pods for which it passes
    /// over the others.
    pub(super) fn accept(&mut self, nodes: &[NodeId]) -> (Vec<NodeId>, Vec<Held>) {
        let (mut accepted, mut all_held) = (Vec::new(), Vec::new());
        for node in nodes.iter().copied() {
            if to_node(self.upgrader, self.scheduler.nodes()[node]).is_some() {
                continue;
            }
            let since = self.run.clock.now();
            self.await_jobs(node);
            let mut held = self.objections_on(node);
            while !held.is_empty() && self.step() {
                held = self.objections_on(node);
            }
            if held.is_empty() {
                accepted.push(node);
            }
            for held in &held {
                self.enter_step_of(held.pod);
                self.report_hold(held, since);
                if !matches!(held.block, EvictionBlock::Objection(_)) {
                    let note = Note::PassedOver(self.upgrader.title().into());
                    self.run.note(self.class(held.pod).group, note);
                }
            }
            all_held.extend(held);
        }
        (accepted, all_held)
    }

    /// A Job that runs is taken to finish. Where the upgrader has a limit, it does so in time only in the likely run.
    fn await_jobs(&mut self, node: NodeId) {
        if self.upgrader.forces_after().is_some() && self.run.choice != Choice::Likely {
            return;
        }
        let is_awaited = |id: &PodId| {
            self.group_of(*id).job.is_some()
                && self.is_ready(*id)
                && self.objection_to(*id).is_some()
        };
        for id in self.evictable(node).filter(is_awaited).collect::<Vec<_>>() {
            self.set_phase(id, Phase::Gone);
            self.enter_step_of(id);
            let (group, upgrader) = (self.class(id).group, self.upgrader.title().into());
            self.run.emit(group, Event::PodEnded);
            self.run.note(group, Note::Awaited(upgrader));
        }
    }

    /// An upgrader that will force begins in spite of budgets and annotations.
    fn objections_on(&self, node: NodeId) -> Vec<Held> {
        let upgrader = self.upgrader;
        if upgrader.passes_over.is_empty() {
            return Vec::new();
        }
        let forces = upgrader.forces_after().is_some();
        let minds_budgets = !forces && upgrader.passes_over.contains(&Objection::ClosedBudget);
        let block = |id: PodId| match self.objection_to(id) {
            Some(Objection::PodAnnotation(_)) if forces => None,
            Some(objection) => Some(EvictionBlock::Objection(objection.clone())),
            None if minds_budgets && !self.is_left(id) && !self.is_excepted(id) => {
                self.check_budgets(id).err()
            }
            None => None,
        };
        let pods = self.on_node[node]
            .iter()
            .copied()
            .filter(|id| self.is_member(*id));
        pods.filter_map(|pod| {
            Some(Held {
                pod,
                block: block(pod)?,
            })
        })
        .collect()
    }

    /// Once it has begun, the upgrader still does not ask for a pod with its annotation.
    pub(super) fn lasting_objection(&self, id: PodId) -> Option<EvictionBlock> {
        let objection = self.objection_to(id).filter(|_| self.is_member(id))?;
        matches!(objection, Objection::PodAnnotation(_))
            .then(|| EvictionBlock::Objection(objection.clone()))
    }

    /// What the upgrader has against the pod, whatever its budget allows.
    fn objection_to(&self, id: PodId) -> Option<&Objection> {
        let class = self.class(id);
        let found = self
            .upgrader
            .passes_over
            .iter()
            .find(|objection| match objection {
                Objection::PodAnnotation(mark) => self.has_annotation(id, mark),
                Objection::PodLabels(selector) => selector.matches(&self.shape_of(id).labels),
                _ if self.is_left(id) => false,
                Objection::UnplaceablePod => self.is_unplaceable(id),
                Objection::BarePod => self.is_bare(id),
                Objection::EmptyDir => class.traits.local_volume.is_some(),
                Objection::UnbudgetedSystemPod => {
                    self.group_of(id).namespace == "kube-system" && class.budgets.is_empty()
                }
                Objection::ClosedBudget
                | Objection::NodeAnnotation(_)
                | Objection::UnlessPodAnnotation(_) => false,
            });
        found.filter(|_| !self.is_excepted(id))
    }

    /// Volumes do not count, since Karpenter takes no notice of a local one's node.
    fn is_unplaceable(&self, id: PodId) -> bool {
        let (nodes, template) = (self.scheduler.nodes(), self.shape_of(id).template);
        let Some(own) = self.pods[id].node else {
            return false;
        };
        let suits = |node: NodeId| node != own && nodes[node].has_labels_for(template);
        let is_present = |node: &NodeId| self.scheduler.state(*node) != NodeState::Absent;
        self.setup.successor_of.get(&own).is_some_and(|successor| {
            !suits(*successor) && !(0..nodes.len()).filter(is_present).any(suits)
        })
    }

    fn is_excepted(&self, id: PodId) -> bool {
        self.upgrader.passes_over.iter().any(|objection| {
            matches!(objection, Objection::UnlessPodAnnotation(mark) if self.has_annotation(id, mark))
        })
    }

    /// A pod that the run made has the annotations of its workload's template.
    fn has_annotation(&self, id: PodId, mark: &Mark) -> bool {
        let of_template = || Some(&self.group_of(id).workload?.pod.annotations);
        let of_pod = self.pods[id].record.map(|record| &record.annotations);
        of_pod
            .or_else(of_template)
            .is_some_and(|annotations| mark.is_in(annotations))
    }
}
