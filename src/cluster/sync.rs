//! What every replica does in the background: it keeps its cache, policies, certificate and secret
//! paths current, writes its Events, and frees the Leases of pods that have ended.
//!
//! A replica is ready once each of these has loaded or has been found unreadable. What is
//! unreadable is a standing problem, and decisions treat it as unknown.

mod certificates;
mod events;
mod history;
mod inventory;
mod leases;
mod paths;
mod policies;
mod registration;
mod resources;
mod room;
mod sharing;
mod summary;
mod watched;

pub use certificates::CertificateSetup;
pub(super) use history::{RECORDS_KEY, StoredHistory};
pub(super) use inventory::follow_source;
pub(super) use registration::Registered;
pub(super) use room::Room;

use super::{Cluster, Installation};
use crate::model::Source;
use crate::runtime::State;
use crate::webhook::{RegisteredPaths, ServingCertificate};
use std::sync::Arc;
use tokio::task::JoinSet;

/// What `/readyz` names while it is loading, beside each source.
pub(super) const CERTIFICATE: &str = "certificate";
const POLICIES: &str = "policies";
const RECORDS: &str = "records";

pub(super) fn hold_readiness(state: &State, installation: &Installation) {
    for source in Source::ALL {
        state.health.wait_for(source.plural());
    }
    if state.options.drains {
        for source in Source::CACHED_WITH_DRAINS {
            state.health.wait_for(source.plural());
        }
    }
    state.health.wait_for(RECORDS);
    if installation.policy_config_map.is_some() {
        state.health.wait_for(POLICIES);
    }
    if installation.certificate.secret.is_some() {
        state.health.wait_for(CERTIFICATE);
    }
}

pub(super) fn start(
    cluster: &Arc<Cluster>,
    serving: Arc<ServingCertificate>,
    paths: Arc<RegisteredPaths>,
    tasks: &mut JoinSet<()>,
) {
    for source in Source::ALL {
        tasks.spawn(follow(cluster.clone(), source));
    }
    if cluster.state.options.drains {
        for source in Source::CACHED_WITH_DRAINS {
            tasks.spawn(follow(cluster.clone(), source));
        }
    }
    tasks.spawn(registration::run(cluster.clone()));
    tasks.spawn(paths::run(cluster.clone(), paths));
    tasks.spawn(certificates::run(cluster.clone(), serving));
    tasks.spawn(policies::run(cluster.clone()));
    tasks.spawn(resources::run(cluster.clone()));
    tasks.spawn(history::run(cluster.clone()));
    tasks.spawn(events::run(cluster.clone()));
    tasks.spawn(leases::run(cluster.clone()));
}

async fn follow(cluster: Arc<Cluster>, source: Source) {
    // Pods and their ReplicaSets come last, since they get only the room that the other types leave.
    if Source::CACHED_WITH_DRAINS.contains(&source) {
        for earlier in Source::ALL {
            cluster.state.health.loaded(earlier.plural()).await;
        }
    }
    let everywhere = cluster.api().source(source, "");
    let objects = match source {
        Source::Pods => everywhere.with_fields("status.phase!=Succeeded,status.phase!=Failed"),
        Source::Drains => cluster.drain_records(),
        _ => everywhere,
    };
    follow_source(objects, source, &cluster.state, &cluster.room).await;
}
