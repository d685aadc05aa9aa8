//! Takes single objects out of a cluster that is kept current by watches.

use super::{Cluster, Key};
use crate::model::{Kind, Name, Source};
use std::sync::Arc;

impl Cluster {
    /// The namespace and name of each object of a type. Leases are not kept by name.
    pub fn keys(&self, source: Source) -> Vec<Key> {
        let unnamespaced = |name: &Name| (Name::default(), name.clone());
        match source {
            Source::Pods => self.pods.keys().cloned().collect(),
            Source::PolicyMaps => self.policies.keys().cloned().collect(),
            Source::PriorityClasses => self.priority_classes.keys().map(unnamespaced).collect(),
            _ => {
                let stored = self.inventory.names(source);
                stored
                    .map(|(namespace, name)| (namespace.clone(), name.clone()))
                    .chain(self.offers.names(source).into_iter().map(unnamespaced))
                    .collect()
            }
        }
    }

    pub fn remove(&mut self, source: Source, key: &Key) {
        self.inventory.set(source, &key.0, &key.1, None);
        self.offers.remove(source, &key.1);
        match source {
            Source::Workloads(kind) => {
                self.templates.remove(&(kind, key.clone()));
                if kind == Kind::StatefulSet {
                    self.ordinals.remove(key);
                }
            }
            Source::Pods => self.remove_pod(key),
            Source::PriorityClasses => drop(self.priority_classes.remove(&key.1)),
            Source::PolicyMaps => drop(self.policies.remove(key)),
            _ => {}
        }
    }

    pub fn forget_resources(&mut self) {
        self.resources.clear();
    }

    fn remove_pod(&mut self, key: &Key) {
        let Some(owner) = self.pods.remove(key).and_then(|pod| pod.owner) else {
            return;
        };
        let owner = (key.0.clone(), owner.name);
        if let Some(specs) = self.specs.get_mut(&owner) {
            specs.retain(|spec| Arc::strong_count(spec) > 1);
            if specs.is_empty() {
                self.specs.remove(&owner);
            }
        }
    }
}
