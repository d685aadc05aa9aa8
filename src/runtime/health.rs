//! Whether this replica is ready, whether it leads, and whether its reconcilers are moving.

use parking_lot::Mutex;
use std::collections::{BTreeMap, BTreeSet};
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
    /// By reconciler: when the work on each of its current keys began.
    working: Mutex<BTreeMap<&'static str, Vec<Instant>>>,
}

pub struct ReconcilerHealth {
    pub name: &'static str,
    /// How long its oldest unfinished work has taken.
    pub busy_for: Duration,
}

impl ReconcilerHealth {
    pub fn is_stalled(&self) -> bool {
        self.busy_for >= STALLED_AFTER
    }

    pub fn is_hung(&self) -> bool {
        self.busy_for >= HUNG_AFTER
    }
}

/// Counts a reconciler as busy until it is dropped.
pub struct Working<'a> {
    health: &'a Health,
    reconciler: &'static str,
    since: Instant,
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

    pub(super) fn start_work(&self, reconciler: &'static str) -> Working<'_> {
        let since = Instant::now();
        self.working
            .lock()
            .entry(reconciler)
            .or_default()
            .push(since);
        Working {
            health: self,
            reconciler,
            since,
        }
    }

    /// The reconcilers that have run on this replica.
    pub fn reconcilers(&self) -> Vec<ReconcilerHealth> {
        let working = self.working.lock();
        let reconcilers = working.iter().map(|(name, started)| ReconcilerHealth {
            name,
            busy_for: started
                .iter()
                .map(Instant::elapsed)
                .max()
                .unwrap_or_default(),
        });
        reconcilers.collect()
    }
}

impl Drop for Working<'_> {
    fn drop(&mut self) {
        let mut working = self.health.working.lock();
        let started = working.entry(self.reconciler).or_default();
        if let Some(position) = started.iter().position(|since| *since == self.since) {
            started.swap_remove(position);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn leadership_ends_by_itself_when_no_renewal_comes() {
        let health = Health::default();
        health.set_leads_until(Some(Instant::now() + Duration::from_secs(10)));
        assert!(health.is_leader());
        health.stopped_leading().await;
        assert!(!health.is_leader());
    }

    #[tokio::test(start_paused = true)]
    async fn work_that_does_not_end_is_stalled_and_then_hung() {
        let health = Health::default();
        let verdicts = || {
            let reconciler = &health.reconcilers()[0];
            (reconciler.is_stalled(), reconciler.is_hung())
        };
        let working = health.start_work("budgets");
        assert_eq!(verdicts(), (false, false));
        tokio::time::advance(STALLED_AFTER).await;
        assert_eq!(verdicts(), (true, false));
        tokio::time::advance(HUNG_AFTER).await;
        assert_eq!(verdicts(), (true, true));
        drop(working);
        assert_eq!(verdicts(), (false, false));
    }
}
