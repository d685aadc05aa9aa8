//! The handle that every task of a running Keelhold holds.

use super::notices::Notices;
use super::problems::Problems;
use super::writer::Writer;
use super::{Cache, Health, Metrics, Pace};
use crate::engine::Options;
use crate::policy::{LoadErrors, PolicySet};
use crate::store::Origin;
use std::sync::Arc;

pub struct State {
    pub options: Options,
    pub writer: Writer,
    pub metrics: Metrics,
    pub health: Health,
    pub notices: Notices,
    pub problems: Problems,
}

impl State {
    pub fn start(options: Options, cache: Cache) -> std::io::Result<Self> {
        let metrics = Metrics::default();
        metrics.show_policies(&cache.policies.hash);
        metrics.show_zero_counts();
        let mut notices = Notices::default();
        notices.is_enabled = cache.inventory.origin == Origin::Cluster;
        Ok(Self {
            notices,
            writer: Writer::start(cache, options.clone())?,
            options,
            metrics,
            health: Health::default(),
            problems: Problems::default(),
        })
    }

    /// The cache as it is now. It never changes, and holding it delays nobody.
    pub fn cache(&self) -> Arc<Cache> {
        self.writer.snapshot()
    }

    pub async fn put_policies_in_force(&self, policies: PolicySet) {
        let hash = policies.hash.clone();
        self.writer
            .publish(|batch| batch.set_policies(policies))
            .await;
        self.metrics.show_policies(&hash);
        tracing::info!(hash, "policies loaded");
    }

    pub fn report_broken_policies(&self, errors: &LoadErrors) {
        self.metrics.policy_valid.set(0);
        self.metrics.policy_errors.inc();
        let errors = errors.to_string();
        tracing::error!(
            errors,
            "the policies cannot be loaded; the last good ones stay in force"
        );
    }

    /// The metrics as Prometheus reads them. Gauges that time alone can change are set here, so
    /// that they stay true when the task behind them hangs.
    pub fn scrape(&self) -> String {
        self.metrics.leader.set(self.health.is_leader().into());
        self.metrics.problems.set(self.problems.count() as i64);
        for (name, pace) in self.health.reconcilers() {
            let stalled = &self.metrics.reconciler_stalled;
            let gauge = stalled.get_or_create(&[("reconciler", name)]);
            gauge.set((pace != Pace::Moving).into());
        }
        self.metrics.encode()
    }
}
