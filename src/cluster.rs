//! Everything that talks to the API server: watches, lookups, reconcilers and certificates.

mod api;
mod budgets;
mod cache;
mod certificates;
mod events;
mod handover;
mod http;
mod leader;
mod lifecycle;
mod lookups;
mod policies;
mod probes;
mod problems;
mod records;
mod reports;
mod resources;
mod snapshot;
mod sweep;
mod watch;

pub use api::{Api, connect, message_of, status_of};
pub use certificates::{CertificateSetup, Issuer};
pub use lifecycle::{clean_up, self_test};
pub use lookups::Reader;
pub use snapshot::{Selection, Snapshot};
pub use watch::{Change, watch};

use crate::engine::{Effect, Identity};
use crate::model::{Answer, Fact, Lookup, Name};
use crate::webhook::{Asking, Backend, CommitError, Notice, ServingCertificate, State};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

/// The names under which this installation keeps things in its own namespace.
#[derive(Clone, Debug)]
pub struct Installation {
    pub namespace: String,
    /// The name of the Lease and of both webhook configurations, and the prefix of the records.
    pub name: String,
    pub policy_config_map: Option<String>,
    pub certificate: Option<CertificateSetup>,
    pub writes_reports: bool,
}

pub struct Cluster {
    state: Arc<State>,
    reader: Reader,
    installation: Installation,
    leadership: leader::Leadership,
    events: events::Queue,
    readings: probes::Readings,
    problems: problems::Problems,
    /// What the leader's next sweep has to look at.
    dirty: Mutex<Dirty>,
    reports: reports::Stored,
}

#[derive(Default)]
struct Dirty {
    everything: bool,
    namespaces: BTreeSet<Name>,
}

impl Cluster {
    pub fn new(client: kube::Client, state: Arc<State>, installation: Installation) -> Self {
        for what in crate::model::Source::ALL.map(|source| source.plural()).into_iter().chain([records::PENDING]) {
            state.set_pending(what, true);
        }
        state.set_pending(policies::PENDING, installation.policy_config_map.is_some());
        state.set_pending(certificates::PENDING, installation.certificate.is_some());
        Self {
            state,
            reader: Reader::new(Api::new(client)),
            installation,
            leadership: leader::Leadership::default(),
            events: events::Queue::default(),
            readings: probes::Readings::default(),
            problems: problems::Problems::default(),
            dirty: Mutex::default(),
            reports: reports::Stored::default(),
        }
    }

    /// Runs every background task until `stopping`. The Lease is given up as soon as `draining` begins.
    ///
    /// They share one thread, so a long sweep never makes a watch wait for the cache while admission waits behind it.
    pub async fn run(&self, serving: &ServingCertificate, draining: &CancellationToken, stopping: &CancellationToken) {
        let tasks = futures::future::join_all([
            cache::run(self).boxed_local(),
            records::run(self).boxed_local(),
            policies::run(self).boxed_local(),
            certificates::run(self, serving).boxed_local(),
            resources::run(self).boxed_local(),
            probes::run(self).boxed_local(),
            events::run(self).boxed_local(),
            problems::run(self).boxed_local(),
            reports::run(self).boxed_local(),
            sweep::run(self).boxed_local(),
            handover::run(self).boxed_local(),
        ]);
        tokio::join!(stopping.run_until_cancelled(tasks), leader::run(self, draining));
    }

    fn api(&self) -> &Api {
        &self.reader.api
    }

    /// Whether this replica leads and has loaded enough to act.
    fn may_reconcile(&self) -> bool {
        self.leadership.is_held() && self.state.pending().iter().all(|what| *what == certificates::PENDING)
    }

    fn asking(&self) -> Asking<'_> {
        Asking { backend: self, deadline: tokio::time::Instant::now() + Duration::from_secs(20), reviews_access: false }
    }

    /// An empty namespace stands for a change that can affect any.
    fn mark_dirty(&self, namespace: &str) {
        let mut dirty = self.dirty.lock();
        dirty.everything |= namespace.is_empty();
        dirty.namespaces.insert(namespace.into());
    }

    fn own_object(&self, api_version: &str, kind: &str, name: &str, uid: &str) -> Arc<Identity> {
        let namespace = self.installation.namespace.as_str().into();
        Arc::new(Identity {
            api_version: api_version.into(),
            kind: kind.into(),
            namespace,
            name: name.into(),
            uid: uid.into(),
            operator: None,
        })
    }
}

impl Backend for Cluster {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        match lookup {
            Lookup::Probe { name, object } => std::future::ready(self.readings.get(name, object.as_ref())).boxed(),
            Lookup::GateState(lease) => self.reader.gate_state(&self.installation.namespace, lease).boxed(),
            _ => self.reader.look_up(lookup),
        }
    }

    fn commit<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>> {
        let commit = async move {
            let written = match effect {
                Effect::WriteGate(write) => records::write_gate(self, write).await,
                Effect::Release { replica_set, patch } => handover::release(self, replica_set, patch).await,
                Effect::Sight { .. } => Ok(()),
            };
            written.map_err(|error| match status_of(&error) {
                Some(409) => CommitError::Conflict,
                _ => {
                    tracing::warn!(%error, "an admission decision could not be recorded");
                    CommitError::Failed
                }
            })
        };
        commit.boxed()
    }

    fn announce(&self, notice: Notice) -> bool {
        self.events.push(notice)
    }
}
