//! Elects the one replica that runs the reconcilers.

use super::api::{LEASES, Scope};
use super::{Cluster, message_of, records, status_of};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use std::time::{Duration, Instant};
use tokio_util::sync::CancellationToken;

const LEASE_DURATION: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops acting well before another may take over.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY_PERIOD: Duration = Duration::from_secs(2);

/// When the last successful renewal began.
#[derive(Default)]
pub(super) struct Leadership(Mutex<Option<Instant>>);

impl Leadership {
    pub fn is_held(&self) -> bool {
        self.0.lock().is_some_and(|renewed| renewed.elapsed() < RENEW_DEADLINE)
    }
}

struct Candidate<'a> {
    cluster: &'a Cluster,
    leases: Scope,
    identity: String,
    /// The Lease as last seen, and when it changed. Clocks differ, so its own times are not trusted.
    seen: (Value, Instant),
}

pub(super) async fn run(cluster: &Cluster, draining: &CancellationToken) {
    // With hostNetwork, or in a restarted container, the host name alone is not unique.
    let host = std::env::var("POD_NAME").or_else(|_| std::env::var("HOSTNAME")).unwrap_or_else(|_| "keelhold".into());
    let identity = format!("{host}_{:x}", Timestamp::now().as_microsecond());
    let leases = cluster.api().scope(LEASES, &cluster.installation.namespace);
    let mut candidate = Candidate { cluster, leases, identity, seen: (Value::Null, Instant::now()) };
    let campaign = async {
        loop {
            let was_held = cluster.state.metrics.leader.get() == 1;
            let outcome = tokio::time::timeout(RENEW_DEADLINE / 2, candidate.acquire_or_renew()).await;
            let refusal = outcome.ok().and_then(Result::err).filter(|error| status_of(error) == Some(403));
            cluster.problems.set(
                "lease",
                refusal.map(|error| format!("Keelhold cannot hold its Lease, so no reconciler runs: {}", message_of(&error))),
            );
            let is_held = cluster.leadership.is_held();
            cluster.state.metrics.leader.set(is_held.into());
            if is_held != was_held {
                tracing::info!(is_leader = is_held, "leadership changed");
            }
            tokio::time::sleep(RETRY_PERIOD).await;
        }
    };
    draining.run_until_cancelled(campaign).await;
    if cluster.leadership.0.lock().take().is_some() {
        cluster.state.metrics.leader.set(0);
        let release = json!([
            {"op": "test", "path": "/spec/holderIdentity", "value": candidate.identity},
            {"op": "replace", "path": "/spec/holderIdentity", "value": ""},
        ]);
        tokio::time::timeout(RETRY_PERIOD, candidate.leases.patch(&cluster.installation.name, &release)).await.ok();
    }
}

impl Candidate<'_> {
    async fn acquire_or_renew(&mut self) -> kube::Result<()> {
        let (started, name) = (Instant::now(), &self.cluster.installation.name);
        let lease = self.leases.get(name).await?.map(|raw| raw.value()).unwrap_or_default();
        if lease != self.seen.0 {
            self.seen = (lease.clone(), Instant::now());
        }
        let holder = lease["spec"]["holderIdentity"].as_str().unwrap_or_default();
        let is_own = holder == self.identity;
        if !is_own && !holder.is_empty() && self.seen.1.elapsed() < LEASE_DURATION {
            *self.cluster.leadership.0.lock() = None;
            return Ok(());
        }
        let now = json!(format!("{:.6}", Timestamp::now()));
        let mut claim = records::own_object(LEASES, name, "leader");
        claim["metadata"]["resourceVersion"] = lease["metadata"]["resourceVersion"].clone();
        claim["spec"] = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": LEASE_DURATION.as_secs(),
            "acquireTime": if is_own { &lease["spec"]["acquireTime"] } else { &now },
            "renewTime": now,
        });
        self.leases.swap(&claim).await?;
        *self.cluster.leadership.0.lock() = Some(started);
        Ok(())
    }
}
