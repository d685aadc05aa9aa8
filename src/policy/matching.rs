//! Which objects a policy, an exemption or a gate applies to.

use super::loader::{Fault, nearest};
use super::spec::Policy;
use crate::model::{Budget, Container, Glob, Image, Kind, Labels, Meta, Selector, any_matches};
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
    /// The controlling owner, as `Kind.group`.
    owners: Option<Vec<Glob>>,
    /// The repository of any container's image, without its tag.
    images: Option<Vec<Glob>>,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Workloads {
    Controllers,
    All,
}

/// An object, as far as matching looks at it.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    pub meta: &'a Meta,
    pub is_controller: bool,
    pub containers: &'a [Container],
    pub namespace: Option<&'a Meta>,
}

impl Match {
    pub fn holds_for(&self, target: &Target) -> bool {
        let meta = target.meta;
        let lists =
            |patterns: &Option<Vec<Glob>>, text: &str| patterns.as_ref().is_none_or(|patterns| any_matches(patterns, text));
        (self.workloads != Some(Workloads::Controllers) || target.is_controller)
            && self.kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| kind == target.kind))
            && lists(&self.namespaces, &meta.namespace)
            && lists(&self.names, &meta.name)
            && !self.exclude_namespaces.as_ref().is_some_and(|patterns| any_matches(patterns, &meta.namespace))
            && self.selector.as_ref().is_none_or(|selector| selector.matches(&meta.labels))
            && self.namespace_selector.as_ref().is_none_or(|selector| selector.matches(&target.namespace_labels()))
            && self.owners.as_ref().is_none_or(|patterns| {
                meta.controller().is_some_and(|owner| any_matches(patterns, &format!("{}.{}", owner.kind, owner.group())))
            })
            && self.images.as_ref().is_none_or(|patterns| {
                target.containers.iter().any(|container| any_matches(patterns, Image::parse(&container.image).repository))
            })
    }

    /// Any kind may be a custom resource's, but a near miss of a built-in one is a typo that would match nothing.
    pub(super) fn faults(&self, path: &str) -> Vec<Fault> {
        let built_in: Vec<&str> = Kind::ALL.iter().map(|kind| kind.name()).chain([Budget::KIND]).collect();
        let is_typo = |kind: &&String| {
            !built_in.contains(&kind.as_str())
                && built_in.iter().any(|known| strsim::damerau_levenshtein(&kind.to_lowercase(), &known.to_lowercase()) <= 1)
        };
        let typos = self.kinds.iter().flatten().filter(is_typo);
        typos.map(|kind| (format!("{path}.kinds"), format!("unknown kind `{kind}`{}", nearest(kind, built_in.clone())))).collect()
    }
}

impl Target<'_> {
    /// The API server gives every namespace its name as a label, but a manifest lacks it.
    fn namespace_labels(&self) -> Labels {
        let mut labels = self.namespace.map(|namespace| namespace.labels.clone()).unwrap_or_default();
        labels.push("kubernetes.io/metadata.name", &self.meta.namespace);
        labels
    }
}

impl Policy {
    /// The reason of an exemption that holds, given that the policy matches the target.
    pub fn exemption(&self, target: &Target, rule: RuleId, now: Timestamp) -> Option<&str> {
        let today = || jiff::tz::Offset::UTC.to_datetime(now).date();
        let mut exemptions = self.exemptions.iter().filter(|exemption| exemption.rules.contains(&rule));
        let found = exemptions
            .find(|exemption| exemption.until.is_none_or(|until| today() <= until) && exemption.scope.holds_for(target));
        found.map(|exemption| exemption.reason.as_str())
    }
}
