//! Makes, mends and withdraws generated PodDisruptionBudgets, as the engine plans them.

use super::namespaces::{next_turn, watch_namespaces};
use crate::cluster::Cluster;
use crate::cluster::client::ApiResult;
use crate::engine::{self, BudgetChange, Identity};
use crate::model::{Budget, Name, Source, Workload};
use crate::runtime::{Backoff, Next, Notice, Queue, Reconciler, run_reconciler};
use parking_lot::Mutex;
use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;

/// `kubectl apply` or an operator may make the workload before its budget.
const WAIT_FOR_OWN_BUDGET: Duration = Duration::from_secs(10);
/// The first turn in a large namespace would otherwise hold up the withdrawals behind it.
const MOST_CREATED_AT_ONCE: usize = 100;
const LONGEST_BACKOFF: Duration = Duration::from_secs(120);

pub async fn run(cluster: Arc<Cluster>) {
    run_reconciler(
        Budgets {
            cluster: &cluster,
            namespaces: Mutex::default(),
        },
        &cluster.state,
    )
    .await;
}

struct Budgets<'a> {
    cluster: &'a Cluster,
    /// Only those in which something waits.
    namespaces: Mutex<HashMap<Name, Waiting>>,
}

#[derive(Default)]
struct Waiting {
    /// Since when each workload has wanted a budget, by UID.
    uncovered: HashMap<Name, Instant>,
    /// The writes that were refused, by the UID of their workload or the name of their budget.
    refused: HashMap<Name, Refusal>,
    /// When something last began to wait, or was written.
    last_change: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Refusal {
    backoff: Backoff,
    retry_at: Instant,
}

impl Waiting {
    fn is_backing_off(&self, key: &str) -> bool {
        self.refused
            .get(key)
            .is_some_and(|refusal| Instant::now() < refusal.retry_at)
    }

    /// The workloads that get their budget in this turn.
    fn due(&self) -> HashSet<&Name> {
        let waited = self.uncovered.iter().filter(|(uid, since)| {
            since.elapsed() >= WAIT_FOR_OWN_BUDGET && !self.is_backing_off(uid)
        });
        waited
            .map(|(uid, _)| uid)
            .take(MOST_CREATED_AT_ONCE)
            .collect()
    }
}

impl Reconciler for Budgets<'_> {
    type Key = Name;
    type Error = Infallible;
    const NAME: &'static str = "budgets";

    async fn watch(&self, queue: &Queue<Name>) {
        watch_namespaces(&self.cluster.state, queue, Vec::new).await;
    }

    async fn reconcile(&self, namespace: &Name) -> Result<Next, Infallible> {
        if !self.cluster.state.cache().knows_policies {
            return Ok(Next::on_change());
        }
        let before = self.namespaces.lock().remove(namespace).unwrap_or_default();
        let due = before.due();
        let is_due = |workload: &Workload| due.contains(&workload.meta.uid);
        let planned = self
            .cluster
            .decide(|context| engine::plan_budgets(context, namespace, &is_due))
            .await;

        let now = Instant::now();
        let mut waiting = Waiting {
            last_change: before.last_change,
            ..Waiting::default()
        };
        for change in planned.outcome {
            let key = backoff_key(&change);
            let refusal = before.refused.get(&key).copied();
            if matches!(change, BudgetChange::Await(_) | BudgetChange::Create { .. }) {
                // One that was due and still waits has other pods under its selector, and starts again.
                let starts_again = matches!(change, BudgetChange::Await(_)) && due.contains(&key);
                let since = before.uncovered.get(&key).copied();
                if since.is_none() {
                    waiting.last_change = Some(now);
                }
                let since = if starts_again {
                    now
                } else {
                    since.unwrap_or(now)
                };
                waiting.uncovered.insert(key.clone(), since);
            }
            if matches!(change, BudgetChange::Await(_)) || before.is_backing_off(&key) {
                waiting
                    .refused
                    .extend(refusal.map(|refusal| (key, refusal)));
            } else if self.apply(namespace, change).await {
                waiting.last_change = Some(now);
            } else {
                let mut backoff = refusal.map(|refusal| refusal.backoff).unwrap_or_default();
                // A quota does not change within seconds, so the first pauses are longer too.
                let retry_at =
                    now + (backoff.after_failure(LONGEST_BACKOFF) * 10).min(LONGEST_BACKOFF);
                waiting.refused.insert(key, Refusal { backoff, retry_at });
            }
        }

        // A budget that allows no eviction may expire.
        let cache = self.cluster.state.cache();
        let may_expire = cache
            .inventory
            .budgets_in(namespace)
            .any(|budget| budget.closed_since.is_some() && budget.meta.is_made_by_keelhold());
        let is_waiting = may_expire || !waiting.uncovered.is_empty() || !waiting.refused.is_empty();
        let waiting_since = is_waiting.then(|| *waiting.last_change.get_or_insert(now));
        if is_waiting {
            self.namespaces.lock().insert(namespace.clone(), waiting);
        }
        // Each new budget needs one lookup, which must not slow the next ones down.
        let lookups_made = planned.lookups_made.saturating_sub(due.len());
        Ok(next_turn(planned.computed_for, lookups_made, waiting_since))
    }
}

fn backoff_key(change: &BudgetChange) -> Name {
    match change {
        BudgetChange::Await(uid) => uid.clone(),
        BudgetChange::Create { workload, .. } | BudgetChange::NameTaken { workload, .. } => {
            workload.uid.clone()
        }
        BudgetChange::Update { name, .. } => name.into(),
        BudgetChange::Withdraw { budget, .. } | BudgetChange::Expire { budget, .. } => {
            budget.meta.name.clone()
        }
    }
}

/// A write that was tried, and how to tell of it.
struct Write {
    outcome: ApiResult<()>,
    /// The metric's label.
    change: &'static str,
    event_reason: &'static str,
    workload: Option<Arc<Identity>>,
    description: String,
    way_out: &'static str,
}

impl Budgets<'_> {
    /// False if the write was refused.
    async fn apply(&self, namespace: &str, change: BudgetChange) -> bool {
        let budgets = self.cluster.api().source(Source::Budgets, namespace);
        let write = match change {
            BudgetChange::Await(_) => return true,
            BudgetChange::NameTaken { workload, name } => {
                self.report_failure(
                    namespace,
                    Some(workload),
                    &format!("another budget has the name {name}"),
                );
                return false;
            }
            BudgetChange::Create { workload, budget } => Write {
                outcome: budgets.create(&budget).await.map(|_| ()),
                change: "created",
                event_reason: "BudgetCreated",
                workload: Some(workload),
                description: format!(
                    "created the PodDisruptionBudget {}",
                    budget.metadata.name.as_deref().unwrap_or_default()
                ),
                way_out: ". To remove it, add a budget of your own, or annotate the workload with \
                          keelhold.dev/exempt=missing-disruption-budget",
            },
            BudgetChange::Update { name, patch } => Write {
                outcome: budgets.json_patch(&name, &patch).await.map(|_| ()),
                change: "updated",
                event_reason: "BudgetUpdated",
                workload: None,
                description: format!("updated the PodDisruptionBudget {name}"),
                way_out: "",
            },
            BudgetChange::Withdraw {
                budget,
                workload,
                why,
            } => self.withdraw(&budget, workload, &why).await,
            BudgetChange::Expire {
                budget,
                workload,
                identity,
                why,
            } => {
                let writer = &self.cluster.state.writer;
                writer
                    .publish(move |batch| batch.cache.history.expire_budget(&workload))
                    .await;
                Write {
                    change: "expired",
                    event_reason: "BudgetExpired",
                    ..self.withdraw(&budget, Some(identity), &why).await
                }
            }
        };
        self.report(namespace, write)
    }

    async fn withdraw(&self, budget: &Budget, workload: Option<Arc<Identity>>, why: &str) -> Write {
        let meta = &budget.meta;
        let budgets = self.cluster.api().source(Source::Budgets, &meta.namespace);
        Write {
            outcome: budgets
                .delete(&meta.name, Some(&meta.resource_version))
                .await,
            change: "withdrawn",
            event_reason: "BudgetWithdrawn",
            workload,
            description: format!("withdrew the PodDisruptionBudget {}: {why}", meta.name),
            way_out: "",
        }
    }

    fn report(&self, namespace: &str, write: Write) -> bool {
        let state = &self.cluster.state;
        let description = &write.description;
        let way_out = write.way_out;
        let Err(error) = write.outcome else {
            tracing::info!(namespace, "{description}");
            state
                .metrics
                .budget_changes
                .get_or_create(&[("change", write.change)])
                .inc();
            if let Some(workload) = write.workload {
                let message =
                    format!("[missing-disruption-budget] Keelhold {description}{way_out}");
                state
                    .notices
                    .push(Notice::normal(workload, write.event_reason, message));
            }
            return true;
        };
        // The cache was behind, and the change that it missed brings another turn.
        if error.is_not_found() || error.is_conflict() || error.is_namespace_terminating() {
            return true;
        }
        self.report_failure(namespace, write.workload, &error.to_string());
        false
    }

    fn report_failure(&self, namespace: &str, workload: Option<Arc<Identity>>, error: &str) {
        let state = &self.cluster.state;
        tracing::warn!(namespace, error, "a PodDisruptionBudget cannot be written");
        state
            .metrics
            .budget_changes
            .get_or_create(&[("change", "failed")])
            .inc();
        if let Some(workload) = workload {
            let message = format!("Keelhold cannot write its PodDisruptionBudget: {error}");
            state
                .notices
                .push(Notice::warning(workload, "BudgetFailed", message));
        }
    }
}
