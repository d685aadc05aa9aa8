//! Whether this replica is ready, whether it leads, and whether its reconcilers are moving.

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::watch;
use tokio::time::Instant;

/// One key's work normally takes well under a second.
const STALLED_AFTER: Duration = Duration::from_secs(30);
/// Work that waits is cancelled long before this, so only a restart can help.
const HUNG_AFTER: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Health {
    /// What has to load before this replica is ready.
    pending: watch::Sender<BTreeSet<&'static str>>,
    /// Until when this replica may act on its last renewal of the Lease.
    leads_until: watch::Sender<Option<Instant>>,
    /// By reconciler: when the work on each of its current keys began. Work that has ended has dropped its time.
    working: Mutex<BTreeMap<&'static str, Vec<Weak<Instant>>>>,
}

/// How the oldest unfinished work of a reconciler is going.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Moving,
    Stalled,
    Hung,
}

impl Health {
    pub fn wait_for(&self, what: &'static str) {
        self.pending
            .send_if_modified(|pending| pending.insert(what));
    }

    pub fn has_loaded(&self, what: &'static str) {
        self.pending
            .send_if_modified(|pending| pending.remove(what));
    }

    pub fn pending(&self) -> Vec<&'static str> {
        self.pending.borrow().iter().copied().collect()
    }

    pub async fn loaded(&self, what: &str) {
        self.pending
            .subscribe()
            .wait_for(|pending| !pending.contains(what))
            .await
            .ok();
    }

    /// Waits until nothing is pending but these.
    pub async fn loaded_except(&self, ignored: &[&str]) {
        let is_loaded =
            |pending: &BTreeSet<&str>| pending.iter().all(|what| ignored.contains(what));
        // The sender is in `self`, so the channel stays open.
        self.pending.subscribe().wait_for(is_loaded).await.ok();
    }

    pub fn set_leads_until(&self, until: Option<Instant>) {
        self.leads_until.send_replace(until);
    }

    pub fn is_leader(&self) -> bool {
        self.leads_until
            .borrow()
            .is_some_and(|until| Instant::now() < until)
    }

    pub async fn became_leader(&self) {
        let mut renewals = self.leads_until.subscribe();
        while !self.is_leader() {
            renewals.changed().await.ok();
        }
    }

    /// Waits until the Lease is given up or lost, or was not renewed in time.
    pub async fn stopped_leading(&self) {
        let mut renewals = self.leads_until.subscribe();
        loop {
            let until = *renewals.borrow_and_update();
            let Some(until) = until.filter(|until| Instant::now() < *until) else {
                return;
            };
            tokio::time::timeout_at(until, renewals.changed())
                .await
                .ok();
        }
    }

    /// The reconciler counts as busy until the result is dropped.
    pub fn start_work(&self, reconciler: &'static str) -> Arc<Instant> {
        let since = Arc::new(Instant::now());
        let mut working = self.working.lock();
        let started = working.entry(reconciler).or_default();
        started.retain(|since| since.strong_count() > 0);
        started.push(Arc::downgrade(&since));
        since
    }

    /// The reconcilers that have run on this replica.
    pub fn reconcilers(&self) -> BTreeMap<&'static str, Pace> {
        let pace = |started: &[Weak<Instant>]| match started.iter().find_map(Weak::upgrade) {
            Some(oldest) if oldest.elapsed() >= HUNG_AFTER => Pace::Hung,
            Some(oldest) if oldest.elapsed() >= STALLED_AFTER => Pace::Stalled,
            _ => Pace::Moving,
        };
        let working = self.working.lock();
        working
            .iter()
            .map(|(name, started)| (*name, pace(started)))
            .collect()
    }
}
