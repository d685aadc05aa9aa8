//! Custom resources, by their type.

use super::{Inventory, put};
use crate::model::{CustomObject, ResourceType};
use imbl::OrdMap;
use std::sync::Arc;

impl Inventory {
    pub fn set_custom(
        &mut self,
        resource: &ResourceType,
        namespace: &str,
        name: &str,
        object: Option<Arc<CustomObject>>,
    ) -> Option<Arc<CustomObject>> {
        put(
            self.custom.entry(resource.clone()).or_default(),
            namespace,
            name,
            object,
        )
    }

    pub fn forget_custom(&mut self, resource: &ResourceType) {
        self.custom.remove(resource);
    }

    pub fn custom_objects(
        &self,
        resource: &ResourceType,
    ) -> impl Iterator<Item = &Arc<CustomObject>> + use<'_> {
        self.custom
            .get(resource)
            .into_iter()
            .flat_map(OrdMap::values)
            .flat_map(OrdMap::values)
    }

    pub fn custom_object(
        &self,
        resource: &ResourceType,
        namespace: &str,
        name: &str,
    ) -> Option<&Arc<CustomObject>> {
        self.custom.get(resource)?.get(namespace)?.get(name)
    }

    pub fn custom_in(
        &self,
        resource: &ResourceType,
        namespace: &str,
    ) -> impl Iterator<Item = &Arc<CustomObject>> + use<'_> {
        self.custom
            .get(resource)
            .and_then(|table| table.get(namespace))
            .into_iter()
            .flat_map(OrdMap::values)
    }
}
