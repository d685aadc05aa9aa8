//! Merges the stored records into this replica's history, and keeps that history true as the
//! policies change and time passes.

use super::{CERTIFICATE, RECORDS};
use crate::cluster::Cluster;
use crate::cluster::client::{Change, Raw};
use crate::model::{WorkloadKey, keys, stable_hash};
use crate::runtime::{Next, Queue, Reconciler, run_reconciler};
use k8s_openapi::api::core::v1::ConfigMap;
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;

/// A later format gets a key of its own, so that both can be read during an upgrade.
pub const RECORDS_KEY: &str = "v1.json";
/// A refresh judges every workload, so a larger cluster gets one less often.
const SHORTEST_REFRESH_PERIOD: Duration = Duration::from_secs(60);
const REFRESH_PERIOD_PER_WORKLOAD: Duration = Duration::from_millis(15);
/// Between two such batches, the watches' updates get their turn.
const REFRESHED_AT_ONCE: usize = 200;

/// What the ConfigMaps of records hold.
#[derive(Default)]
pub struct StoredHistory {
    /// The hash of each ConfigMap's records, by its name.
    pub hashes: Mutex<BTreeMap<String, u64>>,
    /// Whether they can be read, once that has been tried.
    pub is_readable: watch::Sender<Option<bool>>,
    /// Counts the ConfigMaps that someone else has changed or deleted.
    pub foreign_writes: watch::Sender<u64>,
}

pub async fn run(cluster: Arc<Cluster>) {
    tokio::join!(
        follow(&cluster),
        run_reconciler(Refresh(&cluster), &cluster.state)
    );
}

async fn follow(cluster: &Cluster) {
    let stored = &cluster.stored_history;
    let namespace = &cluster.installation.namespace;
    let config_maps = cluster.own::<ConfigMap>();
    let mut watch = config_maps
        .labelled(&format!("{}=history", keys::RECORD))
        .watch();
    loop {
        match watch.next().await {
            Change::Applied(raw) => merge(cluster, &raw).await,
            Change::Deleted(raw) => {
                stored.hashes.lock().remove(raw.name());
                stored.foreign_writes.send_modify(|count| *count += 1);
            }
            Change::Listed(names) => {
                stored
                    .hashes
                    .lock()
                    .retain(|name, _| names.holds(namespace, name));
                stored.is_readable.send_replace(Some(true));
                stored.foreign_writes.send_modify(|count| *count += 1);
                cluster.state.problems.set(RECORDS, None);
            }
            Change::Unavailable(error) => {
                stored
                    .is_readable
                    .send_if_modified(|was| was.replace(false) != Some(false));
                let problem =
                    format!("Keelhold cannot read its records, so it only warns: {error}");
                cluster.state.problems.set(RECORDS, Some(problem));
            }
        }
    }
}

async fn merge(cluster: &Cluster, raw: &Raw) {
    let stored = &cluster.stored_history;
    let data = raw
        .parse::<ConfigMap>()
        .ok()
        .and_then(|config_map| config_map.data);
    let text = data.and_then(|mut data| data.remove(RECORDS_KEY));
    let text = text.as_deref().unwrap_or("{}");
    let hash = stable_hash(&[text]);
    if stored.hashes.lock().insert(raw.name().into(), hash) == Some(hash) {
        return;
    }
    let writer = &cluster.state.writer;
    match serde_json::from_str(text) {
        Ok(records) => writer.publish(|batch| batch.merge_records(records)).await,
        Err(error) => {
            tracing::warn!(name = raw.name(), %error, "a record cannot be read, and will be written again")
        }
    }
    stored.foreign_writes.send_modify(|count| *count += 1);
}

/// Judges every workload again, and forgets what is too old.
struct Refresh<'a>(&'a Cluster);

impl Reconciler for Refresh<'_> {
    type Key = ();
    type Error = Infallible;
    const NAME: &'static str = "history";

    async fn watch(&self, queue: &Queue<()>) {
        let Cluster {
            state,
            stored_history,
            ..
        } = self.0;
        state.health.loaded_except(&[RECORDS, CERTIFICATE]).await;
        let changes = state.writer.subscribe();
        let mut is_readable = stored_history.is_readable.subscribe();
        is_readable.wait_for(Option::is_some).await.ok();
        loop {
            queue.add(());
            tokio::select! {
                () = changes.wait_for(|changes| changes.policies) => {}
                _ = is_readable.changed(), if !state.cache().history.is_loaded => {}
            }
        }
    }

    async fn reconcile(&self, (): &()) -> Result<Next, Infallible> {
        let Cluster {
            state,
            stored_history,
            ..
        } = self.0;
        let is_readable = *stored_history.is_readable.borrow() == Some(true);
        let mut workloads = 0;
        for namespace in state.cache().inventory.judged_namespaces() {
            let keys: Vec<WorkloadKey> = state
                .cache()
                .inventory
                .workloads_in(&namespace)
                .map(|workload| workload.key())
                .collect();
            workloads += keys.len() as u32;
            for keys in keys.chunks(REFRESHED_AT_ONCE).map(Vec::from) {
                state.writer.publish(|batch| batch.reobserve(keys)).await;
            }
        }
        state.writer.publish(|batch| batch.prune_history()).await;
        if is_readable {
            state
                .writer
                .publish(|batch| batch.cache.history.is_loaded = true)
                .await;
        }
        state.health.has_loaded(RECORDS);
        Ok(Next::after(
            SHORTEST_REFRESH_PERIOD.max(REFRESH_PERIOD_PER_WORKLOAD * workloads),
        ))
    }
}
