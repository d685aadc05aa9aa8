//! The findings of a resource that a `ManagedResource` describes.

use super::judge::Judge;
use super::{Context, Finding};
use crate::model::CustomObject;
use crate::policy::Description;
use crate::rules::{RuleId, Violation};

/// The rules that hold for a stand-in, since they read neither a strategy nor flags.
const STAND_IN_RULES: [RuleId; 2] = [RuleId::WebhookLockout, RuleId::FragileWebhook];

pub(super) fn findings(
    context: Context,
    description: Description,
    object: &CustomObject,
) -> Vec<Finding> {
    let judge = Judge::of_resource(context, &description.managed.resource, &object.meta);
    let mut findings = judge.run(RuleId::BlockingDisruptionBudget, |_| {
        blocking_settings(description, object)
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
fn blocking_settings(description: Description, object: &CustomObject) -> Vec<Violation> {
    let settings = description.managed.blocks_drains.iter();
    settings
        .filter(|setting| setting.when.holds(&[("object", &object.json)]) == Ok(true))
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
