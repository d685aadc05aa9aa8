//! One run of an upgrade: what an upgrader does before, between and after its drains.

use super::order::Batches;
use super::turnover::Daemon;
use crate::kubernetes::{NodeId, NodeState};
use crate::policy::upgrader::{Awaited, Closing, NodeFate};
use crate::simulation::cause::DrainBlock;
use crate::simulation::clock::{Millis, SECOND};
use crate::simulation::events::Event;
use crate::simulation::hold::Held;
use crate::simulation::outcome::Outcome;
use crate::simulation::pools::Pool;
use crate::simulation::setup::{GroupId, Spare};
use crate::simulation::state::Simulation;
use itertools::Itertools;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

/// How much longer than its least time a node takes in a run with slow nodes.
const SLOW_NODE: Millis = 60 * SECOND;

/// What is settled about one pool before the runs.
pub struct Turns<'a> {
    pub pool: &'a Pool,
    /// The order that the report shows, and whether every run keeps to it.
    pub batches: Batches,
    pub keeps_order: bool,
    /// The nodes that can join, and the pods that each of them gets.
    new_nodes: Range<NodeId>,
    daemons: HashMap<NodeId, Vec<Daemon>>,
    /// The groups that must have all of their pods Ready before each drain.
    awaited: Vec<GroupId>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum AtHold {
    GoOn,
    Stop,
}

impl Turns<'_> {
    pub fn most_surge(&self) -> usize {
        self.new_nodes.len()
    }
}

impl<'a> Simulation<'a> {
    pub(super) fn turns(
        &mut self,
        pool: &'a Pool,
        new_nodes: Range<NodeId>,
        spares: &[Spare],
    ) -> Turns<'a> {
        if pool.upgrader.nodes == NodeFate::Replaced {
            let successors = pool.nodes.iter().copied().zip(new_nodes.clone());
            self.setup.successor_of.extend(successors);
        }
        let first_spare = self.on_node.len() - spares.len();
        let daemons_of = |node| {
            (
                node,
                self.daemons_for(node, spares[node - first_spare].original),
            )
        };
        let is_awaited = |group: &GroupId| {
            pool.upgrader.waits_for == Awaited::CriticalPods
                && self
                    .members(*group)
                    .next()
                    .is_some_and(|id| self.is_critical(id))
        };
        Turns {
            pool,
            awaited: (0..self.setup.groups.len()).filter(is_awaited).collect(),
            daemons: new_nodes.clone().map(daemons_of).collect(),
            new_nodes,
            batches: self.any_order(pool),
            keeps_order: false,
        }
    }

    /// `surge` takes the place of each pool's own.
    pub(super) fn upgrade(&mut self, plan: &[Turns<'a>], surge: Option<usize>, at_hold: AtHold) {
        let mut plan: Vec<&Turns> = plan.iter().collect();
        self.run.shuffle(&mut plan);
        for turns in plan {
            self.upgrader = &turns.pool.upgrader;
            let surge = surge.unwrap_or(turns.pool.surge).min(turns.most_surge());
            if !self.upgrade_pool(turns, surge, at_hold) {
                return;
            }
        }
    }

    /// Returns whether the run goes on.
    fn upgrade_pool(&mut self, turns: &Turns, surge: usize, at_hold: AtHold) -> bool {
        let batches = match turns.keeps_order {
            true => turns.batches.clone(),
            false => self.any_order(turns.pool),
        };
        let is_replaced = self.upgrader.nodes == NodeFate::Replaced;
        let mut to_join = self.joining_order(turns, &batches, surge);
        self.add_nodes(turns, to_join.drain(..surge).collect());
        self.close_old_nodes(turns.pool);
        for batch in &batches {
            self.await_critical_pods(turns, batch);
            let done = self.take_turn(batch);
            if at_hold == AtHold::Stop && !self.run.unfinished_steps.is_empty() {
                return false;
            }
            if is_replaced {
                self.remove_nodes(&done);
                let count = batch.len().min(to_join.len());
                self.add_nodes(turns, to_join.drain(..count).collect());
            } else {
                self.restart_nodes(&done);
                self.reopen_all(batch);
            }
            self.end_lapsed_holds(&[]);
            self.wait(self.upgrader.pause.as_seconds() * SECOND);
            if self.upgrader.waits_for == Awaited::AllPods {
                self.settle();
            }
        }
        if self.upgrader.nodes == NodeFate::Reimaged {
            for node in turns.new_nodes.clone().take(surge) {
                let done = self.take_turn(&[node]);
                self.remove_nodes(&done);
            }
        }
        true
    }

    /// Drains the nodes, and returns those with which the upgrader can go on.
    fn take_turn(&mut self, batch: &[NodeId]) -> Vec<NodeId> {
        let (mut nodes, held) = self.accept_and_drain(batch);
        // A drain looks once a second whether its pods are gone.
        let since_last_look = (self.run.clock.now() - self.run.cordoned_at) % SECOND;
        self.wait(SECOND - since_last_look);
        for held in &held {
            self.run.is_held_despite_room |= self.holds_despite_room(held);
        }
        let is_on = |held: &Held, node| held.is_lasting() && self.pods[held.pod].node == Some(node);
        nodes.retain(|node| !held.iter().any(|held| is_on(held, *node)));
        nodes
    }

    /// Successors join as their old nodes come up, but a surge for each zone has to reach each zone first.
    fn joining_order(&self, turns: &Turns, batches: &Batches, surge: usize) -> VecDeque<NodeId> {
        if self.upgrader.nodes != NodeFate::Replaced {
            return turns.new_nodes.clone().take(surge).collect();
        }
        let mut seen_in_zone: HashMap<Option<&str>, u32> = HashMap::new();
        let ranked = batches.iter().flatten().map(|node| {
            let seen = seen_in_zone
                .entry(self.scheduler.nodes()[*node].zone())
                .or_default();
            *seen += 1;
            ((*seen - 1).min(self.upgrader.surge_per_zone), *node)
        });
        let in_order = ranked.sorted_by_key(|(rank, _)| *rank);
        in_order
            .map(|(_, node)| self.setup.successor_of[&node])
            .collect()
    }

    fn close_old_nodes(&mut self, pool: &Pool) {
        match self.upgrader.closes_first {
            Closing::None => {}
            Closing::Soft => self.run.shunned.extend(&pool.nodes),
            Closing::Cordon => pool
                .nodes
                .iter()
                .for_each(|node| self.set_node(*node, NodeState::Cordoned)),
        }
    }

    fn add_nodes(&mut self, turns: &Turns, nodes: Vec<NodeId>) {
        if nodes.is_empty() {
            return;
        }
        self.wait_for_node();
        for node in &nodes {
            self.start_daemons(*node, &turns.daemons[node]);
        }
        self.reopen_all(&nodes);
    }

    fn reopen_all(&mut self, nodes: &[NodeId]) {
        self.run.last_opened = nodes.len();
        for node in nodes {
            self.set_node(*node, NodeState::Open);
            self.run.shunned.remove(node);
            self.run.fresh.push(*node);
            self.run.upgraded.insert(*node);
        }
        self.act();
    }

    pub(super) fn wait_for_node(&mut self) {
        let more = if self.run.has_slow_nodes {
            SLOW_NODE
        } else {
            0
        };
        self.wait(self.upgrader.node_takes.as_seconds() * SECOND + more);
    }

    fn wait(&mut self, time: Millis) {
        self.run_until(self.run.clock.now().saturating_add(time));
    }

    fn await_critical_pods(&mut self, turns: &Turns, batch: &[NodeId]) {
        let is_short = |simulation: &Self, group: GroupId| {
            simulation.ready[group] < simulation.member_count(group)
        };
        while turns.awaited.iter().any(|group| is_short(self, *group)) && self.step() {}
        for group in turns.awaited.iter().copied() {
            if is_short(self, group)
                && self.run.observer.outcome_of(group) < Outcome::Stuck
                && let Some(blocker) = self.first_unready(group).and_then(|id| self.blocker_of(id))
                && let Some(node) = batch.first()
            {
                self.run.step = self.setup.step_of_node[node];
                self.run.unfinished_steps.push(self.run.step);
                let upgrader = self.upgrader.title().into();
                let event = Event::DrainHeld {
                    node: self.node_name(*node).into(),
                    block: DrainBlock::Critical { upgrader, blocker },
                    doubt: None,
                    is_down: self.ready[group] == 0,
                };
                self.run.emit(group, event);
            }
        }
    }
}
