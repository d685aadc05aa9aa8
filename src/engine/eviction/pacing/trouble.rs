//! Whether the upgrade is going so badly that it should not take another node.

use super::RULE;
use super::replicated::{Baseline, Pods, Replicated};
use crate::engine::Context;
use crate::engine::eviction::drain::{MOST_FRESH_NODES, NodeDrain, SAME_UPGRADE_WITHIN};
use crate::kubernetes::PodOwner;
use crate::model::{Drain, Kind, Name, Node, Owner, Pod, Source, listed};
use crate::store::View;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// Why an eviction should wait.
#[derive(Clone)]
pub(in crate::engine::eviction) struct Trouble {
    pub message: String,
    /// The namespace and name of each pod that has to become available.
    pub awaited: Vec<(Name, Name)>,
}

impl Trouble {
    pub(super) fn awaiting(message: String, pods: &[&Pod]) -> Self {
        let name = |pod: &&Pod| (pod.meta.namespace.clone(), pod.meta.name.clone());
        Self {
            message,
            awaited: pods.iter().map(name).collect(),
        }
    }
}

pub(in crate::engine::eviction) fn trouble_before(
    context: Context,
    drain: &NodeDrain,
) -> Option<Trouble> {
    let view = context.view;
    let find = || {
        // Both are asked, so that their lookups are made together.
        let daemons = unready_daemons(context, drain);
        daemons.or(missing_controller(view, drain))
    };
    let Drain { node, taint, .. } = &*drain.record;
    view.if_answered(|| match drain.is_stored {
        // It is the same for all of the node's pods.
        true => view.memo.answer((node, taint), find),
        false => find(),
    })
}

fn missing_controller(view: &View, drain: &NodeDrain) -> Option<Trouble> {
    let moved = drain.earlier_drains().flat_map(|other| &other.workloads);
    let controllers: BTreeSet<&Name> = moved
        .filter(|(_, moving)| moving.holds_next_node)
        .map(|(key, _)| key)
        .collect();
    let is_missing = |key: &Name| {
        let replicated = Replicated::named(view, key)?;
        let before = Baseline::in_drains(drain.earlier_drains(), key)?;
        let pods = replicated.pods(view);
        let away = replicated.away(&pods, before, drain.record.started, view.now);
        let workload = &replicated.workload;
        let message = format!(
            "the upgrade has moved {workload} in namespace {}, which is not back{}",
            workload.meta.namespace,
            what_is_coming(&pods)
        );
        (away > 0).then(|| Trouble::awaiting(message, &pods.coming))
    };
    let missing: Vec<Trouble> = controllers.into_iter().filter_map(is_missing).collect();
    missing.into_iter().next()
}

/// For the end of a sentence.
pub(super) fn what_is_coming(pods: &Pods) -> String {
    match pods.coming.is_empty() {
        true => String::new(),
        false => format!(" (waiting for {})", names(&pods.coming)),
    }
}

fn names(pods: &[&Pod]) -> String {
    let noun = if pods.len() == 1 { "pod" } else { "pods" };
    format!(
        "{noun} {}",
        listed(pods.iter().map(|pod| pod.meta.name.as_str()))
    )
}

fn unready_daemons(context: Context, drain: &NodeDrain) -> Option<Trouble> {
    let view = context.view;
    let daemon_sets = Source::Workloads(Kind::DaemonSet);
    view.last_seen().names(daemon_sets).next()?;
    let fresh = fresh_nodes(view, drain);
    let is_awaited = |pod: &&Pod| {
        let is_daemon = |owner: &Owner| owner.workload_kind() == Some(Kind::DaemonSet);
        if !pod.meta.controller().is_some_and(is_daemon) {
            return false;
        }
        let Some(daemon) = Replicated::of(PodOwner::of(view, &pod.meta), pod) else {
            return false;
        };
        let was_unready = match fresh.get(pod.node.as_str()) {
            Some(Some(reopened)) => reopened.unready_daemons.contains(&daemon.key),
            // A new node has no past, so the node that waits stands in for it.
            _ => {
                drain.record.unready_daemons.contains(&daemon.key)
                    || daemon.workload.status.available == 0
            }
        };
        !was_unready && !context.judge_of(&daemon.workload).is_exempted_by_user(RULE)
    };
    let nodes: Vec<&str> = fresh.keys().copied().collect();
    let mut unready = view.latest_unready_pods_on(&nodes);
    unready.retain(is_awaited);
    let node = &unready.first()?.node;
    let how = match fresh.get(node.as_str()) {
        Some(Some(_)) => "reopened",
        _ => "joined",
    };
    let on_node: Vec<&Pod> = unready
        .iter()
        .copied()
        .filter(|pod| pod.node == *node)
        .collect();
    let verb = if on_node.len() == 1 { "is" } else { "are" };
    let message = format!(
        "node {node} has just {how}, and its DaemonSet {} {verb} not Ready",
        names(&on_node)
    );
    Some(Trouble::awaiting(message, &unready))
}

/// The open nodes that joined shortly before the drain, and with their own drains those that have reopened.
fn fresh_nodes<'a>(view: &View<'a>, drain: &NodeDrain<'a>) -> BTreeMap<&'a str, Option<&'a Drain>> {
    let (inventory, started) = (view.last_seen(), drain.record.started);
    let joined = inventory
        .nodes_joined(SAME_UPGRADE_WITHIN.before(started), started)
        .filter(|node| !node.is_cordoned && node.name != drain.node.name)
        .take(MOST_FRESH_NODES);
    let mut fresh: BTreeMap<_, _> = joined.map(|node| (node.name.as_str(), None)).collect();
    // A cache that does not show this node's cordon may not show the last node's reopening either.
    let cached = |name: &str| inventory.node(name).map(|node| &**node);
    let is_behind = !cached(&drain.node.name).is_some_and(|own| drain.record.still_closes(own));
    for other in &drain.others {
        fresh.remove(other.node.as_str());
    }
    let has_reopened = |other: &&Drain| {
        let looked_up = (is_behind && other.ended.is_none())
            .then(|| view.fresh_node(&other.node).known())
            .flatten();
        let is_open = |node: &Node| !other.still_closes(node) && !node.is_cordoned;
        other.node != drain.node.name
            && looked_up
                .or_else(|| cached(&other.node))
                .is_some_and(is_open)
    };
    let reopened = drain.earlier_drains().filter(has_reopened);
    let latest = reopened.k_largest_by_key(MOST_FRESH_NODES, |other| other.started);
    fresh.extend(latest.map(|other| (other.node.as_str(), Some(other))));
    fresh
}
