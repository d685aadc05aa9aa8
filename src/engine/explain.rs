//! Gathers why Keelhold treats a workload as it does, for `keelhold explain`.

use super::judge::Judge;
use super::lint::annotation_faults;
use super::{Context, Finding, Identity, Mode, survey_workload};
use crate::analysis::{ControllerReason, Election, Program};
use crate::model::{Name, Workload, keys};
use crate::policy::{Action, Policy};
use crate::rules::RuleId;
use std::sync::Arc;

pub struct Explanation {
    pub object: Arc<Identity>,
    /// Empty if it is not a controller.
    pub controller_reasons: Vec<ControllerReason>,
    /// A label says that it is not a controller.
    pub is_opted_out: bool,
    pub is_excluded: bool,
    pub mode: Mode,
    pub policies: Vec<AppliedPolicy>,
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

pub struct AppliedPolicy {
    pub name: Name,
    pub actions: Vec<(RuleId, Action)>,
}

pub struct AppliedExemption {
    pub rule: RuleId,
    pub reason: String,
    /// `None` for the annotation.
    pub policy: Option<Name>,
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
    let mut matching: Vec<(&Name, &Policy)> = context.policies.policies.iter().collect();
    matching.retain(|(_, policy)| policy.scope.holds_for(&judge.target));
    let mut gates: Vec<_> = context.policies.gates.iter().collect();
    gates.retain(|(_, gate)| gate.scope.holds_for(&judge.target));
    let mut budgets = context.view.budgets_over(workload);
    budgets.retain(|budget| budget.meta.is_made_by_keelhold());
    let mut findings = survey_workload(context, workload);
    for finding in &mut findings {
        relax_if_excluded(context, finding);
    }
    Explanation {
        object: judge.object.clone(),
        controller_reasons: subject.controller_reasons(),
        is_opted_out: subject.is_opted_out(),
        is_excluded: context.options.excludes(&meta.namespace),
        mode: context.mode_in(&meta.namespace),
        policies: matching
            .iter()
            .filter_map(|(name, policy)| applied(name, policy))
            .collect(),
        gates: gates.into_iter().map(|(name, _)| name.clone()).collect(),
        containers: subject.programs.iter().map(container_facts).collect(),
        exemptions: exemptions(context, &judge, &matching),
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

fn applied(name: &Name, policy: &Policy) -> Option<AppliedPolicy> {
    if policy.rules.is_empty() {
        return None;
    }
    let actions = policy
        .rules
        .iter()
        .map(|(rule, config)| (*rule, config.action));
    Some(AppliedPolicy {
        name: name.clone(),
        actions: actions.collect(),
    })
}

fn exemptions(
    context: Context,
    judge: &Judge,
    policies: &[(&Name, &Policy)],
) -> Vec<AppliedExemption> {
    let mut exemptions = Vec::new();
    for &rule in RuleId::ALL {
        let Some(reason) = judge.exemption(rule) else {
            continue;
        };
        let exempts = |policy: &Policy| {
            policy
                .exemption(&judge.target, rule, context.view.now)
                .is_some()
        };
        let policy = policies.iter().find(|(_, policy)| exempts(policy));
        exemptions.push(AppliedExemption {
            rule,
            reason: reason.into(),
            policy: policy.map(|(name, _)| Name::clone(name)),
        });
    }
    exemptions
}

fn container_facts(program: &Program) -> ContainerFacts {
    ContainerFacts {
        name: program.container.name.clone(),
        image: program.container.image.clone(),
        profile: program.profile.map(|profile| profile.name.clone()),
        election: program.election.clone(),
    }
}
