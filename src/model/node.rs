//! Nodes, and whether a pod may run on one.

use super::json_structs;
use super::objects::Condition;
use super::selector::Requirement;
use super::{Labels, Meta, Name, Pod, PodTemplate, Resources};
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "NodeJson")]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    /// Only those that Keelhold reads.
    pub annotations: Labels,
    pub joined: Option<Timestamp>,
    pub os_image: Name,
    pub is_ready: bool,
    pub is_cordoned: bool,
    /// What its pods may request in all. A Node in a manifest may not say.
    pub allocatable: Option<Resources>,
    /// Those that keep new pods out, other than the cordon's.
    taints: Vec<Taint>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Taint {
    key: Name,
    value: Name,
    effect: Name,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
pub struct Toleration {
    key: Name,
    operator: Name,
    value: Name,
    effect: Name,
}

/// Required node affinity: a node must satisfy one of the terms.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default, rename_all = "camelCase")]
pub struct NodeTerms {
    node_selector_terms: Vec<NodeTerm>,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default, rename_all = "camelCase")]
struct NodeTerm {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl NodeTerms {
    pub fn matches(&self, node: &Node) -> bool {
        self.node_selector_terms.iter().any(|term| {
            let (on_labels, on_name) = (&term.match_expressions, &term.match_fields);
            !(on_labels.is_empty() && on_name.is_empty())
                && on_labels.iter().all(|one| one.is_met_by(&node.labels))
                && on_name.iter().all(|one| one.accepts(Some(&node.name)))
        })
    }

    /// Each label that a node must have, with the values that it may take.
    pub fn required_labels(&self) -> Vec<(&str, Vec<&str>)> {
        let [only] = self.node_selector_terms.as_slice() else {
            return Vec::new();
        };
        let expressions = only.match_expressions.iter();
        expressions
            .filter_map(Requirement::required_label)
            .collect()
    }
}

impl Taint {
    fn no_schedule(key: &str) -> Self {
        Self {
            key: key.into(),
            value: Name::default(),
            effect: "NoSchedule".into(),
        }
    }
}

impl Toleration {
    fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.accepts(&taint.value)
    }

    fn accepts(&self, value: &str) -> bool {
        let numbers = value
            .parse::<i64>()
            .ok()
            .zip(self.value.parse::<i64>().ok());
        match self.operator.as_str() {
            "Exists" => true,
            "Gt" => numbers.is_some_and(|(value, bound)| value > bound),
            "Lt" => numbers.is_some_and(|(value, bound)| value < bound),
            _ => self.value == value,
        }
    }
}

pub(super) const ZONE: &str = "topology.kubernetes.io/zone";
const CORDON: &str = "node.kubernetes.io/unschedulable";
const NO_NETWORK: &str = "node.kubernetes.io/network-unavailable";
const NOT_READY: &str = "node.kubernetes.io/not-ready";

impl Node {
    /// A healthy, open node that is otherwise like this one.
    pub fn as_new(&self) -> Self {
        let mut node = self.clone();
        node.is_ready = true;
        node.is_cordoned = false;
        node.taints
            .retain(|taint| !taint.key.starts_with("node.kubernetes.io/"));
        node
    }

    pub fn zone(&self) -> Option<&str> {
        self.labels.get(ZONE)
    }

    pub fn add_taint(&mut self, key: &str) {
        self.taints.push(Taint::no_schedule(key));
    }

    /// Whether the pod's node name, node selector and node affinity allow this node.
    pub fn is_selected_by(&self, pod: &PodTemplate) -> bool {
        let name = &pod.placement.node_name;
        (name.is_empty() || *name == self.name) && self.has_labels_for(pod)
    }

    /// Whether the pod's node selector and node affinity allow this node.
    pub fn has_labels_for(&self, pod: &PodTemplate) -> bool {
        let affinity = pod.placement.node_affinity.as_ref();
        self.labels.has_all(&pod.placement.node_selector)
            && affinity.is_none_or(|terms| terms.matches(self))
    }

    pub fn is_tolerated_by(&self, pod: &PodTemplate) -> bool {
        (!self.is_cordoned || pod.tolerates_cordon()) && self.untolerated_taint(pod).is_none()
    }

    /// Whether it is cordoned, or tainted against a pod that runs on it.
    pub fn is_closed_to(&self, pod: &Pod) -> bool {
        self.is_cordoned || self.not_tolerated_by(&pod.tolerations).next().is_some()
    }

    /// The key of the taint that closes it to a pod that runs on it, unless it is cordoned. Kubernetes' own taints
    /// come and go during a drain, so they count last.
    pub fn closing_taint(&self, pod: &Pod) -> Option<&Name> {
        let keys = self
            .not_tolerated_by(&pod.tolerations)
            .map(|taint| &taint.key);
        keys.filter(|_| !self.is_cordoned)
            .min_by_key(|key| (key.starts_with("node.kubernetes.io/"), *key))
    }

    /// The key of a taint that keeps the pod out. A cordon does not count.
    pub fn untolerated_taint(&self, pod: &PodTemplate) -> Option<&str> {
        self.untolerated(pod).next().map(|taint| taint.key.as_str())
    }

    /// The keys of the taints that keep new pods out, other than the cordon's.
    pub fn taint_keys(&self) -> impl Iterator<Item = &str> {
        self.taints.iter().map(|taint| taint.key.as_str())
    }

    /// DaemonSet pods are given tolerations for cordons and node pressure.
    pub fn runs_daemon(&self, pod: &PodTemplate) -> bool {
        let is_added = |taint: &Taint| match taint.key.strip_prefix("node.kubernetes.io/") {
            Some("disk-pressure" | "memory-pressure" | "pid-pressure") => true,
            Some("not-ready" | "unreachable") => taint.effect == "NoExecute",
            Some("network-unavailable") => pod.host_network,
            _ => false,
        };
        self.is_selected_by(pod) && self.untolerated(pod).all(is_added)
    }

    fn untolerated(&self, pod: &PodTemplate) -> impl Iterator<Item = &Taint> {
        self.not_tolerated_by(&pod.placement.tolerations)
    }

    fn not_tolerated_by(&self, tolerations: &[Toleration]) -> impl Iterator<Item = &Taint> {
        self.taints.iter().filter(|taint| {
            !tolerations
                .iter()
                .any(|toleration| toleration.tolerates(taint))
        })
    }
}

impl PodTemplate {
    /// Whether the scheduler may put such a pod on a cordoned node.
    pub fn tolerates_cordon(&self) -> bool {
        self.tolerates(CORDON)
    }

    /// Whether it tolerates a `NoSchedule` taint with this key and no value.
    pub fn tolerates(&self, key: &str) -> bool {
        let taint = Taint::no_schedule(key);
        let mut tolerations = self.placement.tolerations.iter();
        tolerations.any(|toleration| toleration.tolerates(&taint))
    }
}

json_structs! {
    NodeJson { metadata: Meta, spec: SpecJson, status: StatusJson }
    SpecJson { taints: Vec<Taint>, unschedulable: bool }
    StatusJson { conditions: Vec<Condition>, allocatable: Option<Resources>, node_info: InfoJson }
    InfoJson { os_image: Name }
}

impl From<NodeJson> for Node {
    fn from(
        NodeJson {
            metadata,
            spec,
            status,
        }: NodeJson,
    ) -> Self {
        let mut taints = spec.taints;
        let is_cordoned = spec.unschedulable || taints.iter().any(|taint| taint.key == CORDON);
        taints.retain(|taint| taint.effect != "PreferNoSchedule" && taint.key != CORDON);
        let is_ready = Condition::find(&status.conditions, "Ready").is_none_or(Condition::is_true);
        // The control plane adds such a taint within seconds.
        if !is_ready && taints.is_empty() {
            taints.push(Taint::no_schedule(NOT_READY));
        }
        let has_no_network = Condition::find(&status.conditions, "NetworkUnavailable");
        if has_no_network.is_some_and(Condition::is_true)
            && taints.iter().all(|taint| taint.key != NO_NETWORK)
        {
            taints.push(Taint::no_schedule(NO_NETWORK));
        }
        Self {
            name: metadata.name,
            labels: metadata.labels,
            annotations: metadata.annotations,
            joined: metadata.creation_timestamp,
            os_image: status.node_info.os_image,
            is_ready,
            is_cordoned,
            allocatable: status.allocatable.filter(|stated| !stated.is_zero()),
            taints,
        }
    }
}
