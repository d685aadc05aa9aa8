//! What a running Keelhold knows, and the loop that gives a pure decision the lookups that it asks for.

use super::Backend;
use crate::engine::{self, Context, Mode, Options};
use crate::metrics::Metrics;
use crate::model::{Answers, Fact, History, Inventory, Observation, Origin, View, Workload};
use crate::policy::{LoadError, PolicySet};
use arc_swap::ArcSwap;
use futures::StreamExt;
use jiff::Timestamp;
use parking_lot::{Mutex, RwLock};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use tokio::time::Instant;

/// One lookup can lead to another, but not far.
const MOST_ROUNDS: usize = 8;
const PARALLEL_LOOKUPS: usize = 8;

pub struct Cache {
    pub inventory: Inventory,
    pub history: History,
}

pub struct State {
    pub options: Options,
    pub policies: ArcSwap<PolicySet>,
    pub cache: RwLock<Cache>,
    pub metrics: Metrics,
    /// False while the user's policies cannot be read. Their exemptions are then unknown, so nothing is enforced.
    pub knows_policies: AtomicBool,
    /// What has to load before this replica is ready.
    pending: Mutex<BTreeSet<&'static str>>,
}

/// How a decision gets its lookups.
#[derive(Clone, Copy)]
pub struct Asking<'a> {
    pub backend: &'a dyn Backend,
    pub deadline: Instant,
    pub reviews_access: bool,
}

impl State {
    pub fn new(options: Options, policies: PolicySet, origin: Origin) -> Self {
        let history = if origin == Origin::Cluster { History::default() } else { History::loaded() };
        let state = Self {
            options,
            policies: ArcSwap::default(),
            cache: RwLock::new(Cache { inventory: Inventory::new(origin), history }),
            metrics: Metrics::default(),
            knows_policies: AtomicBool::new(true),
            pending: Mutex::default(),
        };
        state.set_policies(policies);
        state
    }

    pub fn set_policies(&self, policies: PolicySet) {
        self.metrics.policy.clear();
        self.metrics.policy.get_or_create(&[("hash", policies.hash.clone())]).set(1);
        self.metrics.policy_valid.set(1);
        self.policies.store(Arc::new(policies));
    }

    /// Puts an edit in force, or leaves the last good set and says why.
    pub fn reload(&self, loaded: Result<PolicySet, Vec<LoadError>>) -> Result<(), String> {
        let policies = loaded.map_err(|errors| {
            let errors = LoadError::join(&errors);
            self.metrics.policy_valid.set(0);
            self.metrics.policy_errors.inc();
            tracing::error!(errors, "the policies cannot be loaded; the last good ones stay in force");
            errors
        })?;
        tracing::info!(hash = policies.hash, "policies loaded");
        self.set_policies(policies);
        Ok(())
    }

    pub fn set_pending(&self, what: &'static str, is_pending: bool) {
        let mut pending = self.pending.lock();
        if is_pending {
            pending.insert(what)
        } else {
            pending.remove(what)
        };
    }

    pub fn pending(&self) -> Vec<&'static str> {
        self.pending.lock().iter().copied().collect()
    }

    /// Decides, makes the lookups that the decision lacked, and decides again until it lacks none.
    /// Also returns what stayed unknown.
    pub async fn decide<T>(&self, asking: Asking<'_>, decide: impl Fn(Context) -> T) -> (T, Vec<&'static str>) {
        let policies = self.policies.load_full();
        let is_cautious = self.options.mode == Mode::Enforce && !self.knows_policies.load(Ordering::Relaxed);
        let cautious = is_cautious.then(|| Options { mode: Mode::Warn, ..self.options.clone() });
        let mut answers = Answers::new();
        let mut round = 0;
        loop {
            round += 1;
            let wanted = {
                let cache = self.cache.read();
                let mut view = View::new(&cache.inventory, &cache.history, &answers, Timestamp::now());
                view.reviews_access = asking.reviews_access;
                if is_cautious {
                    view.note_unknown("its policies");
                }
                let outcome =
                    decide(Context { policies: &policies, options: cautious.as_ref().unwrap_or(&self.options), view: &view });
                let wanted = view.take_wanted();
                if wanted.is_empty() || round == MOST_ROUNDS {
                    return (outcome, view.take_unknown());
                }
                wanted
            };
            let ask = |lookup| async move {
                let answer = tokio::time::timeout_at(asking.deadline, asking.backend.look_up(&lookup)).await;
                (lookup, answer.unwrap_or(Fact::Unknown))
            };
            answers.extend(futures::stream::iter(wanted).map(ask).buffer_unordered(PARALLEL_LOOKUPS).collect::<Vec<_>>().await);
        }
    }

    /// Brings the history up to date with a workload.
    pub fn observe(&self, cache: &mut Cache, workload: &Workload, previous: Option<&Workload>) {
        let (now, answers) = (Timestamp::now(), Answers::new());
        let view = View::new(&cache.inventory, &cache.history, &answers, now);
        let (findings, tracks_rollouts) =
            engine::observe(Context { policies: &self.policies.load(), options: &self.options, view: &view }, workload);
        cache.history.observe(&Observation { workload, previous, findings: &findings, tracks_rollouts }, now);
    }

    /// Remembers a workload that only a request has shown.
    pub(super) fn sight(&self, workload: &Workload, is_deleted: bool) {
        const MOST_RECORDS: usize = 10_000;
        let (mut cache, now) = (self.cache.write(), Timestamp::now());
        if cache.history.records().count() >= MOST_RECORDS {
            cache.history = History::loaded();
        }
        self.observe(&mut cache, workload, None);
        if is_deleted {
            cache.history.observe_deletion(workload, now);
        }
    }
}
