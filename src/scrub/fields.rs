//! The list of fields that a snapshot keeps, as `fields.yaml` writes it.

use crate::yaml;
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::LazyLock;

pub static FIELDS: LazyLock<Fields> = LazyLock::new(|| {
    const TEXT: &str = include_str!("fields.yaml");
    let root = yaml::root_in(TEXT, 0..TEXT.len());
    let fields = root.and_then(|root| serde_json::from_value(root.to_value()).ok());
    fields.expect("the built-in list of fields is valid")
});

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Fields {
    pub container: Kept,
    pub last_applied: Kept,
    pub kinds: HashMap<String, Kept>,
}

/// What is kept of one value.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Kept {
    By(Treatment),
    Parts(Vec<String>),
    Fields(HashMap<String, Kept>),
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Treatment {
    Keep,
    Hide,
    Image,
    Condition,
    Containers,
}
