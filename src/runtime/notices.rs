//! What users are told in Events, and the bounded list in which it waits to be written. Admission
//! never waits for an Event, and a client's retry loop cannot flood the cluster with them.

use super::inbox::Inbox;
use crate::engine::{Finding, Identity};
use crate::model::stable_hash;
use crate::rules::RuleId;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// Events live for an hour by default, so one about something that lasts is renewed.
pub const EVENT_RENEWED_AFTER: Duration = Duration::from_secs(20 * 60);
/// The same words are not written again within this time.
const REPEATED_AFTER: Duration = Duration::from_secs(60);
const CAPACITY: usize = 500;
/// The continuous audit may fill only this much, which leaves room for admission's Events.
const AUDIT_CAPACITY: usize = 100;

#[derive(Clone, Debug)]
pub struct Notice {
    pub object: Arc<Identity>,
    pub reason: &'static str,
    pub message: String,
    /// Notices with the same object, reason and topic share one Event, which shows the latest
    /// message. Without a topic, each message has its own Event.
    pub topic: Option<String>,
    pub is_warning: bool,
    /// Count a repeat on the existing Event. Otherwise one Event is enough for as long as it lives.
    pub counts_repeats: bool,
}

impl Notice {
    pub fn warning(object: Arc<Identity>, reason: &'static str, message: String) -> Self {
        Self {
            object,
            reason,
            message,
            topic: None,
            is_warning: true,
            counts_repeats: true,
        }
    }

    pub fn normal(object: Arc<Identity>, reason: &'static str, message: String) -> Self {
        Self {
            is_warning: false,
            ..Self::warning(object, reason, message)
        }
    }

    /// A finding in an admission request.
    pub fn of_request(finding: &Finding, reason: &'static str, message: String) -> Self {
        // A hold's help names a time, and a gate's message how long it has waited.
        let topic = if finding.rule == RuleId::Gate {
            finding.rule.to_string()
        } else {
            format!("{} {}", finding.rule, finding.message)
        };
        Self {
            topic: Some(topic),
            ..Self::warning(finding.object.clone(), reason, message)
        }
    }

    pub fn unknown(object: Arc<Identity>, subjects: &[&str]) -> Self {
        let message = format!(
            "Keelhold could not read {}, so it denies nothing that depends on that. \
             See its log and its permissions.",
            subjects.join(", ")
        );
        Self::warning(object, "Unknown", message)
    }

    /// Tells this notice's Event on `object` from all others, across replicas and restarts.
    pub fn event_id(&self, object: &Identity) -> u64 {
        self.id(object, &object.uid)
    }

    fn id(&self, object: &Identity, uid: &str) -> u64 {
        let topic = self.topic.as_ref().unwrap_or(&self.message);
        stable_hash(&[
            &object.kind,
            &object.namespace,
            &object.name,
            uid,
            self.reason,
            topic,
        ])
    }
}

#[derive(Default)]
struct Waiting {
    notices: HashMap<u64, Notice>,
    /// The hashes of recent messages, and when each may be written again.
    recent: BTreeSet<u64>,
    recent_until: BTreeSet<(Instant, u64)>,
}

#[derive(Default)]
pub struct Notices {
    /// False without a cluster to write Events to.
    pub is_enabled: bool,
    waiting: Mutex<Waiting>,
    /// The ids that the writer of Events has not been told of.
    pub arrivals: Inbox<Vec<u64>>,
}

impl Notices {
    /// Queues an Event, and says whether there was room for it.
    pub fn push(&self, notice: Notice) -> bool {
        if !self.is_enabled {
            return true;
        }
        // A refused CREATE has a new UID at every attempt, so repeats are told without it.
        let uid = if notice.reason == "Denied" {
            ""
        } else {
            &notice.object.uid
        };
        let id = notice.id(&notice.object, uid);
        let words = id ^ stable_hash(&[&notice.message]);
        let (capacity, quiet_for) = if notice.counts_repeats {
            (CAPACITY, REPEATED_AFTER)
        } else {
            (AUDIT_CAPACITY, EVENT_RENEWED_AFTER)
        };

        let now = Instant::now();
        let mut waiting = self.waiting.lock();
        while let Some(&(until, expired)) = waiting.recent_until.first()
            && until <= now
        {
            waiting.recent_until.pop_first();
            waiting.recent.remove(&expired);
        }
        if waiting.recent.contains(&words) {
            return true;
        }
        if waiting.notices.len() >= capacity {
            return false;
        }
        waiting.recent.insert(words);
        waiting.recent_until.insert((now + quiet_for, words));
        if waiting.notices.insert(id, notice).is_none() {
            self.arrivals.update(|ids| ids.push(id));
        }
        true
    }

    pub fn take(&self, id: u64) -> Option<Notice> {
        self.waiting.lock().notices.remove(&id)
    }

    /// Returns a notice that could not be written, unless a later one has taken its place.
    pub fn put_back(&self, id: u64, notice: Notice) {
        self.waiting.lock().notices.entry(id).or_insert(notice);
    }
}
