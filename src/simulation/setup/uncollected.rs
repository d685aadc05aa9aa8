//! Doubts the workloads whose outcomes rest on what a dump did not collect.

use super::Builder;
use crate::kubernetes::Shape;
use crate::model::Source;

/// The report says once what that is.
const LACKING: &str = "it may depend on what the dump lacks";

impl Builder<'_> {
    pub(super) fn doubt_uncollected(&mut self) {
        if !self.is_partial_dump {
            return;
        }
        let lacks_nodes = !self.cluster.has_all(Source::Nodes);
        for id in 0..self.shapes.len() {
            if lacks_nodes || self.may_need_uncollected_pods(&self.shapes[id]) {
                let group = self.setup.classes[id].group;
                self.setup.groups[group].may_have_unseen_place = true;
            }
        }
        for group in 0..self.setup.groups.len() {
            self.doubt(group, LACKING.into());
        }
    }

    /// Whether it must run beside pods that may be in a namespace which was left out.
    fn may_need_uncollected_pods(&self, shape: &Shape) -> bool {
        let is_left_out = |namespace| !self.cluster.has_all_in(Source::Pods, namespace);
        shape.template.placement.affinity.iter().any(|term| {
            let selects_unread =
                || !self.cluster.has_all(Source::Pods) || !self.cluster.has_all(Source::Namespaces);
            (term.namespace_selector.is_some() && selects_unread())
                || term.namespaces.iter().any(is_left_out)
                || is_left_out(shape.namespace)
        })
    }
}
