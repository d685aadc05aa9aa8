//! What the Deployment, StatefulSet and DaemonSet controllers do with a changed workload.

use super::apply::Rolls;
use super::cause::{Blocker, Note, Removal, Stall};
use super::events::Event;
use super::outcome::Outcome;
use super::runs::Choice;
use super::setup::{Changed, Controller, GroupId};
use super::state::{Pod, PodId, Simulation};
use crate::kubernetes::{NodeId, PodRequest, ShapeId};
use crate::model::{Kind, Strategy, Workload};
use std::cmp::Reverse;
use std::collections::BTreeMap;

struct Rollout<'a> {
    group: GroupId,
    workload: &'a Workload,
    shapes: Vec<ShapeId>,
    first_ordinal: i64,
    /// False when it is only scaled, or when its controller leaves the old pods be.
    replaces_pods: bool,
    /// The nodes that should run a DaemonSet's pod.
    nodes: Vec<NodeId>,
    /// The version of its pods that its controller last looked at.
    seen: Option<u64>,
}

impl<'a> Simulation<'a> {
    /// Rolls all the changes out side by side, as a cluster does after one apply.
    pub(super) fn roll_out(&mut self) {
        let changed = self.setup.changed.clone().into_iter();
        let mut rollouts: Vec<Rollout> = changed.map(|changed| self.begin(changed)).collect();
        self.run.shuffle(&mut rollouts);
        loop {
            let mut has_moved = false;
            for rollout in &mut rollouts {
                has_moved |= self.reconcile(rollout);
            }
            if has_moved {
                self.act();
            } else if !self.step() {
                break;
            }
        }
        for rollout in &rollouts {
            self.report_end(rollout);
        }
        self.conclude();
    }

    /// Returns whether the controller did anything.
    fn reconcile(&mut self, rollout: &mut Rollout) -> bool {
        let version = Some(self.versions[rollout.group]);
        // Unless a webhook may have refused it something, it acts only on a change to its own pods.
        let may_have_been_refused = self.members(rollout.group).next().is_some_and(|id| {
            let mut calls = self.class(id).calls.iter();
            calls.any(|call| call.request == PodRequest::Delete)
        });
        if std::mem::replace(&mut rollout.seen, version) == version && !may_have_been_refused {
            return false;
        }
        match rollout.workload.kind {
            Kind::Deployment => self.advance_deployment(rollout),
            Kind::StatefulSet => self.advance_stateful_set(rollout),
            Kind::DaemonSet => self.advance_daemon_set(rollout),
        }
    }

    fn begin(&mut self, changed: Changed<'a>) -> Rollout<'a> {
        let (change, group) = (changed.change, changed.group);
        let (workload, meta) = (&*change.workload, &change.workload.meta);
        // The likely run shows what happens if a template turns out to be the same.
        let is_played = self.run.choice != Choice::Likely;
        let rolls = change.rolls == Rolls::Yes || (change.rolls == Rolls::Maybe && is_played);
        self.run.emit(group, Event::RolloutBegan);
        let is_inert = workload.paused || workload.strategy == Strategy::OnDelete;
        if rolls && is_inert {
            let is_paused = workload.paused;
            self.run.note(group, Note::KeepsOldTemplate { is_paused });
        }
        let nodes = self.scheduler.nodes();
        let nodes = match workload.kind {
            Kind::DaemonSet => (0..nodes.len())
                .filter(|node| nodes[*node].runs_daemon(&workload.pod))
                .collect(),
            _ => Vec::new(),
        };
        Rollout {
            group,
            workload,
            shapes: changed.shapes,
            first_ordinal: self.cluster.ordinals(&meta.namespace, &meta.name).first(),
            replaces_pods: rolls && !is_inert,
            nodes,
            seen: None,
        }
    }

    fn is_old(&self, rollout: &Rollout, id: PodId) -> bool {
        let pod = &self.pods[id];
        rollout.replaces_pods
            && !pod.is_updated
            && (rollout.workload.kind != Kind::StatefulSet
                || pod.ordinal - rollout.first_ordinal >= rollout.workload.partition())
    }

    fn is_finished(&self, rollout: &Rollout) -> bool {
        let mut pods = self.members(rollout.group);
        pods.all(|id| !self.is_old(rollout, id) && (self.is_ready(id) || !self.pods[id].is_updated))
    }

    fn add_new(&mut self, pod: Pod<'a>) {
        self.add(Pod {
            is_updated: true,
            ..pod
        });
    }

    fn end(&mut self, pods: impl IntoIterator<Item = PodId>) -> bool {
        let mut has_ended = false;
        for id in pods {
            if self.can_delete(id) {
                self.delete(id, Removal::ByController);
                has_ended = true;
            }
        }
        has_ended
    }

    fn advance_deployment(&mut self, rollout: &Rollout) -> bool {
        let desired = rollout.workload.desired();
        let mut pods: Vec<PodId> = self.members(rollout.group).collect();
        // A ReplicaSet ends first the pods that have come least far.
        self.run.shuffle(&mut pods);
        pods.sort_by_key(|id| (self.pods[*id].node.is_some(), self.is_ready(*id)));
        let total = pods.len() as i64;
        let (old, new): (Vec<PodId>, Vec<PodId>) =
            pods.iter().partition(|id| self.is_old(rollout, **id));
        let missing = desired - new.len() as i64;
        if missing < 0 {
            return self.end(new.into_iter().take(missing.unsigned_abs() as usize));
        }
        let limits = rollout.workload.rolling_limits(desired);
        if limits.is_none() && !old.is_empty() {
            return self.end(old);
        }
        let (surge, unavailable) = limits.unwrap_or_default();
        let wanted = missing.min(desired + surge - total);
        for _ in 0..wanted {
            self.add_new(Pod::wanted(rollout.shapes[0]));
        }
        if wanted > 0 {
            return true;
        }
        let must_stay = desired - unavailable;
        let new_unready = new.iter().filter(|id| !self.is_ready(**id)).count() as i64;
        let may_go = total - must_stay - new_unready;
        let old_unready = old.iter().filter(|id| !self.is_ready(**id)).count() as i64;
        let spare_ready = (self.ready[rollout.group] - must_stay).max(0);
        let count = may_go.min(old_unready + spare_ready).max(0);
        self.end(old.into_iter().take(count as usize))
    }

    fn advance_stateful_set(&mut self, rollout: &Rollout) -> bool {
        let (first, desired) = (rollout.first_ordinal, rollout.workload.desired());
        let (mut pods, extra): (Vec<PodId>, Vec<PodId>) = self
            .members(rollout.group)
            .partition(|id| (first..first + desired).contains(&self.pods[*id].ordinal));
        pods.sort_by_key(|id| Reverse(self.pods[*id].ordinal));
        let mut has_moved = self.end(extra);
        for (ordinal, shape) in (first..).zip(&rollout.shapes) {
            let found =
                pods.binary_search_by_key(&Reverse(ordinal), |id| Reverse(self.pods[*id].ordinal));
            if found.is_err() {
                self.add_new(Pod {
                    ordinal,
                    ..Pod::wanted(*shape)
                });
                has_moved = true;
            }
        }
        if has_moved {
            return true;
        }
        let at_once = match rollout.workload.rolling_limits(desired) {
            // A cluster that lacks the feature drops a StatefulSet's maxUnavailable, so the runs try both.
            Some(_) if self.run.choice == Choice::Likely => 1,
            Some((_, unavailable)) => unavailable,
            None => desired,
        };
        let controller = self.setup.groups[rollout.group].controller;
        let is_ordered = controller == Controller::Numbered { is_ordered: true };
        let awaited = pods
            .iter()
            .filter(|id| !self.is_ready(**id) && (is_ordered || self.pods[**id].is_updated));
        let awaited = awaited.count() as i64;
        let count = if is_ordered && awaited > 0 {
            0
        } else {
            (at_once - awaited).max(0)
        };
        pods.retain(|id| self.is_old(rollout, *id));
        self.end(pods.into_iter().take(count as usize))
    }

    fn advance_daemon_set(&mut self, rollout: &Rollout) -> bool {
        let mut by_node: BTreeMap<NodeId, Vec<PodId>> = rollout
            .nodes
            .iter()
            .map(|node| (*node, Vec::new()))
            .collect();
        let mut ending = Vec::new();
        for id in self.members(rollout.group) {
            let node = self.pods[id].node.or(self.pods[id].only_node);
            match node.and_then(|node| by_node.get_mut(&node)) {
                Some(pods) => pods.push(id),
                None if self.is_old(rollout, id) => ending.push(id),
                None => {}
            }
        }
        let limits = rollout.workload.rolling_limits(rollout.nodes.len() as i64);
        let (surge, unavailable) = limits.unwrap_or_default();
        let (mut starting, mut untouched) = (Vec::new(), Vec::new());
        // A pod that cannot leave a node on which no new one is wanted still counts as unavailable.
        let is_stranded = |id: &PodId| {
            let is_wanted_there = |node| by_node.contains_key(&node);
            surge == 0
                && self.never_ends(*id).is_some()
                && !self.pods[*id].node.is_some_and(is_wanted_there)
        };
        let mut under_way = self.leaving(rollout.group).filter(is_stranded).count() as i64;
        for (node, pods) in by_node {
            let old = pods.iter().copied().find(|id| self.is_old(rollout, *id));
            let new = pods.iter().copied().find(|id| !self.is_old(rollout, *id));
            match (old, new) {
                (None, None) => starting.push(node),
                (None, Some(new)) => under_way += i64::from(surge == 0 && !self.is_ready(new)),
                (Some(old), Some(new)) if self.is_ready(new) => ending.push(old),
                (Some(_), Some(_)) => under_way += 1,
                (Some(old), None) if !self.is_ready(old) => ending.push(old),
                (Some(old), None) => untouched.push((node, old)),
            }
        }
        if starting.is_empty() && ending.is_empty() {
            self.run.shuffle(&mut untouched);
            let take = |at_once: i64| untouched.iter().take((at_once - under_way).max(0) as usize);
            match surge > 0 {
                true => starting.extend(take(surge).map(|(node, _)| node)),
                false => ending.extend(take(unavailable).map(|(_, old)| old)),
            }
        }
        for node in &starting {
            self.add_new(Pod {
                only_node: Some(*node),
                ..Pod::wanted(rollout.shapes[0])
            });
        }
        self.end(ending) || !starting.is_empty()
    }

    fn report_end(&mut self, rollout: &Rollout) {
        let (group, workload) = (rollout.group, rollout.workload);
        if self.members(group).next().is_none() {
            self.run.emit(group, Event::NoPodsWanted);
        }
        let is_finished = self.is_finished(rollout);
        if !is_finished || self.run.observer.outcome_of(group) == Outcome::Stuck {
            self.run.unfinished_steps.push(self.run.step);
        }
        if is_finished || self.ready[group] == 0 {
            return;
        }
        let old: Vec<PodId> = self
            .members(group)
            .filter(|id| self.is_old(rollout, *id))
            .collect();
        let unready = self.first_unready(group);
        let blocker = unready.and_then(|id| self.blocker_of(id));
        let undeleted = || {
            old.iter()
                .find_map(|id| self.unanswered(*id, PodRequest::Delete))
        };
        let blocker = blocker
            .or_else(undeleted)
            .or_else(|| self.leaving(group).find_map(|id| self.never_ends(id)))
            .unwrap_or(Blocker::NeverReady(None));
        let limits = workload.rolling_limits(workload.desired());
        let only_surges = limits.is_some_and(|(_, unavailable)| unavailable == 0);
        let is_short_of_room = unready.is_some_and(|id| self.lacks_only_room(id, &blocker));
        let stall = Stall {
            old_pods: old.len() as i64,
            needs_surge: !old.is_empty() && only_surges && is_short_of_room,
            blocker,
        };
        self.run.emit(group, Event::RolloutStalled(stall));
    }
}
