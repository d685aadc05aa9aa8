//! Nodes, and whether a pod may run on one.

use super::objects::Condition;
use super::pod::json_structs;
use super::selector::Requirement;
use super::{Labels, Meta, Name, PodTemplate};
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "NodeJson")]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub is_ready: bool,
    taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Taint {
    key: Name,
    value: Name,
    effect: Name,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
pub struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
}

/// Required node affinity: a node must satisfy one of the terms.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerms {
    node_selector_terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct NodeTerm {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl NodeTerms {
    pub fn matches(&self, node: &Node) -> bool {
        self.node_selector_terms.iter().any(|term| {
            !(term.match_expressions.is_empty() && term.match_fields.is_empty())
                && term.match_expressions.iter().all(|requirement| requirement.accepts(node.labels.get(&requirement.key)))
                && term.match_fields.iter().all(|requirement| requirement.accepts(Some(&node.name)))
        })
    }
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && (self.operator == "Exists" || self.value == taint.value)
    }
}

const CORDON: &str = "node.kubernetes.io/unschedulable";

impl Node {
    pub fn cordoned(&self) -> Self {
        let mut node = self.clone();
        node.taints.push(Taint { key: CORDON.into(), value: Name::default(), effect: "NoSchedule".into() });
        node
    }

    /// Whether the pod's node name, node selector and node affinity allow this node.
    pub fn is_selected_by(&self, pod: &PodTemplate) -> bool {
        let placement = &pod.placement;
        (placement.node_name.is_empty() || placement.node_name == self.name)
            && placement.node_selector.iter().all(|(key, value)| self.labels.get(key) == Some(value))
            && placement.node_affinity.as_ref().is_none_or(|terms| terms.matches(self))
    }

    pub fn is_tolerated_by(&self, pod: &PodTemplate) -> bool {
        self.untolerated(pod).next().is_none()
    }

    /// DaemonSet pods are given tolerations for cordons and node pressure.
    pub fn runs_daemon(&self, pod: &PodTemplate) -> bool {
        let is_added = |taint: &Taint| match taint.key.strip_prefix("node.kubernetes.io/") {
            Some("unschedulable" | "disk-pressure" | "memory-pressure" | "pid-pressure") => true,
            Some("not-ready" | "unreachable") => taint.effect == "NoExecute",
            Some("network-unavailable") => pod.host_network,
            _ => false,
        };
        self.is_selected_by(pod) && self.untolerated(pod).all(is_added)
    }

    fn untolerated(&self, pod: &PodTemplate) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| !pod.placement.tolerations.iter().any(|toleration| toleration.tolerates(taint)))
    }
}

json_structs! {
    NodeJson { metadata: Meta, spec: SpecJson, status: StatusJson }
    SpecJson { taints: Vec<Taint>, unschedulable: bool }
    StatusJson { conditions: Vec<Condition> }
}

impl From<NodeJson> for Node {
    fn from(NodeJson { metadata, spec, status }: NodeJson) -> Self {
        let mut taints = spec.taints;
        taints.retain(|taint| taint.effect != "PreferNoSchedule");
        let is_ready = Condition::find(&status.conditions, "Ready").is_none_or(Condition::is_true);
        let node = Self { name: metadata.name, labels: metadata.labels, is_ready, taints };
        if spec.unschedulable { node.cordoned() } else { node }
    }
}
