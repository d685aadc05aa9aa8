//! Whether an eviction would leave a gap, and whether it should wait for a replacement.

use super::attempt::Attempt;
use super::detachment::Hold;
use super::protection::Protection;
use super::{EVICT_NOW, RULE};
use crate::analysis;
use crate::kubernetes;
use crate::model::{Kind, Meta, Name, Node, Pod, Source};
use crate::rules::{Settings, eviction_gap};
use crate::store::{Fact, View};
use jiff::Timestamp;

const EXPIRED: &str = "none was available before the hold expired";

pub(super) enum Assessment {
    /// Another pod serves, or a budget has the last word.
    Harmless,
    /// The pod was detached, and its replacement is available.
    Replaced,
    Gap {
        why: String,
        /// It was held for as long as it may be.
        has_expired: bool,
    },
    Wait {
        hold: Hold,
        reason: String,
        /// The namespace and name of each replacement.
        awaited: Vec<(Name, Name)>,
    },
}

/// What cannot be read is noted in the view, and then only `Replaced` can be relied on.
pub(super) fn assess(attempt: &Attempt) -> Assessment {
    try_assess(attempt).unwrap_or(Assessment::Harmless)
}

fn try_assess(attempt: &Attempt) -> Option<Assessment> {
    let (view, workload, pod) = (attempt.context.view, attempt.subject.workload, attempt.pod);
    if workload.kind == Kind::DaemonSet || workload.desired() == 0 {
        return Some(Assessment::Harmless);
    }
    let settings = attempt.judge.config(RULE).settings;
    let hold = Hold::of(&pod.meta);
    let mut siblings = kubernetes::active_pods(view, workload)?;
    siblings.retain(|other| other.meta.name != pod.meta.name);
    let protection = Protection::of(attempt, &settings, &siblings)?;
    let case = Case {
        attempt,
        settings,
        siblings,
    };
    let budget = match protection {
        Protection::Refuses => return Some(Assessment::Harmless),
        Protection::NeedsOneMore(budget) => Some(budget),
        Protection::Nothing if !case.has_survivor(hold.is_some()) => None,
        Protection::Nothing | Protection::KeepsAPod => {
            return Some(hold.map_or(Assessment::Harmless, |_| Assessment::Replaced));
        }
    };
    let node = node_of(view, pod)?;
    let reason = match budget.map(|budget| &budget.meta.name) {
        Some(name) => format!("budget {name} requires all of its pods that are Ready"),
        None => "it has no other Ready pod that will stay".into(),
    };
    Some(match (case.hold(hold, node), budget) {
        (Ok(hold), _) => Assessment::Wait {
            hold,
            reason,
            awaited: case
                .replacements()
                .map(|pod| (pod.meta.namespace.clone(), pod.meta.name.clone()))
                .collect(),
        },
        (Err(why), None) if !case.siblings.iter().any(|other| other.is_ready) => Assessment::Gap {
            has_expired: why == EXPIRED,
            why,
        },
        (Err(_), _) => Assessment::Harmless,
    })
}

/// A drain evicts within moments of its cordon, so a node that the cache shows open is looked up.
pub(super) fn node_of<'a>(view: &View<'a>, pod: &Pod) -> Option<&'a Node> {
    match view.last_seen().node(&pod.node) {
        Some(node) if node.is_closed_to(pod) => Some(node),
        _ => view.fresh_node(&pod.node).known(),
    }
}

pub(super) fn is_overridden(pod: &Meta) -> bool {
    pod.annotations.get(EVICT_NOW) == Some("true")
}

/// When all of a workload's Ready pods are being drained at once, each sees the others and could
/// leave the work to them. So they are put in one order, and the last in it stays: one that is
/// not detached, or else the one that was detached last.
fn staying_order(pod: &Pod) -> (Timestamp, &Name) {
    let detached = Hold::of(&pod.meta).map_or(Timestamp::MAX, |hold| hold.since);
    (detached, &pod.meta.name)
}

/// An eviction, and the workload's other pods.
struct Case<'a> {
    attempt: &'a Attempt<'a>,
    settings: Settings,
    siblings: Vec<&'a Pod>,
}

impl Case<'_> {
    /// Whether another pod serves, and will not go before it is replaced in its turn.
    fn has_survivor(&self, is_detached: bool) -> bool {
        let view = self.attempt.context.view;
        let stays = |pod: &Pod, node: Option<&Node>| {
            let serves = self.attempt.is_available(pod) || (pod.is_ready && !is_detached);
            let is_left_alone =
                Hold::of(&pod.meta).is_none() && node.is_some_and(|node| !node.is_closed_to(pod));
            serves && !pod.meta.is_terminating() && (self.goes_before(pod) || is_left_alone)
        };
        let cached_node = |pod: &Pod| view.last_seen().node(&pod.node).map(|node| &**node);
        let siblings = self.siblings.iter();
        let mut survivors = siblings.filter(|pod| stays(pod, cached_node(pod)));
        if survivors.clone().any(|pod| self.surely_stays(pod)) {
            return true;
        }
        // Another drain may have reached it a moment ago.
        let is_confirmed = |cached: &Pod| {
            let pod = view.fresh_pod(&cached.meta.namespace, &cached.meta.name);
            let node = match self.goes_before(cached) {
                true => None,
                false => view.fresh_node(&cached.node).known(),
            };
            let node = node.or(cached_node(cached));
            match pod {
                Fact::Known(pod) => stays(pod, node),
                Fact::Absent => false,
                Fact::Unknown => stays(cached, node),
            }
        };
        view.if_answered(|| survivors.any(|pod| !self.is_part_of_drain() || is_confirmed(pod)))
    }

    fn goes_before(&self, sibling: &Pod) -> bool {
        staying_order(self.attempt.pod) < staying_order(sibling)
    }

    /// No other eviction can start a hold, so for those it is enough that the cache shows a survivor.
    fn is_part_of_drain(&self) -> bool {
        let Attempt { context, pod, .. } = self.attempt;
        !self.attempt.is_dry_run
            && node_of(context.view, pod).is_some_and(|node| node.is_closed_to(pod))
    }

    /// Whether the cache alone shows that no drain has taken a sibling, or will in the belief that this pod stays.
    ///
    /// The cache has every cordon up to that of this pod's node, so the sibling's can only come later. Its eviction
    /// then finds this node closed, and does not count on a pod that is before it in the [`staying_order`].
    fn surely_stays(&self, sibling: &Pod) -> bool {
        let (pod, inventory) = (self.attempt.pod, self.attempt.context.view.last_seen());
        let is_closed_to = |pod: &Pod| Some(inventory.node(&pod.node)?.is_closed_to(pod));
        !inventory.unread.contains(&Source::Nodes)
            && is_closed_to(pod) == Some(true)
            && is_closed_to(sibling) == Some(false)
            && self.goes_before(sibling)
    }

    /// The hold to start or to continue, or why there is none.
    fn hold(&self, stored: Option<Hold>, node: &Node) -> Result<Hold, String> {
        let attempt = self.attempt;
        if !attempt.judge.fixes(RULE) {
            return Err("the policy does not ask for that".into());
        }
        if is_overridden(&attempt.pod.meta) {
            return Err(format!("the pod is annotated with {EVICT_NOW}"));
        }
        if let Some(why) = eviction_gap::overlap_obstacle(attempt.subject) {
            return Err(why);
        }
        // A dry run of a drain only pretends to cordon.
        if !node.is_closed_to(attempt.pod) && !attempt.is_dry_run {
            return Err(format!("node {} is not being drained", node.name));
        }
        match attempt.allowance {
            Some(allowance) if allowance.has_expired() => return Err(EXPIRED.into()),
            Some(allowance) => allowance.ending().map_or(Ok(()), Err)?,
            None => {}
        }
        match stored {
            Some(hold) => self.continue_hold(hold),
            None => self.start_hold(node),
        }
    }

    fn start_hold(&self, node: &Node) -> Result<Hold, String> {
        let Attempt {
            context, subject, ..
        } = self.attempt;
        let (now, allowance) = (context.view.now, self.attempt.allowance);
        let wait = self.settings.get(&eviction_gap::EXPIRES_AFTER);
        if wait.as_seconds() == 0 {
            return Err("the policy gives it no time".into());
        }
        let mut hold = match Hold::on_record(&self.attempt.pod.meta) {
            Some(earlier) => earlier.resumed(now, wait).ok_or(EXPIRED)?,
            None => Hold::starting(now, wait),
        };
        if let Some(allowance) = allowance {
            hold.until = hold.until.min(allowance.until);
            hold.is_resumed |= allowance.drainer_pauses;
        }
        let mut running = vec![node.name.as_str()];
        running.extend(self.siblings.iter().map(|pod| pod.node.as_str()));
        if context.view.read(Source::Nodes).is_none()
            || !analysis::has_room_for_replacement(subject, &running, &node.name)
        {
            return Err("no other node can take it".into());
        }
        // Each refusal lengthens the ReplicaSet's back-off, and so the gap that follows.
        if let Some(obstacle) = analysis::quota_against_replacement(subject) {
            return Err(obstacle.cause);
        }
        // The cache may not yet show that the Deployment has stopped allowing two pods.
        let (view, cached) = (context.view, subject.workload);
        let deployment = match view.if_answered(|| view.fresh_workload(cached.key())) {
            Fact::Known(fresh) if fresh.meta.uid == cached.meta.uid => fresh,
            Fact::Known(_) | Fact::Absent => return Err("its Deployment is gone".into()),
            Fact::Unknown => cached,
        };
        if let Some(why) = eviction_gap::overlap_obstacle(&context.subject(deployment)) {
            return Err(why);
        }
        Ok(hold)
    }

    fn replacements(&self) -> impl Iterator<Item = &Pod> {
        let siblings = self.siblings.iter().copied();
        siblings.filter(|pod| Hold::of(&pod.meta).is_none() && !self.attempt.is_available(pod))
    }

    /// A slow control plane is no reason to give up. Only a refusal of the replacement is.
    fn continue_hold(&self, hold: Hold) -> Result<Hold, String> {
        let (subject, now) = (self.attempt.subject, self.attempt.context.view.now);
        if now >= hold.until {
            return Err(EXPIRED.into());
        }
        let limit = self.settings.get(&eviction_gap::SCHEDULE_WITHIN);
        let replacements: Vec<&Pod> = self.replacements().collect();
        if replacements.is_empty() && subject.workload.status.replica_failure.is_some() {
            // Another pod took the last room, and waiting would only lengthen the back-off.
            if let Some(obstacle) = analysis::quota_against_replacement(subject) {
                return Err(obstacle.cause);
            }
            if now >= limit.after(hold.since) {
                return Err(format!("the ReplicaSet could create none within {limit}"));
            }
        }
        let is_stranded = |pod: &&Pod| {
            let created = pod.meta.creation_timestamp.unwrap_or(hold.since);
            pod.is_unschedulable && now >= limit.after(created.max(hold.since))
        };
        if !replacements.is_empty() && replacements.iter().all(is_stranded) {
            return Err(format!("no node took it within {limit}"));
        }
        Ok(hold)
    }
}
