//! Makes, mends and withdraws generated PodDisruptionBudgets, as the engine plans them.

use super::{Cluster, message_of, status_of};
use crate::engine::{self, BudgetChange, Identity};
use crate::model::{Budget, Name, Source, Workload};
use crate::webhook::{Backend, Notice};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// `kubectl apply` or an operator may make the workload before its budget.
const WAIT_FOR_OWN_BUDGET: Duration = Duration::from_secs(10);
/// The first sweep of a large cluster would otherwise hold up the withdrawals behind it.
const MOST_CREATED_AT_ONCE: usize = 100;

/// Since when each workload of a namespace has wanted a budget, by UID.
#[derive(Default)]
pub(super) struct Uncovered(HashMap<Name, Instant>);

/// Returns whether anything is waiting for time to pass.
pub(super) async fn reconcile(cluster: &Cluster, namespace: &str, uncovered: &mut Uncovered) -> bool {
    let before = std::mem::take(&mut uncovered.0);
    let waited = before.iter().filter(|(_, since)| since.elapsed() >= WAIT_FOR_OWN_BUDGET);
    let due: HashSet<&Name> = waited.map(|(uid, _)| uid).take(MOST_CREATED_AT_ONCE).collect();
    let is_due = |workload: &Workload| due.contains(&workload.meta.uid);
    let (changes, _) = cluster.state.decide(cluster.asking(), |context| engine::plan_budgets(context, namespace, &is_due)).await;
    let has_changes = !changes.is_empty();
    for change in changes {
        if let BudgetChange::Await(uid) = &change {
            // One that was due and still waits has other pods under its selector, and starts again.
            uncovered.0.insert(uid.clone(), before.get(uid).copied().filter(|_| !due.contains(uid)).unwrap_or_else(Instant::now));
        }
        if cluster.leadership.is_held() {
            apply(cluster, namespace, change).await;
        }
    }
    let inventory = &cluster.state.cache.read().inventory;
    has_changes
        || inventory.budgets_in(namespace).any(|budget| budget.closed_since.is_some() && budget.meta.is_made_by_keelhold())
}

async fn apply(cluster: &Cluster, namespace: &str, change: BudgetChange) {
    let budgets = cluster.api().source(Source::Budgets, namespace);
    let withdraw = async |budget: &Budget, why: &str| {
        let outcome = budgets.delete(&budget.meta.name, Some(&budget.meta.resource_version)).await;
        (outcome, format!("withdrew the PodDisruptionBudget {}: {why}", budget.meta.name))
    };
    let (label, reason, workload, (outcome, done)): (_, _, Option<Arc<Identity>>, _) = match change {
        BudgetChange::Await(_) => return,
        BudgetChange::Create { workload, budget } => {
            let done = format!("created the PodDisruptionBudget {}", budget["metadata"]["name"].as_str().unwrap_or_default());
            ("created", "BudgetCreated", Some(workload), (budgets.create(&budget).await.map(drop), done))
        }
        BudgetChange::Update { name, patch } => (
            "updated",
            "",
            None,
            (budgets.patch(&name, &patch).await.map(drop), format!("updated the PodDisruptionBudget {name}")),
        ),
        BudgetChange::Withdraw { budget, workload, why } => {
            ("withdrawn", "BudgetWithdrawn", workload, withdraw(&budget, &why).await)
        }
        BudgetChange::Expire { budget, workload, identity, why } => {
            cluster.state.cache.write().history.expire_budget(&workload);
            ("expired", "BudgetExpired", Some(identity), withdraw(&budget, &why).await)
        }
    };
    let notice = match outcome {
        Ok(()) => {
            tracing::info!(namespace, "{done}");
            cluster.state.metrics.budget_changes.get_or_create(&[("change", label)]).inc();
            let way_out = if label == "created" {
                ". To remove it, add a budget of your own, or annotate the workload with keelhold.dev/exempt=missing-disruption-budget"
            } else {
                ""
            };
            workload
                .map(|workload| Notice::normal(workload, reason, format!("[missing-disruption-budget] Keelhold {done}{way_out}")))
        }
        // The cache was behind, and the change that it missed brings another sweep.
        Err(error) if matches!(status_of(&error), Some(404 | 409)) || message_of(&error).contains("being terminated") => None,
        Err(error) => {
            let error = message_of(&error);
            tracing::warn!(namespace, error, "a PodDisruptionBudget cannot be written");
            cluster.state.metrics.budget_changes.get_or_create(&[("change", "failed")]).inc();
            workload.map(|workload| {
                Notice::warning(workload, "BudgetFailed", format!("Keelhold cannot write its PodDisruptionBudget: {error}"))
            })
        }
    };
    if let Some(notice) = notice {
        cluster.announce(notice);
    }
}
