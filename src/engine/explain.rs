//! Gathers why Keelhold treats a workload as it does, for `keelhold explain`.

use super::judge::Judge;
use super::lint::annotation_faults;
use super::{Context, Finding, Identity, Mode, survey_workload};
use crate::analysis::{Election, Program};
use crate::model::{Name, Workload, keys};
use crate::policy::Policy;
use crate::rules::RuleId;
use std::sync::Arc;

pub struct Explanation {
    pub object: Arc<Identity>,
    /// Empty if it is not a controller.
    pub controller_reasons: Vec<&'static str>,
    /// A label says that it is not a controller.
    pub is_opted_out: bool,
    pub is_excluded: bool,
    /// The distribution whose component it is.
    pub distribution: Option<Name>,
    pub mode: Mode,
    /// Those that match it and give some rule an action.
    pub policies: Vec<(Name, Policy)>,
    pub gates: Vec<Name>,
    pub containers: Vec<ContainerFacts>,
    pub exemptions: Vec<AppliedExemption>,
    pub findings: Vec<Finding>,
    pub annotation_faults: Vec<String>,
    /// The flags that Keelhold added, as `CONTAINER=FLAG`.
    pub injected: Option<String>,
    /// The budgets that Keelhold made over its pods.
    pub made_budgets: Vec<Name>,
}

pub struct AppliedExemption {
    pub rule: RuleId,
    pub reason: String,
    /// `None` for the annotation, or an operator's description.
    pub policy: Option<Name>,
    pub is_left_to_operator: bool,
}

pub struct ContainerFacts {
    pub name: Name,
    pub image: Name,
    /// The name of its `ControllerProfile`.
    pub profile: Option<Name>,
    pub election: Election,
}

pub fn explain(context: Context, workload: &Workload) -> Explanation {
    let subject = context.subject(workload);
    let judge = Judge::of_workload(context, &subject);
    let meta = &workload.meta;
    let mut budgets = context.view.budgets_over(workload);
    budgets.retain(|budget| budget.meta.is_made_by_keelhold());
    let mut findings = survey_workload(context, workload);
    for finding in &mut findings {
        relax_if_excluded(context, finding);
    }
    Explanation {
        object: judge.object.clone(),
        controller_reasons: subject.controller_reasons().collect(),
        is_opted_out: subject.is_opted_out(),
        is_excluded: context.options.excludes(&meta.namespace),
        distribution: judge.distribution.map(|one| one.name.clone()),
        mode: context.mode_in(&meta.namespace),
        policies: judge
            .policies
            .iter()
            .filter(|(_, policy)| !policy.rules.is_empty())
            .map(|&(name, policy)| (name.clone(), policy.clone()))
            .collect(),
        gates: judge.gates().map(|(name, _)| name.clone()).collect(),
        containers: subject.programs.iter().map(container_facts).collect(),
        exemptions: RuleId::ALL
            .iter()
            .filter_map(|rule| exemption(&judge, *rule))
            .collect(),
        findings,
        annotation_faults: annotation_faults(meta),
        injected: meta.annotations.get(keys::INJECTED).map(String::from),
        made_budgets: budgets
            .iter()
            .map(|budget| budget.meta.name.clone())
            .collect(),
    }
}

/// The webhook neither denies nor changes anything in an excluded namespace, so a report must not say that it would.
pub fn relax_if_excluded(context: Context, finding: &mut Finding) {
    const WHY: &str = "the webhook leaves its namespace alone";
    if !context.options.excludes(&finding.object.namespace) {
        return;
    }
    if finding.fix.is_some() {
        finding.withhold_fix(WHY);
    }
    finding.excuse(WHY);
}

fn exemption(judge: &Judge, rule: RuleId) -> Option<AppliedExemption> {
    if judge.exempting_distribution(rule).is_some() {
        return None;
    }
    Some(AppliedExemption {
        rule,
        reason: judge.exemption(rule)?.into(),
        policy: judge.exempting_policy(rule).map(|(name, _)| name.clone()),
        is_left_to_operator: judge.is_left_to_operator(rule),
    })
}

fn container_facts(program: &Program) -> ContainerFacts {
    ContainerFacts {
        name: program.container.name.clone(),
        image: program.container.image.clone(),
        profile: program.profile.map(|profile| profile.name.clone()),
        election: program.election.clone(),
    }
}
