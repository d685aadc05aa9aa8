//! Writes Events from a bounded queue, so that admission never waits for one and a retry loop cannot flood the cluster.

use super::problems::RENEW_EVENT_AFTER;
use super::{Cluster, message_of, status_of};
use crate::engine::Identity;
use crate::model::{ResourceType, stable_hash};
use crate::webhook::Notice;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::json;
use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};
use tokio::sync::Notify;

const CAPACITY: usize = 500;
/// The audit may fill only this much of the queue, which leaves room for admission's Events.
const AUDIT_CAPACITY: usize = 100;
const REPEAT_AFTER: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(20);
const MAX_MESSAGE_BYTES: usize = 1_024;

#[derive(Default)]
pub(super) struct Queue {
    pending: Mutex<Pending>,
    arrived: Notify,
}

#[derive(Default)]
struct Pending {
    notices: VecDeque<Notice>,
    /// When each recent notice may be sent again.
    recent: HashMap<u64, Instant>,
}

fn fingerprint(object: &Identity, reason: &str, message: &str) -> u64 {
    stable_hash(&[&object.kind, &object.namespace, &object.name, &object.uid, reason, message])
}

impl Queue {
    pub fn push(&self, notice: Notice) -> bool {
        // A refused CREATE has a new UID at every attempt, so repeats are told without it.
        let uid = if notice.reason == "Denied" { "" } else { &notice.object.uid };
        let key = stable_hash(&[
            &notice.object.kind,
            &notice.object.namespace,
            &notice.object.name,
            uid,
            notice.reason,
            &notice.message,
        ]);
        let mut pending = self.pending.lock();
        if pending.recent.get(&key).is_some_and(|again| Instant::now() < *again) {
            return true;
        }
        if pending.notices.len() >= if notice.counts_repeats { CAPACITY } else { AUDIT_CAPACITY } {
            return false;
        }
        pending.recent.insert(key, Instant::now() + if notice.counts_repeats { REPEAT_AFTER } else { RENEW_EVENT_AFTER });
        pending.notices.push_back(notice);
        self.arrived.notify_one();
        true
    }

    async fn pop(&self) -> Notice {
        loop {
            let next = {
                let mut pending = self.pending.lock();
                pending.recent.retain(|_, again| Instant::now() < *again);
                pending.notices.pop_front()
            };
            match next {
                Some(notice) => return notice,
                None => self.arrived.notified().await,
            }
        }
    }
}

pub(super) async fn run(cluster: &Cluster) {
    loop {
        let notice = cluster.events.pop().await;
        let mut outcome = write(cluster, &notice.object, &notice).await;
        // Operators hide the denials that they get, so the user has to see them on the resource that they manage.
        if let Some(owner) = &notice.object.operator {
            let resource = ResourceType::new(&owner.api_version, &owner.kind);
            let is_cluster_scoped =
                cluster.api().discover(&resource).await.ok().flatten().is_some_and(|found| !found.is_namespaced);
            let namespace = if is_cluster_scoped { "".into() } else { notice.object.namespace.clone() };
            let owner = Identity {
                api_version: resource.api_version,
                kind: resource.kind,
                namespace,
                name: owner.name.clone(),
                uid: owner.uid.clone(),
                operator: None,
            };
            outcome = outcome.and(write(cluster, &owner, &notice).await);
        }
        // A namespace that is going or gone takes no Events.
        if let Some(error) =
            outcome.err().filter(|error| status_of(error) != Some(404) && !message_of(error).contains("being terminated"))
        {
            tracing::warn!(error = message_of(&error), "an Event cannot be written");
        }
        tokio::time::sleep(PAUSE).await;
    }
}

/// An Event is named for its content, so replicas and restarts add to one Event instead of making more.
async fn write(cluster: &Cluster, object: &Identity, notice: &Notice) -> kube::Result<()> {
    let prefix: String = object
        .name
        .chars()
        .take(200)
        .map(|letter| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '-' })
        .collect();
    let name = format!("{}.{:016x}", prefix.trim_matches('-'), fingerprint(object, notice.reason, &notice.message));
    let events =
        cluster.api().scope(("v1", "Event", "events"), if object.namespace.is_empty() { "default" } else { &object.namespace });
    let now = format!("{:.0}", Timestamp::now());
    let event = json!({
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": name},
        "involvedObject": {"apiVersion": object.api_version, "kind": object.kind, "namespace": object.namespace, "name": object.name, "uid": object.uid},
        "type": if notice.is_warning { "Warning" } else { "Normal" },
        "reason": notice.reason,
        "message": notice.message[..notice.message.floor_char_boundary(MAX_MESSAGE_BYTES)],
        "source": {"component": "keelhold"},
        "reportingComponent": "keelhold",
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    });
    match events.create(&event).await {
        Err(error) if status_of(&error) == Some(409) && notice.counts_repeats => {
            let count = events.get(&name).await?.and_then(|stored| stored.value()["count"].as_i64()).unwrap_or(1);
            events.patch(&name, &json!({"lastTimestamp": now, "count": count + 1})).await.map(drop)
        }
        Err(error) if status_of(&error) != Some(409) => Err(error),
        _ => Ok(()),
    }
}
