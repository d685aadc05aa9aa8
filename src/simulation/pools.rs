//! Which upgrader each node has, and with which settings.

mod settings;

use super::Error;
use super::cause::{Halt, WorkloadName};
use crate::kubernetes::NodeId;
use crate::model::{Amount, Duration, Name, Node};
use crate::policy::upgrader::{Awaited, NodeFate, Retry, Sign};
use crate::policy::{PolicySet, Upgrader, nearest};
use crate::store::Cluster;
use itertools::Itertools;
use settings::FoundSettings;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// What the user says of the upgrader. It overrides what the cluster shows.
#[derive(Clone, Default)]
pub struct UpgraderChoice {
    pub name: Option<String>,
    pub spare: Option<usize>,
    pub at_once: Option<u32>,
    pub drain_timeout: Option<Duration>,
    /// Someone drains by hand: chooses the order, tries again after any error, and waits for the moved pods.
    pub is_patient: bool,
    /// Only the workloads' outcomes are wanted, and not how many spare nodes would do.
    pub is_trial: bool,
}

/// Why a pool is taken to have its upgrader.
#[derive(Clone, Debug)]
pub enum Recognition {
    Chosen,
    Patient,
    Sign(Sign),
    /// This object holds the upgrader's settings for the nodes.
    Settings(WorkloadName),
    NoSign,
}

/// Nodes that one upgrader takes in one go.
#[derive(Clone, Debug)]
pub struct Pool {
    pub name: Option<Name>,
    pub nodes: Vec<NodeId>,
    /// With the cluster's settings and the user's.
    pub upgrader: Upgrader,
    pub recognition: Recognition,
    pub settings_from: Vec<WorkloadName>,
    /// Why its settings are the defaults, if the cluster could have held others.
    pub unread: Option<String>,
    /// A sentence for each setting that is there, and is not understood.
    pub unclear: Vec<String>,
    pub at_once: usize,
    pub surge: usize,
    /// Why its upgrader would not begin at all.
    pub halt: Option<(WorkloadName, Halt)>,
}

struct Candidate<'a> {
    upgrader: &'a Upgrader,
    settings: FoundSettings<'a>,
}

/// The pools of these nodes, which are positions among the cluster's.
pub fn find(
    cluster: &Cluster,
    policies: &PolicySet,
    chosen_nodes: &[NodeId],
    choice: &UpgraderChoice,
) -> Result<Vec<Pool>, Error> {
    let nodes: Vec<&Node> = cluster.inventory.nodes().collect();
    let candidate = |upgrader| Candidate {
        upgrader,
        settings: FoundSettings::of(upgrader, cluster, &nodes),
    };
    let (fallback, without_sign) = match &choice.name {
        Some(name) => (named(policies, name)?, Recognition::Chosen),
        None if choice.is_patient => (policies.plain_upgrader(), Recognition::Patient),
        None => (policies.plain_upgrader(), Recognition::NoSign),
    };
    let fallback = candidate(fallback);
    let looks_for_signs = matches!(without_sign, Recognition::NoSign);
    let known = policies.upgraders.values().filter(|_| looks_for_signs);
    let by_precedence = known.sorted_by_key(|upgrader| Reverse(upgrader.precedence));
    let candidates: Vec<Candidate> = by_precedence.map(candidate).collect();

    let mut groups: BTreeMap<_, (&Candidate, Recognition, Vec<NodeId>)> = BTreeMap::new();
    for id in chosen_nodes.iter().copied() {
        let recognised = candidates
            .iter()
            .find_map(|one| Some((one, one.recognise(id, nodes[id])?)));
        let (candidate, recognition) = recognised.unwrap_or((&fallback, without_sign.clone()));
        let key = (&candidate.upgrader.name, candidate.pool_name(id, nodes[id]));
        let (_, _, members) = groups
            .entry(key)
            .or_insert((candidate, recognition, Vec::new()));
        members.push(id);
    }
    let pools = groups
        .into_iter()
        .map(|((_, name), (candidate, recognition, members))| {
            let mut pool = Pool::new(name, members, candidate.upgrader, recognition);
            candidate.settings.apply_to(&mut pool);
            pool.take_over(choice, &nodes);
            pool
        });
    Ok(pools.collect())
}

fn named<'a>(policies: &'a PolicySet, name: &str) -> Result<&'a Upgrader, Error> {
    policies.upgraders.get(name).ok_or_else(|| {
        let names = || policies.upgraders.keys().map(Name::as_str);
        let mut suggestion = nearest(name, names());
        if suggestion.is_empty() {
            suggestion = format!("; there are {}", names().join(", "));
        }
        Error::NoSuchUpgrader {
            name: name.into(),
            suggestion,
        }
    })
}

impl Candidate<'_> {
    fn recognise(&self, id: NodeId, node: &Node) -> Option<Recognition> {
        let sign = self.upgrader.sign_on(node).cloned().map(Recognition::Sign);
        sign.or_else(|| {
            self.settings
                .selecting(id)
                .cloned()
                .map(Recognition::Settings)
        })
    }

    fn pool_name(&self, id: NodeId, node: &Node) -> Option<Name> {
        let by_settings = || Some(self.settings.selecting(id)?.name.clone());
        self.upgrader
            .pool_of(node)
            .map(Name::from)
            .or_else(by_settings)
    }
}

impl Pool {
    fn new(
        name: Option<Name>,
        nodes: Vec<NodeId>,
        upgrader: &Upgrader,
        recognition: Recognition,
    ) -> Self {
        Self {
            name,
            nodes,
            upgrader: upgrader.clone(),
            recognition,
            settings_from: Vec::new(),
            unread: None,
            unclear: Vec::new(),
            at_once: 1,
            surge: 0,
            halt: None,
        }
    }

    /// Takes what the user says, and works out the numbers.
    fn take_over(&mut self, choice: &UpgraderChoice, nodes: &[&Node]) {
        let upgrader = &mut self.upgrader;
        if let Some(count) = choice.at_once {
            upgrader.at_once = Amount::Count(count);
            self.halt = None;
        }
        if let Some(limit) = choice.drain_timeout {
            upgrader.limit_to(limit);
        }
        if choice.is_patient {
            (upgrader.waits_for, upgrader.asks_again) = (Awaited::AllPods, Retry::Always);
        }
        self.count_nodes_at_once(nodes);
        self.surge = choice.spare.unwrap_or_else(|| self.own_surge(nodes));
    }

    /// An upgrader that would not begin is played with one node at a time, to show what else is in its way.
    fn count_nodes_at_once(&mut self, nodes: &[&Node]) {
        let upgrader = &self.upgrader;
        let allowed = upgrader.nodes_in(upgrader.at_once, self.nodes.len());
        let is_unavailable = |node: &&Node| {
            upgrader
                .used_up_by
                .iter()
                .any(|trouble| trouble.is_had_by(node))
        };
        let unavailable: Vec<&Node> = self
            .nodes
            .iter()
            .map(|id| nodes[*id])
            .filter(is_unavailable)
            .collect();
        if let Some(first) = unavailable.first().filter(|_| unavailable.len() >= allowed) {
            let halt = Halt::Unavailable {
                upgrader: upgrader.title().into(),
                nodes: unavailable.iter().map(|node| node.name.clone()).collect(),
            };
            self.halt
                .get_or_insert((WorkloadName::of_node(first), halt));
        }
        self.at_once = allowed.saturating_sub(unavailable.len()).max(1);
    }

    fn own_surge(&self, nodes: &[&Node]) -> usize {
        let upgrader = &self.upgrader;
        let stated = match upgrader.surge {
            Some(amount) => upgrader.nodes_in(amount, self.nodes.len()),
            None if upgrader.nodes == NodeFate::Replaced => self.at_once,
            None => 0,
        };
        let zones = self.nodes.iter().map(|id| nodes[*id].zone()).unique();
        let surge = stated.max(zones.count() * upgrader.surge_per_zone as usize);
        surge.min(self.nodes.len())
    }
}
