//! Finds the objects in which an upgrader keeps its settings, and gives a pool those that are for it.

use super::Pool;
use crate::analysis::split_flag;
use crate::kubernetes::{NodeId, node_named};
use crate::model::{Container, Kind, Node, Selector, Source};
use crate::policy::Upgrader;
use crate::policy::upgrader::Settings;
use crate::simulation::cause::{Halt, WorkloadName};
use crate::store::{Cluster, ResourceNeed};
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};

/// For each entry of an upgrader's `settings`, what the cluster has.
pub struct FoundSettings<'a>(Vec<Found<'a>>);

struct Found<'a> {
    settings: &'a Settings,
    /// The error is a sentence.
    holders: Result<Vec<Holder>, String>,
    /// For each node, the position of the holder that is for it. Of several, that is the one with the fewest nodes.
    by_node: HashMap<NodeId, usize>,
}

/// An object that holds settings.
struct Holder {
    name: WorkloadName,
    /// What the expressions read.
    value: Value,
    nodes: Vec<NodeId>,
}

impl<'a> FoundSettings<'a> {
    pub fn of(upgrader: &'a Upgrader, cluster: &Cluster, nodes: &[&Node]) -> Self {
        let find = |settings| Found::of(settings, cluster, nodes);
        Self(upgrader.settings.iter().map(find).collect())
    }

    /// The object that chooses the node for the upgrader.
    pub fn selecting(&self, node: NodeId) -> Option<&WorkloadName> {
        let mut selectors = self.0.iter().filter(|found| found.settings.selects_nodes());
        selectors.find_map(|found| Some(&found.holder_for_node(node)?.name))
    }

    pub fn apply_to(&self, pool: &mut Pool) {
        for found in &self.0 {
            match found.holder_for_pool(pool) {
                Some(holder) => apply(found.settings, holder, pool),
                None if pool.settings_from.is_empty() && pool.unread.is_none() => {
                    pool.unread = found.holders.as_ref().err().cloned();
                }
                None => {}
            }
        }
    }
}

fn apply(settings: &Settings, holder: &Holder, pool: &mut Pool) {
    let variables = [(settings.variable(), &holder.value)];
    for (setting, expression) in &settings.set {
        let is_understood = match expression.evaluate_in_rehearsal(&variables) {
            Ok(Value::Null) => true,
            Ok(value) => pool
                .upgrader
                .set(*setting, value, pool.nodes.len())
                .is_some(),
            Err(_) => false,
        };
        if !is_understood {
            let (setting, name) = (<&str>::from(setting), &holder.name);
            pool.unclear.push(format!(
                "what {name} sets for the upgrader's {setting} is not understood"
            ));
        }
    }
    pool.settings_from.push(holder.name.clone());
    if pool.upgrader.at_once.is_zero() {
        let halt = Halt::NoNodeAllowed {
            upgrader: pool.upgrader.title().into(),
            help: settings.help.clone(),
        };
        pool.halt.get_or_insert((holder.name.clone(), halt));
    }
}

impl<'a> Found<'a> {
    fn of(settings: &'a Settings, cluster: &Cluster, nodes: &[&Node]) -> Self {
        let holders = match settings.need() {
            Some(need) => resources(settings, &need, cluster, nodes),
            None => Ok(daemon_sets(settings, cluster, nodes)),
        };
        let mut by_node = HashMap::new();
        let all = holders.as_deref().unwrap_or_default();
        for (position, holder) in all.iter().enumerate() {
            for node in &holder.nodes {
                let best = by_node.entry(*node).or_insert(position);
                if holder.nodes.len() < all[*best].nodes.len() {
                    *best = position;
                }
            }
        }
        Self {
            settings,
            holders,
            by_node,
        }
    }

    fn holder_for_node(&self, node: NodeId) -> Option<&Holder> {
        self.holders.as_ref().ok()?.get(*self.by_node.get(&node)?)
    }

    fn holder_for_pool(&self, pool: &Pool) -> Option<&Holder> {
        if self.settings.selects_nodes() || self.settings.node_field.is_some() {
            return pool
                .nodes
                .iter()
                .find_map(|node| self.holder_for_node(*node));
        }
        let mut holders = self.holders.iter().flatten();
        holders.find(|holder| Some(&holder.name.name) == pool.name.as_ref())
    }
}

fn resources(
    settings: &Settings,
    need: &ResourceNeed,
    cluster: &Cluster,
    nodes: &[&Node],
) -> Result<Vec<Holder>, String> {
    let holder = |(namespace, name, value): (&str, &str, Value)| {
        let field = |path: &String| path.split('.').fold(&value, |within, key| &within[key]);
        let named = settings
            .node_field
            .as_ref()
            .and_then(|path| field(path).as_str());
        let named = named.and_then(|name| node_named(nodes, name));
        let selector = settings.selector_field.as_ref();
        let nodes = match selector.and_then(|path| Selector::deserialize(field(path)).ok()) {
            Some(selector) => positions(nodes, |node| selector.matches(&node.labels)),
            None => named.into_iter().collect(),
        };
        Holder {
            name: WorkloadName::new(&need.resource.kind, namespace, name),
            value,
            nodes,
        }
    };
    Ok(cluster.resources(need)?.into_iter().map(holder).collect())
}

fn daemon_sets(settings: &Settings, cluster: &Cluster, nodes: &[&Node]) -> Vec<Holder> {
    let inventory = &cluster.inventory;
    let holder = |(namespace, name): (&_, &_)| {
        let workload = inventory.workload(Kind::DaemonSet, namespace, name)?;
        let mut containers = workload.pod.containers.iter();
        let container = containers.find(|one| settings.is_in_flags_of(&one.image))?;
        Some(Holder {
            name: WorkloadName::of(workload),
            value: flags_of(container),
            nodes: positions(nodes, |node| node.runs_daemon(&workload.pod)),
        })
    };
    let names = inventory.names(Source::Workloads(Kind::DaemonSet));
    let names = names.map(|(namespace, name)| (namespace.as_str(), name.as_str()));
    names.filter_map(holder).collect()
}

fn positions(nodes: &[&Node], is_wanted: impl Fn(&Node) -> bool) -> Vec<NodeId> {
    (0..nodes.len())
        .filter(|id| is_wanted(nodes[*id]))
        .collect()
}

/// Each flag's values. One that has none is `true`.
fn flags_of(container: &Container) -> Value {
    let mut flags: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    let mut words = container.words().peekable();
    while let Some(word) = words.next() {
        if let Some((name, value)) = split_flag(word) {
            let value = value.or_else(|| words.next_if(|next| !next.starts_with('-')));
            flags.entry(name).or_default().push(value.unwrap_or("true"));
        }
    }
    json!(flags)
}
