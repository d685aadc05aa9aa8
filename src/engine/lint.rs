//! Warns of policies and exemptions that do not do what their author thinks. These are not findings: nothing fails on them.

use super::Context;
use super::judge::Judge;
use crate::model::{
    Budget, CustomObject, Meta, Name, ResourceType, Workload, counted, keys, listed,
};
use crate::policy::{PolicySet, nearest};
use crate::rules::RuleId;
use jiff::Timestamp;
use std::collections::BTreeSet;

const EXPIRY_NOTICE_DAYS: i64 = 14;
/// An annotation can be long, and a client shows only so many warnings.
const MOST_UNKNOWN_RULES: usize = 3;

/// Gathers warnings over the objects of one run.
#[derive(Default)]
pub struct Lint {
    matched_policies: BTreeSet<Name>,
    of_objects: BTreeSet<String>,
}

impl Lint {
    pub fn see_workload(&mut self, context: Context, workload: &Workload) {
        self.see(&context.judge_of(workload));
    }

    pub fn see_budget(&mut self, context: Context, budget: &Budget) {
        self.see(&Judge::of_budget(context, budget, true));
    }

    pub fn see_resource(
        &mut self,
        context: Context,
        resource: &ResourceType,
        object: &CustomObject,
    ) {
        let judge = Judge::of_resource(context, resource, &object.meta);
        self.see(&judge);
        // A policy may match a stand-in by its images.
        if let Some(description) = context.policies.owners.of_type(resource)
            && let Ok(Some(workload)) = description.stand_in(object, context.view.last_seen())
        {
            self.see_workload(context, &workload);
        }
    }

    /// Sees every object of a namespace.
    pub fn of_namespace(context: Context, namespace: &str) -> Self {
        let mut lint = Self::default();
        let inventory = context.view.last_seen();
        for workload in inventory.workloads_in(namespace) {
            lint.see_workload(context, workload);
        }
        for budget in inventory.budgets_in(namespace) {
            lint.see_budget(context, budget);
        }
        for resource in context.policies.judged_types() {
            for object in inventory.custom_in(resource, namespace) {
                lint.see_resource(context, resource, object);
            }
        }
        lint
    }

    pub fn merge(&mut self, other: Self) {
        self.matched_policies.extend(other.matched_policies);
        self.of_objects.extend(other.of_objects);
    }

    fn see(&mut self, judge: &Judge) {
        let names = judge.policies.iter().map(|(name, _)| Name::clone(name));
        self.matched_policies.extend(names);
        let target = judge.target;
        for fault in annotation_faults(target.meta) {
            let (kind, meta) = (target.kind, target.meta);
            self.of_objects
                .insert(format!("{kind} {}/{}: {fault}", meta.namespace, meta.name));
        }
    }

    /// The user's policies that match none of the objects, which were all those `scope`, such as "in the input".
    pub fn unmatched_policies(&self, policies: &PolicySet, scope: &str) -> Vec<String> {
        let mut warnings = Vec::new();
        for (name, policy) in policies.own_policies() {
            let needs_objects = !policy.rules.is_empty() || !policy.exemptions.is_empty();
            if needs_objects && !self.matched_policies.contains(name) {
                warnings.push(format!("policy \"{name}\" matches nothing {scope}"));
            }
        }
        warnings
    }

    /// The faulty annotations, and the exemptions that end soon or have ended.
    pub fn exemption_warnings(self, policies: &PolicySet, now: Timestamp) -> Vec<String> {
        let today = jiff::tz::Offset::UTC.to_datetime(now).date();
        let mut warnings = Vec::from_iter(self.of_objects);
        for (name, policy) in policies.own_policies() {
            for exemption in &policy.exemptions {
                let Some(until) = exemption.until else {
                    continue;
                };
                let when = match today.duration_until(until).as_hours() / 24 {
                    ..0 => format!("ended on {until}"),
                    0 => "ends today".into(),
                    days @ 1..=EXPIRY_NOTICE_DAYS => {
                        format!("ends in {}, on {until}", counted(days, "day"))
                    }
                    _ => continue,
                };
                let rules = exemption.rules.iter().map(|rule| rule.name());
                let rules = listed(rules.chain(exemption.outcomes.iter().map(|one| one.name())));
                warnings.push(format!(
                    "the exemption from {rules} in policy \"{name}\" {when} ({})",
                    exemption.reason
                ));
            }
        }
        warnings
    }
}

/// What is wrong with the annotations that exempt an object.
pub(super) fn annotation_faults(meta: &Meta) -> Vec<String> {
    let mut faults = Vec::new();
    let named = || meta.annotation_list(keys::EXEMPT);
    let unknown = named().filter(|name| RuleId::from_name(name).is_none());
    for name in unknown.take(MOST_UNKNOWN_RULES) {
        let suggestion = nearest(name, RuleId::ALL.iter().map(|rule| rule.name()));
        faults.push(format!(
            "`{name}` in {} is not a rule{suggestion}",
            keys::EXEMPT
        ));
    }
    let reason = meta
        .annotations
        .get(keys::EXEMPT_REASON)
        .unwrap_or_default();
    if named().next().is_some() && reason.trim().is_empty() {
        faults.push(format!(
            "{} gives no reason; add {}",
            keys::EXEMPT,
            keys::EXEMPT_REASON
        ));
    }
    if let Some(until) = meta.annotations.get(keys::SKIP_GATES_UNTIL)
        && until.parse::<Timestamp>().is_err()
    {
        faults.push(format!(
            "{} has no effect: write a time such as 2030-01-31T09:00:00Z",
            keys::SKIP_GATES_UNTIL
        ));
    }
    faults
}
