//! Gives each webhook entry a secret path, and tells the listener which paths the entries name.
//!
//! The chart sets no path, as it sets no `caBundle`, so GitOps tools see no drift. A path that
//! someone else has set is left alone, which is what a rollback to an older chart needs.

use super::registration::{Configuration, Registered, Webhook};
use crate::cluster::{ApiError, Cluster};
use crate::runtime::{Next, ProblemKey, Queue, Reconciler, run_reconciler};
use crate::webhook::{Grant, RegisteredPaths};
use parking_lot::Mutex;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// When a call fails under `Fail`, the API server shows its URL to the client. So those entries get
/// new secrets whenever a replica starts, as one does after an outage, and then this often.
const RENEW_AFTER: Duration = Duration::from_secs(60 * 60);
/// The one entry that fails closed by default. It only repeats a request that another has had.
const KEEPS_INJECTED_FLAGS: &str = "keeps-injected-flags.mutate.keelhold.dev";
const SECRET_DIGITS: usize = 32;

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(
        "Keelhold cannot write the paths of its webhook entries, and judges no request of an entry that lacks one: {0}"
    )]
    Write(#[from] ApiError),
    #[error("Keelhold cannot make a secret, since the system gives no random numbers")]
    NoRandomness,
}

pub async fn run(cluster: Arc<Cluster>, paths: Arc<RegisteredPaths>) {
    let reconcile = |registered| {
        let reconciler = SecretPaths {
            cluster: &cluster,
            registered,
            paths: &paths,
            renewed: Mutex::default(),
        };
        run_reconciler(reconciler, &cluster.state)
    };
    futures::future::join_all(cluster.configurations.each_ref().map(reconcile)).await;
}

/// Those of one configuration.
struct SecretPaths<'a> {
    cluster: &'a Cluster,
    registered: &'a Registered,
    paths: &'a RegisteredPaths,
    /// When this replica last renewed the exposed secrets.
    renewed: Mutex<Option<Instant>>,
}

impl Reconciler for SecretPaths<'_> {
    /// The configuration's kind, for the log.
    type Key = &'static str;
    type Error = Error;
    const NAME: &'static str = "paths";
    const LONGEST_BACKOFF: Duration = Duration::from_secs(4);

    async fn watch(&self, queue: &Queue<Self::Key>) {
        let (watched, endpoint) = (&self.registered.watched, self.registered.endpoint);
        let changed = || {
            // Here and not in its turn, which may be waiting for a slow write.
            if let Some(configuration) = watched.get().present() {
                self.paths
                    .register(endpoint, named_paths(configuration, endpoint));
            }
            queue.add(self.registered.kind);
        };
        watched.on_change(changed).await;
    }

    async fn reconcile(&self, _: &Self::Key) -> Result<Next, Error> {
        let seen = self.registered.watched.get();
        let Some(configuration) = seen.present() else {
            return Ok(Next::on_change());
        };
        let outcome = match self.write(configuration).await {
            // The watch brings what the other writer did.
            Err(Error::Write(error)) if error.is_conflict() => Ok(()),
            outcome => outcome,
        };
        let problem = match &outcome {
            Err(error) => Some(error.to_string()),
            Ok(()) => self.open_path(configuration),
        };
        let key = ProblemKey::new(Self::NAME, self.registered.endpoint);
        self.cluster.state.problems.set(key, problem);
        outcome.map(|()| Next::after(RENEW_AFTER))
    }
}

impl SecretPaths<'_> {
    async fn write(&self, configuration: &Configuration) -> Result<(), Error> {
        let (watched, endpoint) = (&self.registered.watched, self.registered.endpoint);
        let renewed = *self.renewed.lock();
        let is_renewal_due = renewed.is_none_or(|at| at.elapsed() >= RENEW_AFTER);
        let entries = &configuration.webhooks;
        let mut new_paths = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            if needs_new_path(entry, endpoint, is_renewal_due) {
                new_paths.push((index, format!("{endpoint}/{}", new_secret()?)));
            }
        }
        let collection = watched.collection.clone().owning_temporarily();
        if !new_paths.is_empty() {
            let patch = configuration.client_config_patch("service/path", &new_paths);
            collection.json_patch(&watched.name, &patch).await?;
        } else if entries.iter().any(|entry| has_secret_path(entry, endpoint)) {
            // Or a rollback's server-side apply would conflict, and leave the older pods with paths that they do not serve.
            collection.disown(&configuration.metadata).await?;
        }
        if is_renewal_due {
            *self.renewed.lock() = Some(Instant::now());
        }
        Ok(())
    }

    fn open_path(&self, configuration: &Configuration) -> Option<String> {
        let endpoint = self.registered.endpoint;
        let is_open = named_paths(configuration, endpoint).contains_key(endpoint);
        (is_open && self.paths.is_required()).then(|| {
            format!(
                "A webhook entry has the path {endpoint}, which any pod can call. Remove it, and Keelhold sets a secret one"
            )
        })
    }
}

fn service_path(entry: &Webhook) -> Option<&str> {
    entry.client_config.service.as_ref()?.path.as_deref()
}

fn has_secret_path(entry: &Webhook, endpoint: &str) -> bool {
    let secret =
        service_path(entry).and_then(|path| path.strip_prefix(endpoint)?.strip_prefix('/'));
    secret.is_some_and(|secret| secret.len() == SECRET_DIGITS)
}

fn needs_new_path(entry: &Webhook, endpoint: &str, is_renewal_due: bool) -> bool {
    let lacks_path = entry.client_config.service.is_some() && service_path(entry).is_none();
    lacks_path || (is_renewal_due && entry.fails_closed() && has_secret_path(entry, endpoint))
}

fn named_paths(configuration: &Configuration, endpoint: &str) -> HashMap<String, Grant> {
    let mut paths: HashMap<String, Grant> = HashMap::new();
    for entry in &configuration.webhooks {
        if let Some(path) = service_path(entry).filter(|path| path.starts_with(endpoint)) {
            let grant = paths.entry(path.into()).or_default();
            grant.resources.extend(entry.resources());
            grant.is_read_only = entry.name == KEEPS_INJECTED_FLAGS;
        }
    }
    paths
}

fn new_secret() -> Result<String, Error> {
    let mut bytes = [0; SECRET_DIGITS / 2];
    let random = rustls::crypto::aws_lc_rs::default_provider().secure_random;
    random.fill(&mut bytes).map_err(|_| Error::NoRandomness)?;
    Ok(format!("{:0SECRET_DIGITS$x}", u128::from_be_bytes(bytes)))
}
