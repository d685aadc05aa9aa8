//! The pods that no Deployment, StatefulSet or DaemonSet makes.

use super::{Inventory, put};
use crate::model::{Budget, Labels, Workload, stable_hash};
use crate::store::index::Entry;
use imbl::OrdMap;
use std::sync::Arc;

impl Inventory {
    /// Stores a custom resource that is used in place of a workload.
    pub fn set_stand_in(&mut self, workload: Workload) {
        let workload = Arc::new(workload);
        let (namespace, (group, kind)) = (&workload.meta.namespace, workload.group_and_kind());
        let name = format!("{kind}.{group}/{}", workload.meta.name);
        let previous = put(
            &mut self.stand_ins,
            namespace,
            &name,
            Some(workload.clone()),
        );
        let id = stable_hash(&[namespace, &name]);
        for (workload, is_present) in [(previous.as_ref(), false), (Some(&workload), true)] {
            if let Some(workload) = workload {
                self.index_pod_labels(namespace, workload, Entry { id, is_present });
            }
        }
    }

    pub fn stand_ins_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Workload>> + use<'_> {
        let stand_ins = self.stand_ins.get(namespace).into_iter();
        stand_ins.flat_map(OrdMap::values)
    }

    /// Stores the labels that an object of any other kind gives its pods.
    pub fn set_other_pods(&mut self, kind: &str, namespace: &str, name: &str, labels: Labels) {
        let name = format!("{kind}/{name}");
        put(&mut self.other_pods, namespace, &name, Some(labels));
    }

    pub fn has_other_pods_under(&self, budget: &Budget) -> bool {
        let in_namespace = self.other_pods.get(&budget.meta.namespace).into_iter();
        let mut pods = in_namespace.flat_map(OrdMap::values);
        pods.any(|labels| budget.covers(labels))
    }
}
