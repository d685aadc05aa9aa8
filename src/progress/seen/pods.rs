//! The pods, by namespace, by node and by label.

use super::SeenPod;
use crate::model::{Name, Selector, stable_hash};
use crate::store::Key;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

#[derive(Default)]
pub struct Pods {
    by_namespace: BTreeMap<Name, BTreeMap<Name, Arc<SeenPod>>>,
    by_node: HashMap<Name, Vec<Arc<SeenPod>>>,
    /// By the hash of a namespace and a label, and then by the pod's address.
    by_label: HashMap<u64, HashMap<usize, Arc<SeenPod>>>,
}

fn label_keys(seen: &SeenPod) -> impl Iterator<Item = u64> {
    let meta = &seen.pod.meta;
    let labels = meta.labels.iter();
    labels.map(|(key, value)| stable_hash(&[&meta.namespace, key, value]))
}

impl Pods {
    /// Returns the one that it replaces.
    pub(super) fn put(&mut self, pod: Arc<SeenPod>) -> Option<Arc<SeenPod>> {
        let key = pod.key();
        let before = self.remove(&key);
        if !pod.pod.node.is_empty() {
            let on_node = self.by_node.entry(pod.pod.node.clone()).or_default();
            on_node.push(pod.clone());
        }
        for label in label_keys(&pod) {
            let labelled = self.by_label.entry(label).or_default();
            labelled.insert(Arc::as_ptr(&pod).addr(), pod.clone());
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
        for label in label_keys(&pod) {
            if let Some(labelled) = self.by_label.get_mut(&label) {
                labelled.remove(&Arc::as_ptr(&pod).addr());
                if labelled.is_empty() {
                    self.by_label.remove(&label);
                }
            }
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

    /// By name. It looks only at the pods that have the selector's rarest label.
    pub fn selected_by(&self, namespace: &str, selector: &Selector) -> Vec<&SeenPod> {
        let labelled = |(key, value)| self.by_label.get(&stable_hash(&[namespace, key, value]));
        let choices = selector.match_labels.iter().map(labelled);
        let mut pods: Vec<&SeenPod> = match choices.min_by_key(|pods| pods.map(HashMap::len)) {
            Some(rarest) => rarest
                .into_iter()
                .flat_map(HashMap::values)
                .map(Arc::as_ref)
                .collect(),
            None => self.in_namespace(namespace).collect(),
        };
        pods.retain(|seen| {
            let meta = &seen.pod.meta;
            meta.namespace == namespace && selector.matches(&meta.labels)
        });
        pods.sort_by_key(|seen| &seen.pod.meta.name);
        pods
    }

    /// In no order.
    pub fn on_node(&self, node: &str) -> impl Iterator<Item = &SeenPod> + use<'_> {
        let pods = self.by_node.get(node).into_iter();
        pods.flatten().map(Arc::as_ref)
    }
}
