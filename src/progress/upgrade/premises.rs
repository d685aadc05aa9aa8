//! What a forecast starts from.

use super::Upgrade;
use crate::model::{Object, Source};

use crate::progress::forecast::Premises;
use crate::progress::survey::{NodeProgress, Progress, Remark, State};
use crate::progress::trouble::Trouble;
use itertools::Itertools;
use std::sync::Arc;

impl Upgrade {
    /// A copy of the cluster in which what is on its way has arrived: starting pods, and emptied nodes that stay.
    pub fn premises(&self, progress: &Progress) -> Premises {
        let mut cluster = self.seen.cluster.clone();
        let mut with_operators = Vec::new();
        self.inquire(progress.now, |inquiry| {
            let placed = self.seen.pods.all().filter(|pod| !pod.pod.node.is_empty());
            for pod in placed.filter(|pod| pod.is_lacking()) {
                if matches!(inquiry.lack_of(pod, &[]).trouble, Trouble::Starting(_))
                    && let Some(record) = cluster.pods.get_mut(&pod.key())
                {
                    (record.is_ready, record.is_pending) = (true, false);
                }
            }
            for node in progress.nodes.iter().filter(|node| node.is_active()) {
                let mut pods = self.seen.pods.on_node(&node.name);
                if pods.any(|pod| inquiry.protected_resource(pod).is_some()) {
                    with_operators.push(node.name.clone());
                }
            }
        });
        let is_emptied = |node: &&NodeProgress| matches!(node.remark, Some(Remark::Emptied { .. }));
        for name in progress
            .nodes
            .iter()
            .filter(is_emptied)
            .map(|node| &node.name)
        {
            if let Some(node) = self.seen.cluster.inventory.node(name)
                && self.will_reopen(node)
            {
                let reopened = Object::Node(Arc::new(node.as_new()));
                cluster
                    .inventory
                    .set(Source::Nodes, "", name, Some(reopened));
            }
        }
        let remaining = progress
            .nodes
            .iter()
            .filter(|node| node.state != State::Done)
            .sorted_by_key(|node| node.state);
        Premises {
            cluster,
            rules: self.rules.clone(),
            scope: self.scope.clone(),
            remaining: remaining.map(|node| node.name.clone()).collect(),
            with_operators,
        }
    }
}
