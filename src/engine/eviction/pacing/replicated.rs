//! A set of replicas, and how many of them the upgrade has away.

use super::applies_to;
use crate::engine::Context;
use crate::engine::judge::Judge;
use crate::kubernetes::{self, PodOwner, budgets};
use crate::model::{
    Budget, Drain, Duration, Kind, Meta, Moving, Name, Owner, Pod, PodTemplate, ReplicaSet,
    ResourceType, Selector, Source, StandIn, Strategy, Workload,
};
use crate::store::View;
use jiff::Timestamp;
use std::borrow::Cow;
use std::sync::Arc;

/// The scheduler tries a pod again within 10 s of a node's opening, which comes before the next drain starts.
const SCHEDULE_WITHIN: Duration = Duration::seconds(15);
/// Creation times are whole seconds, by the API server's clock.
const CLOCK_SKEW: Duration = Duration::seconds(2);
const REPLICA_SET: &str = "ReplicaSet";

/// A workload, or a ReplicaSet that no Deployment controls, as those of an Argo Rollout are.
pub(in crate::engine::eviction) struct Replicated<'a> {
    /// `NAMESPACE/Kind/name`.
    pub key: Name,
    pub workload: Cow<'a, Workload>,
}

/// A workload's unfinished pods.
pub(super) struct Pods<'a> {
    pub available: Vec<&'a Pod>,
    /// Those that are not available yet.
    pub coming: Vec<&'a Pod>,
    pub ending: Vec<&'a Pod>,
}

/// What a workload had before the upgrade moved it.
#[derive(Clone, Copy)]
pub(super) struct Baseline {
    pub available: i64,
    pub since: Timestamp,
}

impl<'a> Replicated<'a> {
    pub fn of(owner: PodOwner<'a>, pod: &Pod) -> Option<Self> {
        Self::of_meta(owner, &pod.meta)
    }

    pub(super) fn of_meta(owner: PodOwner<'a>, pod: &Meta) -> Option<Self> {
        match owner {
            PodOwner::Workload(workload) => Some(Self::new(Cow::Borrowed(workload))),
            PodOwner::ReplicaSet(reference, replica_set) if reference.is_replica_set() => {
                // Policies and annotations find it by its pods.
                let meta = Meta {
                    name: reference.name.clone(),
                    namespace: pod.namespace.clone(),
                    labels: pod.labels.clone(),
                    annotations: pod.annotations.clone(),
                    ..Meta::default()
                };
                Some(Self::new(Cow::Owned(as_workload(meta, replica_set))))
            }
            _ => None,
        }
    }

    pub(super) fn named(view: &View<'a>, key: &str) -> Option<Self> {
        let (namespace, rest) = key.split_once('/')?;
        let (kind, name) = rest.split_once('/')?;
        let inventory = view.last_seen();
        if kind != REPLICA_SET {
            let workload = inventory.workload(Kind::from_name(kind)?, namespace, name)?;
            return Some(Self::new(Cow::Borrowed(workload)));
        }
        let meta = Meta {
            name: name.into(),
            namespace: namespace.into(),
            ..Meta::default()
        };
        let replica_set = inventory.replica_set(namespace, name)?;
        Some(Self::new(Cow::Owned(as_workload(meta, replica_set))))
    }

    fn new(workload: Cow<'a, Workload>) -> Self {
        let (meta, (_, kind)) = (&workload.meta, workload.type_names());
        Self {
            key: Name::from_iter([&meta.namespace, "/", kind, "/", &meta.name]),
            workload,
        }
    }

    pub(super) fn pods<'v>(&self, view: &View<'v>) -> Pods<'v> {
        let workload = &*self.workload;
        let mut pods = view.latest_pods(&workload.meta.namespace, &workload.selector);
        let is_itself = |owner: &Owner| owner.is_replica_set() && owner.name == workload.meta.name;
        match workload.stand_in {
            Some(_) => pods.retain(|pod| pod.meta.controller().is_some_and(is_itself)),
            None => pods = view.if_answered(|| kubernetes::owned_by(view, workload, &pods)),
        }
        let (ending, staying): (Vec<&Pod>, Vec<&Pod>) =
            pods.into_iter().partition(|pod| pod.meta.is_terminating());
        let (available, coming) = staying
            .into_iter()
            .partition(|pod| pod.is_available(workload.min_ready_seconds, view.now));
        Pods {
            available,
            coming,
            ending,
        }
    }

    /// What a drain records of it, unless nothing will wait for it.
    pub fn to_be_moved(&self, context: Context, judge: &Judge) -> Option<Moving> {
        if !applies_to(judge, &self.workload) {
            return None;
        }
        let holds_next_node = self.holds_next_node(context.view, judge);
        (holds_next_node || self.takes_turns(context.view)).then(|| Moving {
            available: (self.pods(context.view).available.len() as i64)
                .min(self.workload.desired()),
            holds_next_node,
        })
    }

    pub(super) fn takes_turns(&self, view: &View) -> bool {
        self.workload.desired() > 1 && self.protecting_budgets(view).is_empty()
    }

    /// Keelhold's own budget must not switch off its own watch over a controller.
    pub(super) fn holds_next_node(&self, view: &View, judge: &Judge) -> bool {
        let is_keelholds = |budget: &&Budget| budget.meta.is_made_by_keelhold();
        judge.target.is_controller && self.protecting_budgets(view).iter().all(is_keelholds)
    }

    /// Those that never let all of its pods go.
    fn protecting_budgets<'v>(&self, view: &View<'v>) -> Vec<&'v Budget> {
        let desired = self.workload.desired();
        let mut covering = view.last_seen().budgets_over(&self.workload);
        covering.retain(|budget| {
            let expected = budget.expected_pods.max(desired);
            budgets::disruptions_allowed(budget, expected, expected) < desired
        });
        covering
    }

    /// How many pods the upgrade has taken that waiting can bring back. `waiting_since` is the start of the drain that waits.
    pub(super) fn away(
        &self,
        pods: &Pods,
        before: Baseline,
        waiting_since: Timestamp,
        now: Timestamp,
    ) -> i64 {
        let desired = self.workload.desired();
        let created = |pod: &Pod| pod.meta.creation_timestamp.unwrap_or(before.since);
        let unplaced = pods
            .coming
            .iter()
            .filter(|pod| pod.is_unschedulable && is_made_since(pod, before.since));
        let has_had_its_time =
            |pod: &&Pod| now >= SCHEDULE_WITHIN.after(created(pod).max(waiting_since));
        // A pod that is ending may be all that is in the way, unless it is overdue.
        let may_make_room = |pod: &&Pod| {
            let due = pod.meta.deletion_timestamp;
            due.is_some_and(|due| now < SCHEDULE_WITHIN.after(due))
        };
        let has_no_room =
            unplaced.clone().any(has_had_its_time) && !pods.ending.iter().any(may_make_room);
        let mut hopeless = if has_no_room {
            unplaced.count() as i64
        } else {
            0
        };
        if hopeless > 0 && self.workload.kind == Kind::StatefulSet {
            // It makes no later pod until that one runs.
            let made = pods.available.len() + pods.coming.len() + pods.ending.len();
            hopeless += (desired - made as i64).max(0);
        }
        before.available.min(desired) - pods.available.len() as i64 - hopeless
    }
}

impl Baseline {
    /// The most that any of these drains found.
    pub fn in_drains<'d>(drains: impl Iterator<Item = &'d Drain>, key: &str) -> Option<Self> {
        let found = drains.filter_map(|drain| {
            Some(Self {
                available: drain.workloads.get(key)?.available,
                since: drain.started,
            })
        });
        found.reduce(|one, other| Self {
            available: one.available.max(other.available),
            since: one.since.min(other.since),
        })
    }
}

pub(in crate::engine::eviction) fn is_made_since(pod: &Pod, time: Timestamp) -> bool {
    let created = pod.meta.creation_timestamp;
    created.is_some_and(|created| CLOCK_SKEW.after(created) >= time)
}

/// Whether a drain takes a pod, or was to. One that has come since the node reopened stays.
pub(super) fn is_to_leave(pod: &Pod, drain: &Drain) -> bool {
    let created = pod.meta.creation_timestamp;
    pod.node == drain.node
        && (drain.ended.is_none() || created.is_none_or(|created| created <= drain.started))
}

/// Whether a workload that `drain` moves is whole again, and no drain is about to take a pod of it. Only a current
/// cache is believed.
pub(in crate::engine::eviction) fn has_come_back(
    view: &View,
    drain: &Drain,
    key: &str,
    moving: Moving,
) -> bool {
    let inventory = view.last_seen();
    let is_current = inventory.knows_pods && view.read(Source::WORKLOADS).is_some();
    if view.is_live() && !is_current {
        return false;
    }
    let Some(replicated) = Replicated::named(view, key) else {
        return true;
    };
    let available = replicated.pods(view).available;
    // The leader has a watch of its own on the records, which may bring one before the cache has it.
    let drains = || inventory.drains().chain([drain]);
    available.len() as i64 >= moving.available.min(replicated.workload.desired())
        && !available
            .iter()
            .any(|pod| drains().any(|drain| is_to_leave(pod, drain)))
}

fn as_workload(meta: Meta, replica_set: &ReplicaSet) -> Workload {
    Workload {
        kind: Kind::Deployment,
        replicas: Some(replica_set.replicas),
        // Its own rollout is not known.
        strategy: Strategy::Recreate,
        paused: false,
        min_ready_seconds: 0,
        selector: Selector::default(),
        pod: PodTemplate {
            labels: meta.labels.clone(),
            ..PodTemplate::default()
        },
        claim_metadata: Default::default(),
        template_hash: 0,
        status: Default::default(),
        stand_in: Some(Arc::new(StandIn {
            resource: ResourceType::new("apps/v1", REPLICA_SET),
            lacks_scale: false,
            replaces: None,
        })),
        meta: Meta {
            uid: replica_set.uid.clone(),
            owner_references: replica_set.controller.iter().cloned().collect(),
            ..meta
        },
    }
}
