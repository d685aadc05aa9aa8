//! Keelhold's own standing problems. Each is logged, counted, and kept as an Event for as long as it lasts.

use super::Cluster;
use crate::engine::Identity;
use crate::webhook::{Backend, Notice};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Events live for an hour by default.
pub(super) const RENEW_EVENT_AFTER: Duration = Duration::from_secs(20 * 60);

#[derive(Default)]
pub(super) struct Problems {
    /// Each message, and when it was last announced.
    standing: Mutex<BTreeMap<String, (String, Option<Instant>)>>,
    shown_on: Mutex<Option<Arc<Identity>>>,
}

impl Problems {
    pub fn set(&self, key: &str, message: Option<String>) {
        let mut standing = self.standing.lock();
        match message {
            Some(message) if standing.get(key).is_some_and(|(known, _)| *known == message) => {}
            Some(message) => {
                tracing::warn!("{message}");
                standing.insert(key.into(), (message, None));
            }
            None => drop(standing.remove(key)),
        }
    }

    /// Ends the problems under `prefix` whose subject `is_current` no longer knows.
    pub fn retain(&self, prefix: &str, is_current: impl Fn(&str) -> bool) {
        self.standing.lock().retain(|key, _| key.strip_prefix(prefix).is_none_or(&is_current));
    }

    /// The object that gets the Events: the policy ConfigMap, where there is one.
    pub fn show_on(&self, object: Arc<Identity>) {
        *self.shown_on.lock() = Some(object);
    }
}

pub(super) async fn run(cluster: &Cluster) {
    let Problems { standing, shown_on } = &cluster.problems;
    let deployment = cluster.own_object("apps/v1", "Deployment", &cluster.installation.name, "");
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let mut standing = standing.lock();
        cluster.state.metrics.problems.set(standing.len() as i64);
        for (key, (message, announced)) in
            standing.iter_mut().filter(|(_, (_, announced))| announced.is_none_or(|when| when.elapsed() >= RENEW_EVENT_AFTER))
        {
            let object = shown_on.lock().clone().unwrap_or_else(|| deployment.clone());
            let reason = if key == super::policies::PENDING { "InvalidPolicy" } else { "Degraded" };
            *announced = cluster.announce(Notice::warning(object, reason, message.clone())).then(Instant::now);
        }
    }
}
