//! A drain: cordon the nodes, ask to evict their pods again and again, and wait until those are gone.

use super::Error;
use super::cause::{Doubt, Note, Removal};
use super::clock::{Millis, SECOND};
use super::events::Event;
use super::hold::{EvictionBlock, Held};
use super::keelhold::Review;
use super::operator::Consent;
use super::outcome::{Action, Outcome, Rehearsal, Step};
use super::runs::run_count;
use super::setup::resources::Resource;
use super::setup::{self, BudgetId, Controller};
use super::state::{Phase, PodId, Simulation};
use crate::engine::Context;
use crate::kubernetes::{NodeId, NodeState, PodRequest, budgets};
use crate::model::listed;
use crate::policy::nearest;
use crate::store::Cluster;

/// How often `kubectl drain` asks again.
const RETRY_PERIOD: Millis = 5 * SECOND;
/// A hold of Keelhold's under which nothing moves for this long is taken to last for ever.
const LONGEST_STANDSTILL: Millis = 3_600 * SECOND;

const WORK_OF_A_REVIEW: usize = 20;
/// What each other pod of a resource adds to the evaluation of its description.
const WORK_OF_A_PEER: usize = 4;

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
    let runs = run_count(simulation.work_of(&nodes));
    Ok(simulation.rehearse_drain(&nodes, runs, |_, _| {}))
}

impl Simulation<'_> {
    /// `inspect` is shown what holds the drain in each run.
    pub(super) fn rehearse_drain(
        &mut self,
        nodes: &[NodeId],
        runs: usize,
        mut inspect: impl FnMut(&Self, &[Held]),
    ) -> Rehearsal {
        let step = self.step_for(nodes);
        let action = Action::Drain {
            nodes: step.nodes.clone(),
        };
        self.rehearse(action, runs, vec![step], |simulation| {
            let held = simulation.drain(nodes);
            inspect(simulation, &held);
            simulation.conclude();
        })
    }

    pub(super) fn step_for(&self, nodes: &[NodeId]) -> Step {
        let names = || nodes.iter().map(|node| self.node_name(*node));
        Step {
            name: listed(names()),
            nodes: names().map(Into::into).collect(),
            finishes: true,
            outcome: Outcome::Safe,
        }
    }

    /// About how many pods a drain of these nodes moves, with those that Keelhold judges counted many times.
    pub(super) fn work_of(&self, nodes: &[NodeId]) -> usize {
        let pods = nodes.iter().flat_map(|node| &self.on_node[*node]);
        nodes.len() + pods.map(|pod| self.work_of_eviction(*pod)).sum::<usize>()
    }

    /// The engine is asked again and again, and each time looks at all the pods of the workload or its budget.
    fn work_of_eviction(&self, id: PodId) -> usize {
        let class = self.class(id);
        if self.resource_of(id).is_some_and(Resource::is_asked) {
            return WORK_OF_A_REVIEW + WORK_OF_A_PEER * self.peers(id).count();
        }
        if !class.is_judged {
            return 1;
        }
        let covered = class
            .budgets
            .first()
            .map(|budget| self.setup.budgets[*budget].expected);
        let seen = covered.or(self.group_of(id).scale).unwrap_or(0);
        WORK_OF_A_REVIEW + seen.max(0) as usize
    }

    pub(super) fn evictable(&self, node: NodeId) -> impl Iterator<Item = PodId> {
        // A pod that has exited takes no room, but a drain waits for it too.
        let exited = self.setup.terminating.iter().filter(move |id| {
            self.pods[**id].phase == Phase::Exited && self.pods[**id].node == Some(node)
        });
        let pods = self.on_node[node].iter().chain(exited).copied();
        pods.filter(|pod| self.group_of(*pod).controller != Controller::PerNode)
    }

    /// Returns when the pods are gone, or with those that hold the drain for ever.
    pub(super) fn drain(&mut self, nodes: &[NodeId]) -> Vec<Held> {
        for node in nodes {
            self.set_node(*node, NodeState::Cordoned);
        }
        self.run.cordoned_at = self.run.clock.now();
        // A drain lists the pods once, so a replacement that lands on the same node is left there.
        let mut pods: Vec<PodId> = nodes
            .iter()
            .flat_map(|node| self.evictable(*node))
            .collect();
        pods.sort_unstable();
        self.run.shuffle(&mut pods);
        let mut held = self.evict_all(pods.clone());
        while pods.iter().any(|pod| self.pods[*pod].is_leaving()) && self.step() {}
        let leaving = pods.iter().filter(|pod| self.pods[**pod].is_leaving());
        held.extend(leaving.filter_map(|pod| {
            let block = EvictionBlock::Blocked(self.blocker_of(*pod)?);
            Some(Held { pod: *pod, block })
        }));
        // While the drain hangs, the node does not come back for those who have nowhere else to go.
        let is_for_good = held.iter().any(|held| self.doubt_about(held).is_none());
        for held in &held {
            if self.pods[held.pod].is_leaving() {
                self.report_outage(self.class(held.pod).group, is_for_good);
            }
            self.report_hold(held);
        }
        self.abandon_migrations();
        for pod in pods {
            self.report_outage(self.class(pod).group, is_for_good);
        }
        if !held.is_empty() {
            self.run.unfinished_steps.push(self.run.step);
        }
        held
    }

    /// Asks for each eviction until it passes, or until no answer can change any more.
    fn evict_all(&mut self, mut pods: Vec<PodId>) -> Vec<Held> {
        let began = self.run.clock.now();
        let (mut version, mut last_change) = (self.version, began);
        loop {
            let before = self.version;
            let refusal = |pod| {
                Some(Held {
                    pod,
                    block: self.evict(pod).err()?,
                })
            };
            let held: Vec<Held> = pods.into_iter().filter_map(refusal).collect();
            self.end_lapsed_holds(&held);
            self.act();
            if self.version != version {
                (version, last_change) = (self.version, self.run.clock.now());
            }
            let holds_may_expire = !self.run.detached.is_empty()
                && self.run.clock.now() - last_change < LONGEST_STANDSTILL;
            let is_at_rest = self.version == before && !holds_may_expire;
            if held.is_empty() || (is_at_rest && !self.step()) {
                return held;
            }
            let now = self.run.clock.now();
            self.run_until(now.saturating_add(RETRY_PERIOD - (now - began) % RETRY_PERIOD));
            pods = held.iter().map(|held| held.pod).collect();
        }
    }

    /// One request: admission comes first, and then the API server's check of budgets.
    fn evict(&mut self, id: PodId) -> Result<(), EvictionBlock> {
        let (pod, group) = (self.pods[id], self.class(id).group);
        if pod.phase >= Phase::Terminating {
            self.doubt_finalizer(id);
            return Ok(());
        }
        if let Some(blocker) = self.unanswered(id, PodRequest::Evict) {
            return Err(EvictionBlock::Blocked(blocker));
        }
        let consent = self.ask_operator(id);
        match consent {
            Consent::Refuses => return Err(EvictionBlock::Operator),
            Consent::HasEnded => return Ok(()),
            Consent::LeavesItToBudgets | Consent::Releases => {}
        }
        let review = self.ask_keelhold(id);
        match &review {
            Review::Held => return Err(EvictionBlock::Keelhold),
            Review::NotReplaced(reason) if self.group_of(id).concerns_keelhold => {
                self.run.note(group, Note::NotReplacedFirst(reason.clone()));
            }
            _ => {}
        }
        match self.check_budgets(id) {
            Err(EvictionBlock::Budget(budget))
                if consent == Consent::Releases && self.setup.budgets[budget].keeper.is_some() => {}
            verdict => verdict?,
        }
        if let Some(webhook) = self.class(id).eviction_webhooks.undescribed {
            self.run
                .emit(group, Event::Doubted(Doubt::Webhook(webhook.into())));
        }
        if review == Review::Replaced {
            self.run.note(group, Note::ReplacedFirst);
        }
        self.delete(id, Removal::Evicted);
        self.doubt_finalizer(id);
        Ok(())
    }

    fn doubt_finalizer(&mut self, id: PodId) {
        let record = self.pods[id].record;
        if let Some(finalizer) = record.and_then(|record| record.finalizer.clone()) {
            let doubt = Doubt::Finalizer(finalizer);
            self.run.emit(self.class(id).group, Event::Doubted(doubt));
        }
    }

    pub(super) fn disruptions_allowed(&self, budget: BudgetId) -> i64 {
        let guarded = &self.setup.budgets[budget];
        budgets::disruptions_allowed(guarded.budget, guarded.expected, self.healthy[budget])
    }

    fn check_budgets(&self, id: PodId) -> Result<(), EvictionBlock> {
        let pod = &self.pods[id];
        let is_pending = pod.phase == Phase::Bound
            || (pod.phase == Phase::Unready && pod.record.is_some_and(|record| record.is_pending));
        let budget = match self.class(id).budgets.as_slice() {
            _ if is_pending => return Ok(()),
            [] => return Ok(()),
            [budget] => *budget,
            _ => return Err(EvictionBlock::OverlappingBudgets),
        };
        let guarded = &self.setup.budgets[budget];
        let is_ready = pod.phase == Phase::Ready;
        match budgets::permits_eviction(
            guarded.budget,
            guarded.expected,
            self.healthy[budget],
            is_ready,
        ) {
            true => Ok(()),
            false => Err(EvictionBlock::Budget(budget)),
        }
    }
}
