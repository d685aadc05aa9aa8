//! How long an upgrader asks and waits for the pods of one drain, and what it does at its limit.
//!
//! One that fails is played on as if it were started again, so that a pod which only comes too late can be told from
//! one that never goes.

use crate::kubernetes::NodeId;
use crate::model::Duration;
use crate::policy::upgrader::{AtLimit, LeftPods, PodRemoval, Retry};
use crate::simulation::cause::{Blocker, Failure, Impatience, Note, Removal};
use crate::simulation::clock::{Millis, SECOND};
use crate::simulation::events::Event;
use crate::simulation::hold::{EvictionBlock, Held};
use crate::simulation::runs::Choice;
use crate::simulation::state::{PodId, Simulation};
use std::collections::BTreeMap;

/// A hold of Keelhold's under which nothing moves for this long is taken to last for ever.
const LONGEST_STANDSTILL: Millis = 3_600 * SECOND;

/// The pods at which the upgrader has given up, each with the first reason.
type Failures = BTreeMap<PodId, Failure>;

impl Simulation<'_> {
    pub(super) fn attempt(&mut self, nodes: &[NodeId], pods: &[PodId]) -> Vec<Held> {
        let goes_last = |id: &PodId| self.upgrader.critical_last && self.is_critical(*id);
        let (last, first): (Vec<PodId>, Vec<PodId>) = pods.iter().copied().partition(goes_last);
        let (mut held, mut failures) = (Vec::new(), Failures::new());
        for wave in [first, last].iter().filter(|wave| !wave.is_empty()) {
            held.extend(self.remove_all(wave.clone(), &mut failures));
            held.extend(self.await_end(wave, &mut failures));
        }
        if self.upgrader.lists_again && self.upgrader.forces_after().is_none() {
            held.extend(self.returning(nodes, pods));
        }
        for held in &held {
            failures.remove(&held.pod);
        }
        held.extend(failures.into_iter().map(|(pod, failure)| Held {
            pod,
            block: EvictionBlock::TooLate(Box::new(failure)),
        }));
        held
    }

    /// The limit, and the time at which this drain reaches it.
    fn deadline(&self) -> Option<(Duration, Millis)> {
        let limit = self.upgrader.gives_up_after?;
        Some((
            limit,
            self.run
                .cordoned_at
                .saturating_add(limit.as_seconds() * SECOND),
        ))
    }

    /// Asks for each pod until it goes, or until no answer can change any more.
    fn remove_all(&mut self, mut pods: Vec<PodId>, failures: &mut Failures) -> Vec<Held> {
        let began = self.run.clock.now();
        let period = self.upgrader.asks_every.as_seconds() * SECOND;
        let mut deadline = self.deadline();
        let (mut version, mut last_change) = (self.version, began);
        loop {
            let before = self.version;
            let refusal = |pod| {
                Some(Held {
                    pod,
                    block: self.remove(pod).err()?,
                })
            };
            let held: Vec<Held> = pods.into_iter().filter_map(refusal).collect();
            for held in &held {
                if let Some(impatience) = self.impatience_with(held) {
                    failures
                        .entry(held.pod)
                        .or_insert_with(|| self.failure(held, impatience));
                }
            }
            self.end_lapsed_holds(&held);
            self.act();
            if held.is_empty() {
                return held;
            }
            let now = self.run.clock.now();
            if self.version != version {
                (version, last_change) = (self.version, now);
            }
            let is_keelholds = |held: &Held| matches!(held.block, EvictionBlock::Keelhold);
            let holds_may_expire = (!self.run.detached.is_empty() || held.iter().any(is_keelholds))
                && now - last_change < LONGEST_STANDSTILL;
            let next_change = match self.version == before && !holds_may_expire {
                true => self.run.clock.next_due(),
                false => Some(now),
            };
            let next_request =
                next_change.map(|time| time.saturating_add(period - (time - began) % period));
            let is_too_late = |time| next_request.is_none_or(|next| next > time);
            if let Some((limit, time)) = deadline.take_if(|(_, time)| is_too_late(*time)) {
                if self.upgrader.then == AtLimit::Force {
                    self.run_until(time.max(now));
                    self.force(&held, limit);
                    return Vec::new();
                }
                for held in &held {
                    failures
                        .entry(held.pod)
                        .or_insert_with(|| self.failure(held, Impatience::Limit(limit)));
                }
            }
            let Some(next_request) = next_request else {
                return held;
            };
            self.run_until(next_request);
            pods = held.iter().map(|held| held.pod).collect();
        }
    }

    fn remove(&mut self, id: PodId) -> Result<(), EvictionBlock> {
        self.enter_step_of(id);
        if let Some(objection) = self.lasting_objection(id) {
            return Err(objection);
        }
        if self.upgrader.removes_pods == PodRemoval::Evict {
            return self.evict(id);
        }
        if self.is_member(id) {
            self.delete(id, Removal::Deleted);
        }
        Ok(())
    }

    /// Why this one refusal fails the drain. Budgets, Keelhold and operators answer 429, and the rest 500.
    fn impatience_with(&self, held: &Held) -> Option<Impatience> {
        let is_error = matches!(
            held.block,
            EvictionBlock::Blocked(_) | EvictionBlock::OverlappingBudgets
        );
        match self.upgrader.asks_again {
            _ if self.upgrader.forces_after().is_some() => None,
            Retry::Never => Some(Impatience::AnyRefusal),
            Retry::After429 if is_error => Some(Impatience::Error),
            Retry::After429 | Retry::Always => None,
        }
    }

    fn failure(&self, held: &Held, impatience: Impatience) -> Failure {
        Failure {
            upgrader: self.upgrader.title().into(),
            impatience,
            block: self.explain_hold(held),
        }
    }

    fn force(&mut self, held: &[Held], after: Duration) {
        let failure = |held| Box::new(self.failure(held, Impatience::Limit(after)));
        let failures: Vec<_> = held.iter().map(failure).collect();
        for (held, failure) in held.iter().zip(failures) {
            if !self.is_member(held.pod) {
                continue;
            }
            self.enter_step_of(held.pod);
            let (group, node) = (
                self.class(held.pod).group,
                self.node_name_of(held.pod).into(),
            );
            let is_ready = self.is_ready(held.pod);
            self.delete(held.pod, Removal::Forced);
            self.run.emit(
                group,
                Event::ForcedOut {
                    node,
                    failure,
                    is_ready,
                },
            );
        }
        self.act();
    }

    /// Waits until the pods that were told to end are gone, and returns those that never are.
    fn await_end(&mut self, pods: &[PodId], failures: &mut Failures) -> Vec<Held> {
        let mut awaited = pods.to_vec();
        let mut deadline = self
            .deadline()
            .filter(|_| !self.upgrader.limits_only_evictions);
        loop {
            awaited.retain(|id| self.is_awaited(*id));
            if awaited.is_empty() {
                return Vec::new();
            }
            let next_due = self.run.clock.next_due();
            if let Some((limit, time)) =
                deadline.take_if(|(_, time)| next_due.is_none_or(|due| due > *time))
            {
                if self.upgrader.then == AtLimit::Force {
                    self.cut_short(&awaited, time);
                    return Vec::new();
                }
                for pod in awaited.iter().copied() {
                    let held = Held {
                        pod,
                        block: EvictionBlock::Ending,
                    };
                    failures
                        .entry(pod)
                        .or_insert_with(|| self.failure(&held, Impatience::Limit(limit)));
                }
            }
            if !self.step() {
                let held = |pod| {
                    Some(Held {
                        pod,
                        block: EvictionBlock::Blocked(self.blocker_of(pod)?),
                    })
                };
                return awaited.into_iter().filter_map(held).collect();
            }
        }
    }

    fn is_awaited(&self, id: PodId) -> bool {
        let leaves = |left| self.upgrader.leaves.contains(&left);
        self.upgrader.waits_until_gone
            && self.pods[id].is_leaving()
            && match self.never_ends(id) {
                Some(Blocker::LostNode(_)) => !leaves(LeftPods::LostPods),
                Some(_) => !leaves(LeftPods::OverduePods),
                None => true,
            }
    }

    /// The upgrader goes on at this time, although these pods have not ended.
    fn cut_short(&mut self, pods: &[PodId], time: Millis) {
        self.run_until(time.max(self.run.clock.now()));
        for id in pods.iter().copied() {
            if self.pods[id].since < time {
                let note = Note::CutShort(self.upgrader.title().into());
                self.run.note(self.class(id).group, note);
            }
        }
    }

    /// The pods that keep an upgrader from ever finding its node empty. The scheduler favours an emptied node, so in
    /// the crowded run each replacement that may go there does.
    fn returning(&self, nodes: &[NodeId], evicted: &[PodId]) -> Vec<Held> {
        let arrived = nodes.iter().flat_map(|node| self.listed_on(*node));
        let arrived = arrived.filter(|id| self.is_member(*id) && !evicted.contains(id));
        let may_return = |id: &PodId| {
            self.run.choice == Choice::Crowded
                && !self.is_member(*id)
                && !self.is_bare(*id)
                && self.upgrader.is_tolerated_by(self.shape_of(*id).template)
        };
        let pods = arrived.chain(evicted.iter().copied().filter(may_return));
        pods.map(|pod| Held {
            pod,
            block: EvictionBlock::Returns,
        })
        .collect()
    }
}
