//! The cached pods.

use super::Inventory;
use crate::model::{Name, Object, Pod, Source, Workload, generated_name_start};

fn as_pod(object: &Object) -> Option<&Pod> {
    match object {
        Object::Pod(pod) => Some(pod),
        _ => None,
    }
}

impl Inventory {
    /// A pod as it was last seen, even if its watch has failed since.
    pub fn pod(&self, namespace: &str, name: &str) -> Option<&Pod> {
        self.get(Source::Pods, namespace, name).and_then(as_pod)
    }

    /// The pods whose names start as those of the workload's do. Callers check their owner.
    pub(in crate::store) fn pods_named_after(&self, workload: &Workload) -> Vec<&Pod> {
        let start = generated_name_start(&workload.meta.name);
        let table = self.objects.get(&Source::Pods);
        let Some(pods) = table.and_then(|table| table.get(&workload.meta.namespace)) else {
            return Vec::new();
        };
        pods.range(Name::from(&start)..)
            .take_while(|(name, _)| name.starts_with(&start))
            .filter_map(|(_, object)| as_pod(object))
            .collect()
    }
}
