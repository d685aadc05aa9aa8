//! Decisions on the custom resources that a `ManagedResource` names.
//!
//! A delete is held while the resource, or a workload that it owns, is rolling out. A write is judged by the
//! Deployment that its operator would make of it, so that a bad value is refused where the user typed it.

use super::judge::Judge;
use super::{Context, Decision, Finding, Operation, Request, deletion, described, excuse};
use crate::model::{CustomObject, Kind, ResourceType, Source, Workload};
use crate::policy::ManagedResource;
use crate::rules::{self, RuleId, Settings, Violation};
use serde_json::{Value, json};

/// The rules that replicas and strategy are enough to decide.
const SHAPE_RULES: [RuleId; 3] = [
    RuleId::SingleReplicaRecreate,
    RuleId::RolloutOutage,
    RuleId::SingleReplica,
];

pub(super) fn judge(
    context: Context,
    request: &Request,
    object: &CustomObject,
    old: Option<&CustomObject>,
    decision: &mut Decision,
) {
    let Some(managed) = context
        .policies
        .managed_resource(&request.envelope.resource)
    else {
        return;
    };
    if object.meta.is_terminating() {
        return;
    }
    let judge = Judge::of_resource(context, &managed.resource, &object.meta);
    decision.object = Some(judge.object.clone());
    if request.envelope.operation != Operation::Delete {
        decision.findings = judge_write(context, managed, object, old);
    } else if !deletion::is_never_held(context, request, &object.meta) {
        decision.findings = judge.run(RuleId::DeleteDuringRollout, |settings| {
            let hold = own_hold(context, managed, object, settings)
                .or_else(|| workloads_hold(context, object, settings));
            hold.into_iter().collect()
        });
        if is_operators_work(context, managed, object, request.envelope.user) {
            for finding in &mut decision.findings {
                finding.excuse("an operator asked for it");
            }
        }
        deletion::consider_client(context, request, &object.meta, decision);
    }
}

/// Whether a described operator deletes the resource, or possibly the operator of a resource that owns it.
fn is_operators_work(
    context: Context,
    managed: &ManagedResource,
    object: &CustomObject,
    user: &str,
) -> bool {
    let policies = context.policies;
    let account = user.strip_prefix("system:serviceaccount:");
    let Some((namespace, account)) = account.and_then(|rest| rest.split_once(':')) else {
        return false;
    };
    let is_operator = |workload: &Workload| {
        let mut operators = policies
            .owners
            .iter()
            .flat_map(|one| &one.managed.operators);
        workload.pod.service_account == account && operators.any(|one| one.is(workload))
    };
    let mut workloads = context.view.last_seen().workloads_in(namespace);
    (managed.pods.is_some() || policies.is_guarded_by_pack(&managed.resource))
        && (object.meta.operator().is_some() || workloads.any(|one| is_operator(one)))
}

fn judge_write(
    context: Context,
    managed: &ManagedResource,
    object: &CustomObject,
    old: Option<&CustomObject>,
) -> Vec<Finding> {
    let mut found = findings(context, &managed.resource, object);
    let Some(old) = old else {
        excuse::restore(&object.meta, &mut found);
        return found;
    };
    excuse::unchanged(&findings(context, &managed.resource, old), &mut found);
    let replicas = |object| deployment_of(managed, object).map(|workload| workload.desired());
    if replicas(object) > replicas(old) {
        for finding in &mut found {
            finding.excuse("scaling up is never denied");
        }
    }
    found
}

/// A resource that lacks the fields that the expression reads is not rolling out.
pub fn is_rolling_out(managed: &ManagedResource, object: &CustomObject) -> bool {
    managed
        .rolling_out
        .as_ref()
        .is_some_and(|expression| expression.holds(&[("object", &object.json)]) == Ok(true))
}

/// The hold that the resource's own `rollingOut` expression asks for.
fn own_hold(
    context: Context,
    managed: &ManagedResource,
    object: &CustomObject,
    settings: &Settings,
) -> Option<Violation> {
    let view = context.view;
    let expression = managed.rolling_out.as_ref()?;
    let since = view
        .history
        .resource_rolling_since(&managed.resource.kubectl_name(), &object.meta);
    let until = settings
        .get(&rules::HOLD_EXPIRES_AFTER)
        .after(since.unwrap_or(view.now));
    if view.now >= until || !is_rolling_out(managed, object) {
        return None;
    }
    let state = format!(
        "it is rolling out ({})",
        expression.saw(&[("object", &object.json)])
    );
    Some(rules::describe_hold(&state, until))
}

/// The hold of the first of its workloads that is rolling out.
fn workloads_hold(
    context: Context,
    object: &CustomObject,
    settings: &Settings,
) -> Option<Violation> {
    let view = context.view;
    let owned = view
        .read(Source::WORKLOADS)?
        .workloads_owned_by(&object.meta.uid);
    owned
        .filter(|workload| !workload.meta.is_terminating())
        .find_map(|workload| {
            let until = rules::hold(workload, view, settings)?;
            let state = format!(
                "its {workload} is rolling out ({})",
                workload.progress_text()
            );
            Some(rules::describe_hold(&state, until))
        })
}

/// The Deployment that the operator would make, as far as the mapped fields say.
fn deployment_of(managed: &ManagedResource, object: &CustomObject) -> Option<Workload> {
    if managed.replicas.is_none() && managed.strategy.is_none() {
        return None;
    }
    let stated = |path: &Option<String>| object.field(path.as_ref()?).cloned();
    let mut spec = json!({});
    if let Some(field) = &managed.replicas {
        spec["replicas"] = stated(&field.path).unwrap_or(json!(field.default));
    }
    if let Some(field) = &managed.strategy {
        spec["strategy"] = match stated(&field.path).unwrap_or(json!(field.default)) {
            Value::String(name) => json!({"type": name}),
            whole => whole,
        };
    }
    Workload::parse(Kind::Deployment, &json!({"spec": spec}).to_string()).ok()
}

/// The findings of a resource that is guarded, described or both.
pub(super) fn findings(
    context: Context,
    resource: &ResourceType,
    object: &CustomObject,
) -> Vec<Finding> {
    let mut found = Vec::new();
    if let Some(managed) = context.policies.managed_resource(resource) {
        found = shape_findings(context, managed, object);
    }
    if let Some(description) = context.policies.owners.of_type(resource) {
        found.extend(described::findings(context, description, object));
    }
    found
}

/// The findings of a resource's mapped fields.
fn shape_findings(
    context: Context,
    managed: &ManagedResource,
    object: &CustomObject,
) -> Vec<Finding> {
    let Some(workload) = deployment_of(managed, object) else {
        return Vec::new();
    };
    let judge = Judge::of_resource(context, &managed.resource, &object.meta);
    let subject = context.subject(&workload);
    let mut findings = Vec::new();
    for rule in SHAPE_RULES {
        findings.extend(judge.run(rule, |settings| {
            let violations = rule.rule().check.violations(&subject, settings).into_iter();
            violations
                .map(|violation| reworded(violation, managed))
                .collect()
        }));
    }
    findings
}

/// The Deployment's violation, in terms of the fields that the user typed.
fn reworded(violation: Violation, managed: &ManagedResource) -> Violation {
    const NO_FIELD: &str = "The operator has no field for this";
    let replicas = managed
        .replicas
        .as_ref()
        .and_then(|field| field.path.as_deref());
    let strategy = managed
        .strategy
        .as_ref()
        .and_then(|field| field.path.as_deref());
    let (path, help) = if violation.path.starts_with("spec.strategy") {
        let help = strategy.map(|path| {
            format!(
                "If its pods may overlap, set {path} to a RollingUpdate that keeps a pod running"
            )
        });
        (strategy.or(replicas), help)
    } else {
        let help = replicas.map(|path| format!("If its pods may overlap, set {path} to 2"));
        (replicas, help)
    };
    let path = path.unwrap_or("spec");
    Violation {
        path: path.into(),
        message: format!(
            "{path} gives its Deployment this shape: {}",
            violation.message
        ),
        help: help.unwrap_or_else(|| NO_FIELD.into()),
        ..violation
    }
}
