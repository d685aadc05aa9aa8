//! A container's environment variables, as far as its template shows them.

use super::json_structs;
use super::{Labels, Name, Strings};
use serde::Deserialize;
use std::collections::BTreeMap;

/// No switch or namespace is longer, so longer values need not be cached.
const LONGEST_USEFUL_VALUE: usize = 63;

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(from = "Vec<VariableJson>")]
pub(super) struct Environment {
    known: Labels,
    /// The names of the variables that hold the pod's own namespace.
    of_namespace: Strings,
    /// The names of those whose value comes from elsewhere.
    unknown: Strings,
}

impl Environment {
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let known = self.known.iter().map(|(name, _)| name);
        let others = self.of_namespace.iter().chain(self.unknown.iter());
        known.chain(others)
    }

    pub fn get<'a>(&'a self, name: &str, namespace: &'a str) -> Option<Option<&'a str>> {
        if self.unknown.contains(name) {
            Some(None)
        } else if self.of_namespace.contains(name) {
            Some(Some(namespace))
        } else {
            self.known.get(name).map(Some)
        }
    }
}

json_structs! {
    VariableJson { name: Name, value: Name, value_from: Option<ValueFromJson> }
    ValueFromJson { field_ref: FieldRefJson }
    FieldRefJson { field_path: Name }
}

impl From<Vec<VariableJson>> for Environment {
    fn from(variables: Vec<VariableJson>) -> Self {
        // Of two with one name, the later counts.
        let by_name: BTreeMap<_, _> = variables.iter().map(|one| (&one.name, one)).collect();
        let (mut known, mut of_namespace, mut unknown) = (Vec::new(), Vec::new(), Vec::new());
        for (name, variable) in by_name {
            let value = &variable.value;
            let is_plain = value.len() <= LONGEST_USEFUL_VALUE && !value.contains('$');
            match &variable.value_from {
                Some(source) if source.field_ref.field_path == "metadata.namespace" => {
                    of_namespace.push(name)
                }
                None if is_plain => known.push((name, value)),
                _ => unknown.push(name),
            }
        }
        Self {
            known: known.into_iter().collect(),
            of_namespace: of_namespace.into_iter().collect(),
            unknown: unknown.into_iter().collect(),
        }
    }
}
