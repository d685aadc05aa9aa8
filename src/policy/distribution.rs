//! The components that a distribution of Kubernetes installs and upgrades by itself.

use super::fault::Faults;
use super::matching::Match;
use super::{PolicySet, PolicyTarget};
use crate::model::Name;
use crate::rules::RuleId;
use schemars::JsonSchema;
use serde::Deserialize;

/// Objects that are not the user's to mend. They are exempt from every rule that no policy asks for on them.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Distribution {
    /// What reports call it.
    #[schemars(with = "String")]
    pub name: Name,
    /// An object is a component if any of these matches it.
    components: Vec<Match>,
    /// The rules that apply to these components as to any other object.
    #[serde(default)]
    pub kept_rules: Vec<RuleId>,
}

impl Distribution {
    pub(super) fn check(&self, path: &str, faults: &mut Faults) {
        for (index, component) in self.components.iter().enumerate() {
            let path = format!("{path}.components[{index}]");
            component.check(&path, faults);
            if !component.singles_out_objects() {
                let message = "a component needs `namespaces`, `namespaceSelector`, `names`, `selector`, `owners` or `images`";
                faults.add(path, message);
            }
        }
    }
}

impl PolicySet {
    /// The distribution that the object is a component of. The user's own entries go before the built-in ones.
    pub fn distribution_of(&self, target: &PolicyTarget) -> Option<&Distribution> {
        let own = self.own_policies().map(|(_, policy)| policy);
        let policies = own.chain(self.policies.values());
        let mut distributions = policies.flat_map(|policy| &policy.distributions);
        distributions.find(|one| one.components.iter().any(|scope| scope.holds_for(target)))
    }
}
