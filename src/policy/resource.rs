//! The `ManagedResource` kind.

use super::fault::Faults;
use crate::expr::Expression;
use crate::model::ResourceType;
use schemars::JsonSchema;
use serde::Deserialize;

/// An operator's custom resource. Deleting it is refused while it, or a workload that it owns, is rolling out.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ManagedResource {
    /// The resource, at the version whose fields are named here.
    pub resource: ResourceType,
    /// True while the resource, as `object`, is rolling out.
    pub rolling_out: Option<Expression>,
    /// Where the user sets the replicas of the Deployment that the operator makes.
    pub replicas: Option<ReplicasField>,
    /// Where the user sets its strategy.
    pub strategy: Option<StrategyField>,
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
    pub(super) fn check(&self, faults: &mut Faults) {
        faults.check_variables("rollingOut", self.rolling_out.as_ref(), &["object"]);
    }
}
