//! Decisions on the custom resources that a `ManagedResource` names.

use super::judge::Judge;
use super::{Context, Decision, Finding, Operation, Request, deletion, excuse};
use crate::model::{CustomObject, Kind, Source, Workload};
use crate::policy::ManagedResource;
use crate::rules::{self, RuleId, Settings, Violation};
use serde_json::{Value, json};

/// The rules that replicas and strategy are enough to decide.
const SHAPE_RULES: [RuleId; 3] = [RuleId::SingleReplicaRecreate, RuleId::RolloutOutage, RuleId::SingleReplica];

pub(super) fn judge(
    context: Context,
    request: &Request,
    object: &CustomObject,
    old: Option<&CustomObject>,
    decision: &mut Decision,
) {
    let Some(managed) = context.policies.managed_resource(&request.envelope.resource).filter(|_| !object.meta.is_terminating())
    else {
        return;
    };
    let judge = judge_of(context, managed, object);
    decision.object = Some(judge.object.clone());
    if request.envelope.operation == Operation::Delete {
        if !deletion::is_never_held(context, request, &object.meta) {
            decision.findings =
                judge.run(RuleId::DeleteDuringRollout, |settings| hold(context, managed, object, settings).into_iter().collect());
        }
        return;
    }
    decision.findings = findings(context, managed, object);
    let Some(old) = old else { return excuse::restore(&object.meta, &mut decision.findings) };
    excuse::unchanged(&findings(context, managed, old), &mut decision.findings);
    let replicas = |object| shape(managed, object).map(|workload| workload.desired());
    if replicas(object) > replicas(old) {
        decision.findings.iter_mut().for_each(|finding| finding.excuse("scaling up is never denied"));
    }
}

fn judge_of<'a>(context: Context<'a>, managed: &'a ManagedResource, object: &'a CustomObject) -> Judge<'a> {
    Judge::of_object(context, (&managed.resource.api_version, &managed.resource.kind), &object.meta, true)
}

/// A resource that lacks the fields that the expression reads is not rolling out.
pub fn is_rolling_out(managed: &ManagedResource, object: &CustomObject) -> bool {
    managed.rolling_out.as_ref().is_some_and(|expression| expression.holds(&[("object", &object.json)]) == Ok(true))
}

fn hold(context: Context, managed: &ManagedResource, object: &CustomObject, settings: &Settings) -> Option<Violation> {
    let view = context.view;
    let since = view.history.resource_rolling_since(&managed.resource.kubectl_name(), &object.meta);
    let until = settings.expires_after().after(since.unwrap_or(view.now));
    if let Some(expression) = managed.rolling_out.as_ref().filter(|_| view.now < until && is_rolling_out(managed, object)) {
        return Some(rules::describe_hold(
            &format!("it is rolling out ({})", expression.saw(&[("object", &object.json)])),
            until,
        ));
    }
    Kind::ALL.iter().try_for_each(|kind| view.read(Source::Workloads(*kind)).map(drop))?;
    view.inventory.workloads_owned_by(&object.meta.uid).filter(|workload| !workload.meta.is_terminating()).find_map(|workload| {
        let until = rules::hold(workload, view, settings)?;
        Some(rules::describe_hold(&format!("its {workload} is rolling out ({})", workload.progress_text()), until))
    })
}

/// The Deployment that the operator would make, as far as the mapped fields say.
fn shape(managed: &ManagedResource, object: &CustomObject) -> Option<Workload> {
    let (replicas, strategy) = (managed.replicas.as_ref(), managed.strategy.as_ref());
    if replicas.is_none() && strategy.is_none() {
        return None;
    }
    let stated = |path: Option<&String>| object.field(path?).cloned();
    let count = replicas.and_then(|field| stated(field.path.as_ref()).or(field.default.map(Value::from)));
    let strategy = match strategy.and_then(|field| stated(field.path.as_ref()).or(field.default.map(|name| json!(name)))) {
        Some(Value::String(name)) => json!({"type": name}),
        whole => whole.unwrap_or_default(),
    };
    Workload::parse(Kind::Deployment, &json!({"spec": {"replicas": count, "strategy": strategy}}).to_string()).ok()
}

/// The findings of a resource's mapped fields, worded for the fields that the user typed.
pub(super) fn findings(context: Context, managed: &ManagedResource, object: &CustomObject) -> Vec<Finding> {
    let Some(workload) = shape(managed, object) else { return Vec::new() };
    let (judge, subject) = (judge_of(context, managed, object), context.subject(&workload));
    let replicas_path = managed.replicas.as_ref().and_then(|field| field.path.as_deref());
    let strategy_path = managed.strategy.as_ref().and_then(|field| field.path.as_deref());
    let reword = |violation: Violation| {
        let is_about_strategy = violation.path.starts_with("spec.strategy");
        let path = if is_about_strategy { strategy_path.or(replicas_path) } else { replicas_path }.unwrap_or("spec");
        let help = match (is_about_strategy, strategy_path, replicas_path) {
            (true, Some(path), _) => format!("If its pods may overlap, set {path} to a RollingUpdate that keeps a pod running"),
            (false, _, Some(path)) => format!("If its pods may overlap, set {path} to 2"),
            _ => "The operator has no field for this".into(),
        };
        Violation {
            path: path.into(),
            message: format!("{path} gives its Deployment this shape: {}", violation.message),
            help,
            ..violation
        }
    };
    let run = |rule: RuleId| {
        let check = super::judge::spec_rules(rule.rule().check);
        judge.run(rule, |settings| check.into_iter().flat_map(|check| check(&subject, settings)).map(reword).collect())
    };
    SHAPE_RULES.into_iter().flat_map(run).collect()
}
