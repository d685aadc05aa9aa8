//! The pods that were read, each in the phase in which a run finds it.

use super::{Builder, Controller};
use crate::kubernetes::node_named;
use crate::model::{Kind, Node, Owner};
use crate::simulation::state::{Phase, Pod};
use crate::simulation::terminating::{lingers, time_of_reading};
use crate::store::PodRecord;
use std::collections::HashMap;
use std::sync::Arc;

/// A StatefulSet's pod has its own number, and any other its position among the pods.
fn ordinal_of(record: &PodRecord, position: usize) -> i64 {
    let is_stateful = |owner: &Owner| owner.workload_kind() == Some(Kind::StatefulSet);
    match record.owner.iter().any(is_stateful) {
        true => record.ordinal().unwrap_or(0),
        false => position as i64,
    }
}

impl<'a> Builder<'a> {
    pub(super) fn add_pods(&mut self, nodes: &[&Node]) -> Vec<Pod<'a>> {
        let mut known = HashMap::new();
        let mut pods = Vec::new();
        for record in self.cluster.pods.values().filter(|pod| !pod.is_leaving) {
            let group = self.group_of(record);
            self.examples.entry(group).or_insert(record);
            let shape = *known
                .entry(Arc::as_ptr(&record.spec))
                .or_insert_with(|| self.add_running_class(group, record));
            let node = node_named(nodes, &record.node);
            let controller = self.setup.groups[group].controller;
            // Nodes and pods are not listed at one moment, so even a whole snapshot can have such a pod.
            if node.is_none() && record.is_ready && controller != Controller::PerNode {
                let (pod, node) = (&record.name, &record.node);
                let doubt = format!("its pod {pod} is on node {node}, which was not read");
                self.doubt(group, doubt);
            }
            // The control plane marks a lost node's pods as not Ready within seconds.
            let phase = if record.is_ready && node.is_none_or(|node| nodes[node].is_ready) {
                Phase::Ready
            } else if record.node.is_empty() && !controller.keeps_node() {
                Phase::Pending
            } else {
                Phase::Unready
            };
            pods.push(Pod {
                node,
                record: Some(record),
                ordinal: ordinal_of(record, pods.len()),
                phase,
                ..Pod::wanted(shape)
            });
        }
        pods
    }

    /// Adds those that may stay, and the namesakes that a StatefulSet makes once they are gone.
    pub(super) fn add_terminating_pods(&mut self, nodes: &[&Node], pods: &mut Vec<Pod<'a>>) {
        let read_at = time_of_reading(self.cluster, self.context.view.now);
        self.setup.read_at = read_at;
        for record in self.cluster.pods.values().filter(|pod| pod.is_leaving) {
            let node = node_named(nodes, &record.node)
                .filter(|node| lingers(record, nodes[*node], read_at));
            if node.is_none() {
                continue;
            }
            let group = self.group_of(record);
            let shape = self.add_running_class(group, record);
            let ordinal = ordinal_of(record, pods.len());
            self.setup.terminating.push(pods.len());
            pods.push(Pod {
                node,
                record: Some(record),
                ordinal,
                phase: match record.is_finished {
                    true => Phase::Exited,
                    false => Phase::Terminating,
                },
                ..Pod::wanted(shape)
            });
            let group = &self.setup.groups[group];
            let first = self.cluster.ordinals(group.namespace, group.name).first();
            if matches!(group.controller, Controller::Numbered { .. })
                && ordinal - first < group.scale.unwrap_or(0)
            {
                pods.push(Pod {
                    ordinal,
                    ..Pod::wanted(self.setup.classes[shape].successor)
                });
            }
        }
    }
}
