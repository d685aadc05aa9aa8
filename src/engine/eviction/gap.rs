//! Whether an eviction would leave a gap, and whether it should wait for a replacement.

use super::detachment::Hold;
use super::{Attempt, EVICT_NOW, RULE};
use crate::analysis;
use crate::model::{
    self, Budget, Duration, Kind, Name, Node, ObjectRef, Pod, PodTemplate, ResourceType, Source,
};
use crate::rules::{Settings, eviction_gap};
use crate::store::View;
use jiff::Timestamp;

pub(super) enum Assessment {
    /// Another pod serves, or a budget has the last word, or Keelhold cannot tell.
    Harmless,
    /// The pod was detached, and its replacement is available.
    Replaced,
    Gap {
        why: String,
    },
    Wait {
        hold: Hold,
        reason: String,
    },
}

/// What the pod's budget makes of its eviction.
enum Protection<'a> {
    /// There is none, or it would let the last Ready pod go.
    Nothing,
    /// It requires exactly as many pods as there are, so one more would open it.
    EveryPod(&'a Budget),
    /// It keeps a pod by itself, or refuses whatever Keelhold does.
    Decides,
}

pub(super) fn assess(attempt: &Attempt) -> Assessment {
    let (assessment, unknown) = attempt.context.view.noting_unknown(|| try_assess(attempt));
    match assessment {
        Some(assessment) if unknown.is_none() => assessment,
        _ => Assessment::Harmless,
    }
}

/// `None` if something cannot be read.
fn try_assess(attempt: &Attempt) -> Option<Assessment> {
    let (view, workload) = (attempt.context.view, attempt.subject.workload);
    let pod = &attempt.pod.summary;
    if workload.kind == Kind::DaemonSet || workload.desired() == 0 {
        return Some(Assessment::Harmless);
    }
    let settings = attempt.judge.config(RULE).settings;
    let hold = Hold::of(&pod.meta);
    let budget = match protection(attempt, &settings)? {
        Protection::Decides => return Some(Assessment::Harmless),
        Protection::EveryPod(budget) => Some(budget),
        Protection::Nothing => None,
    };
    if hold.is_none() && (budget.is_some() || workload.desired() == 1) {
        // A hold is likely. Asking for all that it needs at once saves round trips, which a drain makes slow.
        live_node(view, &pod.node);
        view.fresh_workload(workload.key());
        view.revisions(workload);
    }
    let pods = view.pods(&pod.meta.namespace, &workload.selector)?;
    let is_sibling = |other: &&Pod| {
        other.meta.uid != pod.meta.uid
            && workload.owns(other)
            && !other.meta.is_terminating()
            && !other.is_finished()
    };
    let case = Case {
        attempt,
        settings,
        siblings: pods.iter().filter(is_sibling).collect(),
    };
    let is_covered = match budget {
        Some(_) => case.available().count() as i64 >= workload.desired(),
        None => case.has_survivor(hold.is_some()),
    };
    if is_covered {
        return Some(match hold {
            Some(_) => Assessment::Replaced,
            None => Assessment::Harmless,
        });
    }
    let node = live_node(view, &pod.node)?;
    Some(match (case.hold(hold, &node), budget) {
        (Ok(hold), None) => Assessment::Wait {
            hold,
            reason: "it has no other Ready pod that will stay".into(),
        },
        (Ok(hold), Some(budget)) => Assessment::Wait {
            hold,
            reason: format!("budget {} requires all of its pods", budget.meta.name),
        },
        (Err(why), None) if !case.siblings.iter().any(|other| other.is_ready) => {
            Assessment::Gap { why }
        }
        (Err(_), _) => Assessment::Harmless,
    })
}

fn protection<'a>(attempt: &Attempt<'a>, settings: &Settings) -> Option<Protection<'a>> {
    let pod = attempt.pod.meta();
    let inventory = attempt.context.view.read(Source::Budgets)?;
    let budgets = inventory.budgets_covering(&pod.namespace, &pod.labels);
    let budget = match budgets.as_slice() {
        [] => return Some(Protection::Nothing),
        [budget] => *budget,
        // The API server refuses to evict a pod with two budgets.
        _ => return Some(Protection::Decides),
    };
    let covered = inventory.workloads_selected_by(&pod.namespace, budget.selector.as_ref()?);
    let expected: i64 = covered.iter().map(|workload| workload.desired()).sum();
    let Some(required) = budget.required_healthy(expected) else {
        return Some(Protection::Decides);
    };
    if required < expected {
        let keeps_own_pod = required > 0 && covered.len() == 1;
        return Some(if keeps_own_pod {
            Protection::Decides
        } else {
            Protection::Nothing
        });
    }
    // Pods that Keelhold does not count, such as those of Jobs, can keep a budget open.
    if budget.disruptions_allowed > 0 && Hold::of(pod).is_none() {
        return Some(Protection::Nothing);
    }
    let says_ask_first = budget.max_unavailable.is_some()
        && !settings.get(&eviction_gap::EVEN_IF_MAX_UNAVAILABLE_ZERO);
    if required > expected || says_ask_first {
        return Some(Protection::Decides);
    }
    Some(Protection::EveryPod(budget))
}

/// A drain evicts within moments of its cordon, which is too soon to trust the cache.
pub(super) fn live_node(view: &View, name: &str) -> Option<Node> {
    let reference = ObjectRef::new(ResourceType::new("v1", "Node"), "", name);
    let node = view.object(reference).known()?;
    model::parse(&node.json.to_string()).ok()
}

pub(super) fn is_being_drained(node: &Node, pod: &PodTemplate) -> bool {
    node.is_cordoned || !node.is_tolerated_by(pod)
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
    fn is_available(&self, pod: &Pod) -> bool {
        let min_ready = self.attempt.subject.workload.min_ready_seconds;
        // Conditions are dated in whole seconds, rounded down.
        let has_lasted =
            |since| self.attempt.context.view.now >= Duration::seconds(min_ready + 1).after(since);
        pod.is_ready && (min_ready == 0 || pod.readiness_changed.is_some_and(has_lasted))
    }

    fn available(&self) -> impl Iterator<Item = &Pod> {
        let siblings = self.siblings.iter().copied();
        siblings.filter(|pod| self.is_available(pod))
    }

    fn is_on_open_node(&self, pod: &Pod) -> bool {
        let cached = self.attempt.context.view.inventory.node(&pod.node);
        cached.is_some_and(|node| !is_being_drained(node, &self.attempt.pod.spec))
    }

    /// Whether another pod serves, and will not go before it is replaced in its turn.
    fn has_survivor(&self, is_detached: bool) -> bool {
        let evicted = self.attempt.pod;
        let siblings = self.siblings.iter().copied();
        let serving: Vec<&Pod> = siblings
            .filter(|pod| self.is_available(pod) || (pod.is_ready && !is_detached))
            .collect();
        let own_order = staying_order(&evicted.summary);
        if serving.iter().any(|pod| staying_order(pod) > own_order) {
            return true;
        }
        serving
            .iter()
            .find(|pod| Hold::of(&pod.meta).is_none() && self.is_on_open_node(pod))
            .and_then(|pod| live_node(self.attempt.context.view, &pod.node))
            .is_some_and(|node| !is_being_drained(&node, &evicted.spec))
    }

    /// The hold to start or to continue, or why there is none.
    fn hold(&self, stored: Option<Hold>, node: &Node) -> Result<Hold, String> {
        let attempt = self.attempt;
        if !attempt.judge.fixes(RULE) {
            return Err("the policy does not ask for that".into());
        }
        if attempt.pod.meta().annotations.get(EVICT_NOW) == Some("true") {
            return Err(format!("the pod is annotated with {EVICT_NOW}"));
        }
        if let Some(why) = eviction_gap::overlap_obstacle(attempt.subject) {
            return Err(why);
        }
        // A dry run of a drain only pretends to cordon.
        if !is_being_drained(node, &attempt.pod.spec) && !attempt.is_dry_run {
            return Err(format!("node {} is not being drained", node.name));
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
        let mut wait = self.settings.get(&eviction_gap::EXPIRES_AFTER);
        let taints: Vec<&str> = node.taint_keys().collect();
        if let Some(patience) = context
            .policies
            .patience_of_drainer(self.attempt.user, &taints)
        {
            wait = wait.min(patience);
        }
        if wait.as_seconds() == 0 {
            return Err("the client would not wait for it".into());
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
        let fresh = context.view.fresh_workload(subject.workload.key()).known();
        let Some(fresh) = fresh.filter(|fresh| fresh.meta.uid == subject.workload.meta.uid) else {
            return Err("its Deployment is gone".into());
        };
        if let Some(why) = eviction_gap::overlap_obstacle(&context.subject(fresh)) {
            return Err(why);
        }
        // The Deployment was found by the ReplicaSet's name, which another's ReplicaSet can resemble.
        let owner = self.attempt.pod.meta().controller();
        let replica_sets = context.view.revisions(fresh).unwrap_or_default();
        if !owner.is_some_and(|owner| replica_sets.iter().any(|own| own.uid == owner.uid)) {
            return Err("the pod's ReplicaSet is not one of the Deployment's".into());
        }
        Ok(Hold::starting(context.view.now, wait))
    }

    fn continue_hold(&self, mut hold: Hold) -> Result<Hold, String> {
        let now = self.attempt.context.view.now;
        if now >= hold.until {
            return Err("none was available before the hold expired".into());
        }
        let limit = self.settings.get(&eviction_gap::SCHEDULE_WITHIN);
        let replacements: Vec<&&Pod> = self
            .siblings
            .iter()
            .filter(|pod| Hold::of(&pod.meta).is_none() && !self.is_available(pod))
            .collect();
        hold.has_replacement |= !replacements.is_empty();
        if !hold.has_replacement && now >= limit.after(hold.since) {
            return Err(format!("the ReplicaSet created none within {limit}"));
        }
        let is_stranded = |pod: &&&Pod| {
            let created = pod.meta.creation_timestamp.get().unwrap_or(hold.since);
            pod.node.is_empty() && now >= limit.after(created.max(hold.since))
        };
        if !replacements.is_empty() && replacements.iter().all(is_stranded) {
            return Err(format!("no node took it within {limit}"));
        }
        Ok(hold)
    }
}
