//! Stores the history in ConfigMaps, and gates' places in Leases, so that both survive a restart of every replica.

use super::api::{CONFIG_MAPS, LEASES, Names, Raw};
use super::{Change, Cluster, message_of, watch};
use crate::engine::{self, GATE_STATE, GateWrite};
use crate::model::{Kind, Name, NamespaceRecords, Source, keys, stable_hash};
use crate::webhook::Cache;
use jiff::Timestamp;
use serde_json::{Value, json};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

pub(super) const PENDING: &str = "records";
/// A ConfigMap holds 1 MiB, or about 5,000 records.
const SHARDS: usize = 16;
/// A later format gets a key of its own, so that both can be read during an upgrade.
const KEY: &str = "v1.json";
const REFRESH_PERIOD: Duration = Duration::from_secs(60);

/// An object in Keelhold's own namespace, labelled so that an uninstall finds it.
pub(super) fn own_object((api_version, kind, _): Names, name: &str, purpose: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "labels": {keys::MANAGED_BY: "keelhold", keys::RECORD: purpose}}})
}

pub(super) async fn write_gate(cluster: &Cluster, write: &GateWrite) -> kube::Result<()> {
    let mut lease = own_object(LEASES, &write.lease, "gate");
    lease["metadata"]["resourceVersion"] = json!(write.resource_version);
    lease["metadata"]["annotations"] = json!({GATE_STATE: write.state});
    cluster.api().scope(LEASES, &cluster.installation.namespace).swap(&lease).await.map(drop)
}

#[derive(Default)]
struct Stored {
    /// The hash of each ConfigMap's records, by its name.
    hashes: RefCell<BTreeMap<String, u64>>,
    /// Whether they could be read, once that has been tried.
    is_readable: Cell<Option<bool>>,
}

pub(super) async fn run(cluster: &Cluster) {
    let stored = Stored::default();
    let scope = cluster.api().scope(CONFIG_MAPS, &cluster.installation.namespace).labelled(&format!("{}=history", keys::RECORD));
    let follow = watch(scope, |change| match change {
        Change::Applied(raw) => merge(cluster, raw, &stored),
        Change::Deleted(raw) => drop(stored.hashes.borrow_mut().remove(raw.name())),
        Change::Listed(listed) => {
            stored.hashes.borrow_mut().retain(|name, _| listed.holds(&cluster.installation.namespace, name));
            stored.is_readable.set(Some(true));
            cluster.problems.set(PENDING, None);
        }
        Change::Unavailable(why) => {
            stored.is_readable.set(Some(false));
            cluster.problems.set(PENDING, Some(format!("Keelhold cannot read its records, so it only warns: {why}")));
        }
    });
    tokio::join!(follow, maintain(cluster, &stored));
}

fn merge(cluster: &Cluster, raw: &Raw, stored: &Stored) {
    let config_map = raw.value();
    let text = config_map["data"][KEY].as_str().unwrap_or("{}");
    if stored.hashes.borrow_mut().insert(raw.name().into(), stable_hash(&[text])) == Some(stable_hash(&[text])) {
        return;
    }
    let Ok(namespaces) = serde_json::from_str::<BTreeMap<Name, NamespaceRecords>>(text) else {
        return tracing::warn!(name = raw.name(), "a record cannot be read, and will be written again");
    };
    let mut cache = cluster.state.cache.write();
    for (namespace, records) in namespaces {
        // What is stored may be older than what this replica has seen, so the workload has the last word.
        for key in cache.history.merge(&namespace, records) {
            let workload =
                key.split_once('/').and_then(|(kind, name)| cache.inventory.workload(Kind::from_name(kind)?, &namespace, name));
            if let Some(workload) = workload.cloned() {
                cluster.state.observe(&mut cache, &workload, None);
            }
        }
    }
}

async fn maintain(cluster: &Cluster, stored: &Stored) {
    let is_loading = || {
        Source::ALL.iter().any(|source| cluster.state.pending().contains(&source.plural()))
            || cluster.state.pending().contains(&super::policies::PENDING)
    };
    while is_loading() || stored.is_readable.get().is_none() {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let mut refreshed: Option<(Instant, String)> = None;
    loop {
        let policies = cluster.state.policies.load().hash.clone();
        if refreshed.as_ref().is_none_or(|(when, hash)| when.elapsed() >= REFRESH_PERIOD || *hash != policies) {
            refresh(cluster);
            refreshed = Some((Instant::now(), policies));
        }
        let is_readable = stored.is_readable.get() == Some(true);
        cluster.state.cache.write().history.is_loaded |= is_readable;
        cluster.state.set_pending(PENDING, false);
        if is_readable && cluster.may_reconcile() {
            let failure = store(cluster, stored).await.err();
            cluster
                .problems
                .set("records-write", failure.map(|error| format!("Keelhold cannot write its records: {}", message_of(&error))));
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

/// Judges every workload again, for changed policies and passing time, and forgets what is too old.
fn refresh(cluster: &Cluster) {
    let workloads: Vec<_> = {
        let inventory = &cluster.state.cache.read().inventory;
        inventory.judged_namespaces().iter().flat_map(|namespace| inventory.workloads_in(namespace)).cloned().collect()
    };
    for workload in workloads {
        cluster.state.observe(&mut cluster.state.cache.write(), &workload, None);
    }
    let (policies, now) = (cluster.state.policies.load(), Timestamp::now());
    let Cache { inventory, history } = &mut *cluster.state.cache.write();
    for managed in &policies.resources {
        for object in inventory.custom_objects(&managed.resource) {
            history.observe_resource(
                &managed.resource.kubectl_name(),
                &object.meta,
                engine::is_rolling_out(managed, object),
                now,
            );
        }
    }
    let exists = |kind: &str, namespace: &str, name: &str| match Kind::from_name(kind) {
        Some(kind) => inventory.unread.contains(&Source::Workloads(kind)) || inventory.workload(kind, namespace, name).is_some(),
        None => policies
            .resources
            .iter()
            .filter(|managed| managed.resource.kubectl_name() == kind)
            .any(|managed| inventory.custom_in(&managed.resource, namespace).any(|object| object.meta.name == name)),
    };
    history.prune(exists, now);
}

async fn store(cluster: &Cluster, stored: &Stored) -> kube::Result<()> {
    let texts = {
        let history = &cluster.state.cache.read().history;
        let mut shards: [BTreeMap<&Name, BTreeMap<&Name, _>>; SHARDS] = Default::default();
        for (namespace, key, record) in history.records() {
            shards[stable_hash(&[namespace, key]) as usize % SHARDS].entry(namespace).or_default().insert(key, record);
        }
        shards.map(|shard| serde_json::to_string(&shard).unwrap_or_default())
    };
    let config_maps = cluster.api().scope(CONFIG_MAPS, &cluster.installation.namespace);
    for (shard, text) in texts.into_iter().enumerate() {
        let (name, hash) = (format!("{}-history-{shard:x}", cluster.installation.name), stable_hash(&[&text]));
        let known = stored.hashes.borrow().get(&name).copied();
        if known.unwrap_or(stable_hash(&["{}"])) != hash && cluster.leadership.is_held() {
            let mut config_map = own_object(CONFIG_MAPS, &name, "history");
            config_map["data"] = json!({KEY: text});
            config_maps.upsert(&config_map).await?;
            stored.hashes.borrow_mut().insert(name, hash);
        }
    }
    Ok(())
}
