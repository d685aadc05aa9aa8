//! Everything that talks to the API server.
//!
//! | module | runs on | job |
//! |---|---|---|
//! | `client` | | calls, lists and watches, each with a time limit and bounded memory |
//! | `lookups`, `effects` | every replica | the reads and writes of a decision |
//! | `sync` | every replica | keeps the cache, the policies and the certificate current; writes Events |
//! | `probes` | every replica | polls the endpoints that policies name |
//! | `reconcile` | the leader | writes budgets, reports and records |
//! | `asking` | commands | dry runs of pods and of an apply |
//! | `feeds` | `watch` | every watch of an upgrade that is followed |
//! | `everything`, `snapshot`, `restart`, `lifecycle`, `replace_pods` | commands | read a cluster once; restart workloads; the chart's hooks |
//!
//! Each watch and each reconciler is a task of its own, so none can hold up another.

mod asking;
pub mod client;
mod configs;
mod described;
mod effects;
mod everything;
mod feeds;
mod lifecycle;
mod lookups;
mod own_events;
pub(crate) mod probes;
mod reconcile;
mod replace_pods;
mod restart;
mod snapshot;
mod sync;

pub use asking::{Asker, NEEDS_THE_APPLY, Pending, Question};
pub use client::{Api, ApiError, Arrival, connect};
pub use configs::list_configs;
pub use described::list_described;
pub use everything::Reading;
pub use feeds::{Feeds, list_unwatched};
pub use lifecycle::{clean_up, self_test};
pub use own_events::own_events;
pub use replace_pods::{NewImage, replace_pods};
pub use snapshot::{Selection, Snapshot};
pub use sync::CertificateSetup;

use crate::engine::{Context, Identity};
use crate::model::{Source, keys};
use crate::runtime::{Decided, LookupPlan, Lookups, State};
use crate::store::{Answer, Fact, Lookup};
use crate::webhook::{RegisteredPaths, ServingCertificate, Shutdown};
use client::Collection;
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use lookups::Reader;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::task::{JoinError, JoinSet};

/// How long a reconciler's decision may wait for its lookups.
const LOOKUP_TIME: Duration = Duration::from_secs(20);

/// The names under which this installation keeps things in its own namespace.
#[derive(Clone, Debug)]
pub struct Installation {
    pub namespace: String,
    /// The name of the Lease and of both webhook configurations, and the prefix of the records.
    pub name: String,
    pub policy_config_map: Option<String>,
    pub certificate: CertificateSetup,
    pub writes_reports: bool,
    /// In bytes. It bounds how many objects are cached.
    pub memory_limit: Option<u64>,
}

pub struct Cluster {
    state: Arc<State>,
    reader: Reader,
    installation: Installation,
    room: sync::Room,
    configurations: [sync::Registered; 2],
    readings: probes::Readings,
    stored_history: sync::StoredHistory,
    /// The object that gets the Events about Keelhold's own problems: the policy ConfigMap, or
    /// until that is found the Deployment.
    problems_shown_on: Mutex<Arc<Identity>>,
}

impl Cluster {
    pub fn new(api: Api, state: Arc<State>, installation: Installation) -> Self {
        sync::hold_readiness(&state, &installation);
        let Installation {
            namespace, name, ..
        } = &installation;
        let deployment = Identity::new("apps/v1", "Deployment", namespace, name, "");
        Self {
            state,
            configurations: sync::Registered::both(&api, name),
            reader: Reader::new(api),
            room: sync::Room::within(installation.memory_limit),
            installation,
            readings: probes::Readings::default(),
            stored_history: sync::StoredHistory::default(),
            problems_shown_on: Mutex::new(deployment),
        }
    }

    /// Runs every background task until the shutdown, or until one of them panics. The Lease is
    /// given up as soon as draining begins.
    pub async fn run(
        self: Arc<Self>,
        serving: Arc<ServingCertificate>,
        paths: Arc<RegisteredPaths>,
        shutdown: Shutdown,
    ) -> Result<(), JoinError> {
        let mut tasks = JoinSet::new();
        sync::start(&self, serving, paths, &mut tasks);
        tasks.spawn(probes::run(self.clone()));
        let until_stopped = async {
            let ended = shutdown
                .stopping
                .run_until_cancelled(join_all(&mut tasks))
                .await;
            ended.unwrap_or(Ok(()))
        };
        tokio::try_join!(until_stopped, reconcile::run(&self, &shutdown.draining))?;
        Ok(())
    }

    fn api(&self) -> &Api {
        &self.reader.api
    }

    /// The objects of a type in Keelhold's own namespace.
    fn own<K: k8s_openapi::Resource>(&self) -> Collection {
        self.api().objects::<K>(&self.installation.namespace)
    }

    fn drain_records(&self) -> Collection {
        self.api()
            .source(Source::Drains, &self.installation.namespace)
    }

    /// A reconciler's decision.
    async fn decide<T>(&self, decide: impl Fn(Context) -> T) -> Decided<T> {
        let plan = LookupPlan {
            lookups: self,
            deadline: tokio::time::Instant::now() + LOOKUP_TIME,
            reviews_access: false,
        };
        self.state.decide(plan, decide).await
    }
}

impl Lookups for Cluster {
    fn look_up<'a>(&'a self, lookup: &'a Lookup) -> BoxFuture<'a, Fact<Answer>> {
        match lookup {
            Lookup::Probe { name, object } => {
                std::future::ready(self.readings.get(name, object.as_ref())).boxed()
            }
            Lookup::GateState(lease) | Lookup::Turns(lease) => self
                .reader
                .own_lease(&self.installation.namespace, lease)
                .boxed(),
            Lookup::Drains => lookups::list_drains(self.drain_records()).boxed(),
            _ => self.reader.look_up(lookup),
        }
    }
}

/// Waits for every task, and stops at the first that panicked.
async fn join_all(tasks: &mut JoinSet<()>) -> Result<(), JoinError> {
    while let Some(ended) = tasks.join_next().await {
        ended?;
    }
    Ok(())
}

/// The metadata of something that Keelhold stores in its own namespace, labelled so that an
/// uninstall finds it. With a `resource_version`, a write is a compare-and-swap.
fn record_metadata(name: &str, purpose: &str, resource_version: Option<String>) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        labels: Some(keys::record_labels(purpose).into()),
        resource_version,
        ..ObjectMeta::default()
    }
}
