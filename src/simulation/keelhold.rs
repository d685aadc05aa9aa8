//! The Keelhold in a simulation. It decides nothing here: the engine is asked, as the webhook asks it.
//!
//! It is asked only where a registered entry covers the request, and only while it has a Ready pod.

mod drains;
mod present;

use super::cause::{Doubt, NoReplacement, Note, Removal};
use super::clock::Millis;
use super::events::Event;
use super::hold::{EvictionBlock, Held};
use super::setup::GroupId;
use super::state::{Phase, Pod, PodId, Simulation};
use crate::engine::{
    self, Context, DetachedFate, Effect, Envelope, EvictionOutcome, Marker, Pace, PodChange,
    Request,
};
use crate::kubernetes::NodeState;
use crate::model::{Glob, Node, Object, Source};
use crate::policy::Upgrader;
use crate::rules::RuleId;
use crate::store::{Inventory, Memo};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::sync::Arc;

pub(super) struct Keelhold<'a> {
    pub context: Context<'a>,
    /// Its own pods. `None` for one that is only supposed to be there, and so is always up.
    pub group: Option<GroupId>,
    /// What its watches have cached. `None` if it judges no eviction.
    pub cache: Option<Inventory>,
    /// What its last decision worked out, with the pods' version and the time. A node's pods are asked for at one
    /// moment, so the next can use it. A write to a node, a drain's record or a pod's metadata ends that.
    pub memo: Option<((u64, Millis), Memo)>,
}

#[derive(PartialEq)]
pub(super) enum Review {
    Passed,
    Held,
    /// It passes, since its replacement is available.
    Replaced,
    /// It passes without one.
    NotReplaced(NoReplacement),
}

impl Keelhold<'_> {
    /// A run's clock starts from the real time.
    pub fn time(&self, simulated: Millis) -> Timestamp {
        let later = self
            .context
            .view
            .now
            .checked_add(SignedDuration::from_millis(simulated));
        later.unwrap_or(Timestamp::MAX)
    }

    /// `joined` is given for a node that is new.
    pub fn see_node(
        &mut self,
        node: &Node,
        state: NodeState,
        joined: Option<Timestamp>,
        upgrader: &Upgrader,
    ) {
        self.memo = None;
        if let Some(cache) = &mut self.cache {
            let mut seen = node.clone();
            seen.joined = joined.or(node.joined);
            seen.is_cordoned = state == NodeState::Cordoned;
            if let Some(key) = upgrader.taint().filter(|_| seen.is_cordoned) {
                seen.add_taint(&key);
            }
            let seen = (state != NodeState::Absent).then(|| Object::Node(Arc::new(seen)));
            cache.set(Source::Nodes, "", &node.name, seen);
        }
    }
}

impl Simulation<'_> {
    pub(super) fn keelhold_runs(&self) -> bool {
        self.keelhold
            .group
            .is_none_or(|group| self.ready[group] > 0)
    }

    /// Puts the pod's eviction to the engine, and makes the writes that it asks for.
    pub(super) fn ask_keelhold(&mut self, id: PodId) -> Review {
        if !self.class(id).is_judged {
            return Review::NotReplaced(NoReplacement::NoEntry);
        }
        if self.waits_only_with_node(id) && self.keelhold.has_cleared(self.node_name_of(id)) {
            return Review::Passed;
        }
        let eviction = json!({"metadata": {"name": self.pod_name(id)}}).to_string();
        let user = self.upgrader.users.first().map(Glob::example);
        let (namespace, user) = (self.group_of(id).namespace, user.unwrap_or_default());
        let request = Request::parse(Envelope::of_eviction(namespace, &user, &eviction));
        let validate = |context: Context| engine::validate(context, &request);
        let mut decision = self.decide(id, validate);
        if let Some(Effect::RecordDrain(drain)) =
            decision.as_ref().and_then(|first| first.effects.first())
        {
            self.store_drain(drain);
            decision = self.decide(id, validate);
        }
        let Some(decision) = decision else {
            return Review::NotReplaced(NoReplacement::NoReadyPod);
        };
        if decision.expired.contains(&RuleId::HastyDrain) {
            self.run.note(self.class(id).group, Note::PacingExpired);
        }
        if let Some(gate) = decision.shut_gates.first().filter(|_| decision.is_denied()) {
            let doubt = Doubt::Gate(gate.clone());
            self.run.emit(self.class(id).group, Event::Doubted(doubt));
        }
        for effect in &decision.effects {
            match effect {
                Effect::Detach { marker, change } => self.detach(id, marker, change),
                Effect::RenewHold(change) => self.change_pod(id, change),
                Effect::RenewDrain(drain) => self.store_drain(drain),
                _ => {}
            }
        }
        let mut findings = decision.findings.iter();
        match (
            decision.eviction,
            findings.rfind(|one| one.rule == RuleId::EvictionGap),
        ) {
            (Some(EvictionOutcome::Paced), _) if decision.is_denied() => Review::Held,
            (Some(EvictionOutcome::Held), _) if self.run.detached.contains_key(&id) => Review::Held,
            (Some(EvictionOutcome::Held), _) => Review::NotReplaced(NoReplacement::NotEnforced),
            (Some(EvictionOutcome::Replaced), _) => Review::Replaced,
            (Some(EvictionOutcome::Gap), Some(warning)) => {
                Review::NotReplaced(NoReplacement::Declined(warning.message.clone()))
            }
            _ => Review::Passed,
        }
    }

    /// Most pods do, and a large cluster cannot afford to put each to the engine.
    pub(super) fn waits_only_with_node(&self, id: PodId) -> bool {
        self.class(id).pace == Pace::WithNode && !self.group_of(id).concerns_keelhold
    }

    /// The ReplicaSet no longer counts the pod, and so wants another.
    fn detach(&mut self, id: PodId, marker: &Marker, change: &PodChange) {
        self.change_pod(id, change);
        self.run.detached.insert(id, marker.clone());
        self.add(Pod::wanted(self.class(id).successor));
    }

    fn change_pod(&mut self, id: PodId, change: &PodChange) {
        let mut meta = self.pod_meta(id);
        change.apply_to(&mut meta);
        self.run.patched.insert(id, meta);
        self.keelhold.memo = None;
    }

    /// What Keelhold's leader does about the pods that are detached. A hold that was just renewed has not lapsed.
    pub(super) fn end_lapsed_holds(&mut self, held: &[Held]) {
        let is_renewed = |held: &&Held| matches!(held.block, EvictionBlock::Keelhold);
        let renewed: HashSet<PodId> = held
            .iter()
            .filter(is_renewed)
            .map(|held| held.pod)
            .collect();
        let others = self
            .run
            .detached
            .iter()
            .filter(|(id, _)| !renewed.contains(id));
        let others: Vec<_> = others.map(|(id, marker)| (*id, marker.clone())).collect();
        for (id, marker) in others {
            let fate = self.decide(id, |context| engine::detached_fate(context, &marker));
            if let Some(DetachedFate::Reattach { change, .. }) = fate {
                self.change_pod(id, &change);
                self.run.detached.remove(&id);
                self.remove_spare_pod(self.class(id).group);
            }
        }
    }

    /// A ReplicaSet with a pod too many ends the one that has come least far, and of those the newest.
    fn remove_spare_pod(&mut self, group: GroupId) {
        let counted = self
            .members(group)
            .filter(|id| !self.run.detached.contains_key(id));
        let progress = |id: &PodId| {
            (
                self.pods[*id].phase == Phase::Ready,
                self.pods[*id].node.is_some(),
                Reverse(*id),
            )
        };
        if let Some(spare) = counted.min_by_key(progress) {
            self.delete(spare, Removal::ByController);
        }
    }
}
