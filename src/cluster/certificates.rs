//! Serves the certificate in a Secret, renews it, and keeps both webhook configurations trusting it.
//!
//! Each step is a compare-and-swap that any replica may make, and is worked out from what is stored, so a crash
//! anywhere loses nothing. A new authority is first added to `caBundle`, then served, and only then is the old dropped.

use super::api::{MUTATING, Names, SECRETS, Scope, VALIDATING};
use super::{Change, Cluster, message_of, records, status_of, watch};
use crate::model::{Duration as Lifetime, keys};
use crate::pki::{self, Credentials};
use crate::webhook::ServingCertificate;
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use std::cell::RefCell;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub(super) const PENDING: &str = "certificate";
/// The time that API servers get to notice a new `caBundle`.
const PROPAGATION: Duration = Duration::from_secs(2);
/// How long to wait for `caBundle` before serving a certificate anyway.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long an old authority stays trusted, for replicas that are slow to switch.
const OVERLAP: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Issuer {
    /// Keelhold makes and renews the Secret, and writes caBundle.
    Keelhold,
    /// The user keeps the Secret; Keelhold writes its ca.crt to caBundle.
    User,
    /// Something else, such as cert-manager, keeps both the Secret and caBundle.
    External,
}

#[derive(Clone, Debug)]
pub struct CertificateSetup {
    pub secret: String,
    pub issuer: Issuer,
    pub lifetime: Lifetime,
    pub authority_lifetime: Lifetime,
}

/// One watched object: `None` until it has been looked for, and null if it is not there.
type Watched = RefCell<Option<Rc<Value>>>;

async fn follow(scope: Scope, namespace: &str, name: &str, watched: &Watched) {
    watch(scope.named(name), |change| match change {
        Change::Applied(raw) => drop(watched.replace(Some(raw.value().into()))),
        Change::Listed(listed) if listed.holds(namespace, name) => {}
        _ => drop(watched.replace(Some(Rc::default()))),
    })
    .await;
}

fn decoded(value: &Value) -> String {
    String::from_utf8(BASE64_STANDARD.decode(value.as_str().unwrap_or_default()).unwrap_or_default()).unwrap_or_default()
}

fn credentials(secret: &Value) -> Credentials {
    Credentials::from_files(|name| decoded(&secret["data"][name]))
}

fn bundles(configuration: &Value) -> impl Iterator<Item = String> {
    configuration["webhooks"].as_array().into_iter().flatten().map(|webhook| decoded(&webhook["clientConfig"]["caBundle"]))
}

pub(super) async fn run(cluster: &Cluster, serving: &ServingCertificate) {
    let Some(setup) = &cluster.installation.certificate else { return };
    let (api, namespace, name) = (cluster.api(), &cluster.installation.namespace, &cluster.installation.name);
    let [secret, validating, mutating]: [Watched; 3] = Default::default();
    let keep = async {
        let now = Instant::now();
        let mut keeper = Keeper { cluster, setup, stored: Credentials::default(), served: None, changed: now, trusted: None };
        let mut checked = (None, now);
        loop {
            let seen = [&secret, &validating, &mutating].map(|watched| watched.borrow().clone());
            if let [Some(secret), Some(validating), Some(mutating)] = &seen {
                // Expiry is compared with the clock every few seconds, never slept for.
                let is_busy = keeper.served.as_ref() != Some(&keeper.stored) || cluster.state.pending().contains(&PENDING);
                if is_busy || checked.0.as_ref() != Some(&seen) || checked.1.elapsed() > PROPAGATION {
                    let failure = keeper.step(secret, [(VALIDATING, validating), (MUTATING, mutating)], serving).await.err();
                    if failure.is_some() {
                        tokio::time::sleep(Duration::from_secs(1)).await;
                    }
                    cluster.problems.set(PENDING, failure);
                    checked = (Some(seen.clone()), Instant::now());
                }
            }
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
    };
    tokio::join!(
        follow(api.scope(SECRETS, namespace), namespace, &setup.secret, &secret),
        follow(api.scope(VALIDATING, ""), "", name, &validating),
        follow(api.scope(MUTATING, ""), "", name, &mutating),
        keep,
    );
}

struct Keeper<'a> {
    cluster: &'a Cluster,
    setup: &'a CertificateSetup,
    stored: Credentials,
    served: Option<Credentials>,
    /// When the stored authority last changed, and since when both configurations have trusted it.
    changed: Instant,
    trusted: Option<Instant>,
}

/// Losing a race means that another replica did the same work.
fn written<T>(result: kube::Result<T>, what: &str) -> Result<(), String> {
    match result {
        Err(error) if status_of(&error) != Some(409) => Err(format!("Keelhold cannot write {what}: {}", message_of(&error))),
        _ => Ok(()),
    }
}

impl Keeper<'_> {
    fn secrets(&self) -> Scope {
        self.cluster.api().scope(SECRETS, &self.cluster.installation.namespace)
    }

    async fn step(
        &mut self,
        secret: &Value,
        configurations: [(Names<'_>, &Value); 2],
        serving: &ServingCertificate,
    ) -> Result<(), String> {
        let stored = credentials(secret);
        if stored.authority != self.stored.authority {
            (self.changed, self.trusted) = (Instant::now(), None);
        }
        self.stored = stored;
        let renewed = if self.setup.issuer == Issuer::Keelhold { self.renew(secret).await } else { Ok(()) };
        match self.stored.certified_key() {
            Ok(_) => {}
            // The Secret that replaces it is on its way back through the watch.
            Err(_) if self.setup.issuer == Issuer::Keelhold => return renewed,
            Err(error) => return Err(format!("The Secret {} cannot be served: {error}", self.setup.secret)),
        }
        let mut published = Ok(());
        for (names, configuration) in configurations.into_iter().filter(|_| self.setup.issuer != Issuer::External) {
            published = published.and(self.publish(names, configuration).await);
        }
        let is_trusted = configurations.iter().all(|(_, configuration)| {
            !configuration.is_null() && bundles(configuration).all(|bundle| pki::trusts(&bundle, &self.stored.authority))
        });
        self.trusted = is_trusted.then(|| self.trusted.unwrap_or_else(Instant::now));
        self.serve(serving)?;
        renewed.and(published)
    }

    async fn renew(&self, secret: &Value) -> Result<(), String> {
        let (name, installation) = (&self.setup.secret, &self.cluster.installation);
        if !secret.is_null() && secret["metadata"]["labels"][keys::RECORD].is_null() {
            return Err(format!("The Secret {name} was not made by Keelhold, which will not renew or overwrite it"));
        }
        let service = format!("{}.{}.svc", installation.name, installation.namespace);
        let profile = pki::Profile {
            names: vec![service],
            lifetime: self.setup.lifetime,
            authority_lifetime: self.setup.authority_lifetime,
        };
        let Some(renewed) = self.stored.renewed(&profile, Timestamp::now()).map_err(|error| error.to_string())? else {
            return Ok(());
        };
        let mut next = records::own_object(SECRETS, name, "certificate");
        next["metadata"]["resourceVersion"] = secret["metadata"]["resourceVersion"].clone();
        next["type"] = "kubernetes.io/tls".into();
        next["data"] = renewed.files().map(|(name, pem)| (name, BASE64_STANDARD.encode(pem))).collect();
        written(self.secrets().swap(&next).await, "its certificate")
    }

    /// Sets only `caBundle`, by JSON patch, so that Helm keeps its ownership of the entries.
    async fn publish(&self, names: Names<'_>, configuration: &Value) -> Result<(), String> {
        let (authority, is_settled) = (&self.stored.authority, self.trusted.is_some_and(|since| since.elapsed() >= OVERLAP));
        let changes = bundles(configuration).enumerate().filter_map(|(index, bundle)| {
            let next = BASE64_STANDARD.encode(pki::next_bundle(&bundle, authority, is_settled)?);
            Some(json!({"op": "add", "path": format!("/webhooks/{index}/clientConfig/caBundle"), "value": next}))
        });
        let mut patch: Vec<Value> = changes.collect();
        if patch.is_empty() || pki::expiry(authority).is_none() {
            return Ok(());
        }
        // A replica whose watch is behind must not bring back an authority that has been replaced.
        let current = self
            .secrets()
            .get(&self.setup.secret)
            .await
            .map_err(|error| format!("Keelhold cannot read its certificate: {}", message_of(&error)))?;
        if current.is_none_or(|secret| credentials(&secret.value()).authority != *authority) {
            return Ok(());
        }
        patch.push(
            json!({"op": "replace", "path": "/metadata/resourceVersion", "value": configuration["metadata"]["resourceVersion"]}),
        );
        written(self.cluster.api().scope(names, "").patch(&self.cluster.installation.name, &patch.into()).await, "caBundle")
    }

    fn serve(&mut self, serving: &ServingCertificate) -> Result<(), String> {
        let state = &self.cluster.state;
        let is_trusted = self.trusted.is_some_and(|since| since.elapsed() >= PROPAGATION) || self.changed.elapsed() >= PATIENCE;
        let may_switch = self.served.as_ref().is_none_or(|served| is_trusted || served.authority == self.stored.authority);
        if may_switch && self.served.as_ref() != Some(&self.stored) {
            serving.install(&self.stored, &state.metrics).map_err(|error| error.to_string())?;
            self.served = Some(self.stored.clone());
        }
        if is_trusted {
            state.set_pending(PENDING, false);
        }
        Ok(())
    }
}
