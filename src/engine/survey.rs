//! Judges objects at rest, for `check`, `audit` and the continuous audit.

mod departed;

use super::judge::Judge;
use super::{Context, Finding, Identity, eviction, excuse, gate, resource};
use crate::analysis::Subject;
use crate::model::{Budget, CustomObject, Kind, Pod, ResourceType, Source, Workload};
use crate::policy::Action;
use crate::rules::{self, Check, RuleId};
use serde_json::{Value, json};
use std::sync::Arc;

#[derive(Default)]
pub struct Survey {
    pub findings: Vec<Finding>,
    /// The objects for which something could not be read, and what.
    pub unknown: Vec<(Arc<Identity>, Vec<&'static str>)>,
}

impl Survey {
    /// The findings of the pods among these that a deleted workload or an earlier Keelhold left behind.
    pub fn of_leftovers(context: Context, pods: &[&Pod]) -> Self {
        let mut findings = departed::survey_leftovers(context, pods);
        findings.extend(eviction::survey_stranded(context, pods));
        Self {
            findings,
            unknown: Vec::new(),
        }
    }
}

/// The findings of everything in a namespace, each object judged as a first install.
pub fn survey(context: Context, namespace: &str) -> Survey {
    let (mut survey, inventory) = (Survey::default(), context.view.last_seen());
    for workload in inventory.workloads_in(namespace) {
        survey.findings.extend(survey_workload(context, workload));
        let unknown = context.view.take_unknown();
        if !unknown.is_empty() {
            let object = context.judge_of(workload).object;
            survey.unknown.push((object, unknown));
        }
    }
    survey.findings.extend(
        inventory
            .budgets_in(namespace)
            .flat_map(|budget| survey_budget(context, budget)),
    );
    survey
        .findings
        .extend(departed::survey_departed(context, namespace));
    for resource in context.policies.judged_types() {
        survey.findings.extend(
            inventory
                .custom_in(resource, namespace)
                .flat_map(|object| survey_resource(context, resource, object)),
        );
    }
    survey
}

pub fn survey_workload(context: Context, workload: &Workload) -> Vec<Finding> {
    let subject = context.subject(workload);
    let judge = Judge::of_workload(context, &subject);
    let mut findings = if workload.meta.is_terminating() {
        Vec::new()
    } else {
        judge.run_all(&subject, Check::is_of_spec)
    };
    excuse::restore(&workload.meta, &mut findings);
    findings.extend(gate::unguarded_member(context, &judge, workload));
    findings.extend(judge.run_all(&subject, |check| matches!(check, Check::Running(_))));
    findings
}

pub fn survey_budget(context: Context, budget: &Budget) -> Vec<Finding> {
    let mut findings = context.judge_budget(budget, None);
    excuse::restore(&budget.meta, &mut findings);
    findings
}

pub fn survey_resource(
    context: Context,
    resource: &ResourceType,
    object: &CustomObject,
) -> Vec<Finding> {
    let mut findings = if object.meta.is_terminating() {
        Vec::new()
    } else {
        resource::findings(context, resource, object)
    };
    excuse::restore(&object.meta, &mut findings);
    findings
}

/// What the history needs to know of a workload: the rules that could deny it, and whether its rollouts are guarded.
pub fn observe(context: Context, workload: &Workload) -> (Vec<&'static str>, bool) {
    let subject = context.subject(workload);
    let judge = Judge::of_workload(context, &subject);
    let denies = |rule: &&RuleId| {
        if matches!(rule.rule().check, Check::Budget(_)) {
            return may_be_denied_for_budget(context, &subject, **rule);
        }
        let config = judge.config(**rule);
        let may_deny = config.action == Action::Deny
            || (config.action == Action::Fix && config.settings.denies_otherwise());
        may_deny && judge.finds_violation(**rule, &subject)
    };
    let is_guarded = [RuleId::DeleteDuringRollout, RuleId::StuckRollout]
        .iter()
        .any(|rule| judge.config(*rule).action != Action::Off)
        || judge.gates().next().is_some();
    let denying = RuleId::ALL.iter().filter(denies);
    (denying.map(|rule| rule.name()).collect(), is_guarded)
}

/// Whether a policy denies the rule for a budget over the workload. Its budget outlasts a delete, and must not keep
/// its replacement out. The rule itself is not run, which would cost as much as the budget covers.
fn may_be_denied_for_budget(context: Context, subject: &Subject, rule: RuleId) -> bool {
    let budgets = context.view.budgets_over(subject.workload);
    budgets.iter().any(|budget| {
        let judge = Judge::of_budget(context, budget, subject.is_controller());
        judge.config(rule).action == Action::Deny
    })
}

/// A budget for `keelhold fix` to add. It lacks Keelhold's label, so that the reconciler treats it as the user's.
pub fn budget_for_manifest(context: Context, workload: &Workload) -> Value {
    let judge = context.judge_of(workload);
    let settings = judge.config(RuleId::MissingDisruptionBudget).settings;
    let name = free_budget_name(context, workload);
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name}, "spec": rules::budget_spec(workload, &settings)})
}

/// The workload's own name, unless another budget has that or may want it.
pub fn free_budget_name(context: Context, workload: &Workload) -> String {
    let (inventory, meta) = (
        context.view.read_or_last_seen(Source::Budgets),
        &workload.meta,
    );
    let rivals = Kind::ALL.into_iter().filter(|kind| *kind != workload.kind);
    let mut sources = rivals.map(Source::Workloads).chain([Source::Budgets]);
    let is_taken =
        sources.any(|source| inventory.get(source, &meta.namespace, &meta.name).is_some());
    if is_taken {
        super::budgets::suffixed_name(workload, "budget")
    } else {
        meta.name.to_string()
    }
}
