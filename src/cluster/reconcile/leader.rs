//! Elects the one replica that runs the reconcilers.

use crate::cluster::client::{ApiResult, Collection};
use crate::cluster::{Cluster, record_metadata};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use serde_json::json;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops acting well before another may take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY_PERIOD: Duration = Duration::from_secs(2);

struct Candidate<'a> {
    cluster: &'a Cluster,
    leases: Collection,
    identity: String,
    /// The Lease as last seen, and when it changed. Clocks differ, so its own times are not trusted.
    seen: Lease,
    seen_since: Instant,
}

/// Campaigns until `draining`, and then gives the Lease up.
pub async fn run(cluster: Arc<Cluster>, draining: CancellationToken) {
    let host = std::env::var("POD_NAME").or_else(|_| std::env::var("HOSTNAME"));
    let host = host.as_deref().unwrap_or("keelhold");
    let mut candidate = Candidate {
        cluster: &cluster,
        leases: cluster.own::<Lease>(),
        identity: format!("{host}_{:x}", Timestamp::now().as_microsecond()),
        seen: Lease::default(),
        seen_since: Instant::now(),
    };
    draining.run_until_cancelled(candidate.campaign()).await;
    candidate.release().await;
}

impl Candidate<'_> {
    async fn campaign(&mut self) {
        let state = &self.cluster.state;
        let mut was_leader = false;
        let mut last_answer = Instant::now();
        loop {
            let problem = match tokio::time::timeout(ATTEMPT_TIMEOUT, self.acquire_or_renew()).await
            {
                Ok(Err(error)) if !error.is_conflict() => {
                    let has_lasted =
                        error.is_forbidden() || last_answer.elapsed() >= RENEW_DEADLINE;
                    has_lasted.then(|| error.to_string())
                }
                Err(timeout) => {
                    (last_answer.elapsed() >= RENEW_DEADLINE).then(|| timeout.to_string())
                }
                Ok(_) => {
                    last_answer = Instant::now();
                    None
                }
            };
            let problem = problem
                .map(|why| format!("Keelhold cannot hold its Lease, so no reconciler runs: {why}"));
            state.problems.set("lease", problem);

            let is_leader = state.health.is_leader();
            if is_leader != was_leader {
                tracing::info!(is_leader, "leadership changed");
                was_leader = is_leader;
            }
            tokio::time::sleep(RETRY_PERIOD).await;
        }
    }

    async fn acquire_or_renew(&mut self) -> ApiResult<()> {
        let started = Instant::now();
        let name = &self.cluster.installation.name;
        let health = &self.cluster.state.health;
        let lease: Lease = self.leases.get(name).await?.unwrap_or_default();
        if lease != self.seen {
            self.seen = lease.clone();
            self.seen_since = Instant::now();
        }
        let spec = lease.spec.unwrap_or_default();
        let holder = spec.holder_identity.unwrap_or_default();
        let is_own = holder == self.identity;
        if !is_own && !holder.is_empty() && self.seen_since.elapsed() < LEASE_DURATION {
            health.set_leads_until(None);
            return Ok(());
        }
        let now = Some(MicroTime(Timestamp::now()));
        let claim = Lease {
            metadata: record_metadata(name, "leader", lease.metadata.resource_version),
            spec: Some(LeaseSpec {
                holder_identity: Some(self.identity.clone()),
                lease_duration_seconds: Some(LEASE_DURATION.as_secs() as i32),
                acquire_time: if is_own {
                    spec.acquire_time
                } else {
                    now.clone()
                },
                renew_time: now,
                ..LeaseSpec::default()
            }),
        };
        self.leases.swap(&claim).await?;
        health.set_leads_until(Some(started + RENEW_DEADLINE));
        Ok(())
    }

    async fn release(&self) {
        let health = &self.cluster.state.health;
        if !health.is_leader() {
            return;
        }
        health.set_leads_until(None);
        let release = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": self.identity},
            {"op": "replace", "path": "/spec/holderIdentity", "value": ""},
        ]);
        // If this fails, the Lease runs out by itself.
        let released = self
            .leases
            .json_patch(&self.cluster.installation.name, &release);
        tokio::time::timeout(RETRY_PERIOD, released).await.ok();
    }
}
