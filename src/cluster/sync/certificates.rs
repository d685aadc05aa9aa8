//! Serves the certificate in a Secret, renews it, and keeps both webhook configurations trusting it.
//!
//! Each step is a compare-and-swap that any replica may make, and is worked out from what is
//! stored, so a crash anywhere loses nothing. A new authority is first added to `caBundle`, then
//! served, and only then is the old one dropped.

use super::CERTIFICATE;
use super::registration::{Configuration, Registered};
use super::watched::{Seen, Watched};
use crate::cluster::client::ApiResult;
use crate::cluster::{ApiError, Cluster, record_metadata};
use crate::model::{Duration as Lifetime, keys};
use crate::pki::{self, Credentials};
use crate::runtime::{Next, Queue, Reconciler, run_reconciler};
use crate::webhook::ServingCertificate;
use anyhow::{Error, Result, anyhow, bail};
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Mutex;

/// The time that API servers get to notice a new `caBundle`.
const PROPAGATION: Duration = Duration::from_secs(2);
/// How long to wait for `caBundle` before serving a certificate anyway.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long an old authority stays trusted, for replicas that are slow to switch.
const OVERLAP: Duration = Duration::from_secs(60);
/// While a new certificate waits to be served.
const RECHECK_SOON: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
enum Issuer {
    /// Keelhold makes and renews the Secret, and writes caBundle.
    Keelhold,
    /// The user keeps the Secret; Keelhold writes its ca.crt to caBundle.
    User,
    /// Something else, such as cert-manager, keeps both the Secret and caBundle.
    External,
}

#[derive(Clone, Debug, clap::Args)]
pub struct CertificateSetup {
    /// Serve the certificate in this Secret, instead of --cert-dir.
    #[arg(long = "tls-secret", value_name = "NAME")]
    pub secret: Option<String>,
    /// Who keeps that Secret.
    #[arg(long, default_value = "keelhold")]
    tls_issuer: Issuer,
    /// The life of a certificate that Keelhold makes. It is renewed at two thirds.
    #[arg(long, default_value = "90d", value_name = "DURATION", value_parser = lifetime)]
    cert_lifetime: Lifetime,
    /// The life of Keelhold's certificate authority.
    #[arg(long, default_value = "1825d", value_name = "DURATION", value_parser = lifetime)]
    ca_lifetime: Lifetime,
}

fn lifetime(text: &str) -> Result<Lifetime> {
    let lifetime = text.parse()?;
    anyhow::ensure!(
        lifetime >= Lifetime::seconds(15),
        "a rotation needs at least 15s"
    );
    Ok(lifetime)
}

pub async fn run(cluster: Arc<Cluster>, serving: Arc<ServingCertificate>) {
    let setup = &cluster.installation.certificate;
    let Some(name) = &setup.secret else {
        return;
    };
    let rotation = Rotation {
        stored: Credentials::default(),
        served: None,
        authority_changed: Instant::now(),
        trusted_since: None,
    };
    let certificates = Certificates {
        cluster: &cluster,
        setup,
        serving: &serving,
        secret: Watched::new(cluster.own::<Secret>(), name),
        rotation: Mutex::new(rotation),
    };
    run_reconciler(certificates, &cluster.state).await;
}

struct Certificates<'a> {
    cluster: &'a Cluster,
    setup: &'a CertificateSetup,
    serving: &'a ServingCertificate,
    secret: Watched<Secret>,
    rotation: Mutex<Rotation>,
}

/// How far this replica is in switching to what the Secret holds.
struct Rotation {
    stored: Credentials,
    served: Option<Credentials>,
    authority_changed: Instant,
    /// Since when both configurations have trusted the stored authority.
    trusted_since: Option<Instant>,
}

impl Rotation {
    fn has_been_trusted_for(&self, duration: Duration) -> bool {
        self.trusted_since
            .is_some_and(|since| since.elapsed() >= duration)
    }

    fn may_switch_authority(&self) -> bool {
        self.has_been_trusted_for(PROPAGATION) || self.authority_changed.elapsed() >= PATIENCE
    }
}

impl Reconciler for Certificates<'_> {
    type Key = ();
    type Error = Error;
    const NAME: &'static str = "certificate";
    const LONGEST_BACKOFF: Duration = Duration::from_secs(4);

    async fn watch(&self, queue: &Queue<()>) {
        let [validating, mutating] = &self.cluster.configurations;
        tokio::join!(
            self.secret.follow(),
            self.secret.on_change(|| queue.add(())),
            validating.watched.on_change(|| queue.add(())),
            mutating.watched.on_change(|| queue.add(())),
        );
    }

    async fn reconcile(&self, (): &()) -> Result<Next> {
        let is_loading = |registered: &Registered| registered.watched.get().is_pending();
        if self.secret.get().is_pending() || self.cluster.configurations.iter().any(is_loading) {
            return Ok(Next::on_change());
        }
        let rotation = &mut *self.rotation.lock().await;
        let stepped = self.step(rotation).await;
        let problem = stepped.as_ref().err().map(Error::to_string);
        self.cluster.state.problems.set(CERTIFICATE, problem);
        stepped?;
        // Expiry is compared with the clock every few seconds, never slept for.
        let is_settled =
            rotation.served.as_ref() == Some(&rotation.stored) && rotation.may_switch_authority();
        Ok(Next::after(if is_settled {
            PROPAGATION
        } else {
            RECHECK_SOON
        }))
    }
}

impl Certificates<'_> {
    async fn step(&self, rotation: &mut Rotation) -> Result<()> {
        let seen = self.secret.get();
        if let Seen::Unreadable(error) = seen {
            return Err(unreadable(&error));
        }
        let stored = seen.present().map(credentials).unwrap_or_default();
        if stored.authority != rotation.stored.authority {
            rotation.authority_changed = Instant::now();
            rotation.trusted_since = None;
        }
        rotation.stored = stored;

        let issues = self.setup.tls_issuer == Issuer::Keelhold;
        let mut outcome = if issues {
            self.renew(seen.present(), &rotation.stored).await
        } else {
            Ok(())
        };
        if let Err(error) = rotation.stored.certified_key() {
            if issues {
                // The Secret that replaces it is on its way back through the watch.
                return outcome;
            }
            bail!("The Secret {} cannot be served: {error}", self.secret.name);
        }

        let mut is_trusted = true;
        for Registered { watched, .. } in &self.cluster.configurations {
            let seen = watched.get();
            let Some(configuration) = seen.present() else {
                is_trusted = false;
                continue;
            };
            if self.setup.tls_issuer != Issuer::External {
                outcome = outcome.and(self.publish(watched, configuration, rotation).await);
            }
            is_trusted &= bundles(configuration)
                .all(|bundle| pki::trusts(&bundle, &rotation.stored.authority));
        }
        rotation.trusted_since =
            is_trusted.then(|| rotation.trusted_since.unwrap_or_else(Instant::now));
        self.serve(rotation)?;
        outcome
    }

    async fn renew(&self, secret: Option<&Secret>, stored: &Credentials) -> Result<()> {
        let name = &self.secret.name;
        let is_ours = |secret: &Secret| {
            secret
                .metadata
                .labels
                .as_ref()
                .is_some_and(|labels| labels.contains_key(keys::RECORD))
        };
        if !secret.is_none_or(is_ours) {
            bail!(
                "The Secret {name} was not made by Keelhold, which will not renew or overwrite it"
            );
        }
        let installation = &self.cluster.installation;
        let profile = pki::Profile {
            names: vec![format!(
                "{}.{}.svc",
                installation.name, installation.namespace
            )],
            lifetime: self.setup.cert_lifetime,
            authority_lifetime: self.setup.ca_lifetime,
        };
        let Some(renewed) = stored.renewed(&profile, Timestamp::now())? else {
            return Ok(());
        };
        let resource_version = secret.and_then(|secret| secret.metadata.resource_version.clone());
        let data = renewed
            .files()
            .map(|(name, pem)| (name.to_string(), ByteString(pem.clone().into())));
        let next = Secret {
            metadata: record_metadata(name, "certificate", resource_version),
            type_: Some("kubernetes.io/tls".into()),
            data: Some(data.collect()),
            ..Secret::default()
        };
        written(self.secret.collection.swap(&next).await, "its certificate")
    }

    async fn publish(
        &self,
        watched: &Watched<Configuration>,
        configuration: &Configuration,
        rotation: &Rotation,
    ) -> Result<()> {
        let authority = &rotation.stored.authority;
        let is_settled = rotation.has_been_trusted_for(OVERLAP);
        let mut new_bundles = Vec::new();
        for (index, bundle) in bundles(configuration).enumerate() {
            if let Some(next) = pki::next_bundle(&bundle, authority, is_settled) {
                new_bundles.push((index, ByteString(next.into())));
            }
        }
        if new_bundles.is_empty() || pki::expiry(authority).is_none() {
            return Ok(());
        }
        // A replica whose watch is behind must not bring back an authority that has been replaced.
        let current = self.secret.collection.get(&self.secret.name).await;
        let current = current.map_err(|error| unreadable(&error))?;
        if current.is_none_or(|secret| credentials(&secret).authority != *authority) {
            return Ok(());
        }
        let patch = configuration.client_config_patch("caBundle", &new_bundles);
        let patched = watched.collection.json_patch(&watched.name, &patch).await;
        written(patched, "caBundle")
    }

    fn serve(&self, rotation: &mut Rotation) -> Result<()> {
        let state = &self.cluster.state;
        let keeps_authority = rotation
            .served
            .as_ref()
            .is_none_or(|served| served.authority == rotation.stored.authority);
        let is_served = rotation.served.as_ref() == Some(&rotation.stored);
        if !is_served && (keeps_authority || rotation.may_switch_authority()) {
            self.serving.install(&rotation.stored, &state.metrics)?;
            rotation.served = Some(rotation.stored.clone());
        }
        if rotation.may_switch_authority() {
            state.health.has_loaded(CERTIFICATE);
        }
        Ok(())
    }
}

fn text(bytes: Option<&ByteString>) -> String {
    bytes
        .map(|bytes| String::from_utf8_lossy(&bytes.0).into())
        .unwrap_or_default()
}

fn credentials(secret: &Secret) -> Credentials {
    Credentials::from_files(|name| text(secret.data.as_ref().and_then(|data| data.get(name))))
}

fn bundles(configuration: &Configuration) -> impl Iterator<Item = String> {
    configuration
        .webhooks
        .iter()
        .map(|webhook| text(webhook.client_config.ca_bundle.as_ref()))
}

fn unreadable(error: &ApiError) -> Error {
    anyhow!("Keelhold cannot read its certificate: {error}")
}

/// Losing a race means that another replica did the same work.
fn written<T>(result: ApiResult<T>, what: &str) -> Result<()> {
    match result {
        Err(error) if !error.is_conflict() => bail!("Keelhold cannot write {what}: {error}"),
        _ => Ok(()),
    }
}
