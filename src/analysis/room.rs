//! Whether a workload's own pods fit on the nodes.
//!
//! A simulation fills the [`Scheduler`] with every pod of the cluster. [`Constraints`] and
//! [`has_room_for_replacement`] place only the workload's own: what does not fit then certainly
//! does not, and what fits may still find the room taken.

mod memo;
mod surge;

pub use surge::{quota_against_replacement, quota_against_surge};

use super::Subject;
use crate::kubernetes::{
    Misfit, NodeState, Peers, Scheduler, Shape, ShapeId, node_named, revision_label, with_defaults,
};
use crate::model::{AffinityTerm, Demand, Name, Node, Source, SpreadConstraint, Strings, Workload};
use crate::store::Inventory;
use memo::remembered;

/// The only shape of a scheduler that holds one workload's pods.
const OWN: ShapeId = 0;
const ALL_NODES: usize = usize::MAX;

pub fn selects_own_pods(term: &AffinityTerm, subject: &Subject) -> bool {
    let namespace = &subject.workload.meta.namespace;
    let labels = &subject.workload.pod.labels;
    let inventory = match term.namespace_selector {
        Some(_) => subject.view.read_or_last_seen(Source::Namespaces),
        None => subject.view.last_seen(),
    };
    Peers::of_term(term, namespace, labels).include(namespace, labels, inventory)
}

pub fn spreads_own_pods(constraint: &SpreadConstraint, workload: &Workload) -> bool {
    constraint
        .label_selector
        .as_ref()
        .is_some_and(|selector| !selector.is_empty() && selector.matches(&workload.pod.labels))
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
        let is_per_revision = |keys: &Strings| keys.contains(revision_label(subject.workload.kind));
        let keys = |terms: &'a [AffinityTerm]| {
            let own = terms.iter().filter(|term| {
                selects_own_pods(term, subject) && !is_per_revision(&term.match_label_keys)
            });
            own.map(|term| &term.topology_key).collect()
        };
        let spread = placement.spread.iter().filter(|constraint| {
            constraint.is_required()
                && spreads_own_pods(constraint, subject.workload)
                && !is_per_revision(&constraint.match_label_keys)
        });
        Self {
            subject,
            apart: keys(&placement.anti_affinity),
            together: keys(&placement.affinity),
            spread: spread.collect(),
        }
    }

    /// Whether more than one node could run a pod.
    pub fn has_choice_of_nodes(&self) -> bool {
        let scheduler = scheduler_for(self.subject, ALL_NODES, &["only"]);
        let filter = scheduler.filter(OWN);
        let mut eligible = (0..scheduler.nodes().len()).filter(|node| filter.check(*node).is_ok());
        eligible.nth(1).is_some()
    }

    /// Whether `count` pods are seen to fit on the cluster's first few nodes, which spares most
    /// workloads a look at all of them.
    pub fn fit_on_first_nodes(&self, count: i64) -> bool {
        first_few_nodes(self.subject, count)
            .is_some_and(|few| self.shortfall_on(few, count).is_none())
    }

    /// What keeps `count` pods from running at once during a rollout, the last of a new revision.
    pub fn shortfall(&self, count: i64) -> Option<Shortfall> {
        self.shortfall_on(ALL_NODES, count)
    }

    fn shortfall_on(&self, first_nodes: usize, count: i64) -> Option<Shortfall> {
        remembered(self.subject, (first_nodes, count), || {
            self.place_rollout(first_nodes, count)
        })
    }

    fn place_rollout(&self, first_nodes: usize, count: i64) -> Option<Shortfall> {
        const NEW: ShapeId = 1;
        if self.subject.view.nodes().next().is_none() {
            return Some(Shortfall {
                capacity: 0,
                request: None,
            });
        }
        let mut scheduler = scheduler_for(self.subject, first_nodes, &["old", "new"]);
        let capacity = fill(&mut scheduler, OWN, count - 1);
        if fill(&mut scheduler, NEW, 1) == 1 {
            return None;
        }
        let filter = scheduler.filter(NEW);
        let request = (0..scheduler.nodes().len()).find_map(|node| match filter.check(node) {
            Err(Misfit::Insufficient { request }) => {
                scheduler.shape(NEW).requests.iter().nth(request)
            }
            _ => None,
        });
        let request = request.map(|(resource, amount)| match resource {
            "pods" => "the nodes' limit on pods".into(),
            _ => format!("its request for {} of {resource}", amount.text(resource)),
        });
        Some(Shortfall { capacity, request })
    }
}

#[derive(Clone)]
pub struct Shortfall {
    /// How many pods do fit.
    pub capacity: i64,
    /// The request for which some node has no room, in words.
    pub request: Option<String>,
}

/// How many nodes are worth trying for `pods` pods before all of them are. What fits there fits
/// the cluster, except under a spread, which is measured against every node.
fn first_few_nodes(subject: &Subject, pods: i64) -> Option<usize> {
    let spread = &subject.workload.pod.placement.spread;
    let is_spread = spread.iter().any(SpreadConstraint::is_required);
    (!is_spread).then_some(2 * pods.max(0) as usize + 16)
}

/// What a workload's pods ask for, once the API server has filled in the defaults.
fn demand_of(workload: &Workload, inventory: &Inventory) -> Demand {
    let ranges = inventory.limit_ranges_in(&workload.meta.namespace);
    with_defaults(&workload.pod.placement.demand, &ranges)
}

/// The first nodes, empty, with a shape for each revision of the workload.
fn scheduler_for<'s>(
    subject: &Subject<'s>,
    first_nodes: usize,
    revisions: &[&str],
) -> Scheduler<'s> {
    let workload = subject.workload;
    let inventory = subject.view.read_or_last_seen(Source::LimitRanges);
    if !workload.pod.claims.is_empty() {
        subject.view.read([Source::Claims, Source::Volumes]);
    }
    let demand = demand_of(workload, inventory);
    let shapes = revisions
        .iter()
        .map(|revision| Shape::of_revision(workload, revision, &demand, inventory));
    let nodes = subject.view.nodes().take(first_nodes);
    let mut scheduler = Scheduler::new(nodes.collect(), shapes.collect(), inventory);
    scheduler.assume_other_workloads_near();
    scheduler
}

/// Places pods one by one until `limit` are placed or none fits, and returns how many were.
fn fill(scheduler: &mut Scheduler, shape: ShapeId, limit: i64) -> i64 {
    for placed in 0..limit {
        // Each search starts one node further on, so it does not pass the filled ones again.
        let Some(node) = scheduler.feasible(shape, placed as usize).next() else {
            return placed;
        };
        scheduler.add(shape, node);
    }
    limit.max(0)
}

/// How many of the workload's pods, up to `limit`, fit on the nodes, with `closed` cordoned.
/// They are of one revision, as a drain's replacements are.
pub fn room_for(subject: &Subject, closed: Option<&str>, limit: i64) -> i64 {
    remembered(subject, (closed, limit), || {
        let room_on = |first_nodes| {
            let mut scheduler = with_cordon(subject, first_nodes, closed.unwrap_or_default());
            fill(&mut scheduler, OWN, limit)
        };
        first_few_nodes(subject, limit)
            .map(room_on)
            .filter(|room| *room == limit)
            .unwrap_or_else(|| room_on(ALL_NODES))
    })
}

pub fn room_without(subject: &Subject, node: &Node, limit: i64) -> i64 {
    room_for(subject, Some(&node.name), limit)
}

/// Whether one more pod of the workload fits on another node than `leaving`, which is being
/// drained. `running` names the node of each pod that it has, the one that is leaving included.
pub fn has_room_for_replacement(subject: &Subject, running: &[&str], leaving: &str) -> bool {
    let mut scheduler = with_cordon(subject, ALL_NODES, leaving);
    for name in running {
        if let Some(node) = node_named(scheduler.nodes(), name) {
            scheduler.add(OWN, node);
        }
    }
    let mut feasible = scheduler.feasible(OWN, 0);
    feasible.any(|node| scheduler.nodes()[node].name != leaving)
}

fn with_cordon<'s>(subject: &Subject<'s>, first_nodes: usize, name: &str) -> Scheduler<'s> {
    let mut scheduler = scheduler_for(subject, first_nodes, &["only"]);
    if let Some(node) = node_named(scheduler.nodes(), name) {
        scheduler.set_state(node, NodeState::Cordoned);
    }
    scheduler
}
