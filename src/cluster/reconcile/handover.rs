//! Sees each released ReplicaSet through to its adoption or its removal.

use crate::cluster::client::{ApiResult, Change};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, ReleasedFate};
use crate::model::{Meta, Name, keys};
use crate::runtime::{Next, Notice, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::apps::v1::ReplicaSet;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// No watch here shows that an owner has gone, or that the deadline has passed.
const RECHECK_AFTER: Duration = Duration::from_secs(2);

/// The merge patch that takes a release's marks off a ReplicaSet.
pub fn unmark(meta: &Meta) -> Value {
    json!({"metadata": {
        "resourceVersion": meta.resource_version,
        "labels": {keys::RELEASED: null},
        "annotations": {keys::HANDOVER_DEADLINE: null, keys::HANDOVER_OWNER: null},
    }})
}

pub async fn run(cluster: Arc<Cluster>) {
    if cluster.state.options.handover {
        run_reconciler(
            Handover {
                cluster: &cluster,
                released: Mutex::default(),
            },
            &cluster.state,
        )
        .await;
    }
}

struct Handover<'a> {
    cluster: &'a Cluster,
    /// By namespace and name.
    released: Mutex<BTreeMap<(Name, Name), Meta>>,
}

impl Handover<'_> {
    async fn remove(&self, meta: &Meta, why: &str) -> ApiResult<()> {
        tracing::info!(namespace = %meta.namespace, name = %meta.name, "removing a released ReplicaSet: {why}");
        let replica_sets = self.cluster.api().objects::<ReplicaSet>(&meta.namespace);
        // The version keeps this from deleting one that was adopted a moment ago.
        replica_sets
            .delete(&meta.name, Some(&meta.resource_version))
            .await
    }
}

impl Reconciler for Handover<'_> {
    type Key = (Name, Name);
    type Error = ApiError;
    const NAME: &'static str = "handover";

    async fn watch(&self, queue: &Queue<Self::Key>) {
        let problems = &self.cluster.state.problems;
        let replica_sets = self.cluster.api().objects::<ReplicaSet>("");
        let mut watch = replica_sets.labelled(keys::RELEASED).watch();
        loop {
            match watch.next().await {
                Change::Applied(raw) => {
                    if let Ok(meta) = raw.meta() {
                        let key = (meta.namespace.clone(), meta.name.clone());
                        self.released.lock().insert(key.clone(), meta);
                        queue.add(key);
                    }
                }
                Change::Deleted(raw) => {
                    self.released
                        .lock()
                        .remove(&(raw.namespace().into(), raw.name().into()));
                }
                Change::Listed(names) => {
                    self.released
                        .lock()
                        .retain(|(namespace, name), _| names.holds(namespace, name));
                    problems.set(Self::NAME, None);
                }
                Change::Unavailable(error) => {
                    problems.set(
                        Self::NAME,
                        Some(format!(
                            "Keelhold cannot watch released ReplicaSets: {error}"
                        )),
                    );
                }
            }
        }
    }

    async fn reconcile(&self, key: &Self::Key) -> ApiResult<Next> {
        let Some(meta) = self.released.lock().get(key).cloned() else {
            return Ok(Next::on_change());
        };
        let replica_sets = self.cluster.api().objects::<ReplicaSet>(&meta.namespace);
        let fate = self
            .cluster
            .decide(|context| engine::released_fate(&meta, context.view))
            .await;
        match fate.outcome {
            ReleasedFate::Waiting => return Ok(Next::after(RECHECK_AFTER)),
            ReleasedFate::Adopted => {
                replica_sets.merge_patch(&meta.name, &unmark(&meta)).await?;
            }
            ReleasedFate::OwnerGone => self.remove(&meta, "its owner is gone").await?,
            ReleasedFate::Expired(replica_set) => {
                self.remove(&meta, "no successor adopted it in time")
                    .await?;
                let message = format!(
                    "[delete-then-create] {replica_set}: no successor adopted its pods in time, so they are removed. \
                     If the operator waits for the old pods to end, the handover only delays its outage: \
                     set the rule to warn for it."
                );
                let notice = Notice::warning(replica_set, "HandoverExpired", message);
                self.cluster.state.notices.push(notice);
            }
        }
        Ok(Next::on_change())
    }
}
