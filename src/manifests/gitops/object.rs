//! Whole objects as JSON, with the file that each was written in.

use crate::manifests::objects::objects_in;
use crate::model::split_api_version;
use crate::yaml::{self, Lines};
use anyhow::{Result, anyhow};
use itertools::Itertools;
use serde_json::Value;
use std::path::PathBuf;

#[derive(Clone, Default)]
pub struct Object {
    pub json: Value,
    /// Canonical.
    pub file: Option<PathBuf>,
    /// Its name before variables were substituted.
    pub written_name: String,
    /// Where it starts in the text that it was parsed from.
    pub offset: usize,
    /// Why the cluster may get it otherwise.
    pub doubts: Vec<String>,
    /// Something from a Secret has been put into it.
    pub holds_secret: bool,
}

impl Object {
    pub fn new(json: Value) -> Self {
        Self {
            written_name: text(&json["metadata"]["name"]).unwrap_or_default().into(),
            json,
            ..Self::default()
        }
    }

    pub fn group(&self) -> &str {
        split_api_version(text(&self.json["apiVersion"]).unwrap_or_default()).0
    }

    pub fn kind(&self) -> &str {
        text(&self.json["kind"]).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        text(&self.json["metadata"]["name"]).unwrap_or_default()
    }

    pub fn namespace(&self) -> Option<&str> {
        text(&self.json["metadata"]["namespace"])
    }

    /// One that states none may be applied to any.
    pub fn may_be_in(&self, namespace: Option<&str>) -> bool {
        self.namespace()
            .zip(namespace)
            .is_none_or(|(own, wanted)| own == wanted)
    }

    pub fn may_be(&self, other: &Self) -> bool {
        (self.kind(), self.name()) == (other.kind(), other.name())
            && self.may_be_in(other.namespace())
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        text(&self.json["metadata"]["annotations"][key])
    }

    pub fn default_to_namespace(&mut self, namespace: &str) {
        if self.namespace().is_none() {
            *field(&mut self.json, &["metadata", "namespace"]) = namespace.into();
        }
    }
}

/// The objects of a text. The error quotes none of it.
pub fn parse(text: &str) -> Result<Vec<Object>> {
    let objects = roots(text).map_ok(|root| of_document(&root));
    objects.flatten_ok().collect()
}

/// The root of each document. An error gives only its line, since the text may be a Secret's.
pub fn roots(text: &str) -> impl Iterator<Item = Result<yaml::Node>> {
    let root = |range| match yaml::parse_document(text, range) {
        Ok(document) => document.map(|document| Ok(document.root)),
        Err(fault) => {
            let line = Lines::of(text).number(fault.offset);
            Some(Err(anyhow!("line {line} is not valid YAML")))
        }
    };
    yaml::split_documents(text).into_iter().filter_map(root)
}

pub fn of_document(root: &yaml::Node) -> Vec<Object> {
    let typed = objects_in(root).into_iter().filter_map(|raw| {
        let mut json = raw.node.to_value_with_nulls();
        *field(&mut json, &["apiVersion"]) = raw.api_version?.into();
        *field(&mut json, &["kind"]) = raw.kind.into();
        Some(Object {
            offset: raw.node.offset(),
            ..Object::new(json)
        })
    });
    typed.collect()
}

/// A stream in which each object takes two lines: `---` and its JSON.
pub fn to_text<'a>(objects: impl IntoIterator<Item = &'a Object>) -> String {
    objects
        .into_iter()
        .map(|one| format!("---\n{}\n", one.json))
        .collect()
}

/// An empty text counts as none, as in Go.
pub fn text(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| !text.is_empty())
}

/// Also a number or a truth value that has lost its quotes.
pub fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Every text in a value, but not the keys.
pub fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(fields) => fields.values().flat_map(texts_in).collect(),
        _ => Vec::new(),
    }
}

/// The field at a path, to write to. Whatever is on the way and is no map becomes one.
pub fn field<'v>(value: &'v mut Value, path: &[&str]) -> &'v mut Value {
    path.iter().fold(value, |value, key| {
        if !value.is_object() {
            *value = Value::Null;
        }
        &mut value[*key]
    })
}
