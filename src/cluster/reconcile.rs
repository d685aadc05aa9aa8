//! What only the leader does. Its reconcilers start when this replica takes the Lease, and are
//! cancelled the moment that it may have lost it. They keep nothing that a new leader would miss.

mod budgets;
mod detached;
mod drains;
mod findings;
mod handover;
mod leader;
mod namespaces;
mod records;
mod reports;

pub(super) use detached::{change_pod, reattach_all};
pub(super) use handover::unmark;
pub(super) use reports::report_types;

use super::sync::CERTIFICATE;
use super::{Cluster, join_all};
use futures::FutureExt;
use std::sync::Arc;
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;

/// Campaigns and reconciles until `draining`, or until a task panics.
pub(super) async fn run(
    cluster: &Arc<Cluster>,
    draining: &CancellationToken,
) -> Result<(), JoinError> {
    tokio::select! {
        ended = tokio::spawn(leader::run(cluster.clone(), draining.clone())) => ended,
        panicked = lead_whenever_elected(cluster) => panicked,
    }
}

async fn lead_whenever_elected(cluster: &Arc<Cluster>) -> Result<(), JoinError> {
    let health = &cluster.state.health;
    health.loaded_except(&[CERTIFICATE]).await;
    loop {
        health.became_leader().await;
        let reconcilers = [
            budgets::run(cluster.clone()).boxed(),
            findings::run(cluster.clone()).boxed(),
            handover::run(cluster.clone()).boxed(),
            detached::run(cluster.clone()).boxed(),
            drains::run(cluster.clone()).boxed(),
            records::run(cluster.clone()).boxed(),
        ];
        let mut tasks = JoinSet::new();
        for reconciler in reconcilers {
            let cluster = cluster.clone();
            // Each task checks the Lease itself, before it is polled for anything else.
            tasks.spawn(async move {
                tokio::select! {
                    biased;
                    () = cluster.state.health.stopped_leading() => {}
                    () = reconciler => {}
                }
            });
        }
        let ended = tokio::select! {
            biased;
            () = health.stopped_leading() => Ok(()),
            Err(panic) = join_all(&mut tasks) => Err(panic),
        };
        tasks.shutdown().await;
        cluster.state.metrics.findings.clear();
        ended?;
    }
}
