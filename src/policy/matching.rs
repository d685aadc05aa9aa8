//! Which objects a policy, an exemption or a gate applies to.

use super::fault::{Faults, nearest};
use super::spec::{Exemption, Policy};
use crate::model::{
    Budget, Container, Glob, Image, Kind, Meta, Selector, any_matches, namespace_labels,
};
use crate::rules::RuleId;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

/// Each key is optional, and all that are given must hold.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Match {
    /// Only controllers, or all workloads. A budget is a controller's if it covers one.
    workloads: Option<Workloads>,
    /// Namespace names.
    namespaces: Option<Vec<Glob>>,
    /// Namespace names to leave out.
    exclude_namespaces: Option<Vec<Glob>>,
    /// The namespace's labels.
    namespace_selector: Option<Selector>,
    /// Deployment, StatefulSet, DaemonSet, PodDisruptionBudget, or the kind of a custom resource.
    kinds: Option<Vec<String>>,
    /// The object's name.
    names: Option<Vec<Glob>>,
    /// The object's own labels.
    selector: Option<Selector>,
    /// The controlling owner, or else an owning custom resource, as `Kind.group`.
    owners: Option<Vec<Glob>>,
    /// The repository of any container's image, without its tag.
    images: Option<Vec<Glob>>,
    /// Whether a policy's rules, or a gate, also apply to a distribution's components. Default: only in a namespace that `namespaces` names without wildcards.
    include_distributions: Option<bool>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Workloads {
    Controllers,
    All,
}

/// An object, as far as matching looks at it.
#[derive(Clone, Copy)]
pub struct PolicyTarget<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub meta: &'a Meta,
    pub is_controller: bool,
    pub containers: &'a [Container],
    pub namespace: Option<&'a Meta>,
}

impl Match {
    pub fn holds_for(&self, target: &PolicyTarget) -> bool {
        self.holds_for_kind(target)
            && self.holds_for_namespace(target)
            && self.holds_for_metadata(target.meta)
            && self.holds_for_images(target.containers)
    }

    /// Whether it is meant for a distribution's component that it holds for, and does not merely sweep that in.
    pub fn asks_for_component(&self, target: &PolicyTarget) -> bool {
        let mut namespaces = self.namespaces.iter().flatten();
        self.include_distributions.unwrap_or_else(|| {
            namespaces.any(|pattern| pattern.to_string() == target.meta.namespace)
        })
    }

    pub(super) fn singles_out_objects(&self) -> bool {
        let patterns = [&self.namespaces, &self.names, &self.owners, &self.images];
        let mut selectors = self.selector.iter().chain(&self.namespace_selector);
        patterns.iter().any(|patterns| patterns.is_some())
            || selectors.any(|selector| !selector.is_empty())
    }

    fn holds_for_kind(&self, target: &PolicyTarget) -> bool {
        if self.workloads == Some(Workloads::Controllers) && !target.is_controller {
            return false;
        }
        let kinds = self.kinds.as_ref();
        kinds.is_none_or(|kinds| kinds.iter().any(|kind| kind == target.kind))
    }

    fn holds_for_namespace(&self, target: &PolicyTarget) -> bool {
        let is_listed = |patterns: &Vec<Glob>| any_matches(patterns, &target.meta.namespace);
        let labels = || namespace_labels(&target.meta.namespace, target.namespace);
        let is_selected = |selector: &Selector| selector.matches(&labels());
        self.namespaces.as_ref().is_none_or(is_listed)
            && !self.exclude_namespaces.as_ref().is_some_and(is_listed)
            && self.namespace_selector.as_ref().is_none_or(is_selected)
    }

    fn holds_for_metadata(&self, meta: &Meta) -> bool {
        let has_name = |patterns: &Vec<Glob>| any_matches(patterns, &meta.name);
        let has_labels = |selector: &Selector| selector.matches(&meta.labels);
        let has_owner = |patterns: &Vec<Glob>| {
            meta.manager().is_some_and(|owner| {
                any_matches(patterns, &format!("{}.{}", owner.kind, owner.group()))
            })
        };
        self.names.as_ref().is_none_or(has_name)
            && self.selector.as_ref().is_none_or(has_labels)
            && self.owners.as_ref().is_none_or(has_owner)
    }

    fn holds_for_images(&self, containers: &[Container]) -> bool {
        let Some(patterns) = &self.images else {
            return true;
        };
        containers
            .iter()
            .any(|container| any_matches(patterns, Image::parse(&container.image).repository))
    }

    /// Any kind may be a custom resource's, but a near miss of a built-in one is a typo that would match nothing.
    pub(super) fn check(&self, path: &str, faults: &mut Faults) {
        let built_in: Vec<&str> = Kind::ALL
            .iter()
            .map(|kind| kind.name())
            .chain([Budget::KIND])
            .collect();
        let is_typo = |kind: &&String| {
            !built_in.contains(&kind.as_str())
                && built_in.iter().any(|known| {
                    strsim::damerau_levenshtein(&kind.to_lowercase(), &known.to_lowercase()) <= 1
                })
        };
        for kind in self.kinds.iter().flatten().filter(is_typo) {
            let message = format!("unknown kind `{kind}`{}", nearest(kind, built_in.clone()));
            faults.add(format!("{path}.kinds"), message);
        }
    }
}

impl Exemption {
    /// Given that its policy matches the target.
    pub fn holds_for(&self, target: &PolicyTarget, now: Timestamp) -> bool {
        let today = || jiff::tz::Offset::UTC.to_datetime(now).date();
        self.until.is_none_or(|until| today() <= until) && self.scope.holds_for(target)
    }
}

impl Policy {
    /// The reason of an exemption that holds, given that the policy matches the target.
    pub fn exemption(&self, target: &PolicyTarget, rule: RuleId, now: Timestamp) -> Option<&str> {
        let mut exemptions = self.exemptions.iter();
        let found = exemptions.find(|one| one.rules.contains(&rule) && one.holds_for(target, now));
        found.map(|exemption| exemption.reason.as_str())
    }
}
