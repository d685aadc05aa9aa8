//! What rules make of the resources that a `ManagedResource` describes.

use super::judge::Judge;
use super::{Context, Finding};
use crate::model::{Budget, CustomObject, Labels, any_matches};
use crate::policy::Description;
use crate::rules::{RuleId, Violation};
use serde_json::Value;

/// The rules that hold for a stand-in, since they read neither a strategy nor flags.
const STAND_IN_RULES: [RuleId; 2] = [RuleId::WebhookLockout, RuleId::FragileWebhook];

/// The rules that a workload is spared if its operator protects it. They would add a budget, a second pod or a wait,
/// or ask for a shape that is the operator's choice.
pub(super) const LEFT_TO_OPERATOR: [RuleId; 11] = [
    RuleId::MissingDisruptionBudget,
    RuleId::EvictionGap,
    RuleId::HastyDrain,
    RuleId::DeleteThenCreate,
    RuleId::SingleReplica,
    RuleId::SingleReplicaRecreate,
    RuleId::RolloutOutage,
    RuleId::SlowRollout,
    RuleId::VersionInSelector,
    RuleId::MissingReadinessProbe,
    RuleId::MissingShutdownDelay,
];
pub(super) const WHY_LEFT_TO_OPERATOR: &str = "its operator protects its pods by itself";

pub(super) fn findings(
    context: Context,
    description: Description,
    object: &CustomObject,
) -> Vec<Finding> {
    let judge = Judge::of_resource(context, &description.managed.resource, &object.meta);
    let mut findings = judge.run(RuleId::BlockingDisruptionBudget, |_| {
        blocking_settings(context, description, object)
    });
    if let Ok(Some(workload)) = description.stand_in(object, context.view.last_seen()) {
        let subject = context.subject(&workload);
        let judge = Judge::of_workload(context, &subject);
        for rule in STAND_IN_RULES {
            for mut finding in judge.check(rule, &subject) {
                finding.path = own_path(description, &finding.path);
                findings.push(finding);
            }
        }
    }
    findings
}

/// A resource that lacks the fields that an expression reads does not have that setting.
fn blocking_settings(
    context: Context,
    description: Description,
    object: &CustomObject,
) -> Vec<Violation> {
    let managed = description.managed;
    let registered = context
        .view
        .last_seen()
        .webhooks()
        .map(|webhook| webhook.name.as_str());
    let webhooks: Value = registered
        .filter(|name| any_matches(&managed.webhooks, name))
        .collect();
    let variables = [("object", &object.json), ("webhooks", &webhooks)];
    let settings = managed.blocks_drains.iter();
    settings
        .filter(|setting| setting.when.holds(&variables) == Ok(true))
        .map(|setting| {
            let message = format!("a drain never finishes: {}", setting.cause);
            Violation::new(&setting.path, message, &setting.help)
        })
        .collect()
}

/// The resource's field in place of a Deployment's.
fn own_path(description: Description, path: &str) -> String {
    let pods = description.pods;
    let fields = [
        ("spec.template", &pods.template),
        ("spec.replicas", &pods.scale),
    ];
    let moved = fields
        .into_iter()
        .find_map(|(usual, own)| Some(format!("{}{}", own.as_ref()?, path.strip_prefix(usual)?)));
    moved.unwrap_or_else(|| path.into())
}

/// Whether a budget seems to be for the pods of a described resource. No template shows their labels.
pub(super) fn may_have_pods_under(context: Context, budget: &Budget) -> bool {
    let required = budget.selector.iter().flat_map(|one| one.required_labels());
    let required: Vec<_> = required.collect();
    let inventory = context.view.last_seen();
    let descriptions = context.policies.owners.iter();
    descriptions
        .filter(|one| one.pods.template.is_none())
        .any(|description| {
            let mut objects =
                inventory.custom_in(&description.managed.resource, &budget.meta.namespace);
            objects.any(|object| may_label_pods(description, object, &required))
        })
}

/// An operator labels pods with their resource's name, with labels of its own, and with those that the resource lists.
fn may_label_pods(
    description: Description,
    object: &CustomObject,
    required: &[(&str, Vec<&str>)],
) -> bool {
    let (pods, name) = (description.pods, object.meta.name.as_str());
    let name_label = pods.name_label.as_deref();
    if let Some((_, names)) = required.iter().find(|(key, _)| Some(*key) == name_label) {
        return names.contains(&name);
    }
    let labels = required
        .iter()
        .flat_map(|(key, values)| values.iter().map(move |value| (*key, *value)));
    let is_of_object = |(key, value): (&str, &str)| {
        let after_name = value.strip_prefix(name);
        after_name.is_some_and(|rest| rest.is_empty() || rest.starts_with('-'))
            || has_entry(&object.json, key, value)
    };
    labels.clone().any(is_of_object)
        || pods
            .selector
            .as_ref()
            .is_some_and(|own| own.matches(&labels.collect::<Labels>()))
}

/// Whether a map at any depth has this entry.
fn has_entry(json: &Value, key: &str, value: &str) -> bool {
    let is_within = |inner| has_entry(inner, key, value);
    match json {
        Value::Object(map) => json[key] == value || map.values().any(is_within),
        Value::Array(items) => items.iter().any(is_within),
        _ => false,
    }
}
