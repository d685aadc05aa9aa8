//! Polls the endpoints that `Probe` documents name. Every replica keeps its own readings, so that a
//! gate never waits for one; the leader also applies each `Follow` to them.

mod follow;
pub(crate) mod http;
pub(crate) mod login;
mod tls;

use super::Cluster;
use crate::expr::Variables;
use crate::model::{CustomObject, Name};
use crate::policy::{PolicySet, Probe};
use crate::runtime::{Next, ProblemKey, Queue, Reconciler, run_reconciler};
use crate::store::{Answer, Fact, ProbeReading};
use anyhow::anyhow;
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::Instant;

const PROBLEM: &str = "probe";
/// Probes whose last reading failed may take only this many places, so that endpoints that hang
/// cannot starve those that answer.
const MOST_FAILING_AT_ONCE: usize = 128;
/// The targets are worked out again at most this often.
const RETARGET_AFTER: Duration = Duration::from_millis(500);

/// One probe, and the object that it is read for. A probe without `forEach` has none.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ProbeKey {
    probe: Name,
    namespace: Name,
    name: Name,
}

impl ProbeKey {
    fn new(probe: &str, namespace: &str, name: &str) -> Self {
        Self {
            probe: probe.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    fn problem(&self) -> ProblemKey {
        ProblemKey::new(
            PROBLEM,
            format!("{}/{}/{}", self.probe, self.namespace, self.name),
        )
    }
}

struct Reading {
    reply: ProbeReading,
    stale_at: Instant,
}

#[derive(Default)]
pub(super) struct Readings(Mutex<BTreeMap<ProbeKey, Reading>>);

impl Readings {
    /// `object` is a namespace and a name.
    pub fn get(&self, probe: &Name, object: Option<&(Name, Name)>) -> Fact<Answer> {
        let (namespace, name) = object.cloned().unwrap_or_default();
        let readings = self.0.lock();
        let reading_in = |namespace: &str| readings.get(&ProbeKey::new(probe, namespace, &name));
        // A reference to a cluster-scoped owner still carries its dependent's namespace.
        let found = reading_in(&namespace).or_else(|| reading_in(""));
        match found {
            Some(reading) if Instant::now() < reading.stale_at => {
                Fact::Known(Answer::Probe(reading.reply.clone()))
            }
            _ => Fact::Unknown,
        }
    }
}

pub(super) async fn run(cluster: Arc<Cluster>) {
    let probes = Probes {
        cluster: &cluster,
        failing: Semaphore::new(MOST_FAILING_AT_ONCE),
    };
    run_reconciler(probes, &cluster.state).await;
}

struct Probes<'a> {
    cluster: &'a Cluster,
    failing: Semaphore,
}

impl Reconciler for Probes<'_> {
    type Key = ProbeKey;
    type Error = Infallible;
    const NAME: &'static str = "probes";
    const PARALLEL: usize = 2 * MOST_FAILING_AT_ONCE;

    async fn watch(&self, queue: &Queue<ProbeKey>) {
        let state = &self.cluster.state;
        let changes = state.writer.subscribe();
        let mut known = BTreeSet::new();
        let mut known_policies = String::new();
        loop {
            let policies = state.cache().policies.hash.clone();
            let targets = self.targets();
            for gone in known.difference(&targets) {
                self.forget(gone);
            }
            // After an edit, any probe may have another address.
            for target in &targets {
                if policies != known_policies || !known.contains(target) {
                    queue.add(target.clone());
                }
            }
            known = targets;
            known_policies = policies;
            tokio::time::sleep(RETARGET_AFTER).await;
            changes
                .wait_for(|changes| changes.policies || changes.custom_objects)
                .await;
        }
    }

    async fn reconcile(&self, target: &ProbeKey) -> Result<Next, Infallible> {
        let policies = self.cluster.state.cache().policies.clone();
        let Some(probe) = policies.probes.get(&target.probe) else {
            self.forget(target);
            return Ok(Next::on_change());
        };
        let object = probe.for_each.as_ref().map(|resource| {
            let inventory = &self.cluster.state.cache().inventory;
            inventory
                .custom_object(resource, &target.namespace, &target.name)
                .cloned()
        });
        if object == Some(None) {
            self.forget(target);
            return Ok(Next::on_change());
        }

        let has_failed = self
            .cluster
            .readings
            .0
            .lock()
            .get(target)
            .is_some_and(|reading| reading.reply.is_err());
        let place = has_failed.then(|| self.failing.try_acquire()).transpose();
        if place.is_err() {
            return Ok(Next::after(Duration::from_secs(1)));
        }
        let started = Instant::now();
        self.poll(&policies, probe, target, object.flatten().as_deref())
            .await;
        Ok(Next::after(
            probe.interval().to_std().saturating_sub(started.elapsed()),
        ))
    }
}

impl Probes<'_> {
    fn targets(&self) -> BTreeSet<ProbeKey> {
        let cache = self.cluster.state.cache();
        let mut targets = BTreeSet::new();
        for (name, probe) in &cache.policies.probes {
            let Some(resource) = &probe.for_each else {
                targets.insert(ProbeKey::new(name, "", ""));
                continue;
            };
            for object in cache.inventory.custom_objects(resource) {
                let meta = &object.meta;
                targets.insert(ProbeKey::new(name, &meta.namespace, &meta.name));
            }
        }
        targets
    }

    fn forget(&self, target: &ProbeKey) {
        self.cluster.readings.0.lock().remove(target);
        self.cluster.state.problems.set(target.problem(), None);
    }

    async fn poll(
        &self,
        policies: &PolicySet,
        probe: &Probe,
        target: &ProbeKey,
        object: Option<&CustomObject>,
    ) {
        let state = &self.cluster.state;
        let variables: Vec<_> = object
            .iter()
            .map(|object| ("object", &object.json))
            .collect();
        if let Some(when) = &probe.when
            && !matches!(when.holds(&variables), Ok(true))
        {
            return self.forget(target);
        }
        let limit = probe.timeout();
        let reading = tokio::time::timeout(limit.to_std(), self.read(probe, target, &variables));
        let reading = reading
            .await
            .unwrap_or_else(|_| Err(anyhow!("there was no reply within {limit}")));
        let reply: ProbeReading = reading.map(Arc::new).map_err(|error| error.to_string());

        let result = if reply.is_ok() { "ok" } else { "failed" };
        let labels = [
            ("probe", target.probe.to_string()),
            ("result", result.into()),
        ];
        state.metrics.probe_readings.get_or_create(&labels).inc();
        let subject = match object {
            Some(_) => format!("{} for {}/{}", target.probe, target.namespace, target.name),
            None => target.probe.to_string(),
        };
        let problem = reply
            .as_ref()
            .err()
            .map(|why| format!("The probe {subject} is unknown: {why}"));
        state.problems.set(target.problem(), problem);
        let stale_at = Instant::now() + probe.interval().to_std() * 3;
        self.cluster.readings.0.lock().insert(
            target.clone(),
            Reading {
                reply: reply.clone(),
                stale_at,
            },
        );

        let (Some(resource), Some(object)) = (&probe.for_each, object) else {
            return;
        };
        for (name, follow) in &policies.follows {
            if follow.probe == target.probe && state.health.is_leader() {
                follow::Followed {
                    name,
                    follow,
                    resource,
                    object,
                }
                .apply(self.cluster, &reply)
                .await;
            }
        }
    }

    async fn read(
        &self,
        probe: &Probe,
        target: &ProbeKey,
        variables: &Variables<'_>,
    ) -> anyhow::Result<Value> {
        let url = match &probe.url_expression {
            Some(expression) => expression
                .text(variables)
                .map_err(|why| anyhow!("urlExpression failed: {why}"))?,
            None => probe.url.clone().unwrap_or_default(),
        };
        let login = login::read(self.cluster, probe, &target.namespace, variables).await?;
        Ok(http::read(probe, &url, &login).await?)
    }
}
