//! The parts of a `ManagedResource` that describe an operator: its pods, its budgets, and what it does in a drain.
//!
//! The data chooses among behaviours that `simulation` has. docs/describing-operators.md has an example.

use crate::expr::Expression;
use crate::model::{Glob, ResourceType, Selector};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

/// Which pods are the resource's, and how they are made. A pod is its if owner references lead to it, or if
/// `selector`, `nameLabel` and `namespaces` all hold and one of the first two is given.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Pods {
    /// The pods' labels.
    pub selector: Option<Selector>,
    /// The label whose value is the resource's name.
    pub name_label: Option<String>,
    /// The pods' namespaces. Default: any.
    pub namespaces: Option<Vec<Glob>>,
    /// How the operator replaces a pod that no controller of Kubernetes' own replaces.
    pub remade: Option<Remade>,
    /// The field behind the resource's `scale` subresource, such as `spec.replicas`.
    pub scale: Option<String>,
    /// The field that holds a pod template, for a kind that is used in place of a Deployment.
    pub template: Option<String>,
    /// Where it can name a workload whose template it uses instead.
    pub template_ref: Option<TemplateRef>,
    /// The labels that tell the primary from the replicas.
    pub role: Option<Role>,
    /// Whether the resource goes on working without `pod`. Default: while the pod's workload has another Ready pod.
    pub dispensable: Option<Expression>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct TemplateRef {
    /// The field that holds the workload's `kind` and `name`.
    pub path: String,
    /// Whether the resource, as `object`, scales that workload to zero. Default: no.
    pub scales_down: Option<Expression>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
pub enum Remade {
    /// At once, as a ReplicaSet does.
    NewName,
    /// When the old pod has ended, with the same claims.
    SameName,
    /// On the same node, as a DaemonSet does.
    SameNode,
    /// On the same node, once that is no longer cordoned.
    WhenNodeReturns,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Role {
    /// The keys of the labels. The first decides; the others follow it where a pod has them.
    pub labels: Vec<String>,
    /// Their value on the primary.
    pub primary: String,
    /// Their value on a pod that has handed over.
    pub replica: String,
    /// The field that holds the number of instances, so that a plan can try a second one. Default: `scale`.
    pub instances: Option<String>,
}

/// A workload that needs a Ready pod for the operator to act. It has one of the images, or one of the selectors
/// takes in its pods.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Operator {
    /// What reports call it, such as "the CloudNativePG operator".
    pub name: String,
    /// Repositories, without a tag.
    #[serde(default)]
    pub images: Vec<Glob>,
    #[serde(default)]
    pub selectors: Vec<Selector>,
}

/// Budgets that the operator keeps. All keys that are given must hold. One that the resource owns needs no entry,
/// except for its `help`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OperatorBudget {
    /// The budget's name.
    pub names: Option<Vec<Glob>>,
    /// Labels that the budget's selector asks for.
    #[serde(default)]
    pub selects: BTreeMap<String, Glob>,
    /// What to change when it holds a drain, if no rule of `drain` says.
    pub help: Option<String>,
}

/// Other objects that expressions read, as a list.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Related {
    pub resource: ResourceType,
    /// Those of every namespace. Default: those of the pod's.
    #[serde(default)]
    pub all_namespaces: bool,
    /// Only those of these names.
    pub names: Option<Vec<Glob>>,
    /// Only those in which this field holds the resource's name.
    pub name_field: Option<String>,
    /// Only those in which this field holds the pod's node.
    pub node_field: Option<String>,
    /// In place of each object, the list of all that have the same value in this field.
    pub group_by: Option<String>,
}

/// What happens to a pod on a node that is being drained.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DrainRule {
    /// Default: always.
    pub when: Option<Expression>,
    pub then: Reaction,
    /// Why the pod stays, if it does.
    pub cause: Option<String>,
    /// A text or a list of texts that follows the cause, such as the names of volumes.
    pub detail: Option<Expression>,
    /// Which field to change if the pod stays, or if its end is an outage.
    pub help: Option<String>,
    /// What to know if the pod goes.
    pub note: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
pub enum Reaction {
    /// Nothing: the budgets decide.
    Budget,
    /// The operator makes a Ready replica on an open node the primary. Then the budgets decide.
    Switch,
    /// The operator lets the pod go despite its own budgets.
    Release,
    /// The pod stays until its successor is Ready, and then ends.
    Migrate,
    /// The pod stays, even with no budget.
    Hold,
    /// The budgets decide, and nothing replaces the pod.
    Stop,
    /// Something that Keelhold cannot see decides.
    Unknown,
}

/// A setting with which the resource holds every drain, and that its manifest shows.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BlockingSetting {
    /// Reads the resource as `object`, and the names of the operator's registered webhooks as `webhooks`.
    pub when: Expression,
    /// The field that a finding points at.
    pub path: String,
    pub cause: String,
    pub help: String,
}
