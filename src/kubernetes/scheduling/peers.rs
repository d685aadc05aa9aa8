//! Which pods an affinity term or a spread constraint is about.

use super::{Shape, ShapeId};
use crate::model::{
    AffinityTerm, Labels, Name, Selector, SpreadConstraint, Strings, namespace_labels,
};
use crate::store::Inventory;
use std::collections::HashMap;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Peers<'a> {
    own_namespace: &'a str,
    namespaces: Option<&'a Strings>,
    namespace_selector: Option<&'a Selector>,
    selector: Option<&'a Selector>,
    /// From `matchLabelKeys` and `mismatchLabelKeys`, with the values of the pod that states the rule.
    same: Vec<(&'a str, Name)>,
    different: Vec<(&'a str, Name)>,
}

/// Kubernetes ignores a key that the pod has no label for.
fn own_values<'a>(keys: &'a Strings, labels: &Labels) -> Vec<(&'a str, Name)> {
    keys.iter()
        .filter_map(|key| Some((key, labels.get(key)?.into())))
        .collect()
}

impl<'a> Peers<'a> {
    pub fn of_term(term: &'a AffinityTerm, namespace: &'a str, labels: &Labels) -> Self {
        Self {
            own_namespace: namespace,
            namespaces: Some(&term.namespaces).filter(|names| !names.is_empty()),
            namespace_selector: term.namespace_selector.as_ref(),
            selector: term.label_selector.as_ref(),
            same: own_values(&term.match_label_keys, labels),
            different: own_values(&term.mismatch_label_keys, labels),
        }
    }

    pub fn of_spread(constraint: &'a SpreadConstraint, shape: &Shape<'a>) -> Self {
        Self {
            own_namespace: shape.namespace,
            namespaces: None,
            namespace_selector: None,
            selector: constraint.label_selector.as_ref(),
            same: own_values(&constraint.match_label_keys, &shape.labels),
            different: Vec::new(),
        }
    }

    pub fn is_everyone(&self) -> bool {
        self.selector.is_some_and(Selector::is_empty) && self.same.is_empty()
    }

    fn is_in_own_namespace_only(&self) -> bool {
        self.namespaces.is_none() && self.namespace_selector.is_none()
    }

    pub fn include(&self, namespace: &str, labels: &Labels, inventory: &Inventory) -> bool {
        let has = |(key, value): &(&str, Name)| labels.get(key) == Some(value);
        self.include_namespace(namespace, inventory)
            && self
                .selector
                .is_some_and(|selector| selector.matches(labels))
            && self.same.iter().all(has)
            && !self.different.iter().any(has)
    }

    fn include_namespace(&self, namespace: &str, inventory: &Inventory) -> bool {
        if self.is_in_own_namespace_only() {
            return namespace == self.own_namespace;
        }
        if self
            .namespaces
            .is_some_and(|names| names.contains(namespace))
        {
            return true;
        }
        let Some(selector) = self.namespace_selector else {
            return false;
        };
        let stored = inventory.namespace(namespace).map(AsRef::as_ref);
        selector.matches(&namespace_labels(namespace, stored))
    }
}

/// A namespace and a label with its value. `None` stands for any.
type ShapeKey<'s> = (Option<&'s str>, Option<(&'s str, &'s str)>);

/// Finds the few shapes that a rule can be about, among a hundred thousand.
pub(super) struct ShapeIndex<'s>(HashMap<ShapeKey<'s>, Vec<ShapeId>>);

impl<'s> ShapeIndex<'s> {
    pub fn new(shapes: &'s [Shape]) -> Self {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for (id, shape) in shapes.iter().enumerate() {
            for label in shape.labels.iter().map(Some).chain([None]) {
                for namespace in [Some(shape.namespace), None] {
                    index.entry((namespace, label)).or_default().push(id);
                }
            }
        }
        Self(index)
    }

    /// At least every shape that the peers include, each once.
    pub fn candidates(&self, peers: &Peers<'s>) -> Vec<ShapeId> {
        let Some(selector) = peers.selector else {
            return Vec::new();
        };
        let namespace = Some(peers.own_namespace).filter(|_| peers.is_in_own_namespace_only());
        let with = |label| {
            self.0
                .get(&(namespace, label))
                .map_or(&[][..], Vec::as_slice)
        };
        let choices = selector.required_labels().map(|(key, values)| {
            let groups = values.into_iter().map(|value| with(Some((key, value))));
            groups.collect::<Vec<_>>()
        });
        let rarest = choices.min_by_key(|groups| groups.iter().map(|ids| ids.len()).sum::<usize>());
        let mut found = rarest.map_or_else(|| with(None).to_vec(), |groups| groups.concat());
        found.sort_unstable();
        found.dedup();
        found
    }
}
