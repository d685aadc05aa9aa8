//! Pod affinity, anti-affinity and spread: the rules that depend on where other pods are.
//!
//! Each distinct rule has one [`Tally`] of the pods that it is about, by domain. Placing a pod
//! updates the few tallies that its shape is linked to, so no check ever walks the pods.

use super::nodes::{NodeId, NodeState, Nodes, scattered};
use super::peers::{Peers, ShapeIndex};
use super::{Misfit, Occupant, Shape, ShapeId};
use crate::model::{AffinityTerm, Labels, NodeTerms, PodTemplate, SpreadConstraint, Toleration};
use crate::store::Inventory;
use std::collections::HashMap;
use std::hash::Hash;

/// With more domains than this, a search goes by nodes.
const FEW_DOMAINS: usize = 64;

type TallyId = usize;
type PeersId = usize;
type SpreadNodesId = usize;

/// Pods by domain. A domain with none has no entry.
#[derive(Default)]
struct Counts<'a>(HashMap<&'a str, i64>);

impl<'a> Counts<'a> {
    fn get(&self, domain: &str) -> i64 {
        self.0.get(domain).copied().unwrap_or(0)
    }

    fn change(&mut self, domain: &'a str, by: i64) {
        let count = self.0.entry(domain).or_default();
        *count += by;
        if *count == 0 {
            self.0.remove(domain);
        }
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Rule<'a> {
    key: &'a str,
    peers: PeersId,
    spread: Option<Spread<'a>>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Spread<'a> {
    constraint: &'a SpreadConstraint,
    nodes: SpreadNodesId,
}

/// The rules so far. What a pod's rules have in common gets a number, so that it is not read again for each of them.
#[derive(Default)]
struct Known<'a> {
    rules: HashMap<Rule<'a>, TallyId>,
    /// A pod counts if it is among all of these.
    peers: HashMap<Vec<Peers<'a>>, PeersId>,
    spread_nodes: HashMap<SpreadNodes<'a>, SpreadNodesId>,
}

fn number_of<T: Eq + Hash>(value: T, known: &mut HashMap<T, usize>) -> usize {
    let next = known.len();
    *known.entry(value).or_insert(next)
}

/// What decides which nodes a pod's spread constraints count.
#[derive(PartialEq, Eq, Hash)]
struct SpreadNodes<'a> {
    all_constraints: &'a [SpreadConstraint],
    selector: &'a Labels,
    affinity: Option<&'a NodeTerms>,
    tolerations: &'a [Toleration],
}

struct Tally<'a> {
    rule: Rule<'a>,
    /// One of the pods that state the rule.
    template: &'a PodTemplate,
    peers: Counts<'a>,
    /// The pods that state the rule as an anti-affinity, which keeps its peers away from them too.
    holders: Counts<'a>,
}

/// The tallies that one shape has to do with.
#[derive(Default)]
struct Links {
    affinity: Vec<TallyId>,
    anti_affinity: Vec<TallyId>,
    spread: Vec<SpreadLink>,
    /// In ascending order.
    counted_in: Vec<TallyId>,
}

struct SpreadLink {
    tally: TallyId,
    counts_itself: bool,
    max_skew: u32,
    min_domains: u32,
}

#[derive(Default)]
pub(super) struct Topology<'a> {
    tallies: Vec<Tally<'a>>,
    links: Vec<Links>,
}

impl<'a> Tally<'a> {
    /// By default a node counts toward a spread even if taints keep every pod out of it.
    fn counts_node(&self, nodes: &Nodes, id: NodeId) -> bool {
        let Some(spread) = &self.rule.spread else {
            return true;
        };
        let (node, state) = (nodes.all[id], nodes.states[id]);
        let is_tolerated = || {
            node.untolerated_taint(self.template).is_none()
                && (state == NodeState::Open || self.template.tolerates_cordon())
        };
        let mut required =
            (self.template.placement.spread.iter()).filter(|constraint| constraint.is_required());
        state != NodeState::Absent
            && required.all(|other| node.labels.get(&other.topology_key).is_some())
            && (spread.constraint.node_affinity_policy == "Ignore"
                || node.has_labels_for(self.template))
            && (spread.constraint.node_taints_policy != "Honor" || is_tolerated())
    }

    /// The number of peers in the emptiest domain, against which the skew is measured.
    fn floor(&self, nodes: &Nodes<'a>, min_domains: u32) -> i64 {
        if self.peers.0.len() < min_domains.max(1) as usize {
            return 0;
        }
        // An upgrade leaves long stretches of absent nodes, so neither search goes in order.
        let domains = nodes.domains(self.rule.key);
        let is_empty = |domain: &str| self.peers.get(domain) == 0;
        let has_empty_domain = match domains.len() > FEW_DOMAINS {
            true => scattered(nodes.all.len(), 0).any(|id| {
                let domain = nodes.all[id].labels.get(self.rule.key);
                domain.is_some_and(is_empty) && self.counts_node(nodes, id)
            }),
            false => domains.iter().any(|(domain, members)| {
                let mut positions = scattered(members.len(), 0);
                is_empty(domain) && positions.any(|at| self.counts_node(nodes, members[at]))
            }),
        };
        if has_empty_domain {
            return 0;
        }
        self.peers.0.values().copied().min().unwrap_or(0)
    }
}

impl<'a> Topology<'a> {
    pub fn new(shapes: &[Shape<'a>], inventory: &Inventory) -> Self {
        let mut topology = Self::default();
        let mut known = Known::default();
        for shape in shapes {
            let links = topology.link(shape, &mut known, inventory);
            topology.links.push(links);
        }
        if topology.tallies.is_empty() {
            return topology;
        }
        let index = ShapeIndex::new(shapes);
        let mut groups: Vec<_> = known.peers.iter().collect();
        groups.sort_unstable_by_key(|(_, id)| **id);
        let members_of = |group: &[Peers<'a>]| {
            let mut members = index.candidates(&group[0]);
            members.retain(|id| {
                let Shape {
                    namespace, labels, ..
                } = &shapes[*id];
                group
                    .iter()
                    .all(|peers| peers.include(namespace, labels, inventory))
            });
            members
        };
        let members: Vec<_> = groups.iter().map(|(group, _)| members_of(group)).collect();
        for (tally, Tally { rule, .. }) in topology.tallies.iter().enumerate() {
            let (group, _) = groups[rule.peers];
            // The scheduler counts nothing for a spread whose selector is empty.
            if rule.spread.is_some() && group[0].is_everyone() {
                continue;
            }
            for id in &members[rule.peers] {
                topology.links[*id].counted_in.push(tally);
            }
        }
        topology
    }

    fn link(&mut self, shape: &Shape<'a>, known: &mut Known<'a>, inventory: &Inventory) -> Links {
        let placement = &shape.template.placement;
        let mut tally = |key: &'a str, peers, spread| {
            let rule = Rule { key, peers, spread };
            *known.rules.entry(rule).or_insert_with_key(|rule| {
                self.tallies.push(Tally {
                    rule: rule.clone(),
                    template: shape.template,
                    peers: Counts::default(),
                    holders: Counts::default(),
                });
                self.tallies.len() - 1
            })
        };
        let peers = |term: &'a AffinityTerm| Peers::of_term(term, shape.namespace, &shape.labels);
        let mut links = Links::default();
        for term in &placement.anti_affinity {
            let group = number_of(vec![peers(term)], &mut known.peers);
            links
                .anti_affinity
                .push(tally(&term.topology_key, group, None));
        }
        if !placement.affinity.is_empty() {
            // Only a pod that matches every one of the terms satisfies any.
            let all = number_of(
                placement.affinity.iter().map(peers).collect(),
                &mut known.peers,
            );
            for term in &placement.affinity {
                links.affinity.push(tally(&term.topology_key, all, None));
            }
        }
        if placement.spread.is_empty() {
            return links;
        }
        let nodes = SpreadNodes {
            all_constraints: &placement.spread,
            selector: &placement.node_selector,
            affinity: placement.node_affinity.as_ref(),
            tolerations: &placement.tolerations,
        };
        let nodes = number_of(nodes, &mut known.spread_nodes);
        for constraint in placement
            .spread
            .iter()
            .filter(|constraint| constraint.is_required())
        {
            let peers = Peers::of_spread(constraint, shape);
            let counts_itself = peers.include(shape.namespace, &shape.labels, inventory);
            let group = number_of(vec![peers], &mut known.peers);
            let spread = Spread { constraint, nodes };
            links.spread.push(SpreadLink {
                counts_itself,
                max_skew: constraint.max_skew,
                min_domains: constraint.min_domains,
                tally: tally(&constraint.topology_key, group, Some(spread)),
            });
        }
        links
    }

    pub fn drop_affinity_to_others(&mut self) {
        for links in &mut self.links {
            links
                .affinity
                .retain(|id| links.counted_in.binary_search(id).is_ok());
        }
    }

    /// Counts a pod as come to a node, or with `by` of -1 as gone from it.
    pub fn count(&mut self, pod: Occupant, nodes: &Nodes<'a>, node: NodeId, by: i64) {
        let (links, labels) = (&self.links[pod.shape], &nodes.all[node].labels);
        for id in &links.counted_in {
            let tally = &mut self.tallies[*id];
            if let Some(domain) = labels.get(tally.rule.key)
                && tally.counts_node(nodes, node)
                && !(pod.is_terminating && tally.rule.spread.is_some())
            {
                tally.peers.change(domain, by);
            }
        }
        for id in &links.anti_affinity {
            let tally = &mut self.tallies[*id];
            if let Some(domain) = labels.get(tally.rule.key) {
                tally.holders.change(domain, by);
            }
        }
    }

    /// Whether a change on one node can let the shape onto another.
    pub fn binds(&self, shape: ShapeId) -> bool {
        let links = &self.links[shape];
        !(links.affinity.is_empty()
            && links.anti_affinity.is_empty()
            && links.spread.is_empty()
            && links.counted_in.is_empty())
    }

    /// The floor of each of the shape's spread constraints. They hold until a pod or a node changes.
    pub fn floors(&self, shape: ShapeId, nodes: &Nodes<'a>) -> Vec<i64> {
        let floor = |link: &SpreadLink| self.tallies[link.tally].floor(nodes, link.min_domains);
        self.links[shape].spread.iter().map(floor).collect()
    }

    pub fn check(&self, shape: ShapeId, floors: &[i64], node: &Labels) -> Result<(), Misfit<'a>> {
        let links = &self.links[shape];
        for (link, floor) in links.spread.iter().zip(floors) {
            let Tally { rule, peers, .. } = &self.tallies[link.tally];
            let key = rule.key;
            let domain = node.get(key).ok_or(Misfit::MissingLabel { key })?;
            let max_skew = link.max_skew;
            if peers.get(domain) + i64::from(link.counts_itself) - floor > i64::from(max_skew) {
                return Err(Misfit::Spread { key, max_skew });
            }
        }
        // The first pod of a group that wants to be together may go anywhere.
        let is_first = links.affinity.iter().all(|id| {
            self.tallies[*id].peers.0.is_empty() && links.counted_in.binary_search(id).is_ok()
        });
        for id in &links.affinity {
            let Tally { rule, peers, .. } = &self.tallies[*id];
            let key = rule.key;
            let domain = node.get(key).ok_or(Misfit::MissingLabel { key })?;
            if peers.get(domain) == 0 && !is_first {
                return Err(Misfit::Affinity { key });
            }
        }
        let is_in_domain = |counts: &Counts, key: &str| {
            !counts.0.is_empty() && node.get(key).is_some_and(|domain| counts.get(domain) > 0)
        };
        for id in &links.anti_affinity {
            let Tally { rule, peers, .. } = &self.tallies[*id];
            if is_in_domain(peers, rule.key) {
                return Err(Misfit::AntiAffinity { key: rule.key });
            }
        }
        for id in &links.counted_in {
            let Tally { rule, holders, .. } = &self.tallies[*id];
            if is_in_domain(holders, rule.key) {
                return Err(Misfit::OthersAntiAffinity { key: rule.key });
            }
        }
        Ok(())
    }
}
