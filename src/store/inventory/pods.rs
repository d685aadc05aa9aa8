//! Pods, what leads from a pod to its workload, and the drains that move them.

use super::Inventory;
use crate::model::{Drain, Kind, Labels, Object, Pod, ReplicaSet, Selector, Source, Workload};
use crate::store::index::label_key;
use imbl::OrdMap;
use std::sync::Arc;

/// Workloads that share a label are not counted beyond this many.
const CROWDED: usize = 16;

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

    pub fn pods(&self) -> impl Iterator<Item = &Pod> {
        let namespaces = self
            .objects
            .get(&Source::Pods)
            .into_iter()
            .flat_map(OrdMap::values);
        namespaces.flat_map(OrdMap::values).filter_map(as_pod)
    }

    pub fn drains(&self) -> impl Iterator<Item = &Drain> {
        let namespaces = self.objects.get(&Source::Drains).into_iter();
        let records = namespaces.flat_map(OrdMap::values).flat_map(OrdMap::values);
        records.filter_map(|object| match object {
            Object::Drain(drain) => Some(&**drain),
            _ => None,
        })
    }

    pub fn replica_sets(&self) -> impl Iterator<Item = &ReplicaSet> {
        let names = self.names(Source::ReplicaSets);
        names.filter_map(|(namespace, name)| self.replica_set(namespace, name))
    }

    pub(in crate::store) fn pods_selected_by(
        &self,
        namespace: &str,
        selector: &Selector,
    ) -> Vec<&Pod> {
        let pods = self.all_in(Source::Pods, namespace).filter_map(as_pod);
        pods.filter(|pod| selector.matches(&pod.meta.labels))
            .collect()
    }

    pub fn replica_set(&self, namespace: &str, name: &str) -> Option<&ReplicaSet> {
        match self.get(Source::ReplicaSets, namespace, name)? {
            Object::ReplicaSet(replica_set) => Some(replica_set),
            _ => None,
        }
    }

    /// The Deployments that select a pod. Of several, those whose template shares the rarest label with it.
    pub fn deployments_selecting(&self, namespace: &str, pod_labels: &Labels) -> Vec<&Workload> {
        let labels = pod_labels.iter();
        let mut keys: Vec<u64> = labels
            .map(|(label, value)| label_key(namespace, label, value))
            .collect();
        keys.sort_by_cached_key(|key| self.workloads.get(*key).take(CROWDED).count());
        let selects = |workload: &&Workload| {
            workload.kind == Kind::Deployment
                && workload.stand_in.is_none()
                && workload.meta.namespace == namespace
                && workload.selector.matches(pod_labels)
        };
        let selecting = |key| -> Vec<&Workload> {
            let candidates = self.workloads.get(key).map(Arc::as_ref);
            candidates.filter(selects).collect()
        };
        let mut found = keys.into_iter().map(selecting);
        found.find(|found| !found.is_empty()).unwrap_or_default()
    }
}
