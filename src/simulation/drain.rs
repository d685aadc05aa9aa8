//! A drain: cordon the nodes, then ask to evict their pods again and again, until none is left or
//! nothing changes any more.

use super::Error;
use super::cast::{self, BudgetId, Controller, GroupId, HookId};
use super::lifecycle::Removal;
use super::outcome::{Outcome, Rehearsal, Step};
use super::plays::{Trouble, play_count};
use super::world::{Phase, Pod, PodId, World};
use crate::engine::Context;
use crate::kubernetes::{NodeId, NodeState, Obstacle};
use crate::model::{Budget, counted, listed};
use crate::policy::nearest;
use crate::store::Cluster;

/// Why an eviction does not go through.
#[derive(Clone, Copy)]
pub(super) enum Hold {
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
    pub hold: Hold,
}

pub fn drain(cluster: &Cluster, context: Context, names: &[&str]) -> Result<Rehearsal, Error> {
    let mut world = cast::assemble(cluster, context, &[], &[]);
    let mut nodes = Vec::new();
    for name in names {
        let all = world.scheduler.nodes();
        let node = all.binary_search_by(|node| node.name.as_str().cmp(name));
        nodes.push(node.map_err(|_| Error::NoSuchNode {
            name: name.to_string(),
            suggestion: nearest(name, all.iter().map(|node| node.name.as_str())),
        })?);
    }
    nodes.sort_unstable();
    nodes.dedup();
    let step = world.step_for(&nodes);
    let action = format!("the drain of {}", step.name);
    let mut rehearsal = world.rehearse(play_count(world.work_of(&nodes)), vec![step], |world| {
        world.drain(&nodes);
        world.conclude();
    });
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

impl World<'_> {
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
        self.play.shuffle(&mut queue);
        let groups: Vec<GroupId> = queue
            .iter()
            .map(|(id, _)| self.variety(*id).group)
            .collect();
        let held = loop {
            let mut held = Vec::new();
            for (pod, _) in &queue {
                if let Err(hold) = self.evict(*pod) {
                    held.push(Held { pod: *pod, hold });
                }
            }
            let is_waiting = held
                .iter()
                .any(|held| matches!(held.hold, Hold::Replacement));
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
            self.play.unfinished_steps.push(self.play.step);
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
        let required = self.cast.budgets[budget].required;
        required.map_or(0, |required| self.healthy[budget] - required)
    }

    fn evict(&mut self, id: PodId) -> Result<(), Hold> {
        let (pod, variety) = (self.pods[id], self.variety(id));
        let group = variety.group;
        if let Some(hook) = self.unanswered(&variety.evicted_through) {
            return Err(Hold::Webhook(hook));
        }
        let hold = self.budget_hold(id);
        if self.is_replaced_first(id, hold) {
            let replacement = self.add(Pod::wanted(self.variety(id).successor));
            self.set(
                id,
                Pod {
                    replacement: Some(replacement),
                    ..pod
                },
            );
            return Err(Hold::Replacement);
        }
        if let Some(hold) = hold {
            return Err(hold);
        }
        if pod
            .node
            .is_some_and(|node| !self.scheduler.nodes()[node].is_ready)
        {
            return Err(Hold::LostNode);
        }
        if pod
            .replacement
            .is_some_and(|other| self.pods[other].phase == Phase::Ready)
        {
            let note = "Keelhold starts a replacement before it lets the eviction through";
            self.play.note(group, note.into());
        }
        self.delete(id, Removal::Evicted);
        if let Some(finalizer) = pod.record.and_then(|record| record.finalizer.as_ref()) {
            let doubt =
                format!("the drain waits until something removes its pod's finalizer {finalizer}");
            self.play.touch(group, Outcome::Safe).doubt = Some(doubt);
        }
        Ok(())
    }

    /// What the API server's check of budgets says.
    fn budget_hold(&self, id: PodId) -> Option<Hold> {
        let pod = &self.pods[id];
        let is_pending = match pod.phase {
            Phase::Unready => pod.record.is_some_and(|record| record.is_pending),
            phase => phase == Phase::Starting,
        };
        let budget = match self.variety(id).budgets.as_slice() {
            _ if is_pending => return None,
            [] => return None,
            [budget] => *budget,
            _ => return Some(Hold::OverlappingBudgets),
        };
        let guarded = &self.cast.budgets[budget];
        let is_met = guarded
            .required
            .is_some_and(|required| required > 0 && self.healthy[budget] >= required);
        if pod.phase != Phase::Ready && (guarded.budget.always_evicts_unhealthy || is_met) {
            return None;
        }
        (self.disruptions_allowed(budget) <= 0).then_some(Hold::Budget(budget))
    }

    /// Whether an installed Keelhold holds this eviction and starts a replacement.
    fn is_replaced_first(&self, id: PodId, hold: Option<Hold>) -> bool {
        let (pod, variety) = (&self.pods[id], self.variety(id));
        let group = self.group_of(id);
        let Some(held_seconds) = group.held_seconds else {
            return false;
        };
        let is_in_time = variety.traits.start_seconds < held_seconds;
        if pod.phase != Phase::Ready || pod.replacement.is_some() || !is_in_time {
            return false;
        }
        match hold {
            None => self.ready[variety.group] == 1,
            Some(Hold::Budget(budget)) => {
                let guarded = &self.cast.budgets[budget];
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
            Hold::OverlappingBudgets | Hold::LostNode => true,
            Hold::Webhook(_) | Hold::Replacement => false,
            Hold::Budget(budget) => {
                let guarded = &self.cast.budgets[budget];
                let pods = guarded.groups.iter().flat_map(|group| self.members(*group));
                let pods = pods.count() as i64;
                guarded.required.is_none_or(|required| required >= pods)
            }
        }
    }

    fn record_hold(&mut self, id: PodId, hold: Hold) {
        let group = self.variety(id).group;
        let outcome = if self.ready[group] == 0 {
            Outcome::Down
        } else {
            Outcome::Stuck
        };
        // Putting a cause into words can take a look at every node, so it is done once.
        if self.play.touch(group, outcome).trouble.outcome >= outcome {
            return;
        }
        let node = self.pods[id].node.map_or("", |node| self.node_name(node));
        let mut trouble = self.why_held(id, hold);
        trouble.outcome = outcome;
        trouble.cause = format!("it holds the drain of {node}: {}", trouble.cause);
        self.play.record(group, trouble);
    }

    pub(super) fn why_held(&self, id: PodId, hold: Hold) -> Trouble {
        let (cause, help) = match hold {
            Hold::Budget(budget) => return self.why_closed(id, budget),
            Hold::Webhook(hook) => return self.webhook_trouble(id, hook, "its eviction"),
            Hold::OverlappingBudgets => {
                let budgets = self.variety(id).budgets.iter();
                let names =
                    budgets.map(|budget| self.cast.budgets[*budget].budget.meta.name.as_str());
                (
                    format!(
                        "the budgets {} overlap, so its eviction fails",
                        listed(names)
                    ),
                    "Leave one budget over its pods",
                )
            }
            Hold::LostNode | Hold::Replacement => (
                "the node is not Ready, so no pod on it finishes terminating".into(),
                "Bring the node back, or delete the Node once its machine is off",
            ),
        };
        Trouble::new(
            Outcome::Stuck,
            Obstacle {
                cause,
                help: help.into(),
            },
        )
    }

    fn why_closed(&self, id: PodId, budget: BudgetId) -> Trouble {
        let guarded = &self.cast.budgets[budget];
        let (name, terms) = (&guarded.budget.meta.name, terms(guarded.budget));
        let Some(required) = guarded.required else {
            let obstacle = Obstacle {
                cause: format!(
                    "budget {name} allows no eviction: with {terms} it cannot count these pods"
                ),
                help: format!("Give budget {name} a whole number as minAvailable"),
            };
            return Trouble::new(Outcome::Stuck, obstacle);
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
        Trouble::new(Outcome::Stuck, Obstacle { cause, help })
    }
}
