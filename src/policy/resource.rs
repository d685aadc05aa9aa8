//! The `ManagedResource` kind.

use super::description::{
    BlockingSetting, DrainRule, Operator, OperatorBudget, Pods, Reaction, Related,
};
use super::fault::{Faults, nearest};
use crate::expr::Expression;
use crate::model::{Glob, ResourceType};
use itertools::Itertools;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

/// What the expressions about a pod can read.
const POD_VARIABLES: [&str; 7] = [
    "object",
    "pod",
    "peers",
    "related",
    "webhooks",
    "openNodes",
    "operatorReady",
];
const POD_FIELDS: [&str; 6] = ["name", "labels", "node", "ready", "cordoned", "primary"];

/// An operator's custom resource: how the webhook guards it, and what its operator does with pods and budgets.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ManagedResource {
    /// The resource, at the version whose fields are named here.
    pub resource: ResourceType,
    /// Whether the webhook watches it, and refuses to delete it while it or a workload that it owns is rolling out.
    #[serde(default = "super::document::yes")]
    pub guarded: bool,
    /// True while the resource, as `object`, is rolling out.
    pub rolling_out: Option<Expression>,
    /// Where the user sets the replicas of the Deployment that the operator makes.
    pub replicas: Option<ReplicasField>,
    /// Where the user sets its strategy.
    pub strategy: Option<StrategyField>,
    /// Its pods. With this field, even if empty, the document describes the operator.
    pub pods: Option<Pods>,
    /// The workloads that must all run for the operator to act.
    #[serde(default)]
    pub operators: Vec<Operator>,
    /// The operator's budgets.
    #[serde(default)]
    pub budgets: Vec<OperatorBudget>,
    /// The names of the operator's webhooks on evictions. They let all other pods go.
    #[serde(default)]
    pub webhooks: Vec<Glob>,
    /// Other objects that expressions read, as `related.KEY`.
    #[serde(default)]
    pub related: BTreeMap<String, Related>,
    /// What happens to a pod in a drain. The first rule that holds decides, and is asked again at each retry.
    #[serde(default)]
    pub drain: Vec<DrainRule>,
    /// What `check` and `audit` report as `blocking-disruption-budget`.
    #[serde(default)]
    pub blocks_drains: Vec<BlockingSetting>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReplicasField {
    /// A dotted path such as `spec.replicas`. Left out if the operator offers no such field.
    pub path: Option<String>,
    /// What the operator uses when the field is not set. Default: 1.
    pub default: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct StrategyField {
    /// A dotted path to a strategy's name, or to a whole Deployment strategy.
    pub path: Option<String>,
    /// What the operator uses when the field is not set. Default: RollingUpdate.
    pub default: Option<StrategyName>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, serde::Serialize)]
pub enum StrategyName {
    Recreate,
    RollingUpdate,
}

impl ManagedResource {
    /// The expressions that are about one pod, each with its path.
    pub fn pod_expressions(&self) -> impl Iterator<Item = (String, &Expression)> {
        let of_rules = self.drain.iter().enumerate().flat_map(|(index, rule)| {
            [("when", &rule.when), ("detail", &rule.detail)]
                .map(|(field, expression)| (format!("drain[{index}].{field}"), expression))
        });
        let of_pods = self.pods.iter();
        let of_pods = of_pods.map(|pods| ("pods.dispensable".into(), &pods.dispensable));
        of_rules
            .chain(of_pods)
            .filter_map(|(path, expression)| Some((path, expression.as_ref()?)))
    }

    pub(super) fn check(&self, faults: &mut Faults) {
        faults.check_variables("rollingOut", self.rolling_out.as_ref(), &["object"]);
        for (index, setting) in self.blocks_drains.iter().enumerate() {
            let path = format!("blocksDrains[{index}].when");
            faults.check_variables(&path, Some(&setting.when), &["object", "webhooks"]);
        }
        for (path, expression) in self.pod_expressions() {
            faults.check_variables(&path, Some(expression), &POD_VARIABLES);
            self.check_fields(&path, expression, faults);
        }
        self.check_pods(faults);
        self.check_drain(faults);
        for (index, operator) in self.operators.iter().enumerate() {
            if operator.images.is_empty() && operator.selectors.is_empty() {
                let message = "an operator needs `images` or `selectors`";
                faults.add(format!("operators[{index}]"), message);
            }
        }
        for (index, budget) in self.budgets.iter().enumerate() {
            if budget.names.is_none() && budget.selects.is_empty() {
                let message = "a budget needs `names` or `selects`";
                faults.add(format!("budgets[{index}]"), message);
            }
        }
    }

    /// A slip in an optional field would read as its absence.
    fn check_fields(&self, path: &str, expression: &Expression, faults: &mut Faults) {
        let related: Vec<&str> = self.related.keys().map(String::as_str).collect();
        for (variable, known) in [
            ("pod", &POD_FIELDS[..]),
            ("peers", &POD_FIELDS),
            ("related", &related),
        ] {
            let read = expression.fields().within(variable);
            for name in read.names().dedup().filter(|name| !known.contains(name)) {
                let hint = nearest(name, known.iter().copied());
                faults.add(path, format!("`{variable}` has no `{name}`{hint}"));
            }
        }
    }

    fn check_pods(&self, faults: &mut Faults) {
        let Some(pods) = &self.pods else {
            let needing_pods = [
                ("operators", self.operators.len()),
                ("budgets", self.budgets.len()),
                ("webhooks", self.webhooks.len()),
                ("related", self.related.len()),
                ("drain", self.drain.len()),
                ("blocksDrains", self.blocks_drains.len()),
            ];
            if let Some((field, _)) = needing_pods.iter().find(|(_, entries)| *entries > 0) {
                let message = format!(
                    "`{field}` needs `pods`; write `pods: {{}}` if owner references lead to them"
                );
                faults.add(*field, message);
            }
            return;
        };
        let scales_down = pods
            .template_ref
            .as_ref()
            .and_then(|one| one.scales_down.as_ref());
        faults.check_variables("pods.templateRef.scalesDown", scales_down, &["object"]);
        if pods
            .selector
            .as_ref()
            .is_some_and(|selector| selector.is_empty())
        {
            faults.add("pods.selector", "an empty selector would take in every pod");
        }
        if pods
            .role
            .as_ref()
            .is_some_and(|role| role.labels.is_empty())
        {
            faults.add("pods.role.labels", "a role needs at least one label");
        }
    }

    fn check_drain(&self, faults: &mut Faults) {
        let has_role = self.pods.as_ref().is_some_and(|pods| pods.role.is_some());
        for (index, rule) in self.drain.iter().enumerate() {
            let path = format!("drain[{index}]");
            match rule.then {
                Reaction::Switch if !has_role => faults.add(&path, "Switch needs `pods.role`"),
                Reaction::Hold | Reaction::Unknown if rule.cause.is_none() => {
                    faults.add(&path, "Hold and Unknown need a `cause`")
                }
                _ => {}
            }
            if rule.when.is_none() && index + 1 < self.drain.len() {
                faults.add(path, "a rule without `when` must be the last");
            }
        }
    }
}
