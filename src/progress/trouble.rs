//! Why a workload lacks a Ready pod, and whether one is on its way.

use super::holds::{Cause, Inquiry};
use super::outlook::Outlook;
use super::seen::{Fault, SeenPod, Warning};
use crate::kubernetes::owns;
use crate::model::{ConfigKind, Duration, Kind, Meta, Name, Source, Workload};
use crate::simulation::WorkloadName;
use jiff::Timestamp;
use regex::Regex;
use std::sync::LazyLock;

/// How long a running pod may stay unready beyond what was expected of it, unless that was longer.
const READY_WITHIN: Duration = Duration::minutes(1);
/// One that has been Ready may only be busy for this long.
const RECOVERS_WITHIN: Duration = Duration::seconds(30);
/// A volume may take this long to leave its last node, and a new node's network to start.
const SET_UP_WITHIN: Duration = Duration::minutes(2);
/// A container that has run for longer is not in a crash loop, however often it restarted before.
const CRASHES_WITHIN: Duration = Duration::minutes(2);
/// A large image, or a long init container.
const RUNS_WITHIN: Duration = Duration::minutes(10);
/// After the grace period of a pod that may be in its way.
const ROOM_IS_FREED_WITHIN: Duration = Duration::seconds(10);
const NODE_JOINS_WITHIN: Duration = Duration::minutes(3);
/// The kubelet repeats a failing step, and its Event, more often than this.
const WARNING_HOLDS_FOR: Duration = Duration::minutes(5);
/// A pod that turned Ready later than this after its start has probably been Ready before.
const LONGEST_START: Duration = Duration::minutes(30);

/// A pod that is not Ready, or a workload that has yet to make one.
#[derive(Clone, Debug, PartialEq)]
pub struct Lack {
    pub of: WorkloadName,
    pub trouble: Trouble,
    pub outlook: Outlook,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Trouble {
    /// With the time that such a pod takes, if that is known.
    Starting(Option<Duration>),
    /// It runs, and is long overdue.
    NeverReady,
    NoLongerReady,
    /// Its containers have not started, and nothing says why.
    NeverStarts,
    MissingConfig {
        /// As `kubectl get pod` shows it.
        reason: Name,
        kind: ConfigKind,
        name: Name,
        key: Option<Name>,
    },
    Image(Name, Option<String>),
    Crashes {
        container: Name,
        exit_code: i32,
        is_out_of_memory: bool,
    },
    /// The kubelet's reason and message.
    Reported(Name, String),
    /// The scheduler's message.
    Unschedulable(Name),
    /// It fits nowhere, but suits this node, which the upgrade has closed and will reopen.
    AwaitsNode(Name),
    LostNode(Name),
    BeingMade,
    /// The API server's refusal.
    NotMade(String),
    /// A StatefulSet makes it once this pod is gone.
    AwaitsNamesake(Name, Box<Cause>),
    ScaledToZero,
    NoController,
}

impl Lack {
    fn of_pod(pod: &SeenPod, (trouble, outlook): (Trouble, Outlook)) -> Self {
        let meta = &pod.pod.meta;
        Self {
            of: WorkloadName::new(Source::Pods.kind(), &meta.namespace, &meta.name),
            trouble,
            outlook,
        }
    }
}

/// Reads the kubelet's words, such as `secret "db" not found` or `couldn't find key url in Secret team/db`.
fn missing_config(reason: &str, message: &str) -> Option<Trouble> {
    static PATTERNS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
        let patterns = [
            r#"(?<kind>secret|configmap)s? "(?<name>[^"]+)" not found"#,
            r"couldn't find key (?<key>\S+) in (?<kind>Secret|ConfigMap) [^/\s]+/(?<name>\S+)",
        ];
        patterns.into_iter().flat_map(Regex::new).collect()
    });
    let found = PATTERNS.iter().find_map(|one| one.captures(message))?;
    let mut kinds = ConfigKind::ALL.into_iter();
    Some(Trouble::MissingConfig {
        reason: reason.into(),
        kind: kinds.find(|kind| kind.name().eq_ignore_ascii_case(&found["kind"]))?,
        name: found["name"].into(),
        key: found.name("key").map(|key| key.as_str().into()),
    })
}

impl<'a> Inquiry<'a> {
    /// `siblings` show how long such a pod takes to become Ready.
    pub fn lack_of(&self, pod: &SeenPod, siblings: &[&SeenPod]) -> Lack {
        let found = self
            .on_lost_node(pod)
            .or_else(|| self.unscheduled(pod, siblings))
            .or_else(|| Some((self.reported_fault(pod)?, Outlook::Stays)))
            .unwrap_or_else(|| match pod.running_since {
                Some(started) => self.running(pod, started, siblings),
                None => self.not_started(pod, siblings),
            });
        Lack::of_pod(pod, found)
    }

    pub fn pods_of(&self, workload: &Workload) -> Vec<&'a SeenPod> {
        let namespace = &workload.meta.namespace;
        let mut pods = self.seen.pods.selected_by(namespace, &workload.selector);
        pods.retain(|seen| owns(self.context.view, workload, &seen.pod.meta));
        pods
    }

    /// What best explains why a workload has no Ready pod.
    pub fn first_lack_of(&self, workload: &Workload) -> Option<Lack> {
        if workload.desired() == 0 {
            return Some(Lack {
                of: WorkloadName::of(workload),
                trouble: Trouble::ScaledToZero,
                outlook: Outlook::Stays,
            });
        }
        let pods = self.pods_of(workload);
        let lacks = self.lacks_among(&pods).into_iter();
        lacks
            .min_by_key(|lack| lack.outlook)
            .or_else(|| self.unmade_pods(workload, &pods).into_iter().next())
    }

    pub fn lacks_among(&self, pods: &[&SeenPod]) -> Vec<Lack> {
        let lacking = pods.iter().filter(|pod| pod.is_lacking());
        lacking.map(|pod| self.lack_of(pod, pods)).collect()
    }

    /// One for each pod that the workload wants and does not have. `pods` are its own.
    pub fn unmade_pods(&self, workload: &Workload, pods: &[&SeenPod]) -> Vec<Lack> {
        const MOST: i64 = 1_000;
        let made = pods.iter().filter(|pod| !pod.is_leaving()).count() as i64;
        let count = (workload.desired() - made).min(MOST);
        if count <= 0 || workload.kind == Kind::DaemonSet {
            return Vec::new();
        }
        let (trouble, outlook) = self.why_unmade(workload, pods);
        let lack = Lack {
            of: WorkloadName::of(workload),
            trouble,
            outlook,
        };
        vec![lack; count as usize]
    }

    fn why_unmade(&self, workload: &Workload, pods: &[&SeenPod]) -> (Trouble, Outlook) {
        if workload.kind == Kind::StatefulSet {
            let ending = |pod: &&SeenPod| Some((pod.key().1, self.ending(pod)?));
            if let Some((name, (cause, outlook))) = pods.iter().find_map(ending) {
                return (Trouble::AwaitsNamesake(name, Box::new(cause)), outlook);
            }
            let meta = &workload.meta;
            let is_ordered = (self.seen.cluster.ordinals(&meta.namespace, &meta.name)).is_ordered();
            let earlier = self.lacks_among(pods).into_iter();
            if let Some(outlook) = earlier.map(|lack| lack.outlook).max()
                && is_ordered
            {
                return (Trouble::BeingMade, outlook.max(Outlook::Clears));
            }
        }
        let by_event = || self.warning(&workload.meta, |one| one.reason == Warning::NOT_CREATED);
        let is_replacing = pods.iter().any(|pod| pod.is_leaving());
        match workload.status.replica_failure.as_deref() {
            Some(refusal) => (Trouble::NotMade(refusal.into()), Outlook::Stays),
            None if !is_replacing && let Some(warning) = by_event() => {
                (Trouble::NotMade(warning.message.clone()), Outlook::Stays)
            }
            None => (Trouble::BeingMade, Outlook::Clears),
        }
    }

    /// The first such Warning about an object that is still being repeated.
    pub fn warning<'w>(
        &'w self,
        about: &'w Meta,
        is_wanted: impl Fn(&Warning) -> bool,
    ) -> Option<&'w Warning> {
        let is_recent = |time| self.now < WARNING_HOLDS_FOR.after(time);
        let mut warnings = self.seen.warnings_about(about);
        warnings.find(|warning| warning.last_seen.is_none_or(is_recent) && is_wanted(warning))
    }

    fn clears_until(&self, limit: Duration, since: Option<Timestamp>) -> Outlook {
        match since.is_some_and(|since| self.now >= limit.after(since)) {
            true => Outlook::Stays,
            false => Outlook::Clears,
        }
    }

    /// Kubernetes deletes it after its toleration. A ReplicaSet then makes another, and a StatefulSet does not.
    fn on_lost_node(&self, pod: &SeenPod) -> Option<(Trouble, Outlook)> {
        let node = &pod.pod.node;
        if !self.is_lost(node) {
            return None;
        }
        let owner = pod.pod.meta.controller();
        let lost = self.seen.nodes.get(node)?.readiness_changed;
        let deleted = lost.zip(pod.bears_lost_node_for);
        let outlook = match deleted.map(|(lost, toleration)| toleration.after(lost)) {
            Some(time) if time > self.now && owner.is_some_and(|one| one.is_replica_set()) => {
                Outlook::ClearsAround(time)
            }
            _ => Outlook::Stays,
        };
        Some((Trouble::LostNode(node.clone()), outlook))
    }

    fn unscheduled(&self, pod: &SeenPod, siblings: &[&SeenPod]) -> Option<(Trouble, Outlook)> {
        let message = pod
            .pod
            .trouble
            .as_deref()
            .filter(|_| pod.pod.is_unschedulable)?;
        let without_preemption = message.split(" preemption:").next().unwrap_or(message);
        let is_making_room = |other: &&SeenPod| {
            other.deletion.is_some_and(|(deleted, grace)| {
                self.now < ROOM_IS_FREED_WITHIN.after(grace.after(deleted))
            })
        };
        let outlook = match self.may_get_new_nodes {
            _ if siblings.iter().any(is_making_room) => Outlook::Clears,
            true => self.clears_until(NODE_JOINS_WITHIN, pod.pod.meta.creation_timestamp),
            false => Outlook::Stays,
        };
        let message = without_preemption.trim_end_matches('.');
        Some((Trouble::Unschedulable(message.into()), outlook))
    }

    fn reported_fault(&self, pod: &SeenPod) -> Option<Trouble> {
        Some(match pod.fault.as_deref()?.clone() {
            Fault::Image(image) => {
                let is_of_pull = |one: &Warning| one.message.starts_with("Failed to pull");
                let failure = self.warning(&pod.pod.meta, is_of_pull);
                // The innermost of its errors says what went wrong.
                let why = failure.and_then(|warning| warning.message.rsplit(": ").next());
                Trouble::Image(image, why.map(String::from))
            }
            Fault::Crashes { .. }
                if pod
                    .running_since
                    .is_some_and(|since| self.now >= CRASHES_WITHIN.after(since)) =>
            {
                return None;
            }
            Fault::Crashes {
                container,
                exit_code,
                is_out_of_memory,
            } => Trouble::Crashes {
                container,
                exit_code,
                is_out_of_memory,
            },
            Fault::NotCreated { reason, message } => {
                missing_config(&reason, &message).unwrap_or(Trouble::Reported(reason, message))
            }
        })
    }

    fn not_started(&self, pod: &SeenPod, siblings: &[&SeenPod]) -> (Trouble, Outlook) {
        let meta = &pod.pod.meta;
        let lacks_config = |one: &Warning| missing_config(&one.reason, &one.message);
        let missing = self.warning(meta, |one| lacks_config(one).is_some());
        if let Some(trouble) = missing.and_then(lacks_config) {
            return (trouble, Outlook::Stays);
        }
        if let Some(warning) = self.warning(meta, |one| one.reason != Warning::NOT_PULLED) {
            let trouble = Trouble::Reported(warning.reason.clone(), warning.message.clone());
            return (
                trouble,
                self.clears_until(SET_UP_WITHIN, meta.creation_timestamp),
            );
        }
        let takes = self.time_to_ready(pod, siblings);
        match self.clears_until(RUNS_WITHIN, meta.creation_timestamp) {
            Outlook::Stays => (Trouble::NeverStarts, Outlook::Stays),
            _ => {
                let expected = takes.unwrap_or_default().after(self.now);
                (
                    Trouble::Starting(takes),
                    Outlook::around(expected, self.now),
                )
            }
        }
    }

    fn running(
        &self,
        pod: &SeenPod,
        started: Timestamp,
        siblings: &[&SeenPod],
    ) -> (Trouble, Outlook) {
        let changed = pod.pod.readiness_changed;
        // Both times are in whole seconds, and the first report comes a moment after the start.
        if changed.is_some_and(|changed| changed > Duration::seconds(3).after(started)) {
            return (
                Trouble::NoLongerReady,
                self.clears_until(RECOVERS_WITHIN, changed),
            );
        }
        let takes = self.time_to_ready(pod, siblings);
        let expected = takes.unwrap_or_default().after(started);
        let overdue = READY_WITHIN.max(takes.unwrap_or_default()).after(expected);
        match self.now >= overdue.max(pod.may_take.after(started)) {
            true => (Trouble::NeverReady, Outlook::Stays),
            false => (
                Trouble::Starting(takes),
                Outlook::around(expected, self.now),
            ),
        }
    }

    /// From its containers' start: its probes' delay, or the time that its quickest sibling took if that is more.
    fn time_to_ready(&self, pod: &SeenPod, siblings: &[&SeenPod]) -> Option<Duration> {
        let took = |other: &&SeenPod| {
            let is_alike = other.is_serving() && other.pod.images == pod.pod.images;
            let (started, ready) = other.running_since.zip(other.pod.readiness_changed)?;
            Some(Duration::between(started, ready)).filter(|took| is_alike && *took < LONGEST_START)
        };
        let record = self.seen.cluster.pods.get(&pod.key());
        let delay = record.map(|record| Duration::seconds(record.spec.traits.start_seconds));
        let longest = delay.max(siblings.iter().filter_map(took).min());
        longest.filter(|time| time.as_seconds() > 0)
    }
}
