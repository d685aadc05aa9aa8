//! Which generated PodDisruptionBudgets a namespace should have.
//!
//! [`plan_budgets`] compares each workload with the budget that this installation made for it, and lists the changes.
//! It plans nothing while anything that it depends on is unknown. `ownership` says which budgets are this
//! installation's to change, and `manifest` what they look like.

mod manifest;
mod ownership;

pub(super) use manifest::suffixed_name;
pub use ownership::InstallationId;

use super::described::WHY_LEFT_TO_OPERATOR;
use super::judge::Judge;
use super::{Context, Identity, Mode};
use crate::analysis::Subject;
use crate::kubernetes::{budgets::other_pods, owns};
use crate::model::{Budget, Kind, Name, Pod, Source, Workload};
use crate::policy::Action;
use crate::rules::{self, BUDGET_EXPIRES_AFTER, RuleId};
use json_patch::PatchOperation;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use ownership::Ownership;
use std::collections::BTreeMap;
use std::sync::Arc;

const RULE: RuleId = RuleId::MissingDisruptionBudget;

#[derive(Debug)]
pub enum BudgetChange {
    /// The workload with this UID gets a budget once it has been uncovered for a while.
    Await(Name),
    Create {
        workload: Arc<Identity>,
        budget: Box<PodDisruptionBudget>,
    },
    /// The workload should get a budget, but someone else's has the name.
    NameTaken {
        workload: Arc<Identity>,
        name: String,
    },
    /// Puts right a budget's spec, owner or installation.
    Update {
        name: String,
        patch: Vec<PatchOperation>,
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

/// `is_due` says whether a workload has been uncovered for long enough.
pub fn plan_budgets(
    context: Context,
    namespace: &str,
    is_due: &dyn Fn(&Workload) -> bool,
) -> Vec<BudgetChange> {
    let view = context.view;
    let (mode, unknown) = view.noting_unknown(|| context.mode_in(namespace));
    let Some(inventory) = view.read(Source::WORKLOADS).and(view.read(Source::Budgets)) else {
        return Vec::new();
    };
    // A budget that cannot be read may cover any pod here.
    let has_unreadable_budget = inventory
        .unreadable_in(Source::Budgets, namespace)
        .is_some();
    if unknown.is_some() || has_unreadable_budget || context.is_terminating(namespace) {
        return Vec::new();
    }
    let is_enforced = mode == Mode::Enforce && !context.options.excludes(namespace);
    let ownership = Ownership::new(context, is_enforced);
    let (own, foreign): (Vec<_>, Vec<_>) = inventory
        .budgets_in(namespace)
        .partition(|budget| ownership.is_own(budget));
    if !is_enforced {
        let why = "Keelhold does not enforce in this namespace";
        return own
            .into_iter()
            .map(|budget| withdrawal(context, budget, why))
            .collect();
    }

    let planner = Planner {
        context,
        ownership,
        pods_of_others: pods_under_other_budgets(context, namespace, &foreign),
    };
    let mut unclaimed: BTreeMap<&str, &Arc<Budget>> = own
        .into_iter()
        .map(|budget| (budget.meta.name.as_str(), budget))
        .collect();
    let mut changes = Vec::new();
    for workload in inventory.workloads_in(namespace) {
        if workload.kind == Kind::DaemonSet {
            continue;
        }
        let name = suffixed_name(workload, "keelhold");
        changes.extend(match unclaimed.remove(name.as_str()) {
            Some(budget) => planner.review(workload, budget),
            None => planner.propose(workload, name, is_due(workload)),
        });
    }
    for budget in unclaimed.into_values() {
        if !has_unreadable_owner(context, budget) {
            changes.push(withdrawal(context, budget, "its workload is gone"));
        }
    }
    changes
}

/// A withdrawal that is announced on the budget's workload, if that still exists.
fn withdrawal(context: Context, budget: &Arc<Budget>, why: &str) -> BudgetChange {
    let workload = budget.meta.controller().and_then(|owner| {
        let kind = Kind::from_name(&owner.kind)?;
        context
            .view
            .read_or_last_seen(Source::Workloads(kind))
            .workload(kind, &budget.meta.namespace, &owner.name)
    });
    BudgetChange::Withdraw {
        budget: budget.clone(),
        workload: workload.map(|workload| context.judge_of(workload).object),
        why: why.into(),
    }
}

/// A workload that cannot be read is not gone, so its budget stays.
fn has_unreadable_owner(context: Context, budget: &Budget) -> bool {
    let Some(owner) = budget.meta.controller() else {
        return false;
    };
    Kind::from_name(&owner.kind).is_some_and(|kind| {
        let inventory = context.view.read_or_last_seen(Source::Workloads(kind));
        inventory.is_unreadable(Source::Workloads(kind), &budget.meta.namespace, &owner.name)
    })
}

/// A budget that matches no template can still cover pods, by labels that they get later or kept from an old revision.
fn pods_under_other_budgets<'a>(
    context: Context<'a>,
    namespace: &str,
    foreign: &[&Arc<Budget>],
) -> Vec<&'a Pod> {
    let view = context.view;
    foreign
        .iter()
        .filter(|budget| budget.has_pods())
        .filter_map(|budget| {
            let selector = budget.selector.as_ref()?;
            let inventory = view.read_or_last_seen(Source::WORKLOADS);
            let selected = inventory.workloads_selected_by(namespace, selector);
            let has_more = selected.is_empty()
                || (budget.role_key().is_some() && other_pods(budget, selected.into_iter()) > 0);
            has_more.then_some(selector)
        })
        .flat_map(|selector| view.pods(namespace, selector).unwrap_or_default())
        .collect()
}

struct Planner<'a> {
    context: Context<'a>,
    ownership: Ownership,
    pods_of_others: Vec<&'a Pod>,
}

impl Planner<'_> {
    /// For a workload that has no generated budget.
    fn propose(&self, workload: &Workload, name: String, is_due: bool) -> Option<BudgetChange> {
        let view = self.context.view;
        if workload.desired() < 2 || view.history.budget_expired(workload) {
            return None;
        }
        let subject = self.context.subject(workload);
        let judge = Judge::of_workload(self.context, &subject);
        let config = judge.config(RULE);
        if config.action != Action::Fix || self.objection(&subject, &judge).is_some() {
            return None;
        }
        let identity = judge.object.clone();
        let namespace = &workload.meta.namespace;
        if view
            .read_or_last_seen(Source::Budgets)
            .get(Source::Budgets, namespace, &name)
            .is_some()
        {
            return Some(BudgetChange::NameTaken {
                workload: identity,
                name,
            });
        }
        if !is_due || self.selects_only_own_pods(workload) != Some(true) {
            return Some(BudgetChange::Await(workload.meta.uid.clone()));
        }
        let installation = &self.context.options.installation;
        Some(BudgetChange::Create {
            workload: identity,
            budget: Box::new(manifest::budget(
                workload,
                &name,
                &config.settings,
                installation,
            )),
        })
    }

    /// For a workload that has one.
    fn review(&self, workload: &Arc<Workload>, budget: &Arc<Budget>) -> Option<BudgetChange> {
        let context = self.context;
        let subject = context.subject(workload);
        let judge = Judge::of_workload(context, &subject);
        let (objection, unread) = context.view.noting_unknown(|| {
            subject.doubt_role();
            self.objection(&subject, &judge)
        });
        // A doubt takes no budget away.
        let mut objection = objection.filter(|_| unread.is_none());
        if objection.is_none()
            && budget.sync_failed
            && self.selects_only_own_pods(workload) == Some(false)
        {
            objection = Some("it takes in pods of another owner".into());
        }
        if let Some(why) = objection {
            return Some(BudgetChange::Withdraw {
                budget: budget.clone(),
                workload: Some(judge.object),
                why,
            });
        }

        let settings = judge.config(RULE).settings;
        let expires_after = settings.get(&BUDGET_EXPIRES_AFTER);
        let is_overdue = budget
            .closed_since
            .is_some_and(|since| context.view.now >= expires_after.after(since));
        if is_overdue && workload.status.available < workload.desired() {
            return Some(BudgetChange::Expire {
                budget: budget.clone(),
                workload: workload.clone(),
                identity: judge.object,
                why: format!(
                    "it has allowed no eviction for {expires_after}; it returns when the workload is healthy"
                ),
            });
        }

        let name = budget.meta.name.to_string();
        let wanted = manifest::budget(workload, &name, &settings, &context.options.installation);
        let patch = manifest::correction(budget, &wanted)?;
        Some(BudgetChange::Update { name, patch })
    }

    /// Why the workload must not have a generated budget.
    fn objection(&self, subject: &Subject, judge: &Judge) -> Option<String> {
        let workload = subject.workload;
        if judge.is_left_to_operator(RULE) {
            return Some(WHY_LEFT_TO_OPERATOR.into());
        }
        // `deny` makes no budget, but tightening a policy must not take one away.
        if judge.config(RULE).action < Action::Fix || judge.exemption(RULE).is_some() {
            return Some("the policy does not ask for one".into());
        }
        if workload.meta.is_terminating() || workload.desired() < 2 || !rules::wants_budget(subject)
        {
            return Some("the workload has fewer than two pods that can be Ready".into());
        }
        let covering = self.context.view.budgets_over(workload);
        if let Some(other) = covering
            .iter()
            .find(|budget| !self.ownership.is_own(budget))
        {
            return Some(format!(
                "the budget {} covers the same pods",
                other.meta.name
            ));
        }
        let is_selected = |pod: &&Pod| workload.selector.matches(&pod.meta.labels);
        if self.pods_of_others.iter().any(is_selected) {
            return Some("another budget covers some of the same pods".into());
        }
        rules::budget_obstacle(subject)
    }

    /// `None` if that cannot be told.
    fn selects_only_own_pods(&self, workload: &Workload) -> Option<bool> {
        let view = self.context.view;
        let (is_all_own, unknown) = view.noting_unknown(|| {
            let pods = view.pods(&workload.meta.namespace, &workload.selector)?;
            let is_own = |pod: &Pod| pod.is_finished() || owns(view, workload, &pod.meta);
            Some(pods.into_iter().all(is_own))
        });
        is_all_own.filter(|_| unknown.is_none())
    }
}
