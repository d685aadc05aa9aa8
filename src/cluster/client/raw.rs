//! An object as the API server wrote it.

use crate::model::{self, Meta, Name};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

/// Only the metadata that a watch needs is parsed.
#[derive(Clone, Debug)]
pub struct Raw {
    identity: Identity,
    json: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    name: Name,
    namespace: Name,
    resource_version: Name,
}

#[derive(Deserialize)]
struct WithMetadata<T: Default> {
    #[serde(default)]
    metadata: T,
}

impl Raw {
    pub(super) fn new(json: String) -> serde_json::Result<Self> {
        let identity = serde_json::from_str::<WithMetadata<Identity>>(&json)?.metadata;
        Ok(Self { identity, json })
    }

    pub fn json(&self) -> &str {
        &self.json
    }

    pub fn parse<T: DeserializeOwned>(&self) -> serde_json::Result<T> {
        model::parse(&self.json)
    }

    pub fn meta(&self) -> serde_json::Result<Meta> {
        Ok(self.parse::<WithMetadata<Meta>>()?.metadata)
    }

    pub fn name(&self) -> &str {
        &self.identity.name
    }

    pub fn namespace(&self) -> &str {
        &self.identity.namespace
    }

    pub fn resource_version(&self) -> &str {
        &self.identity.resource_version
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json: Box<str> = Box::<RawValue>::deserialize(deserializer)?.into();
        Self::new(json.into()).map_err(serde::de::Error::custom)
    }
}
