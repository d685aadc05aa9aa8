//! Lets workloads that place alike share one answer.

use super::{revision_label, selects_own_pods, spreads_own_pods};
use crate::analysis::Subject;
use crate::model::Strings;
use std::hash::Hash;

/// Answers a question about a workload's own pods on empty nodes. There its labels and selectors
/// matter only in whether a rule takes in its own pods, so most workloads ask the same.
pub(super) fn remembered<T: Clone + 'static>(
    subject: &Subject,
    question: impl Hash,
    compute: impl FnOnce() -> T,
) -> T {
    let workload = subject.workload;
    let placement = &workload.pod.placement;
    // Volumes and affinity tie pods to things that are not in the question.
    if !workload.pod.claims.is_empty() || !placement.affinity.is_empty() {
        return compute();
    }
    let is_per_revision = |keys: &Strings| keys.contains(revision_label(workload.kind));
    let apart = placement.anti_affinity.iter().map(|term| {
        let revisions = (
            is_per_revision(&term.match_label_keys),
            is_per_revision(&term.mismatch_label_keys),
        );
        (
            &term.topology_key,
            selects_own_pods(term, subject),
            revisions,
        )
    });
    let spread = placement.spread.iter().map(|rule| {
        let limits = (&rule.when_unsatisfiable, rule.max_skew, rule.min_domains);
        let nodes = (
            &rule.topology_key,
            &rule.node_affinity_policy,
            &rule.node_taints_policy,
        );
        (
            limits,
            nodes,
            spreads_own_pods(rule, workload),
            is_per_revision(&rule.match_label_keys),
        )
    });
    let shape = (
        // The namespace stands for its LimitRanges.
        (&workload.meta.namespace, workload.kind),
        workload.pod.node_requirements(),
        (&placement.demand, &placement.host_ports),
        apart.collect::<Vec<_>>(),
        spread.collect::<Vec<_>>(),
    );
    subject.view.memo.answer((question, shape), compute)
}
