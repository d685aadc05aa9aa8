//! Label selectors, and the requirements that node selectors share with them.

use super::{Labels, Name, Strings};
use itertools::Itertools;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;

/// A Kubernetes label selector. An empty one matches everything.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema, PartialEq, Eq, Hash)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Selector {
    #[schemars(with = "BTreeMap<String, String>", skip_serializing)]
    pub match_labels: Labels,
    pub match_expressions: Vec<Requirement>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Eq, Hash)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    #[schemars(with = "String")]
    pub key: Name,
    pub operator: Operator,
    #[serde(default)]
    #[schemars(with = "Vec<String>", skip_serializing)]
    pub values: Strings,
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema, PartialEq, serde::Serialize, Eq, Hash)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

impl Requirement {
    pub fn accepts(&self, value: Option<&str>) -> bool {
        let numbers = || {
            Some((
                value?.parse::<i64>().ok()?,
                self.values.iter().next()?.parse::<i64>().ok()?,
            ))
        };
        match self.operator {
            Operator::In => value.is_some_and(|value| self.values.contains(value)),
            Operator::NotIn => !value.is_some_and(|value| self.values.contains(value)),
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
            Operator::Gt => numbers().is_some_and(|(value, bound)| value > bound),
            Operator::Lt => numbers().is_some_and(|(value, bound)| value < bound),
        }
    }

    pub(super) fn is_met_by(&self, labels: &Labels) -> bool {
        self.accepts(labels.get(&self.key))
    }

    /// The key and the values that it may take, if it demands one of them.
    pub(super) fn required_label(&self) -> Option<(&str, Vec<&str>)> {
        (self.operator == Operator::In).then(|| (self.key.as_str(), self.values.iter().collect()))
    }

    fn to_label_requirement(&self) -> LabelSelectorRequirement {
        let values: Vec<String> = self.values.iter().map(String::from).collect();
        LabelSelectorRequirement {
            key: self.key.to_string(),
            // The variants have Kubernetes' names.
            operator: format!("{:?}", self.operator),
            values: (!values.is_empty()).then_some(values),
        }
    }

    fn to_query(&self) -> String {
        let (key, values) = (&self.key, self.values.join(","));
        match self.operator {
            Operator::In => format!("{key} in ({values})"),
            Operator::NotIn => format!("{key} notin ({values})"),
            Operator::Exists => key.to_string(),
            Operator::DoesNotExist => format!("!{key}"),
            Operator::Gt => format!("{key}>{values}"),
            Operator::Lt => format!("{key}<{values}"),
        }
    }
}

impl Selector {
    pub fn matches(&self, labels: &Labels) -> bool {
        let mut expressions = self.match_expressions.iter();
        labels.has_all(&self.match_labels) && expressions.all(|one| one.is_met_by(labels))
    }

    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Each key that matching labels must have, with the values that it may take.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        let labels = self.match_labels.iter();
        let expressions = self.match_expressions.iter();
        let sets = expressions.filter_map(Requirement::required_label);
        labels.map(|(key, value)| (key, vec![value])).chain(sets)
    }

    /// The form that `kubectl -l` and the API's `labelSelector` take.
    pub fn to_query(&self) -> String {
        let labels = self.match_labels.iter();
        let labels = labels.map(|(key, value)| format!("{key}={value}"));
        let expressions = self.match_expressions.iter().map(Requirement::to_query);
        labels.chain(expressions).join(",")
    }

    pub fn to_label_selector(&self) -> LabelSelector {
        let labels = self.match_labels.iter();
        let labels: BTreeMap<_, _> = labels
            .map(|(key, value)| (key.into(), value.into()))
            .collect();
        let expressions: Vec<_> = self
            .match_expressions
            .iter()
            .map(Requirement::to_label_requirement)
            .collect();
        LabelSelector {
            match_labels: (!labels.is_empty()).then_some(labels),
            match_expressions: (!expressions.is_empty()).then_some(expressions),
        }
    }
}
