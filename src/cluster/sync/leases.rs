//! Frees the Leases of pods that have ended.
//!
//! It watches finished pods only, keeps each just until it is dealt with, and lists Leases only
//! when a controller's pod has ended. So it sees no running pod and no renewal.
//!
//! Every replica runs it, because the drain that ends a controller's leader may evict Keelhold's
//! own at the same moment. Of their writes to one Lease, only the first applies.

use super::CERTIFICATE;
use crate::cluster::client::{ApiResult, Change};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, AbandonedLease, EndedPod, LeaseSearch, NODE_LEASES};
use crate::model::Name;
use crate::runtime::{Next, Notice, Queue, Reconciler, run_reconciler};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A field selector has no "or".
const FINISHED: &str = "status.phase!=Pending,status.phase!=Running,status.phase!=Unknown";

pub async fn run(cluster: Arc<Cluster>) {
    if cluster.state.options.lease_release {
        cluster.state.health.loaded_except(&[CERTIFICATE]).await;
        let reconciler = AbandonedLeases {
            cluster: &cluster,
            ended: Mutex::default(),
        };
        run_reconciler(reconciler, &cluster.state).await;
    }
}

struct AbandonedLeases<'a> {
    cluster: &'a Cluster,
    /// By UID. The pod itself is often gone a moment after it ends.
    ended: Mutex<BTreeMap<Name, Arc<EndedPod>>>,
}

impl Reconciler for AbandonedLeases<'_> {
    type Key = Name;
    type Error = ApiError;
    const NAME: &'static str = "leases";
    const PARALLEL: usize = 8;

    async fn watch(&self, queue: &Queue<Name>) {
        let problems = &self.cluster.state.problems;
        let pods = self.cluster.api().objects::<Pod>("");
        let mut watch = pods.with_fields(FINISHED).watch();
        loop {
            match watch.next().await {
                Change::Applied(raw) => {
                    if let Some(pod) = EndedPod::parse(raw.json())
                        && pod.is_recent(Timestamp::now())
                    {
                        let uid = pod.meta.uid.clone();
                        self.ended.lock().insert(uid.clone(), Arc::new(pod));
                        queue.add(uid);
                    }
                }
                Change::Deleted(_) => {}
                Change::Listed(_) => problems.set(Self::NAME, None),
                Change::Unavailable(error) => {
                    let message = format!(
                        "Keelhold cannot watch finished pods, so it frees no Lease: {error}"
                    );
                    problems.set(Self::NAME, Some(message));
                }
            }
        }
    }

    async fn reconcile(&self, uid: &Name) -> ApiResult<Next> {
        let pod = self.ended.lock().get(uid).cloned();
        if let Some(pod) = pod {
            self.free_leases_of(&pod).await?;
            self.ended.lock().remove(uid);
        }
        Ok(Next::on_change())
    }
}

impl AbandonedLeases<'_> {
    async fn free_leases_of(&self, pod: &EndedPod) -> ApiResult<()> {
        let (cluster, api) = (self.cluster, self.cluster.api());
        let search = cluster
            .decide(|context| engine::lease_search(context, pod))
            .await;
        let leases = match search.outcome {
            None => return Ok(()),
            Some(LeaseSearch::Namespace(namespace)) => api.objects::<Lease>(&namespace),
            Some(LeaseSearch::Cluster) => api
                .objects::<Lease>("")
                .with_fields(&format!("metadata.namespace!={NODE_LEASES}")),
        };
        let leases: Vec<Lease> = leases.list(|raw| raw.parse().ok()).await?;
        let abandoned = cluster
            .decide(|context| engine::abandoned_leases(context, pod, &leases))
            .await;
        for lease in abandoned.outcome {
            self.free(lease).await?;
        }
        Ok(())
    }

    async fn free(&self, lease: AbandonedLease) -> ApiResult<()> {
        let leases = self.cluster.api().objects::<Lease>(&lease.namespace);
        match leases.merge_patch(&lease.name, &lease.patch).await {
            Ok(_) => {}
            // Someone has written it since, so it is not abandoned.
            Err(error) if error.is_conflict() || error.is_not_found() => return Ok(()),
            Err(error) => return Err(error),
        }
        tracing::info!(namespace = %lease.namespace, name = %lease.name, "{}", lease.message);
        let state = &self.cluster.state;
        state.metrics.leases_freed.inc();
        let notice = Notice::normal(lease.workload, "LeaseFreed", lease.message);
        state.notices.push(notice);
        Ok(())
    }
}
