//! What Keelhold writes to detach a pod from its ReplicaSet.
//!
//! A ReplicaSet ignores a pod that something else controls, and starts another. So the Deployment
//! becomes the pod's controlling owner. The ReplicaSet stays an owner, and no label changes.
//!
//! The [`Hold`] is an annotation on the pod, written together with the owners. Pods cannot be
//! watched by annotation, so a [`Marker`] in Keelhold's own namespace is written first: it is how
//! the leader finds detached pods, also after a restart, without watching every pod.

use crate::engine::Effect;
use crate::model::{Duration, Kind, Meta, Name, Owner, Workload, keys, stable_hash};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// The annotation that holds a pod's [`Hold`], and on a Lease its [`Marker`].
const DETACHED: &str = "keelhold.dev/detached";
/// The value of the label [`keys::RECORD`] on a [`Marker`]'s Lease.
pub const DETACHMENT_RECORD: &str = "detachment";

/// A request this long after a hold's expiry is taken for a new drain. That happens only once, or
/// a drainer that asks this rarely would never finish.
const NEW_DRAIN_AFTER: Duration = Duration::minutes(10);

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Hold {
    pub since: Timestamp,
    pub until: Timestamp,
    /// When the pod's eviction was last asked for, to within a quarter of `undoAfter`.
    pub asked: Timestamp,
    /// The drainer fell silent and came back, or is known to pause. So it is a slow one and not one that has given up.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_resumed: bool,
}

impl Hold {
    pub fn starting(now: Timestamp, wait: Duration) -> Self {
        Self {
            since: now,
            until: wait.after(now),
            asked: now,
            is_resumed: false,
        }
    }

    /// The hold that goes on when a pod that was handed back is asked for again, if any does.
    pub fn resumed(self, now: Timestamp, wait: Duration) -> Option<Self> {
        let is_new_drain = !self.is_resumed && now >= NEW_DRAIN_AFTER.after(self.until);
        let hold = match now < self.until {
            true => Self { asked: now, ..self },
            false if is_new_drain => Self::starting(now, wait),
            false => return None,
        };
        Some(Self {
            is_resumed: true,
            ..hold
        })
    }

    /// Whether the drainer has been silent for so long that the pod goes back to its ReplicaSet.
    pub fn has_lapsed(&self, now: Timestamp, undo_after: Duration) -> bool {
        now >= undo_after.after(self.asked) && (!self.is_resumed || now >= self.until)
    }

    /// `None` unless the pod is detached.
    pub fn of(pod: &Meta) -> Option<Self> {
        is_controlled_by_deployment(pod).then(|| Self::on_record(pod))?
    }

    /// The same, or the hold of a pod that was handed back while its node is still being drained.
    pub fn on_record(pod: &Meta) -> Option<Self> {
        serde_json::from_str(pod.annotations.get(DETACHED)?).ok()
    }
}

fn is_controlled_by_deployment(pod: &Meta) -> bool {
    let controller = pod.controller();
    controller.is_some_and(|owner| owner.workload_kind() == Some(Kind::Deployment))
}

/// A change to a pod that applies only to the version that was read.
#[derive(Clone, Debug, PartialEq)]
pub struct PodChange {
    pub namespace: Name,
    pub name: Name,
    pub uid: Name,
    resource_version: Name,
    /// `None` leaves them as they are.
    owners: Option<Vec<OwnerReference>>,
    /// `None` removes it.
    hold: Option<Hold>,
}

impl PodChange {
    pub(super) fn of_hold(pod: &Meta, hold: &Hold) -> Self {
        Self::new(pod, None, Some(*hold))
    }

    fn new(pod: &Meta, owners: Option<Vec<OwnerReference>>, hold: Option<Hold>) -> Self {
        Self {
            namespace: pod.namespace.clone(),
            name: pod.name.clone(),
            uid: pod.uid.clone(),
            resource_version: pod.resource_version.clone(),
            owners,
            hold,
        }
    }

    /// Leaves the hold on record, so that the next request cannot start it afresh.
    pub(super) fn keeping(self, hold: Hold) -> Self {
        Self {
            hold: Some(hold),
            ..self
        }
    }

    pub fn leaves_hold_on_record(&self) -> bool {
        self.hold.is_some()
    }

    /// What the API server makes of [`Self::merge_patch`].
    pub fn apply_to(&self, pod: &mut Meta) {
        let patch = self.merge_patch()["metadata"].to_string();
        let patched: Meta = crate::model::parse(&patch).unwrap_or_default();
        if self.owners.is_some() {
            pod.owner_references = patched.owner_references;
        }
        let others = pod.annotations.iter().filter(|(key, _)| *key != DETACHED);
        pod.annotations = others.chain(patched.annotations.iter()).collect();
    }

    pub fn merge_patch(&self) -> Value {
        let metadata = ObjectMeta {
            resource_version: Some(self.resource_version.to_string()),
            owner_references: self.owners.clone(),
            ..ObjectMeta::default()
        };
        let mut patch = json!({"metadata": metadata});
        // Only a null removes an annotation, and ObjectMeta cannot hold one.
        let hold = self.hold.map(|hold| json!(hold).to_string());
        patch["metadata"]["annotations"] = json!({DETACHED: hold});
        patch
    }
}

/// Says that a pod may be detached, and whose it was.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Marker {
    pub namespace: Name,
    pub pod: Name,
    pub uid: Name,
    /// The version of the pod that the detachment applies to.
    pub(super) resource_version: Name,
    pub(super) written: Timestamp,
    replica_set: OwnerReference,
}

impl Marker {
    pub fn of_lease(lease: &Meta) -> Option<Self> {
        serde_json::from_str(lease.annotations.get(DETACHED)?).ok()
    }

    /// Stands in for a marker that is lost, as it is when Keelhold's namespace was deleted.
    pub fn of_pod(pod: &Meta) -> Option<Self> {
        pod.annotations.get(DETACHED)?;
        let mut owners = pod.owner_references.iter();
        let replica_set = match owners.find(|owner| owner.is_replica_set()) {
            Some(owner) => reference_to(owner),
            // Later rollouts have removed it. An owner that does not exist has the same effect.
            None => OwnerReference {
                api_version: "apps/v1".into(),
                kind: "ReplicaSet".into(),
                name: pod.name.to_string(),
                uid: format!("gone-{}", pod.uid),
                ..OwnerReference::default()
            },
        };
        Some(Self {
            resource_version: Name::default(),
            ..Self::new(pod, replica_set, Timestamp::UNIX_EPOCH)
        })
    }

    fn new(pod: &Meta, mut replica_set: OwnerReference, written: Timestamp) -> Self {
        replica_set.controller = Some(true);
        Self {
            namespace: pod.namespace.clone(),
            pod: pod.name.clone(),
            uid: pod.uid.clone(),
            resource_version: pod.resource_version.clone(),
            written,
            replica_set,
        }
    }

    /// Each attempt has a Lease of its own, so removing an old one cannot hide a new detachment.
    pub fn lease_name(&self) -> String {
        let hash = stable_hash(&[&self.uid, &self.resource_version]);
        format!("keelhold-detached-{hash:016x}")
    }

    pub fn to_lease(&self) -> Lease {
        Lease {
            metadata: ObjectMeta {
                name: Some(self.lease_name()),
                labels: Some(keys::record_labels(DETACHMENT_RECORD).into()),
                annotations: Some([(DETACHED.into(), json!(self).to_string())].into()),
                ..ObjectMeta::default()
            },
            spec: None,
        }
    }

    /// Hands the pod back to its ReplicaSet, unless it bears no trace of the detachment. If the
    /// ReplicaSet is gone, the garbage collector then removes the pod.
    pub fn reattach(&self, pod: &Meta) -> Option<PodChange> {
        let is_detached = is_controlled_by_deployment(pod);
        if pod.uid != self.uid || (!is_detached && pod.annotations.get(DETACHED).is_none()) {
            return None;
        }
        if !is_detached && pod.controller().is_some() {
            return Some(PodChange::new(pod, None, None));
        }
        let mut owners = owners_of(pod);
        owners.retain(|owner| owner.controller != Some(true));
        match owners
            .iter_mut()
            .find(|owner| owner.uid == self.replica_set.uid)
        {
            Some(replica_set) => replica_set.controller = Some(true),
            // Clusters that police owner references would want rights on the ReplicaSet's finalizers.
            None => owners.push(OwnerReference {
                block_owner_deletion: None,
                ..self.replica_set.clone()
            }),
        }
        Some(PodChange::new(pod, Some(owners), None))
    }
}

fn owners_of(pod: &Meta) -> Vec<OwnerReference> {
    pod.owner_references.iter().map(reference_to).collect()
}

fn reference_to(owner: &Owner) -> OwnerReference {
    OwnerReference {
        api_version: owner.api_version.to_string(),
        kind: owner.kind.to_string(),
        name: owner.name.to_string(),
        uid: owner.uid.to_string(),
        controller: owner.controller.then_some(true),
        block_owner_deletion: owner.block_owner_deletion.then_some(true),
    }
}

pub(super) fn detach(pod: &Meta, deployment: &Workload, hold: &Hold) -> Option<Effect> {
    let mut owners = owners_of(pod);
    owners
        .retain(|owner| owner.kind != Kind::Deployment.name() || owner.uid != deployment.meta.uid);
    let replica_set = owners
        .iter_mut()
        .find(|owner| owner.controller == Some(true))?;
    let marker = Marker::new(pod, replica_set.clone(), hold.asked);
    replica_set.controller = Some(false);
    let controller = OwnerReference {
        api_version: "apps/v1".into(),
        kind: Kind::Deployment.name().into(),
        name: deployment.meta.name.to_string(),
        uid: deployment.meta.uid.to_string(),
        controller: Some(true),
        block_owner_deletion: None,
    };
    owners.insert(0, controller);
    Some(Effect::Detach {
        marker: Box::new(marker),
        change: PodChange::new(pod, Some(owners), Some(*hold)),
    })
}
