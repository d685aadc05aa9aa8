//! Objects of any type, kept whole for expressions to read.

use super::{Meta, Name, Owner};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;
use std::fmt;

/// A type of object, at the version whose fields the policy names.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ResourceType {
    #[schemars(with = "String")]
    pub api_version: Name,
    #[schemars(with = "String")]
    pub kind: Name,
}

impl ResourceType {
    pub fn new(api_version: &str, kind: &str) -> Self {
        Self {
            api_version: api_version.into(),
            kind: kind.into(),
        }
    }

    pub fn group_and_version(&self) -> (&str, &str) {
        split_api_version(&self.api_version)
    }

    pub fn group(&self) -> &str {
        self.group_and_version().0
    }

    pub fn is_custom(&self) -> bool {
        !super::service::is_built_in(self.group())
    }

    /// `Kind.group`, which names it whatever its version.
    pub fn group_kind(&self) -> String {
        format!("{}.{}", self.kind, self.group())
    }

    /// Whether the two differ in no more than their versions.
    pub fn is_kind_of(&self, other: &Self) -> bool {
        self.kind == other.kind && self.group() == other.group()
    }

    /// The name by which kubectl knows the type.
    pub fn kubectl_name(&self) -> String {
        match self.group_and_version().0 {
            "" | "apps" | "policy" => self.kind.to_lowercase().into(),
            group => format!("{}.{group}", self.kind.to_lowercase()),
        }
    }
}

/// The group, which is empty for the core one, and the version.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

impl fmt::Display for ResourceType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.kind, self.api_version)
    }
}

/// One object. For a cluster-scoped type the namespace is ignored.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectRef {
    pub resource: ResourceType,
    pub namespace: Name,
    pub name: Name,
}

impl ObjectRef {
    pub fn new(resource: ResourceType, namespace: &str, name: &str) -> Self {
        Self {
            resource,
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of_owner(owner: &Owner, namespace: &str) -> Self {
        Self::new(
            ResourceType::new(&owner.api_version, &owner.kind),
            namespace,
            &owner.name,
        )
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct CustomObject {
    pub meta: Meta,
    pub json: Value,
}

impl CustomObject {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let mut json: Value = serde_json::from_str(json)?;
        if let Some(metadata) = json.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
            if let Some(annotations) = metadata
                .get_mut("annotations")
                .and_then(Value::as_object_mut)
            {
                annotations.remove(super::keys::LAST_APPLIED);
            }
        }
        Ok(Self {
            meta: super::parse(&json["metadata"].to_string())?,
            json,
        })
    }

    pub fn field(&self, path: &str) -> Option<&Value> {
        field_at(&self.json, path)
    }
}

/// The value at a path such as `spec.gateway.instances`.
pub fn field_at<'a>(object: &'a Value, path: &str) -> Option<&'a Value> {
    let found = path
        .split('.')
        .try_fold(object, |value, key| value.get(key));
    found.filter(|value| !value.is_null())
}

/// An object that has only this value, at a dotted path.
pub fn with_field(path: &str, value: Value) -> Value {
    path.rsplit('.')
        .fold(value, |inner, key| serde_json::json!({key: inner}))
}
