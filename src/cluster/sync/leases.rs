//! Frees the Leases of pods that have ended.
//!
//! It watches finished pods only, keeps each just until it is dealt with, and lists Leases only
//! when a controller's pod has ended. It lists running pods only when a Lease's holder fits that pod.
//!
//! Every replica runs it, because the drain that ends a controller's leader may evict Keelhold's
//! own at the same moment. Of their writes to one Lease, only the first applies.

use super::CERTIFICATE;
use crate::cluster::client::{ApiResult, Change};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, EndedPod, LeaseSearch, LeaseVerdict, ListedPod, PeerSearch};
use crate::model::{self, Name};
use crate::runtime::{Next, Notice, Queue, Reconciler, run_reconciler};
use futures::future::try_join_all;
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
                        let uid = pod.listed.meta.uid.clone();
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
            Some(LeaseSearch::Cluster) => api.objects::<Lease>("").with_fields(&format!(
                "metadata.namespace!={}",
                model::Lease::NODES_NAMESPACE
            )),
        };
        let leases: Vec<model::Lease> = leases.list(|raw| raw.parse().ok()).await?;
        let searches = cluster
            .decide(|context| engine::peer_searches(context, pod, &leases))
            .await;
        let peers = try_join_all(searches.outcome.iter().map(|search| self.peers(search))).await?;
        let peers: Vec<ListedPod> = peers.into_iter().flatten().collect();
        let verdicts = cluster
            .decide(|context| {
                // The cache may have changed meanwhile, and a proof needs every list.
                let is_listed =
                    engine::peer_searches(context, pod, &leases).is_subset(&searches.outcome);
                is_listed.then(|| engine::lease_verdicts(context, pod, &leases, &peers))
            })
            .await;
        let verdicts = verdicts.outcome.into_iter().flatten();
        try_join_all(verdicts.map(|verdict| self.carry_out(verdict))).await?;
        Ok(())
    }

    async fn peers(&self, search: &PeerSearch) -> ApiResult<Vec<ListedPod>> {
        let api = self.cluster.api();
        let pods = match search {
            PeerSearch::Named(name) => api.objects::<Pod>("").named(name),
            PeerSearch::Namespace(namespace) => api.objects::<Pod>(namespace),
        };
        // A pod that cannot be read may be the holder.
        pods.list_every(ListedPod::parse).await
    }

    async fn carry_out(&self, verdict: LeaseVerdict) -> ApiResult<()> {
        let state = &self.cluster.state;
        let Some(release) = verdict.release else {
            let notice = Notice::normal(verdict.workload, "LeaseNotFreed", verdict.message);
            state.notices.push(notice);
            return Ok(());
        };
        tokio::time::sleep(release.delay).await;
        let leases = self.cluster.api().objects::<Lease>(&release.namespace);
        match leases.merge_patch(&release.name, &release.patch).await {
            Ok(_) => {}
            // Someone has written it since, so it is not abandoned.
            Err(error) if error.is_conflict() || error.is_not_found() => return Ok(()),
            Err(error) => return Err(error),
        }
        tracing::info!(namespace = %release.namespace, name = %release.name, "{}", verdict.message);
        state.metrics.leases_freed.inc();
        let notice = Notice::normal(verdict.workload, "LeaseFreed", verdict.message);
        state.notices.push(notice);
        Ok(())
    }
}
