//! The pieces that a saved cluster is cut into, each of which can be parsed by itself.

use crate::manifests::objects::objects_in;
use crate::model::ResourceType;
use crate::store::left_out::LEFT_OUT;
use crate::store::{Entry, ReadError};
use crate::yaml::{self, Node};
use anyhow::{Result, bail};
use serde_json::value::{RawValue, to_raw_value};
use std::collections::BTreeMap;

/// What troubleshoot.sh puts in the place of a value, without regard to YAML's syntax.
const REDACTED: &str = "***HIDDEN***";

pub enum Piece {
    Json(String),
    /// One entry of a list, and the line on which it starts.
    YamlItem(String, usize),
    YamlDocument(String, usize),
    /// The end of a document, with the type of those of its items that state none.
    End(Option<ResourceType>),
}

/// An object's JSON.
pub enum Item {
    Typed(Entry, String),
    Untyped(String),
}

impl Piece {
    /// Rules and rehearsals already know not to trust what a snapshot left out.
    pub fn mark_redactions(&mut self) {
        if let Self::Json(text) | Self::YamlItem(text, _) | Self::YamlDocument(text, _) = self
            && text.contains(REDACTED)
        {
            *text = text.replace(REDACTED, LEFT_OUT);
        }
    }

    pub fn parse(&self) -> Result<Vec<Item>> {
        let objects = match self {
            Self::Json(json) => vec![json.clone()],
            Self::YamlItem(text, line) | Self::YamlDocument(text, line) => {
                parse_yaml(text, *line)?.map_or_else(Vec::new, |root| json_of_objects(&root))
            }
            Self::End(_) => Vec::new(),
        };
        let parse = |json: String| match Entry::parse(&json, None) {
            Ok(entry) => Ok(Item::Typed(entry, json)),
            Err(ReadError::Nameless) => Ok(Item::Untyped(json)),
            Err(error) => Err(error.into()),
        };
        objects.into_iter().map(parse).collect()
    }
}

/// Writes the type into the object, as kubectl does.
pub fn parse_as(item_type: &ResourceType, json: &str) -> Result<(Entry, String)> {
    let api_version = to_raw_value(&item_type.api_version)?;
    let kind = to_raw_value(&item_type.kind)?;
    let mut fields: BTreeMap<String, &RawValue> =
        serde_json::from_str(json).map_err(ReadError::NotAnObject)?;
    fields.insert("apiVersion".into(), &api_version);
    fields.insert("kind".into(), &kind);
    let json = serde_json::to_string(&fields)?;
    Ok((Entry::parse(&json, None)?, json))
}

fn json_of_objects(root: &Node) -> Vec<String> {
    if root.text_at("kind").is_some() {
        let objects = objects_in(root);
        objects.iter().map(|one| one.node.to_json()).collect()
    } else if root.is_map() || root.as_str().is_some() {
        vec![root.to_json()]
    } else {
        root.items().iter().map(Node::to_json).collect()
    }
}

fn parse_yaml(text: &str, first_line: usize) -> Result<Option<Node>> {
    match yaml::parse_document(text, 0..text.len()) {
        Ok(document) => Ok(document.map(|document| document.root)),
        Err(yaml::Error { offset, message }) => {
            let line = first_line + yaml::Lines::of(text).number(offset) - 1;
            bail!("line {line}: {message}")
        }
    }
}
