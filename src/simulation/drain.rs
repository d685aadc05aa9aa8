//! A drain: cordon the nodes, then ask to evict their pods again and again, until none is left or
//! nothing changes any more.

use super::Error;
use super::lifecycle::Removal;
use super::outcome::{Outcome, Rehearsal, Step};
use super::runs::{Impact, run_count};
use super::setup::{self, BudgetId, Controller, GroupId, HookId};
use super::state::{Phase, Pod, PodId, Simulation};
use crate::engine::Context;
use crate::kubernetes::{NodeId, NodeState, Obstacle};
use crate::model::{Budget, counted, listed};
use crate::policy::nearest;
use crate::store::Cluster;

/// Why an eviction does not go through.
#[derive(Clone, Copy)]
pub(super) enum EvictionBlock {
    Budget(BudgetId),
    OverlappingBudgets,
    Webhook(HookId),
    /// Keelhold has started a replacement, and waits for it.
    Replacement,
    /// The pod is told to end, but no kubelet is there to do it.
    LostNode,
}

pub(super) struct Held {
    pub pod: PodId,
    pub hold: EvictionBlock,
}

pub fn drain(cluster: &Cluster, context: Context, names: &[&str]) -> Result<Rehearsal, Error> {
    let mut simulation = setup::assemble(cluster, context, &[], &[]);
    let mut nodes = Vec::new();
    for name in names {
        let all = simulation.scheduler.nodes();
        let node = all.binary_search_by(|node| node.name.as_str().cmp(name));
        nodes.push(node.map_err(|_| Error::NoSuchNode {
            name: name.to_string(),
            suggestion: nearest(name, all.iter().map(|node| node.name.as_str())),
        })?);
    }
    nodes.sort_unstable();
    nodes.dedup();
    let step = simulation.step_for(&nodes);
    let action = format!("the drain of {}", step.name);
    let mut rehearsal = simulation.rehearse(
        run_count(simulation.work_of(&nodes)),
        vec![step],
        |simulation| {
            simulation.drain(&nodes);
            simulation.conclude();
        },
    );
    rehearsal.action = action;
    rehearsal.sum_up();
    Ok(rehearsal)
}

/// The value that makes a budget what it is, such as `minAvailable 2`.
fn terms(budget: &Budget) -> String {
    match (budget.max_unavailable, budget.min_available) {
        (Some(amount), _) => format!("maxUnavailable {amount}"),
        (None, Some(amount)) => format!("minAvailable {amount}"),
        (None, None) => "neither minAvailable nor maxUnavailable".into(),
    }
}

impl Simulation<'_> {
    pub(super) fn step_for(&self, nodes: &[NodeId]) -> Step {
        let names = || nodes.iter().map(|node| self.node_name(*node));
        Step {
            name: listed(names()),
            nodes: names().map(Into::into).collect(),
            finishes: true,
            outcome: Outcome::Safe,
        }
    }

    /// About how many pods a drain of these nodes moves.
    pub(super) fn work_of(&self, nodes: &[NodeId]) -> usize {
        nodes.iter().map(|node| 1 + self.on_node[*node].len()).sum()
    }

    pub(super) fn evictable(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        let pods = self.on_node[node].iter().copied();
        pods.filter(|pod| self.group_of(*pod).controller != Controller::PerNode)
    }

    /// Returns the pods that hold the drain for ever.
    pub(super) fn drain(&mut self, nodes: &[NodeId]) -> Vec<Held> {
        for node in nodes {
            self.set_node(*node, NodeState::Cordoned);
        }
        // A drain lists the pods once, so a replacement that lands on the same node is left there.
        let pods = nodes.iter().flat_map(|node| self.evictable(*node));
        let mut queue: Vec<(PodId, u32)> = pods.map(|id| (id, self.pods[id].generation)).collect();
        queue.sort_unstable();
        self.run.shuffle(&mut queue);
        let groups: Vec<GroupId> = queue.iter().map(|(id, _)| self.class(*id).group).collect();
        let held = loop {
            let mut held = Vec::new();
            for (pod, _) in &queue {
                if let Err(hold) = self.evict(*pod) {
                    held.push(Held { pod: *pod, hold });
                }
            }
            let is_waiting = held
                .iter()
                .any(|held| matches!(held.hold, EvictionBlock::Replacement));
            let has_moved = self.settle() || held.len() < queue.len() || is_waiting;
            queue.retain(|(id, generation)| self.pods[*id].generation == *generation);
            if !has_moved {
                break held;
            }
        };
        for Held { pod, hold } in &held {
            self.record_hold(*pod, *hold);
        }
        if !held.is_empty() {
            self.run.unfinished_steps.push(self.run.step);
        }
        // While the drain hangs, the node does not come back for those who have nowhere else to go.
        let outcome = if held.is_empty() {
            Outcome::Gap
        } else {
            Outcome::Down
        };
        for group in groups {
            if self.ready[group] == 0 {
                self.record_outage(group, outcome);
            }
        }
        held
    }

    pub(super) fn disruptions_allowed(&self, budget: BudgetId) -> i64 {
        let required = self.setup.budgets[budget].required;
        required.map_or(0, |required| self.healthy[budget] - required)
    }

    fn evict(&mut self, id: PodId) -> Result<(), EvictionBlock> {
        let (pod, class) = (self.pods[id], self.class(id));
        let group = class.group;
        if let Some(hook) = self.unanswered(&class.evicted_through) {
            return Err(EvictionBlock::Webhook(hook));
        }
        let hold = self.budget_hold(id);
        if self.is_replaced_first(id, hold) {
            let replacement = self.add(Pod::wanted(self.class(id).successor));
            self.set(
                id,
                Pod {
                    replacement: Some(replacement),
                    ..pod
                },
            );
            return Err(EvictionBlock::Replacement);
        }
        if let Some(hold) = hold {
            return Err(hold);
        }
        if pod
            .node
            .is_some_and(|node| !self.scheduler.nodes()[node].is_ready)
        {
            return Err(EvictionBlock::LostNode);
        }
        if pod
            .replacement
            .is_some_and(|other| self.pods[other].phase == Phase::Ready)
        {
            let note = "Keelhold starts a replacement before it lets the eviction through";
            self.run.note(group, note.into());
        }
        self.delete(id, Removal::Evicted);
        if let Some(finalizer) = pod.record.and_then(|record| record.finalizer.as_ref()) {
            let doubt =
                format!("the drain waits until something removes its pod's finalizer {finalizer}");
            self.run.touch(group, Outcome::Safe).doubt = Some(doubt);
        }
        Ok(())
    }

    /// What the API server's check of budgets says.
    fn budget_hold(&self, id: PodId) -> Option<EvictionBlock> {
        let pod = &self.pods[id];
        let is_pending = match pod.phase {
            Phase::Unready => pod.record.is_some_and(|record| record.is_pending),
            phase => phase == Phase::Starting,
        };
        let budget = match self.class(id).budgets.as_slice() {
            _ if is_pending => return None,
            [] => return None,
            [budget] => *budget,
            _ => return Some(EvictionBlock::OverlappingBudgets),
        };
        let guarded = &self.setup.budgets[budget];
        let is_met = guarded
            .required
            .is_some_and(|required| required > 0 && self.healthy[budget] >= required);
        if pod.phase != Phase::Ready && (guarded.budget.always_evicts_unhealthy || is_met) {
            return None;
        }
        (self.disruptions_allowed(budget) <= 0).then_some(EvictionBlock::Budget(budget))
    }

    /// Whether an installed Keelhold holds this eviction and starts a replacement.
    fn is_replaced_first(&self, id: PodId, hold: Option<EvictionBlock>) -> bool {
        let (pod, class) = (&self.pods[id], self.class(id));
        let group = self.group_of(id);
        let Some(held_seconds) = group.held_seconds else {
            return false;
        };
        let is_in_time = class.traits.start_seconds < held_seconds;
        if pod.phase != Phase::Ready || pod.replacement.is_some() || !is_in_time {
            return false;
        }
        match hold {
            None => self.ready[class.group] == 1,
            Some(EvictionBlock::Budget(budget)) => {
                let guarded = &self.setup.budgets[budget];
                guarded.required == Some(guarded.expected)
                    && (guarded.budget.max_unavailable.is_none()
                        || group.is_held_despite_max_unavailable)
            }
            Some(_) => false,
        }
    }

    /// Whether the pod would be held even if every replacement had somewhere to go.
    pub(super) fn holds_despite_room(&self, held: &Held) -> bool {
        match held.hold {
            EvictionBlock::OverlappingBudgets | EvictionBlock::LostNode => true,
            EvictionBlock::Webhook(_) | EvictionBlock::Replacement => false,
            EvictionBlock::Budget(budget) => {
                let guarded = &self.setup.budgets[budget];
                let pods = guarded.groups.iter().flat_map(|group| self.members(*group));
                let pods = pods.count() as i64;
                guarded.required.is_none_or(|required| required >= pods)
            }
        }
    }

    fn record_hold(&mut self, id: PodId, hold: EvictionBlock) {
        let group = self.class(id).group;
        let outcome = if self.ready[group] == 0 {
            Outcome::Down
        } else {
            Outcome::Stuck
        };
        // Putting a cause into words can take a look at every node, so it is done once.
        if self.run.touch(group, outcome).impact.outcome >= outcome {
            return;
        }
        let node = self.pods[id].node.map_or("", |node| self.node_name(node));
        let mut impact = self.why_held(id, hold);
        impact.outcome = outcome;
        impact.cause = format!("it holds the drain of {node}: {}", impact.cause);
        self.run.record(group, impact);
    }

    pub(super) fn why_held(&self, id: PodId, hold: EvictionBlock) -> Impact {
        let (cause, help) = match hold {
            EvictionBlock::Budget(budget) => return self.why_closed(id, budget),
            EvictionBlock::Webhook(hook) => return self.webhook_impact(id, hook, "its eviction"),
            EvictionBlock::OverlappingBudgets => {
                let budgets = self.class(id).budgets.iter();
                let names =
                    budgets.map(|budget| self.setup.budgets[*budget].budget.meta.name.as_str());
                (
                    format!(
                        "the budgets {} overlap, so its eviction fails",
                        listed(names)
                    ),
                    "Leave one budget over its pods",
                )
            }
            EvictionBlock::LostNode | EvictionBlock::Replacement => (
                "the node is not Ready, so no pod on it finishes terminating".into(),
                "Bring the node back, or delete the Node once its machine is off",
            ),
        };
        Impact::new(
            Outcome::Stuck,
            Obstacle {
                cause,
                help: help.into(),
            },
        )
    }

    fn why_closed(&self, id: PodId, budget: BudgetId) -> Impact {
        let guarded = &self.setup.budgets[budget];
        let (name, terms) = (&guarded.budget.meta.name, terms(guarded.budget));
        let Some(required) = guarded.required else {
            let obstacle = Obstacle {
                cause: format!(
                    "budget {name} allows no eviction: with {terms} it cannot count these pods"
                ),
                help: format!("Give budget {name} a whole number as minAvailable"),
            };
            return Impact::new(Outcome::Stuck, obstacle);
        };
        let healthy = self.healthy[budget];
        let cause = format!(
            "budget {name} allows no eviction: {healthy} healthy, {required} required by {terms}"
        );
        let groups = || guarded.groups.iter().copied();
        let pods: usize = groups().map(|group| self.members(group).count()).sum();
        if pods as i64 > required
            && let Some(unready) = groups().find_map(|group| self.first_unready(group))
        {
            return self.why_not_ready(unready).after(Outcome::Stuck, &cause);
        }
        let help = if self.group_of(id).scale == Some(1) {
            format!(
                "Run two replicas under maxUnavailable 1, or set that in budget {name} alone and accept a gap"
            )
        } else {
            format!(
                "Set maxUnavailable 1 in budget {name}, in place of {terms}, which asks for all of {}",
                counted(pods as i64, "pod")
            )
        };
        Impact::new(Outcome::Stuck, Obstacle { cause, help })
    }
}
