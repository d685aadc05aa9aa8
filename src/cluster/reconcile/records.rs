//! Stores the history in ConfigMaps, so that it survives a restart of every replica.
//!
//! The records are spread over 16 shards. In a large cluster a shard is too big to write for each
//! change, so recent changes go to one small journal, which is folded into the shards when it has
//! grown. A reader merges all of them alike.

use crate::cluster::client::ApiResult;
use crate::cluster::sync::RECORDS_KEY;
use crate::cluster::{ApiError, Cluster, record_metadata};
use crate::model::{Name, stable_hash};
use crate::runtime::{Next, Queue, Reconciler, run_reconciler};
use crate::store::{History, Record};
use k8s_openapi::api::core::v1::ConfigMap;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Mutex;
use tokio::time::Instant;

/// A ConfigMap holds 1 MiB, or about 5,000 records.
const SHARDS: u64 = 16;
/// A history of up to this many records needs no journal, and a journal holds no more.
const MOST_IN_JOURNAL: usize = 500;
/// The journal cannot say that a record is gone, so the shards are brought up to date this often.
const FOLDED_AFTER: Duration = Duration::from_secs(30 * 60);
const REST: Duration = Duration::from_secs(1);
const NO_RECORDS: &str = "{}";

pub async fn run(cluster: Arc<Cluster>) {
    run_reconciler(
        Records {
            cluster: &cluster,
            folded: Mutex::default(),
        },
        &cluster.state,
    )
    .await;
}

struct Records<'a> {
    cluster: &'a Cluster,
    folded: Mutex<Option<Folded>>,
}

/// What this leader last wrote to the shards.
struct Folded {
    history: History,
    at: Instant,
    /// The hash of each shard, by its name.
    hashes: Vec<(String, u64)>,
}

impl Reconciler for Records<'_> {
    type Key = ();
    type Error = ApiError;
    const NAME: &'static str = "records";

    async fn watch(&self, queue: &Queue<()>) {
        let changes = self.cluster.state.writer.subscribe();
        let mut foreign_writes = self.cluster.stored_history.foreign_writes.subscribe();
        loop {
            queue.add(());
            tokio::select! {
                () = changes.wait_for(|changes| changes.history) => {}
                _ = foreign_writes.changed() => {}
            }
        }
    }

    async fn reconcile(&self, (): &()) -> ApiResult<Next> {
        let history = self.cluster.state.cache().history.clone();
        // What is stored must be merged before it is overwritten.
        if !history.is_loaded || *self.cluster.stored_history.is_readable.borrow() != Some(true) {
            return Ok(Next::after(5 * REST));
        }
        let stored = self.store(history).await;
        let problem = stored
            .as_ref()
            .err()
            .map(|error| format!("Keelhold cannot write its records: {error}"));
        self.cluster.state.problems.set("records write", problem);
        stored?;
        Ok(Next::after(FOLDED_AFTER).resting(REST))
    }
}

impl Records<'_> {
    async fn store(&self, history: History) -> ApiResult<()> {
        let journal = self.name("journal");
        let folded = &mut *self.folded.lock().await;
        if let Some(folded) = folded
            && folded.at.elapsed() < FOLDED_AFTER
            && history.record_count() > MOST_IN_JOURNAL
            && folded
                .hashes
                .iter()
                .all(|(name, hash)| self.stored_hash(name) == *hash)
        {
            let changed = history.changed_since(&folded.history);
            if changed.len() <= MOST_IN_JOURNAL {
                let records = changed.iter().filter_map(|(namespace, key)| {
                    Some((namespace, key, history.get(namespace, key)?))
                });
                self.write(&journal, to_json(records)?).await?;
                return Ok(());
            }
        }

        let mut hashes = Vec::new();
        for shard in 0..SHARDS {
            let name = self.name(&format!("{shard:x}"));
            let records = history
                .records()
                .filter(|(namespace, key, _)| stable_hash(&[namespace, key]) % SHARDS == shard);
            let text = tokio::task::block_in_place(|| to_json(records))?;
            let hash = self.write(&name, text).await?;
            hashes.push((name, hash));
        }
        self.write(&journal, NO_RECORDS.into()).await?;
        *folded = Some(Folded {
            history,
            at: Instant::now(),
            hashes,
        });
        Ok(())
    }

    fn name(&self, suffix: &str) -> String {
        format!("{}-history-{suffix}", self.cluster.installation.name)
    }

    fn stored_hash(&self, name: &str) -> u64 {
        let hashes = self.cluster.stored_history.hashes.lock();
        hashes
            .get(name)
            .copied()
            .unwrap_or(stable_hash(&[NO_RECORDS]))
    }

    /// Writes one ConfigMap unless it holds this text already, and returns the text's hash.
    async fn write(&self, name: &str, text: String) -> ApiResult<u64> {
        let hash = stable_hash(&[&text]);
        if self.stored_hash(name) != hash {
            let config_map = ConfigMap {
                metadata: record_metadata(name, "history", None),
                data: Some([(RECORDS_KEY.into(), text)].into()),
                ..ConfigMap::default()
            };
            let config_maps = self.cluster.own::<ConfigMap>();
            config_maps.upsert(name, &config_map).await?;
            self.cluster
                .stored_history
                .hashes
                .lock()
                .insert(name.into(), hash);
        }
        Ok(hash)
    }
}

fn to_json<'a>(
    records: impl Iterator<Item = (&'a Name, &'a Name, &'a Record)>,
) -> serde_json::Result<String> {
    let mut by_namespace: BTreeMap<&Name, BTreeMap<&Name, &Record>> = BTreeMap::new();
    for (namespace, key, record) in records {
        by_namespace
            .entry(namespace)
            .or_default()
            .insert(key, record);
    }
    serde_json::to_string(&by_namespace)
}
