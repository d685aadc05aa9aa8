//! Releases ReplicaSets, and sees each released one through to adoption or removal.

use super::api::REPLICA_SETS;
use super::{Change, Cluster, message_of, watch};
use crate::engine::{self, ReleasedFate};
use crate::model::{CustomObject, Meta, Name, ObjectRef, keys};
use serde_json::{Value, json};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

pub(super) async fn release(cluster: &Cluster, replica_set: &ObjectRef, patch: &Value) -> kube::Result<()> {
    cluster.api().scope(REPLICA_SETS, &replica_set.namespace).patch(&replica_set.name, patch).await.map(drop)
}

/// The merge patch that takes a release's marks off a ReplicaSet.
pub(super) fn unmark(meta: &Meta) -> Value {
    json!({"metadata": {
        "resourceVersion": meta.resource_version,
        "labels": {keys::RELEASED: null},
        "annotations": {keys::HANDOVER_DEADLINE: null, keys::HANDOVER_OWNER: null},
    }})
}

pub(super) async fn run(cluster: &Cluster) {
    if !cluster.state.options.handover {
        return;
    }
    let released: RefCell<BTreeMap<(Name, Name), Meta>> = RefCell::default();
    let follow = watch(cluster.api().scope(REPLICA_SETS, "").labelled(keys::RELEASED), |change| {
        let mut released = released.borrow_mut();
        match change {
            Change::Applied(raw) => released
                .extend(CustomObject::parse(raw.json()).map(|object| ((raw.namespace().into(), raw.name().into()), object.meta))),
            Change::Deleted(raw) => drop(released.remove(&(raw.namespace().into(), raw.name().into()))),
            Change::Listed(listed) => {
                released.retain(|(namespace, name), _| listed.holds(namespace, name));
                cluster.problems.set("handover", None);
            }
            Change::Unavailable(why) => {
                cluster.problems.set("handover", Some(format!("Keelhold cannot watch released ReplicaSets: {why}")))
            }
        }
    });
    let settle_all = async {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            let waiting: Vec<Meta> = released.borrow().values().filter(|_| cluster.may_reconcile()).cloned().collect();
            for meta in waiting {
                if let Err(error) = settle(cluster, &meta).await {
                    tracing::warn!(name = %meta.name, error = message_of(&error), "a released ReplicaSet cannot be settled yet");
                }
            }
        }
    };
    tokio::join!(follow, settle_all);
}

async fn settle(cluster: &Cluster, meta: &Meta) -> kube::Result<()> {
    let replica_sets = cluster.api().scope(REPLICA_SETS, &meta.namespace);
    match cluster.state.decide(cluster.asking(), |context| engine::released_fate(meta, context.view)).await.0 {
        ReleasedFate::Waiting => Ok(()),
        ReleasedFate::Adopted => replica_sets.patch(&meta.name, &unmark(meta)).await.map(drop),
        ReleasedFate::Abandoned(why) => {
            tracing::info!(namespace = %meta.namespace, name = %meta.name, "removing a released ReplicaSet: {why}");
            // The version keeps this from deleting one that was adopted a moment ago.
            replica_sets.delete(&meta.name, Some(&meta.resource_version)).await
        }
    }
}
