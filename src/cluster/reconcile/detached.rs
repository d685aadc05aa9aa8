//! Sees each detached pod through to its eviction, or back to its ReplicaSet.
//!
//! It runs even with drains turned off, since pods may have been detached before they were.

use crate::cluster::client::{Api, ApiResult, Change, Collection, Raw};
use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, DETACHMENT_RECORD, DetachedFate, Marker, PodChange};
use crate::model::{Name, keys};
use crate::runtime::{Next, Notice, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::Pod;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

/// No watch here shows the pod, or that its drainer has fallen silent.
const RECHECK_AFTER: Duration = Duration::from_secs(2);

pub async fn run(cluster: Arc<Cluster>) {
    let reconciler = DetachedPods {
        cluster: &cluster,
        markers: Mutex::default(),
    };
    run_reconciler(reconciler, &cluster.state).await;
}

fn marker_leases(api: &Api, own_namespace: &str) -> Collection {
    api.objects::<Lease>(own_namespace)
        .labelled(&format!("{}={DETACHMENT_RECORD}", keys::RECORD))
}

fn marker_in(lease: &Raw) -> Option<Marker> {
    Marker::of_lease(&lease.meta().ok()?)
}

pub async fn change_pod(api: &Api, change: &PodChange) -> ApiResult<()> {
    let pods = api.objects::<Pod>(&change.namespace);
    pods.merge_patch(&change.name, &change.merge_patch())
        .await?;
    Ok(())
}

/// Hands every detached pod back, for an uninstall.
pub async fn reattach_all(api: &Api, own_namespace: &str) -> ApiResult<()> {
    for marker in marker_leases(api, own_namespace).list(marker_in).await? {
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

struct DetachedPods<'a> {
    cluster: &'a Cluster,
    /// By the name of their Lease.
    markers: Mutex<BTreeMap<Name, Marker>>,
}

impl DetachedPods<'_> {
    fn leases(&self) -> Collection {
        marker_leases(self.cluster.api(), &self.cluster.installation.namespace)
    }
}

impl Reconciler for DetachedPods<'_> {
    type Key = Name;
    type Error = ApiError;
    const NAME: &'static str = "detached-pods";
    const PARALLEL: usize = 4;

    async fn watch(&self, queue: &Queue<Name>) {
        let state = &self.cluster.state;
        let namespace = &self.cluster.installation.namespace;
        let mut watch = self.leases().watch();
        loop {
            match watch.next().await {
                Change::Applied(raw) => {
                    if let Some(marker) = marker_in(&raw) {
                        self.markers.lock().insert(raw.name().into(), marker);
                        queue.add(raw.name().into());
                    }
                }
                Change::Deleted(raw) => {
                    self.markers.lock().remove(raw.name());
                }
                Change::Listed(names) => {
                    let mut markers = self.markers.lock();
                    markers.retain(|name, _| names.holds(namespace, name));
                    state.problems.set(Self::NAME, None);
                }
                Change::Unavailable(error) if state.options.drains => {
                    let message =
                        format!("Keelhold cannot find the pods that it detached: {error}");
                    state.problems.set(Self::NAME, Some(message));
                }
                Change::Unavailable(_) => {}
            }
        }
    }

    async fn reconcile(&self, lease: &Name) -> ApiResult<Next> {
        let Some(marker) = self.markers.lock().get(lease).cloned() else {
            return Ok(Next::on_change());
        };
        let fate = self
            .cluster
            .decide(|context| engine::detached_fate(context, &marker))
            .await;
        match fate.outcome {
            DetachedFate::Waiting => return Ok(Next::after(RECHECK_AFTER)),
            DetachedFate::Settled => {}
            DetachedFate::Forget(change) => change_pod(self.cluster.api(), &change).await?,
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
                if change.leaves_hold_on_record() {
                    return Ok(Next::after(RECHECK_AFTER));
                }
            }
        }
        self.leases().delete(lease, None).await?;
        Ok(Next::on_change())
    }
}
