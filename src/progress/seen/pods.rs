//! The pods, by namespace and by node.

use super::SeenPod;
use crate::model::{Name, Selector};
use crate::store::Key;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

#[derive(Default)]
pub struct Pods {
    by_namespace: BTreeMap<Name, BTreeMap<Name, Arc<SeenPod>>>,
    by_node: HashMap<Name, Vec<Arc<SeenPod>>>,
}

impl Pods {
    /// Returns the one that it replaces.
    pub(super) fn put(&mut self, pod: SeenPod) -> Option<Arc<SeenPod>> {
        let (key, pod) = (pod.key(), Arc::new(pod));
        let before = self.remove(&key);
        if !pod.pod.node.is_empty() {
            let on_node = self.by_node.entry(pod.pod.node.clone()).or_default();
            on_node.push(pod.clone());
        }
        let in_namespace = self.by_namespace.entry(key.0).or_default();
        in_namespace.insert(key.1, pod);
        before
    }

    pub(super) fn remove(&mut self, (namespace, name): &Key) -> Option<Arc<SeenPod>> {
        let pod = self.by_namespace.get_mut(namespace)?.remove(name)?;
        if let Some(on_node) = self.by_node.get_mut(&pod.pod.node) {
            on_node.retain(|other| !Arc::ptr_eq(other, &pod));
        }
        Some(pod)
    }

    pub fn get(&self, namespace: &str, name: &str) -> Option<&SeenPod> {
        Some(self.by_namespace.get(namespace)?.get(name)?)
    }

    pub fn all(&self) -> impl Iterator<Item = &SeenPod> {
        let pods = self.by_namespace.values().flat_map(BTreeMap::values);
        pods.map(Arc::as_ref)
    }

    pub fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = &SeenPod> + use<'_> {
        let pods = self.by_namespace.get(namespace).into_iter();
        pods.flat_map(BTreeMap::values).map(Arc::as_ref)
    }

    pub fn selected_by(&self, namespace: &str, selector: &Selector) -> Vec<&SeenPod> {
        self.in_namespace(namespace)
            .filter(|seen| selector.matches(&seen.pod.meta.labels))
            .collect()
    }

    /// In no order.
    pub fn on_node(&self, node: &str) -> impl Iterator<Item = &SeenPod> + use<'_> {
        let pods = self.by_node.get(node).into_iter();
        pods.flatten().map(Arc::as_ref)
    }
}
