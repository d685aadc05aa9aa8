//! Other programs' webhooks that are sent evictions, and let them pass.

use crate::model::{Glob, ResourceType};
use schemars::JsonSchema;
use serde::Deserialize;

/// A rehearsal takes such a webhook to allow every eviction. Any other makes the pods that it covers `unknown`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HarmlessWebhook {
    /// The names of the webhooks, not of their configurations.
    pub names: Vec<Glob>,
    /// It is harmless only in namespaces that hold no object of this type.
    pub unless: Option<ResourceType>,
}

impl super::PolicySet {
    pub fn harmless_webhooks(&self) -> impl Iterator<Item = &HarmlessWebhook> {
        let policies = self.policies.values();
        policies.flat_map(|policy| &policy.harmless_webhooks)
    }
}
