//! Why a pod does not fit a node, and how to say that of a whole cluster.

use super::{NodeId, NodeState, Scheduler, Shape, ShapeId};
use crate::kubernetes::Obstacle;
use crate::model::{Quantity, counted, listed};
use itertools::Itertools;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Roughly from the hardest to mend to the easiest. Advice is given for the nodes with the fewest and the easiest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Misfit<'a> {
    Absent,
    Cordoned,
    NotSelected,
    Taint {
        key: &'a str,
    },
    MissingLabel {
        key: &'a str,
    },
    /// A position in the shape's mounts.
    ClaimInUse {
        mount: usize,
    },
    AttachLimit {
        driver: &'a str,
    },
    HostPort {
        port: u16,
    },
    Affinity {
        key: &'a str,
    },
    OthersAntiAffinity {
        key: &'a str,
    },
    AntiAffinity {
        key: &'a str,
    },
    /// A position in the shape's requests.
    Insufficient {
        request: usize,
    },
    Spread {
        key: &'a str,
        max_skew: u32,
    },
}

impl Scheduler<'_> {
    /// Says why a pod fits on no node, or not on the only one that it may have.
    pub fn explain(&self, id: ShapeId, only: Option<NodeId>) -> Obstacle {
        let (shape, filter) = (self.shape(id), self.filter(id));
        let selected = match only {
            Some(node) => [node].into(),
            None => self.nodes.selected_by(shape),
        };
        let mut groups: BTreeMap<Vec<Misfit>, Vec<NodeId>> = BTreeMap::new();
        for node in selected.iter().copied() {
            groups.entry(filter.misfits(node)).or_default().push(node);
        }
        groups.retain(|misfits, _| !matches!(misfits[..], [] | [Misfit::Absent]));
        let mut reasons: Vec<Obstacle> = groups
            .iter()
            .map(|(misfits, nodes)| self.describe_all(shape, misfits, nodes))
            .collect();
        let is_cordon = |misfits: &[Misfit]| misfits == [Misfit::Cordoned];
        let easiest = groups.keys().zip(&reasons).min_by_key(|(misfits, _)| {
            (is_cordon(misfits), misfits.len(), Reverse(misfits.last()))
        });
        let mut help = easiest.map(|(_, reason)| reason.help.clone());
        let states = self.nodes.states.iter();
        let present = states.filter(|state| **state != NodeState::Absent).count();
        let others = present - groups.values().map(Vec::len).sum::<usize>();
        if only.is_none() && others > 0 {
            let noun = match groups.is_empty() {
                true => "node",
                false => "other node",
            };
            let reason = unselected(shape, &counted(others, noun));
            if groups.keys().all(|misfits| is_cordon(misfits)) {
                help = Some(reason.help.clone());
            }
            reasons.push(reason);
        }
        let causes = reasons.iter().map(|reason| &reason.cause).join("; ");
        Obstacle {
            cause: format!("a new pod fits on no node: {causes}"),
            help: help.unwrap_or_else(|| "Add a node".into()),
        }
    }

    fn describe_all(&self, shape: &Shape, misfits: &[Misfit], ids: &[NodeId]) -> Obstacle {
        let each = || misfits.iter().map(|one| self.describe(shape, *one, ids));
        Obstacle {
            cause: each().map(|reason| reason.cause).join(", and "),
            help: each().map(|reason| reason.help).dedup().join(". "),
        }
    }

    fn describe(&self, shape: &Shape, misfit: Misfit, ids: &[NodeId]) -> Obstacle {
        let (nodes, is, has) = match ids {
            [only] => (self.nodes()[*only].name.to_string(), "is", "has"),
            _ => (counted(ids.len(), "node"), "are", "have"),
        };
        let (cause, help) = match misfit {
            Misfit::NotSelected => return unselected(shape, &nodes),
            Misfit::Insufficient { request } => return self.shortage(shape, request, ids, &nodes),
            Misfit::Absent | Misfit::Cordoned => {
                (format!("{nodes} {is} cordoned"), "Add a node".into())
            }
            Misfit::Taint { key } => (
                format!("{nodes} {has} the taint {key}"),
                format!("Add a node, or let it tolerate {key}"),
            ),
            Misfit::MissingLabel { key } => (
                format!("{nodes} {has} no label {key}"),
                format!("Give {nodes} the label {key}"),
            ),
            Misfit::ClaimInUse { mount } => (
                format!(
                    "another pod mounts the ReadWriteOncePod claim {}",
                    shape.mounts[mount].claim
                ),
                "Give each pod a claim of its own".into(),
            ),
            Misfit::AttachLimit { driver } => (
                format!("the limit on attached volumes of {driver} is reached on {nodes}"),
                "Add a node that can attach its volumes".into(),
            ),
            Misfit::HostPort { port } => (
                format!("host port {port} is taken on {nodes}"),
                format!("Add a node, or do without host port {port}"),
            ),
            Misfit::Affinity { key } => (
                format!("its pod affinity on {key} rules out {nodes}"),
                format!("Make its pod affinity on {key} preferred instead of required"),
            ),
            Misfit::OthersAntiAffinity { key } => (
                format!("another pod's anti-affinity on {key} rules out {nodes}"),
                format!("Add a node with a {key} of its own, or make that anti-affinity preferred"),
            ),
            Misfit::AntiAffinity { key } => (
                format!("its anti-affinity on {key} rules out {nodes}"),
                format!("Add a node with a {key} of its own, or make the anti-affinity preferred"),
            ),
            Misfit::Spread { key, max_skew } => (
                format!("its spread over {key} with maxSkew {max_skew} rules out {nodes}"),
                format!(
                    "Set nodeTaintsPolicy: Honor in its spread over {key}, or raise maxSkew to {}",
                    max_skew.saturating_add(1)
                ),
            ),
        };
        Obstacle { cause, help }
    }

    fn shortage(&self, shape: &Shape, request: usize, ids: &[NodeId], nodes: &str) -> Obstacle {
        let (resource, wanted) = shape.requests.iter().nth(request).unwrap_or_default();
        if resource == "pods" {
            return Obstacle {
                cause: format!("the limit on pods is reached on {nodes}"),
                help: "Add a node".into(),
            };
        }
        let left = ids.iter().filter_map(|node| self.left(*node, resource));
        let most = left.max().unwrap_or_default().max(Quantity(0));
        let (wanted_text, most_text) = (wanted.text(resource), most.text(resource));
        let lower = if most.0 > 0 {
            format!(", or lower its request to {most_text}")
        } else {
            String::new()
        };
        Obstacle {
            cause: format!(
                "it requests {wanted_text} of {resource}, and at most {most_text} is left on {nodes}"
            ),
            help: format!("Add a node with {wanted_text} of {resource} free{lower}"),
        }
    }
}

fn unselected(shape: &Shape, nodes: &str) -> Obstacle {
    let placement = &shape.template.placement;
    let mut limits = Vec::new();
    if !shape.node_name.is_empty() {
        limits.push(format!("nodeName {}", shape.node_name));
    }
    for (key, value) in placement.node_selector.iter() {
        limits.push(format!("nodeSelector {key}={value}"));
    }
    if placement.node_affinity.is_some() {
        limits.push("node affinity".into());
    }
    for mount in shape.mounts.iter().filter(|mount| mount.reach.is_some()) {
        limits.push(format!("volume {}", mount.claim));
    }
    let limits = listed(limits);
    Obstacle {
        cause: format!("it is kept off {nodes} by its {limits}"),
        help: format!("Add a node that suits its {limits}, or let it run on more nodes"),
    }
}
