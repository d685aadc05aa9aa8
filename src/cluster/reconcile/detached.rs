//! Sees each detached pod through to its eviction, or back to its ReplicaSet.
//!
//! It runs even with drains turned off, since pods may have been detached before they were, or by
//! an earlier installation.

use crate::cluster::client::{Api, ApiResult, Mirror, ObjectKey};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, Context, DETACHMENT_RECORD, DetachedFate, Marker, PodChange};
use crate::model::{Name, keys};
use crate::runtime::{Next, Notice, ProblemKey, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Notify;

const STRANDED: &str = "stranded pods";
/// No watch shows that a drainer has fallen silent.
const RECHECK_AFTER: Duration = Duration::from_secs(2);

pub async fn run(cluster: Arc<Cluster>) {
    let reconciler = DetachedPods {
        cluster: &cluster,
        marked: Mirror::new(|lease| Marker::of_lease(&lease.meta().ok()?)),
        found: Mutex::default(),
        searched: Notify::new(),
    };
    run_reconciler(reconciler, &cluster.state).await;
}

pub async fn change_pod(api: &Api, change: &PodChange) -> ApiResult<()> {
    let pods = api.objects::<Pod>(&change.namespace);
    pods.merge_patch(&change.name, &change.merge_patch())
        .await?;
    Ok(())
}

/// Finds the pods that bear a trace of a detachment, whether or not their markers still exist.
async fn search_pods(api: &Api) -> ApiResult<Vec<Marker>> {
    let pods = api.objects::<Pod>("");
    pods.list(|pod| Marker::of_pod(&pod.meta().ok()?)).await
}

/// Hands every detached pod back, for an uninstall.
pub async fn reattach_all(api: &Api) -> ApiResult<()> {
    for marker in search_pods(api).await? {
        let pods = api.objects::<Pod>(&marker.namespace);
        while let Some(pod) = pods.get_raw(&marker.pod).await?
            && let Some(change) = marker.reattach(&pod.meta()?)
        {
            match change_pod(api, &change).await {
                Ok(()) => break,
                Err(error) if error.is_conflict() || error.is_not_found() => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(())
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    /// Once for each leader: look for pods whose markers are lost.
    Search,
    /// By the marker's Lease.
    Marked(ObjectKey),
    /// By the pod's UID.
    Found(Name),
}

struct DetachedPods<'a> {
    cluster: &'a Cluster,
    marked: Mirror<Marker>,
    found: Mutex<BTreeMap<Name, Marker>>,
    searched: Notify,
}

impl DetachedPods<'_> {
    async fn follow_markers(&self, queue: &Queue<Key>) {
        let (state, leases) = (&self.cluster.state, self.cluster.own::<Lease>());
        let markers = leases.labelled(&format!("{}={DETACHMENT_RECORD}", keys::RECORD));
        let report = |listed: ApiResult<()>| {
            let failure = listed.err().filter(|_| state.options.drains);
            let problem = failure
                .map(|error| format!("Keelhold cannot find the pods that it detached: {error}"));
            state.problems.set(Self::NAME, problem);
        };
        let changed = |lease| queue.add(Key::Marked(lease));
        self.marked.follow(markers.watch(), changed, report).await;
    }

    async fn search(&self) -> ApiResult<Next> {
        let found = search_pods(self.cluster.api()).await?.into_iter();
        let keyed = found.map(|marker| (marker.uid.clone(), marker));
        self.found.lock().extend(keyed);
        self.searched.notify_one();
        Ok(Next::on_change())
    }

    /// Returns whether the marker has done its work.
    async fn carry_out(&self, fate: DetachedFate) -> ApiResult<bool> {
        match fate {
            DetachedFate::Waiting => Ok(false),
            DetachedFate::Settled => Ok(true),
            DetachedFate::Forget(change) => {
                change_pod(self.cluster.api(), &change).await?;
                Ok(true)
            }
            DetachedFate::Reattach {
                change,
                workload,
                message,
            } => {
                change_pod(self.cluster.api(), &change).await?;
                tracing::info!(namespace = %change.namespace, name = %change.name, "{message}");
                let state = &self.cluster.state;
                let detachments = &state.metrics.detachments;
                detachments.get_or_create(&[("change", "reattached")]).inc();
                if let Some(workload) = workload {
                    let notice = Notice::normal(workload, "PodReattached", message);
                    state.notices.push(notice);
                }
                Ok(!change.leaves_hold_on_record())
            }
        }
    }

    /// Without `drains.enabled` Keelhold may not change the pod, and can only say so.
    fn report_if_forbidden(&self, marker: &Marker, outcome: &ApiResult<bool>) {
        let Marker { namespace, pod, .. } = marker;
        let is_forbidden = outcome.as_ref().is_err_and(ApiError::is_forbidden);
        let problem = is_forbidden.then(|| {
            format!(
                "Pod {namespace}/{pod} is still detached from its ReplicaSet, and Keelhold may not hand it back. {}",
                engine::stranded_advice(namespace, pod)
            )
        });
        let key = ProblemKey::new(STRANDED, &marker.uid);
        self.cluster.state.problems.set(key, problem);
    }
}

impl Reconciler for DetachedPods<'_> {
    type Key = Key;
    type Error = ApiError;
    const NAME: &'static str = "detached-pods";
    const PARALLEL: usize = 4;

    async fn watch(&self, queue: &Queue<Key>) {
        let queue_found_pods = async {
            queue.add(Key::Search);
            self.searched.notified().await;
            queue.add_all(self.found.lock().keys().cloned().map(Key::Found));
        };
        tokio::join!(self.follow_markers(queue), queue_found_pods);
    }

    async fn reconcile(&self, key: &Key) -> ApiResult<Next> {
        let (marker, fate): (_, fn(Context, &Marker) -> DetachedFate) = match key {
            Key::Search => return self.search().await,
            Key::Marked(lease) => (self.marked.get(lease), engine::detached_fate),
            Key::Found(uid) => (self.found.lock().get(uid).cloned(), engine::stranded_fate),
        };
        let Some(marker) = marker else {
            return Ok(Next::on_change());
        };
        let fate = self.cluster.decide(|context| fate(context, &marker)).await;
        let outcome = self.carry_out(fate.outcome).await;
        self.report_if_forbidden(&marker, &outcome);
        if !outcome? {
            return Ok(Next::after(RECHECK_AFTER));
        }
        match key {
            Key::Marked((_, lease)) => self.cluster.own::<Lease>().delete(lease, None).await?,
            _ => drop(self.found.lock().remove(&marker.uid)),
        }
        Ok(Next::on_change())
    }
}

/// The next leader reports the pods that are still stranded then.
impl Drop for DetachedPods<'_> {
    fn drop(&mut self) {
        self.cluster.state.problems.retain(STRANDED, |_| false);
    }
}
