//! Everything about a pod that decides where it fits. Pods that are alike share one shape.

use crate::model::{
    Demand, Kind, Labels, Name, Node, NodeTerms, PodTemplate, Quantity, Reach, Resources, Workload,
};
use crate::store::Inventory;
use std::borrow::Cow;

#[derive(Clone)]
pub struct Shape<'a> {
    pub namespace: &'a str,
    pub template: &'a PodTemplate,
    /// The template's, and those that the pod's controller adds.
    pub labels: Cow<'a, Labels>,
    /// With the one `pods` that each pod takes of its node.
    pub requests: Resources,
    pub priority: i32,
    pub mounts: Vec<Mount<'a>>,
    /// A pod that names its node does not go through the scheduler, so no taint keeps it out.
    pub node_name: &'a str,
    pub is_daemon: bool,
}

/// A PersistentVolumeClaim that a pod mounts.
#[derive(Clone)]
pub struct Mount<'a> {
    pub claim: Name,
    /// The nodes from which its volume can be reached, if not all.
    pub reach: Option<&'a Reach>,
    /// Its CSI driver, which only a rehearsal reads.
    pub driver: Option<&'a str>,
    pub is_single_pod: bool,
    /// It attaches to one node at a time. The scheduler ignores that, and the pod then cannot start.
    pub is_single_node: bool,
}

impl<'a> Mount<'a> {
    pub fn of(namespace: &str, name: &str, inventory: &'a Inventory) -> Self {
        let claim = inventory.claim(namespace, name);
        let volume = claim.and_then(|claim| inventory.volume(&claim.volume));
        // The attach controller goes by the volume's modes, which may be more than the claim asks for.
        let by_modes = volume.and_then(|volume| volume.is_single_node);
        let by_modes = by_modes.or(claim.map(|claim| claim.is_single_node));
        Self {
            claim: name.into(),
            reach: volume.and_then(|volume| volume.reach.as_deref()),
            driver: None,
            is_single_pod: claim.is_some_and(|claim| claim.is_single_pod),
            is_single_node: by_modes.unwrap_or(false)
                && volume.is_none_or(|volume| volume.is_attached),
        }
    }
}

/// The label by which a kind's controller tells its revisions apart.
pub fn revision_label(kind: Kind) -> &'static str {
    match kind {
        Kind::Deployment => "pod-template-hash",
        Kind::StatefulSet | Kind::DaemonSet => "controller-revision-hash",
    }
}

fn requests_of(demand: &Demand) -> Resources {
    let mut requests = demand.requests();
    requests.set("pods", Quantity::ONE);
    requests
}

impl<'a> Shape<'a> {
    /// `demand` is the template's, once the API server has filled in its defaults.
    pub fn new(
        namespace: &'a str,
        template: &'a PodTemplate,
        demand: &Demand,
        inventory: &'a Inventory,
    ) -> Self {
        let claims = template.claims.iter();
        Self {
            namespace,
            template,
            labels: Cow::Borrowed(&template.labels),
            requests: requests_of(demand),
            priority: template.placement.priority.unwrap_or(0),
            mounts: claims
                .map(|name| Mount::of(namespace, name, inventory))
                .collect(),
            node_name: &template.placement.node_name,
            is_daemon: false,
        }
    }

    /// The pods that a workload makes for the revision of this name.
    pub fn of_revision(
        workload: &'a Workload,
        revision: &str,
        demand: &Demand,
        inventory: &'a Inventory,
    ) -> Self {
        let mut shape = Self::new(&workload.meta.namespace, &workload.pod, demand, inventory);
        shape.labels = Cow::Owned(shape.labels.with(revision_label(workload.kind), revision));
        shape.is_daemon = workload.kind == Kind::DaemonSet;
        shape
    }

    /// Whether its node name, node selector, node affinity and volumes all allow the node.
    pub fn selects(&self, node: &Node) -> bool {
        (self.node_name.is_empty() || self.node_name == node.name)
            && node.is_selected_by(self.template)
            && self.reaches().all(|reach| reach.includes(node))
    }

    pub(super) fn reaches(&self) -> impl Iterator<Item = &'a Reach> {
        self.mounts.iter().filter_map(|mount| mount.reach)
    }

    /// Each label that a node must have, with the values that it may take.
    pub(super) fn required_node_labels(&self) -> Vec<(&'a str, Vec<&'a str>)> {
        let placement = &self.template.placement;
        let selector = placement.node_selector.iter();
        let of_volumes = self.reaches().filter_map(|reach| reach.affinity.as_ref());
        let terms = placement.node_affinity.iter().chain(of_volumes);
        selector
            .map(|(key, value)| (key, vec![value]))
            .chain(terms.flat_map(NodeTerms::required_labels))
            .collect()
    }
}
