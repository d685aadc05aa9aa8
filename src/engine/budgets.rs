//! Which generated PodDisruptionBudgets a namespace should have.

use super::judge::Judge;
use super::{Context, Identity, Mode};
use crate::model::{Budget, Kind, Name, Pod, Source, Workload, keys, stable_hash};
use crate::policy::Action;
use crate::rules::{self, RuleId, Settings};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;

const RULE: RuleId = RuleId::MissingDisruptionBudget;

#[derive(Debug)]
pub enum BudgetChange {
    /// The workload with this UID gets a budget once it has been uncovered for a while.
    Await(Name),
    Create {
        workload: Arc<Identity>,
        budget: Value,
    },
    /// Puts right a budget's spec or owner, by this JSON patch.
    Update {
        name: String,
        patch: Value,
    },
    Withdraw {
        budget: Arc<Budget>,
        workload: Option<Arc<Identity>>,
        why: String,
    },
    /// Withdraws it until the workload is healthy.
    Expire {
        budget: Arc<Budget>,
        workload: Arc<Workload>,
        identity: Arc<Identity>,
        why: String,
    },
}

/// A name that no chart would choose, within the length that the API server allows.
pub(super) fn suffixed_name(workload: &Workload, suffix: &str) -> String {
    let (name, kind) = (workload.meta.name.as_str(), workload.kind.name().to_lowercase());
    match name.get(..200).filter(|_| name.len() > 220) {
        Some(start) => format!("{start}{:016x}-{kind}-{suffix}", stable_hash(&[name])),
        None => format!("{name}-{kind}-{suffix}"),
    }
}

/// `is_due` says whether a workload has been uncovered for long enough.
pub fn plan_budgets(context: Context, namespace: &str, is_due: &dyn Fn(&Workload) -> bool) -> Vec<BudgetChange> {
    let (view, inventory) = (context.view, context.view.inventory);
    let sources = Kind::ALL.map(Source::Workloads).into_iter().chain([Source::Budgets]);
    let (mode, unknown) = view.noting_unknown(|| {
        for source in sources {
            view.read(source);
        }
        context.mode_in(namespace)
    });
    if unknown.is_some() || context.is_terminating(namespace) {
        return Vec::new();
    }
    let (own, foreign): (Vec<_>, Vec<_>) = inventory.budgets_in(namespace).partition(|budget| budget.meta.is_made_by_keelhold());
    let mut own: BTreeMap<&str, &Arc<Budget>> = own.into_iter().map(|budget| (budget.meta.name.as_str(), budget)).collect();
    let is_enforced = mode == Mode::Enforce && !context.options.excludes(namespace);
    let plan = Plan { context, pods_of_others: pods_under_other_budgets(context, namespace, &foreign) };
    let mut changes = Vec::new();
    for workload in inventory.workloads_in(namespace).filter(|workload| is_enforced && workload.kind != Kind::DaemonSet) {
        let name = suffixed_name(workload, "keelhold");
        changes.extend(plan.change(workload, own.remove(name.as_str()), name, is_due(workload)));
    }
    let why = if is_enforced { "its workload is gone" } else { "Keelhold does not enforce in this namespace" };
    changes.extend(own.into_values().map(|budget| BudgetChange::Withdraw {
        budget: budget.clone(),
        workload: None,
        why: why.into(),
    }));
    changes
}

/// A budget that matches no template can still cover pods, by labels that they get later or kept from an old revision.
fn pods_under_other_budgets<'a>(context: Context<'a>, namespace: &str, foreign: &[&Arc<Budget>]) -> Vec<&'a Pod> {
    let selectors = foreign
        .iter()
        .filter(|budget| budget.expected_pods + budget.current_healthy > 0)
        .filter_map(|budget| budget.selector.as_ref());
    let unexplained = selectors.filter(|selector| context.view.inventory.workloads_selected_by(namespace, selector).is_empty());
    unexplained.flat_map(|selector| context.view.pods(namespace, selector).unwrap_or_default()).collect()
}

struct Plan<'a> {
    context: Context<'a>,
    pods_of_others: Vec<&'a Pod>,
}

impl Plan<'_> {
    fn change(
        &self,
        workload: &Arc<Workload>,
        existing: Option<&Arc<Budget>>,
        name: String,
        is_due: bool,
    ) -> Option<BudgetChange> {
        let view = self.context.view;
        if existing.is_none() && workload.desired() < 2 && view.inventory.autoscaler_of(workload).is_none() {
            return None;
        }
        let subject = self.context.subject(workload);
        let judge = Judge::of_workload(self.context, &subject);
        let settings = judge.config(RULE).settings;
        let mut covering = view.inventory.budgets_covering(&workload.meta.namespace, &workload.pod.labels).into_iter();
        let objection = if judge.config(RULE).action != Action::Fix || judge.exemption(RULE).is_some() {
            Some("the policy does not ask for one".into())
        } else if workload.meta.is_terminating() || workload.desired() < 2 || !rules::wants_budget(&subject) {
            Some("the workload has fewer than two pods that can be Ready".into())
        } else if let Some(other) = covering.find(|budget| !budget.meta.is_made_by_keelhold()) {
            Some(format!("the budget {} covers the same pods", other.meta.name))
        } else if self.pods_of_others.iter().any(|pod| workload.selector.matches(&pod.meta.labels)) {
            Some("another budget covers some of the same pods".into())
        } else {
            rules::budget_obstacle(&subject)
        };
        let identity = judge.object.clone();
        let Some(budget) = existing.cloned() else {
            let is_safe = || {
                view.pods(&workload.meta.namespace, &workload.selector)
                    .is_some_and(|pods| pods.iter().all(|pod| pod.is_finished() || workload.owns(pod)))
            };
            let is_wanted = objection.is_none() && !view.history.budget_expired(workload);
            return is_wanted.then(|| match is_due && is_safe() {
                true => BudgetChange::Create { workload: identity, budget: manifest(workload, &name, &settings) },
                false => BudgetChange::Await(workload.meta.uid.clone()),
            });
        };
        if let Some(why) = objection {
            return Some(BudgetChange::Withdraw { budget, workload: Some(identity), why });
        }
        if budget.sync_failed
            && view
                .pods(&workload.meta.namespace, &workload.selector)
                .is_some_and(|pods| !pods.iter().all(|pod| workload.owns(pod)))
        {
            return Some(BudgetChange::Withdraw {
                budget,
                workload: Some(identity),
                why: "it takes in pods of another owner".into(),
            });
        }
        if budget.closed_since.is_some_and(|since| view.now >= settings.expires_after().after(since))
            && workload.status.available < workload.desired()
        {
            let why =
                format!("it has allowed no eviction for {}; it returns when the workload is healthy", settings.expires_after());
            return Some(BudgetChange::Expire { budget, workload: workload.clone(), identity, why });
        }
        let wanted = manifest(workload, &name, &settings);
        let is_right = budget.meta.controller().is_some_and(|owner| owner.uid == workload.meta.uid)
            && crate::model::parse::<Budget>(&wanted.to_string()).is_ok_and(|wanted| wanted.has_same_spec(&budget));
        let patch = || {
            json!([
                {"op": "test", "path": "/metadata/uid", "value": budget.meta.uid},
                {"op": "add", "path": "/metadata/ownerReferences", "value": wanted["metadata"]["ownerReferences"]},
                {"op": "add", "path": "/spec", "value": wanted["spec"]},
            ])
        };
        (!is_right).then(|| BudgetChange::Update { name, patch: patch() })
    }
}

fn manifest(workload: &Workload, name: &str, settings: &Settings) -> Value {
    let meta = &workload.meta;
    json!({
        "apiVersion": "policy/v1",
        "kind": Budget::KIND,
        "metadata": {
            "name": name,
            "namespace": meta.namespace,
            "labels": {keys::MANAGED_BY: "keelhold"},
            // No blockOwnerDeletion: clusters that police owner references would ask for rights on the finalizers.
            "ownerReferences": [{"apiVersion": "apps/v1", "kind": workload.kind.name(), "name": meta.name, "uid": meta.uid, "controller": true}],
        },
        "spec": rules::budget_spec(workload, settings),
    })
}
