//! What a plan needs in order to try a change on a copy of the cluster.

use super::entry::PodSpec;
use super::{Cluster, Key, PodRecord};
use crate::model::{ContainerStarts, Labels, Name, PodTemplate, ResourceType, Strings};
use compact_str::format_compact;
use serde_json::Value;
use std::sync::{Arc, OnceLock};

impl Cluster {
    /// A custom resource, as far as it was read.
    pub fn resource(&self, resource: &ResourceType, key: &Key) -> Option<Value> {
        serde_json::from_str(self.resources.get(&resource.group_kind())?.get(key)?).ok()
    }

    pub fn set_resource(&mut self, resource: &ResourceType, key: Key, object: &Value) {
        let of_kind = self.resources.entry(resource.group_kind()).or_default();
        of_kind.insert(key, object.to_string().into());
    }
}

impl PodRecord {
    /// The next pod of its owner, which has no node yet. It mounts no claim, since its own would be new.
    pub fn sibling(&self, labels: Labels) -> Self {
        let name = match (self.ordinal(), self.name.rsplit_once('-')) {
            (Some(ordinal), Some((stem, _))) => {
                format_compact!("{stem}-{}", ordinal.saturating_add(1))
            }
            _ => format_compact!("{}-second", self.name),
        };
        let template = PodTemplate {
            labels,
            claims: Strings::default(),
            ..self.spec.template.clone()
        };
        Self {
            name,
            node: Name::default(),
            is_ready: false,
            is_pending: true,
            starts: ContainerStarts::default(),
            spec: Arc::new(PodSpec {
                template,
                traits: self.spec.traits.clone(),
                answered: OnceLock::new(),
            }),
            ..self.clone()
        }
    }
}
