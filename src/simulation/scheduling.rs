//! Chooses a node for a Pending pod, and failing that, the pods to preempt for it.

use super::cause::{Doubt, Note, Removal};
use super::events::Event;
use super::runs::Choice;
use super::state::{Phase, Pod, PodId, Simulation};
use crate::kubernetes::{NodeId, ShapeId};
use crate::model::Node;
use std::cmp::Reverse;

/// In a cluster of up to this many nodes every one is weighed. In a larger one, a few of each sort.
const SMALL_CLUSTER: usize = 64;
const SAMPLE: usize = 4;
const PREEMPTION_SAMPLE: usize = 16;

struct Preemption {
    node: NodeId,
    victims: Vec<PodId>,
}

impl<'a> Simulation<'a> {
    /// Takes room for a pod that has none, outside any run.
    pub(super) fn place_at_rest(&mut self, id: PodId) -> Option<&'a Node> {
        let node = self.choose(id)?;
        self.scheduler.add(self.pods[id].shape, node);
        Some(self.scheduler.nodes()[node])
    }

    /// Binds the pod to a node, if one can be had.
    pub(super) fn schedule(&mut self, id: PodId) {
        let pod = self.pods[id];
        let free = self.choose(id);
        let Some(node) = free.or_else(|| self.preempt(id)) else {
            if pod.only_node.is_none() {
                self.run.failed_at.insert(pod.shape, self.run.opened.len());
            }
            return;
        };
        self.run.failed_at.remove(&pod.shape);
        self.set(
            id,
            Pod {
                phase: Phase::Bound,
                has_preempted: free.is_none(),
                node: Some(node),
                ..pod
            },
        );
        let is_room_known = self.scheduler.nodes()[node].allocatable.is_some();
        if !is_room_known && !self.class(id).demand.requests().is_zero() {
            let doubt = Doubt::RoomOnNode(self.node_name(node).into());
            self.run.emit(self.class(id).group, Event::Doubted(doubt));
        }
    }

    /// The only nodes that can have come to suit a pod that fitted nowhere. `None` if any can.
    fn changed_nodes(&self, id: PodId) -> Option<&[NodeId]> {
        let pod = &self.pods[id];
        let since = *self.run.failed_at.get(&pod.shape)?;
        // A large cluster always has some Pending pods, and cannot be searched for them at each step.
        let is_old_in_large_cluster = pod.record.is_some() && self.on_node.len() > SMALL_CLUSTER;
        if self.scheduler.depends_on_other_nodes(pod.shape) && !is_old_in_large_cluster {
            return None;
        }
        Some(&self.run.opened[since..])
    }

    fn choose(&mut self, id: PodId) -> Option<NodeId> {
        let random = self.run.random();
        let mut options = self.options(id, random);
        if options.iter().any(|node| !self.run.shunned.contains(node)) {
            options.retain(|node| !self.run.shunned.contains(node));
        }
        let group = self.class(id).group;
        let siblings = |node: NodeId| {
            let pods = self.on_node[node].iter();
            pods.filter(|other| self.class(**other).group == group)
                .count()
        };
        let left = |node: NodeId| self.scheduler.left(node, "cpu");
        match self.run.choice {
            Choice::Likely => options.into_iter().min_by_key(|node| {
                (
                    siblings(*node),
                    Reverse(left(*node)),
                    self.on_node[*node].len(),
                )
            }),
            Choice::Crowded => options.into_iter().min_by_key(|node| {
                (
                    self.run.upgraded.contains(node),
                    Reverse(siblings(*node)),
                    left(*node),
                )
            }),
            Choice::Random => options.get(random % options.len().max(1)).copied(),
        }
    }

    /// Nodes on which the pod fits. Empty only if there is none.
    fn options(&self, id: PodId, start: usize) -> Vec<NodeId> {
        let pod = &self.pods[id];
        let changed = self.changed_nodes(id);
        if pod.only_node.is_none() && changed.is_some_and(<[NodeId]>::is_empty) {
            return Vec::new();
        }
        let filter = self.scheduler.filter(pod.shape);
        let fits = |node: &NodeId| filter.check(*node).is_ok();
        if pod.only_node.is_some() {
            return pod.only_node.into_iter().filter(fits).collect();
        }
        if let Some(changed) = changed {
            return changed.iter().copied().filter(fits).take(SAMPLE).collect();
        }
        if self.on_node.len() <= SMALL_CLUSTER {
            return (0..self.on_node.len()).filter(fits).collect();
        }
        let mut candidates = self.scheduler.candidates(pod.shape, start);
        let mut options: Vec<NodeId> = candidates.by_ref().take(SAMPLE).collect();
        let mut fresh = self.fresh_nodes(start);
        options.extend(fresh.by_ref().take(SAMPLE));
        if self.run.choice == Choice::Crowded {
            let siblings = self.members(self.class(id).group).take(4 * SAMPLE);
            options.extend(siblings.filter_map(|sibling| self.pods[sibling].node));
        }
        options.retain(fits);
        if options.is_empty() {
            options.extend(fresh.chain(candidates).find(fits));
        }
        options
    }

    /// The nodes that came last, which have the most room. `start` varies the order, so that they fill evenly.
    fn fresh_nodes(&self, start: usize) -> impl Iterator<Item = NodeId> {
        let (all, count) = (&self.run.fresh, self.run.last_opened.max(SAMPLE));
        let latest = &all[all.len().saturating_sub(count)..];
        let (early, late) = latest.split_at(start % latest.len().max(1));
        late.iter().chain(early).copied()
    }

    fn may_preempt(&self, id: PodId) -> bool {
        let shape = self.shape_of(id);
        // A pod that was Pending already has had its chance.
        shape.priority > self.setup.lowest_priority
            && !self.class(id).never_preempts
            && shape.node_name.is_empty()
            && self.pods[id].record.is_none()
    }

    /// Whether a node that the pod selects has lesser pods, whose place it might take.
    pub(super) fn has_pods_to_preempt(&self, id: PodId) -> bool {
        let (shape, nodes) = (self.shape_of(id), self.scheduler.nodes());
        let candidates = self.scheduler.candidates(self.pods[id].shape, 0);
        let selected = candidates.filter(|node| shape.selects(nodes[*node]));
        let mut others = selected.flat_map(|node| &self.on_node[node]);
        self.may_preempt(id) && others.any(|other| self.priority(*other) < shape.priority)
    }

    /// Deletes pods of lower priority from one node, and returns that node.
    fn preempt(&mut self, id: PodId) -> Option<NodeId> {
        let pod = self.pods[id];
        if !self.may_preempt(id) {
            return None;
        }
        let start = self.run.random();
        let nodes: Vec<NodeId> = match (pod.only_node, self.changed_nodes(id)) {
            (Some(node), _) => vec![node],
            (None, Some(changed)) => changed.to_vec(),
            (None, None) => self.scheduler.candidates(pod.shape, start).collect(),
        };
        let plans = nodes
            .into_iter()
            .filter_map(|node| self.plan_preemption(pod.shape, node));
        let plans: Vec<Preemption> = plans.take(PREEMPTION_SAMPLE).collect();
        let best = plans.into_iter().min_by_key(|plan| {
            let priorities = plan.victims.iter().map(|victim| self.priority(*victim));
            let protected = plan
                .victims
                .iter()
                .filter(|victim| self.is_protected(**victim));
            (protected.count(), priorities.max(), plan.victims.len())
        })?;
        let by = self.group_of(id).full_name();
        for victim in best.victims {
            if !self.pods[victim].is_leaving() {
                self.delete(victim, Removal::Preempted);
                let note = Note::PreemptedBy(by.clone());
                self.run.note(self.class(victim).group, note);
            }
        }
        Some(best.node)
    }

    /// As the scheduler does: takes every lesser pod off, then puts back as many as it can.
    fn plan_preemption(&mut self, shape: ShapeId, node: NodeId) -> Option<Preemption> {
        let priority = self.scheduler.shape(shape).priority;
        let mut lesser = self.on_node[node].clone();
        lesser.retain(|other| self.priority(*other) < priority && self.can_delete(*other));
        if lesser.is_empty() {
            return None;
        }
        self.run.shuffle(&mut lesser);
        lesser.sort_by_key(|other| (!self.is_protected(*other), Reverse(self.priority(*other))));
        let occupant = |id: PodId| self.pods[id].occupant();
        for other in &lesser {
            self.scheduler.remove(occupant(*other), node);
        }
        let is_possible = self.scheduler.filter(shape).check(node).is_ok();
        let mut victims = Vec::new();
        for other in lesser {
            self.scheduler.add(occupant(other), node);
            if is_possible && self.scheduler.filter(shape).check(node).is_err() {
                self.scheduler.remove(occupant(other), node);
                victims.push(other);
            }
        }
        for victim in &victims {
            self.scheduler.add(occupant(*victim), node);
        }
        is_possible.then_some(Preemption { node, victims })
    }

    pub(super) fn priority(&self, pod: PodId) -> i32 {
        self.shape_of(pod).priority
    }

    /// Preemption prefers not to break a budget, but will.
    fn is_protected(&self, pod: PodId) -> bool {
        let mut budgets = self.class(pod).budgets.iter();
        budgets.any(|budget| self.disruptions_allowed(*budget) <= 0)
    }
}
