//! Polls probes in the background on every replica, and on the leader applies what `Follow` documents make of them.

use super::api::SECRETS;
use super::http::{self, Login};
use super::{Cluster, message_of};
use crate::engine::{self, Identity, Mode};
use crate::expr::Variables;
use crate::model::{Answer, CustomObject, Fact, Name, ProbeReading, ResourceType};
use crate::pki;
use crate::policy::{Follow, PolicySet, Probe};
use crate::webhook::{Backend, Notice};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

const MOST_AT_ONCE: usize = 16;
const PROBLEM: &str = "probe:";

/// A probe's name, and the namespace and name of its object.
type Key = (Name, Name, Name);

/// Each reading, and when it goes stale.
#[derive(Default)]
pub(super) struct Readings(Mutex<BTreeMap<Key, (ProbeReading, Instant)>>);

impl Readings {
    pub fn get(&self, probe: &Name, object: Option<&(Name, Name)>) -> Fact<Answer> {
        let (namespace, name) = object.cloned().unwrap_or_default();
        let readings = self.0.lock();
        // A reference to a cluster-scoped owner still carries its dependent's namespace.
        let found = [namespace, Name::default()]
            .into_iter()
            .find_map(|namespace| readings.get(&(probe.clone(), namespace, name.clone())));
        found
            .filter(|(_, stale)| Instant::now() < *stale)
            .map_or(Fact::Unknown, |(reading, _)| Fact::Known(Answer::Probe(reading.clone())))
    }
}

fn problem_key((probe, namespace, name): &Key) -> String {
    format!("{probe}/{namespace}/{name}")
}

fn targets(cluster: &Cluster, policies: &PolicySet) -> BTreeMap<Key, Option<Arc<CustomObject>>> {
    let mut targets = BTreeMap::new();
    for (name, probe) in &policies.probes {
        let objects = match &probe.for_each {
            Some(resource) => cluster.state.cache.read().inventory.custom_objects(resource).cloned().map(Some).collect(),
            None => vec![None],
        };
        for object in objects {
            let (namespace, object_name) =
                object.as_ref().map(|object| (object.meta.namespace.clone(), object.meta.name.clone())).unwrap_or_default();
            targets.insert((name.clone(), namespace, object_name), object);
        }
    }
    targets
}

pub(super) async fn run(cluster: &Cluster) {
    let (mut polls, mut running) = (FuturesUnordered::new(), BTreeSet::new());
    let (mut started, mut hash) = (BTreeMap::<Key, Instant>::new(), String::new());
    let mut ticks = tokio::time::interval(Duration::from_millis(500));
    loop {
        tokio::select! {
            Some(key) = polls.next() => drop(running.remove(&key)),
            _ = ticks.tick() => {}
        }
        let policies = cluster.state.policies.load_full();
        let targets = targets(cluster, &policies);
        let is_edited = std::mem::replace(&mut hash, policies.hash.clone()) != policies.hash;
        started.retain(|key, _| !is_edited && targets.contains_key(key));
        cluster.readings.0.lock().retain(|key, _| targets.contains_key(key));
        cluster.problems.retain(PROBLEM, |problem| targets.keys().any(|key| problem_key(key) == problem));
        for (key, object) in targets {
            let is_due = started.get(&key).is_none_or(|when| when.elapsed() >= policies.probes[&key.0].interval().to_std());
            if is_due && running.len() < MOST_AT_ONCE && running.insert(key.clone()) {
                started.insert(key.clone(), Instant::now());
                polls.push(poll(cluster, policies.clone(), key, object));
            }
        }
    }
}

async fn poll(cluster: &Cluster, policies: Arc<PolicySet>, key: Key, object: Option<Arc<CustomObject>>) -> Key {
    let probe = &policies.probes[&key.0];
    let variables: Vec<_> = object.iter().map(|object| ("object", &object.json)).collect();
    let problem = format!("{PROBLEM}{}", problem_key(&key));
    if probe.when.as_ref().is_some_and(|when| when.holds(&variables) != Ok(true)) {
        cluster.readings.0.lock().remove(&key);
        cluster.problems.set(&problem, None);
        return key;
    }
    let reading = tokio::time::timeout(probe.timeout().to_std(), read(cluster, probe, &key.1, &variables)).await;
    let reading = reading.unwrap_or_else(|_| Err(format!("there was no reply within {}", probe.timeout()))).map(Arc::new);
    let result = if reading.is_ok() { "ok" } else { "failed" };
    cluster.state.metrics.probe_readings.get_or_create(&[("probe", key.0.to_string()), ("result", result.into())]).inc();
    let subject =
        object.as_ref().map(|object| format!(" for {}/{}", object.meta.namespace, object.meta.name)).unwrap_or_default();
    cluster.problems.set(&problem, reading.as_ref().err().map(|why| format!("The probe {}{subject} is unknown: {why}", key.0)));
    let stale = Instant::now() + probe.interval().to_std() * 3;
    cluster.readings.0.lock().insert(key.clone(), (reading.clone(), stale));
    if let Some((resource, object)) = probe.for_each.as_ref().zip(object.as_ref()).filter(|_| cluster.may_reconcile()) {
        for (name, follow) in policies.follows.iter().filter(|(_, follow)| follow.probe == key.0) {
            apply_follow(cluster, (name, follow), resource, object, &reading).await;
        }
    }
    key
}

async fn read(cluster: &Cluster, probe: &Probe, namespace: &str, variables: &Variables<'_>) -> Result<Value, String> {
    let url = match &probe.url_expression {
        Some(expression) => expression.text(variables).map_err(|why| format!("urlExpression failed: {why}"))?,
        None => probe.url.clone().unwrap_or_default(),
    };
    http::read(probe, &url, &login(cluster, probe, namespace, variables).await?).await
}

async fn login(cluster: &Cluster, probe: &Probe, namespace: &str, variables: &Variables<'_>) -> Result<Login, String> {
    let Some(credentials) = &probe.credentials else { return Ok(Login::None) };
    if namespace.is_empty() {
        return Err("a cluster-scoped object has no namespace to read a Secret from".into());
    }
    let name = credentials.secret_name.text(variables).map_err(|why| format!("credentials.secretName failed: {why}"))?;
    let secret = cluster
        .api()
        .scope(SECRETS, namespace)
        .get(&name)
        .await
        .map_err(|error| format!("its Secret cannot be read; see the chart's secrets: {}", message_of(&error)))?;
    let secret = secret.ok_or_else(|| format!("the Secret {name} does not exist"))?.value();
    let decode = |text: &str| String::from_utf8(BASE64_STANDARD.decode(text.split_whitespace().collect::<String>()).ok()?).ok();
    let field = |key: &Option<String>, default: &str| decode(secret["data"][key.as_deref().unwrap_or(default)].as_str()?);
    let pem = |text: String| if text.contains("-----BEGIN") { Some(text) } else { decode(&text).filter(|pem| !pem.is_empty()) };
    let stated = credentials.certificate.as_ref().and_then(|expression| expression.text(variables).ok()).and_then(pem);
    let certificate = stated.or_else(|| field(&credentials.certificate_key, "tls.crt").and_then(pem));
    if let Some((certificate, key)) = certificate.zip(field(&credentials.private_key_key, "tls.key").and_then(pem)) {
        return Ok(Login::Certificate(pki::Credentials { certificate, key, ..pki::Credentials::default() }));
    }
    let bearer = field(&credentials.token_key, "token").map(|token| format!("Bearer {}", token.trim()));
    let user = field(&credentials.username_key, "username").zip(field(&credentials.password_key, "password"));
    let basic = user.map(|(user, password)| format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))));
    bearer
        .or(basic)
        .map(Login::Authorization)
        .ok_or_else(|| format!("the Secret {name} holds no certificate, token, or user name and password"))
}

async fn apply_follow(
    cluster: &Cluster,
    (name, follow): (&Name, &Follow),
    resource: &ResourceType,
    object: &CustomObject,
    reading: &ProbeReading,
) {
    let meta = &object.meta;
    let ResourceType { api_version, kind } = resource.clone();
    let identity = Arc::new(Identity {
        api_version,
        kind,
        namespace: meta.namespace.clone(),
        name: meta.name.clone(),
        uid: meta.uid.clone(),
        operator: None,
    });
    // These repeat at every reading, and one Event for each is enough.
    let standing = |reason, message| Notice {
        counts_repeats: false,
        ..Notice::warning(identity.clone(), reason, format!("Follow {name} {message}"))
    };
    let (patch, change) = match reading.clone().and_then(|reply| engine::follow_patch(follow, object, &reply)) {
        Ok(None) => return,
        Ok(Some(found)) => found,
        Err(why) => {
            cluster.announce(standing("FollowUnknown", format!("changes nothing: {why}")));
            return;
        }
    };
    let (mode, _) = cluster.state.decide(cluster.asking(), |context| context.mode_in(&meta.namespace)).await;
    if mode != Mode::Enforce || cluster.state.options.excludes(&meta.namespace) {
        cluster.announce(standing("WouldFollow", format!("would have {change}")));
        return;
    }
    let Ok(Some(scope)) = cluster.api().find(resource, &meta.namespace).await else { return };
    cluster.announce(match scope.patch(&meta.name, &patch).await {
        Ok(_) => {
            tracing::info!(object = %identity, "Follow {name} {change}");
            Notice::normal(identity.clone(), "Followed", format!("Follow {name} {change}"))
        }
        Err(error) => standing("FollowFailed", format!("could not patch {}: {}", follow.field, message_of(&error))),
    });
}
