//! The validating webhook's decision.

use super::excuse;
use super::judge::Judge;
use super::lint::annotation_faults;
use super::request::{Payload, Scale};
use super::{
    Context, Decision, Finding, Operation, Request, Verdict, deletion, eviction, gate, handover,
    mutate, policy_edit, resource,
};
use crate::model::{Budget, Kind, Source, Workload, WorkloadKey};
use crate::rules::{Check, Fix};

pub fn validate(context: Context, request: &Request) -> Decision {
    let envelope = &request.envelope;
    if let Payload::Other(object, old) = &request.payload
        && envelope.resource.api_version == "v1"
        && envelope.resource.kind == "ConfigMap"
    {
        return if envelope.operation == Operation::Delete {
            Decision::default()
        } else {
            policy_edit::judge(context, object, old.as_deref())
        };
    }
    if context.options.excludes(envelope.namespace) || matches!(request.payload, Payload::Ignored) {
        return Decision::default();
    }
    let mut decision = Decision {
        mode: context.mode_in(envelope.namespace),
        ..Decision::default()
    };
    match (&request.payload, envelope.operation) {
        (Payload::Workload(workload), Operation::Delete) => {
            deletion::judge_workload(context, request, workload, &mut decision)
        }
        (Payload::Workload(workload), _) if !workload.meta.is_terminating() => {
            judge_write(context, request, workload, &mut decision)
        }
        (Payload::Scale(kind, scale, old), _) => {
            judge_scale(context, request, *kind, (scale, old), &mut decision)
        }
        (Payload::Budget(budget, old), Operation::Create | Operation::Update) => {
            judge_budget(context, budget, old.as_deref(), &mut decision)
        }
        (Payload::Eviction(asked), Operation::Create) => {
            eviction::judge(context, request, asked, &mut decision)
        }
        (Payload::Other(object, _), Operation::Delete)
            if envelope.resource.kind == "ReplicaSet" =>
        {
            handover::judge(context, request, object, &mut decision)
        }
        (Payload::Other(object, old), _) => {
            resource::judge(context, request, object, old.as_deref(), &mut decision)
        }
        (Payload::Unreadable(error), _) => {
            context.view.note_unknown("the request's object");
            decision.is_unreadable = true;
            decision.notices.push(format!(
                "Keelhold cannot read this {}, and lets it pass unchecked: {error}",
                envelope.resource.kind
            ));
        }
        _ => {}
    }
    decision
}

/// Starts the decision with the findings of the workload as it will be stored.
fn judge_spec<'a>(
    context: Context<'a>,
    workload: &'a Workload,
    decision: &mut Decision,
) -> Judge<'a> {
    let subject = context.subject(workload);
    let judge = Judge::of_workload(context, &subject);
    decision.object = Some(judge.object.clone());
    decision.findings = judge.run_all(&subject, Check::is_of_spec);
    judge
}

fn injections(findings: &mut [Finding]) -> impl Iterator<Item = &mut Finding> {
    let findings = findings.iter_mut();
    findings.filter(|finding| matches!(finding.fix, Some(Fix::InjectFlag { .. })))
}

fn judge_write(context: Context, request: &Request, workload: &Workload, decision: &mut Decision) {
    let (operation, user) = (request.envelope.operation, request.envelope.user);
    let judge = judge_spec(context, workload, decision);
    decision
        .notices
        .extend(new_annotation_faults(request, workload));
    let mut budget_findings = covering_budget_findings(context, &judge, workload, operation);
    let needs_old = decision
        .findings
        .iter()
        .chain(&budget_findings)
        .any(|finding| finding.verdict >= Verdict::Warn);
    if operation == Operation::Create {
        excuse::creation(context, workload, &mut decision.findings);
    } else if let Some(old) = needs_old.then(|| request.old_workload()).flatten() {
        excuse::update(context, user, old, workload, &mut decision.findings);
        let is_new = old.replicas != workload.replicas || old.pod.labels != workload.pod.labels;
        budget_findings
            .iter_mut()
            .for_each(|finding| finding.is_new = is_new);
    } else {
        decision
            .findings
            .iter_mut()
            .for_each(|finding| finding.is_new = false);
    }
    // The mutating webhook has had its turn, so in enforce mode a flag that is still missing stays so.
    for finding in injections(&mut decision.findings) {
        match mutate::untimely(context, request, workload) {
            Some(why) => finding.withhold_fix(why),
            None if decision.mode == super::Mode::Enforce => {
                finding.withhold_fix("the mutating webhook did not add it")
            }
            None => {}
        }
    }
    decision.findings.append(&mut budget_findings);
    if workload.replicas == Some(0)
        && let Some(old) = request.old_workload()
    {
        decision
            .findings
            .extend(deletion::judge_scale_to_zero(context, request, &judge, old));
    }
    if operation == Operation::Update && !decision.is_denied() {
        gate::judge(context, request, &judge, workload, decision);
    }
}

/// Only the client that writes a faulty annotation is told of it.
fn new_annotation_faults(request: &Request, workload: &Workload) -> Vec<String> {
    let mut faults = annotation_faults(&workload.meta);
    if !faults.is_empty()
        && let Some(old) = request.old_workload()
    {
        let known = annotation_faults(&old.meta);
        faults.retain(|fault| !known.contains(fault));
    }
    faults
}

/// A chart's budget comes before its workload, so the workload's request is the first chance to judge it.
fn covering_budget_findings<'a>(
    context: Context<'a>,
    judge: &Judge,
    workload: &'a Workload,
    operation: Operation,
) -> Vec<Finding> {
    // A distribution cannot mend a user's budget, and must not be refused for it.
    if judge.distribution.is_some() {
        return Vec::new();
    }
    let Some(inventory) = context.view.read(Source::Budgets) else {
        return Vec::new();
    };
    let mut findings = Vec::new();
    for budget in inventory.budgets_over(workload) {
        let mut found = context.admit_budget(budget, Some(workload));
        if operation == Operation::Create && !inventory.is_in_use(budget) {
            excuse::creation(context, workload, &mut found);
        } else {
            found
                .iter_mut()
                .for_each(|finding| finding.excuse("the budget already exists"));
        }
        findings.append(&mut found);
    }
    findings
}

fn judge_scale(
    context: Context,
    request: &Request,
    kind: Kind,
    (scale, old_scale): (&Scale, &Scale),
    decision: &mut Decision,
) {
    let meta = &scale.metadata;
    let cached = context
        .view
        .read(Source::Workloads(kind))
        .and_then(|inventory| inventory.workload(kind, &meta.namespace, &meta.name));
    // A Scale carries its parent's resourceVersion, which tells whether the cache is current.
    let cached = cached
        .filter(|parent| parent.meta.resource_version == old_scale.metadata.resource_version)
        .map(|parent| &**parent);
    let key = || WorkloadKey {
        namespace: meta.namespace.clone(),
        kind,
        name: meta.name.clone(),
    };
    let Some(parent) = cached
        .or_else(|| context.view.fresh_workload(key()).known())
        .filter(|parent| !parent.meta.is_terminating())
    else {
        return;
    };
    let with = |scale: &Scale| Workload {
        replicas: Some(scale.spec.replicas.into()),
        ..parent.clone()
    };
    let (workload, old) = (with(scale), with(old_scale));
    let judge = judge_spec(context, &workload, decision);
    let user = request.envelope.user;
    excuse::update(context, user, &old, &workload, &mut decision.findings);
    for finding in injections(&mut decision.findings) {
        finding.withhold_fix("scaling cannot change the template");
    }
    decision.findings.extend(covering_budget_findings(
        context,
        &judge,
        &workload,
        Operation::Update,
    ));
    if workload.replicas == Some(0) {
        decision.findings.extend(deletion::judge_scale_to_zero(
            context, request, &judge, &old,
        ));
    }
}

fn judge_budget(context: Context, budget: &Budget, old: Option<&Budget>, decision: &mut Decision) {
    decision.findings = context.admit_budget(budget, None);
    let Some(old) = old else {
        return excuse::restore(&budget.meta, &mut decision.findings);
    };
    excuse::unchanged(&context.admit_budget(old, None), &mut decision.findings);
}
