//! How many pods of one workload the scheduler can place at once, old and new revisions together.

use super::Subject;
use crate::model::{AffinityTerm, Name, Node, SpreadConstraint, Strings, Workload};
use std::collections::HashMap;

pub const HOSTNAME: &str = "kubernetes.io/hostname";

/// With such a key, a rule applies within one revision only.
fn is_per_revision(match_label_keys: &Strings) -> bool {
    match_label_keys.contains("pod-template-hash") || match_label_keys.contains("controller-revision-hash")
}

pub fn selects_own_pods(term: &AffinityTerm, subject: &Subject) -> bool {
    let (namespace, labels) = (&subject.workload.meta.namespace, &subject.workload.pod.labels);
    let is_in_namespace = match &term.namespace_selector {
        _ if term.namespaces.contains(namespace) => true,
        Some(selector) => {
            selector.is_empty() || subject.view.inventory.namespace(namespace).is_some_and(|own| selector.matches(&own.labels))
        }
        None => term.namespaces.is_empty(),
    };
    is_in_namespace
        && term.label_selector.as_ref().is_some_and(|selector| selector.matches(labels))
        && !term.mismatch_label_keys.iter().any(|key| labels.get(key).is_some())
}

pub fn spreads_own_pods(constraint: &SpreadConstraint, workload: &Workload) -> bool {
    constraint.label_selector.as_ref().is_some_and(|selector| !selector.is_empty() && selector.matches(&workload.pod.labels))
}

/// The hard constraints that pods of different revisions put on each other.
pub struct Constraints<'a> {
    subject: &'a Subject<'a>,
    /// Topology keys under which no two pods may share a domain.
    pub apart: Vec<&'a Name>,
    pub together: Vec<&'a Name>,
    pub spread: Vec<&'a SpreadConstraint>,
}

impl<'a> Constraints<'a> {
    pub fn of(subject: &'a Subject<'a>) -> Self {
        let placement = &subject.workload.pod.placement;
        let keys = |terms: &'a [AffinityTerm]| {
            let own = terms.iter().filter(|term| selects_own_pods(term, subject) && !is_per_revision(&term.match_label_keys));
            own.map(|term| &term.topology_key).collect()
        };
        let spread = placement.spread.iter().filter(|constraint| {
            constraint.when_unsatisfiable == "DoNotSchedule"
                && spreads_own_pods(constraint, subject.workload)
                && !is_per_revision(&constraint.match_label_keys)
        });
        Self { subject, apart: keys(&placement.anti_affinity), together: keys(&placement.affinity), spread: spread.collect() }
    }

    /// The nodes that could run one pod.
    pub fn eligible<'n>(&self, nodes: &[&'n Node]) -> Vec<&'n Node> {
        let (workload, inventory) = (self.subject.workload, self.subject.view.inventory);
        let claims = workload.pod.claims.iter().filter_map(|name| inventory.claim(&workload.meta.namespace, name));
        let volume_nodes: Vec<_> = claims.filter_map(|claim| inventory.volume(&claim.volume)?.nodes.as_ref()).collect();
        let is_eligible = |node: &&Node| {
            node.is_selected_by(&workload.pod)
                // A pod that names its node does not go through the scheduler.
                && (node.is_tolerated_by(&workload.pod) || !workload.pod.placement.node_name.is_empty())
                && volume_nodes.iter().all(|terms| terms.matches(node))
                && self.has_spread_keys(node)
        };
        nodes.iter().copied().filter(is_eligible).collect()
    }

    fn has_spread_keys(&self, node: &Node) -> bool {
        self.spread.iter().all(|constraint| node.labels.get(&constraint.topology_key).is_some())
    }

    /// Places pods one by one, as the scheduler would, until `limit` are placed or none fits.
    pub fn capacity(&self, nodes: &[&Node], limit: i64) -> i64 {
        let pod = &self.subject.workload.pod;
        let mut open = self.eligible(nodes);
        let mut counts: Vec<HashMap<&str, u32>> = self.spread.iter().map(|constraint| self.domains(constraint, nodes)).collect();
        let share = |a: &Node, b: &Node, key: &str| a.labels.get(key).is_some_and(|domain| b.labels.get(key) == Some(domain));
        for placed in 0..limit {
            let floors = self.spread.iter().zip(&counts).map(|(constraint, counts)| {
                if counts.len() < constraint.min_domains as usize { 0 } else { counts.values().copied().min().unwrap_or(0) }
            });
            let floors: Vec<u32> = floors.collect();
            let keeps_skew = |node: &&Node| {
                self.spread.iter().zip(&counts).zip(&floors).all(|((constraint, counts), floor)| {
                    let count = node.labels.get(&constraint.topology_key).and_then(|domain| counts.get(domain));
                    count.is_none_or(|count| count - floor < constraint.max_skew)
                })
            };
            let Some(chosen) = open.iter().copied().find(keeps_skew) else { return placed };
            for (constraint, counts) in self.spread.iter().zip(&mut counts) {
                if let Some(count) = chosen.labels.get(&constraint.topology_key).and_then(|domain| counts.get_mut(domain)) {
                    *count += 1;
                }
            }
            open.retain(|node| {
                (pod.host_ports.is_empty() || node.name != chosen.name)
                    && !self.apart.iter().any(|key| share(node, chosen, key))
                    && self.together.iter().all(|key| share(node, chosen, key))
            });
        }
        limit
    }

    /// By default a domain counts toward the skew even if taints keep every pod out of it.
    fn domains<'n>(&self, constraint: &SpreadConstraint, nodes: &[&'n Node]) -> HashMap<&'n str, u32> {
        let pod = &self.subject.workload.pod;
        let counted = nodes.iter().filter(|node| {
            self.has_spread_keys(node)
                && (constraint.node_affinity_policy == "Ignore" || node.is_selected_by(pod))
                && (constraint.node_taints_policy != "Honor" || node.is_tolerated_by(pod))
        });
        counted.filter_map(|node| Some((node.labels.get(&constraint.topology_key)?, 0))).collect()
    }
}

/// How many of the workload's pods, up to `limit`, fit on the other nodes.
pub fn room_without(subject: &Subject, node: &Node, limit: i64) -> i64 {
    let drained = node.cordoned();
    let nodes: Vec<&Node> =
        subject.view.inventory.nodes().map(|other| if other.name == node.name { &drained } else { other }).collect();
    Constraints::of(subject).capacity(&nodes, limit)
}
