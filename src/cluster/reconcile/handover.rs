//! Sees each released ReplicaSet through to its adoption or its removal.

use crate::cluster::client::{ApiResult, Mirror, ObjectKey};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, ReleasedFate};
use crate::model::{Meta, keys};
use crate::runtime::{Next, Notice, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::apps::v1::ReplicaSet;
use serde_json::{Value, json};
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
                released: Mirror::new(|raw| raw.meta().ok()),
            },
            &cluster.state,
        )
        .await;
    }
}

struct Handover<'a> {
    cluster: &'a Cluster,
    released: Mirror<Meta>,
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
    type Key = ObjectKey;
    type Error = ApiError;
    const NAME: &'static str = "handover";

    async fn watch(&self, queue: &Queue<Self::Key>) {
        let replica_sets = self.cluster.api().objects::<ReplicaSet>("");
        let watch = replica_sets.labelled(keys::RELEASED).watch();
        let report = |listed: ApiResult<()>| {
            let problem = listed
                .err()
                .map(|error| format!("Keelhold cannot watch released ReplicaSets: {error}"));
            self.cluster.state.problems.set(Self::NAME, problem);
        };
        self.released
            .follow(watch, |key| queue.add(key), report)
            .await;
    }

    async fn reconcile(&self, key: &Self::Key) -> ApiResult<Next> {
        let Some(meta) = self.released.get(key) else {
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
