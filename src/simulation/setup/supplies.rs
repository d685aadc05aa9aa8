//! What the nodes give a pod that is to start on them, and what pods of several workloads compete for.

use super::{Builder, GroupId, Spare};
use crate::kubernetes::{self, NodeId, Shape};
use crate::model::{CsiNode, Image, Kind, Name, Node, Quantity, Resources, Source, Workload};
use crate::simulation::state::{Phase, Pod};
use std::collections::{BTreeSet, HashMap, HashSet};

const NETWORK_AGENTS: &str = include_str!("../../../policies/network-agents.txt");
const EVERY_POD: &str = "count/pods";

/// A namespace and a name.
type ClaimKey<'a> = (&'a str, Name);

#[derive(Default)]
pub struct Supplies<'a> {
    /// The DaemonSets that give pods their network.
    pub network_agents: Vec<GroupId>,
    /// The one that each node depends on, whether or not it has a pod there.
    pub agent_of_node: HashMap<NodeId, GroupId>,
    /// The workloads that mount each ReadWriteOnce disk, where there are several.
    pub sharers: HashMap<ClaimKey<'a>, BTreeSet<GroupId>>,
    /// By quota: what finished pods take of it.
    pub taken_by_finished_pods: Vec<Resources>,
}

fn is_network_agent(workload: &Workload) -> bool {
    let is_listed = |image: &str| {
        let repository = Image::parse(image).repository;
        NETWORK_AGENTS.lines().any(|name| {
            let start = repository.strip_suffix(name);
            start.is_some_and(|start| start.is_empty() || start.ends_with('/'))
        })
    };
    let mut containers = workload.pod.containers.iter();
    workload.kind == Kind::DaemonSet && containers.any(|container| is_listed(&container.image))
}

impl<'a> Builder<'a> {
    /// `nodes` are those that were read.
    pub(super) fn add_supplies(&mut self, nodes: &[&Node], spares: &[Spare], pods: &[Pod]) {
        let is_agent = |id: &GroupId| {
            self.setup.groups[*id]
                .workload
                .is_some_and(is_network_agent)
        };
        let network_agents: Vec<GroupId> = self.examples.keys().copied().filter(is_agent).collect();
        self.setup.supplies = Supplies {
            agent_of_node: self.agent_of_each_node(&network_agents, nodes, spares, pods),
            network_agents,
            sharers: self.sharers(pods),
            taken_by_finished_pods: self.taken_by_finished_pods(),
        };
    }

    /// One for each node, spare ones included, which have their originals' drivers.
    pub(super) fn csi_nodes(&self, nodes: &[&Node], spares: &[Spare]) -> Vec<Option<&'a CsiNode>> {
        let originals = spares.iter().map(|spare| &nodes[spare.original]);
        let known = &self.cluster.offers.csi_nodes;
        let all = nodes.iter().chain(originals);
        all.map(|node| known.get(&node.name)).collect()
    }

    /// Tells the shape's mounts what only a rehearsal reads: their drivers, and whether those attach anything.
    pub(super) fn add_drivers(&mut self, shape: &mut Shape<'a>) {
        let cluster = self.cluster;
        for mount in &mut shape.mounts {
            let claim = cluster.inventory.claim(shape.namespace, &mount.claim);
            let driver = claim.and_then(|claim| cluster.offers.volume_drivers.get(&claim.volume));
            mount.driver = driver.map(Name::as_str);
            mount.is_single_node &= driver.is_none_or(|driver| cluster.offers.attaches(driver));
            if driver.is_some() && !cluster.has_all(Source::CsiNodes) {
                let why = cluster.why_unread(Source::CsiNodes);
                self.assume(format!(
                    "every node has the CSI drivers and can attach more volumes, since {}",
                    why.as_deref().unwrap_or("the file holds no csinodes")
                ));
            }
        }
    }

    /// Nodes do not list the devices of a DeviceClass, so a request for them is taken out and doubted.
    pub(super) fn set_devices_aside(&mut self, group: GroupId, shape: &mut Shape) {
        for (class, resource) in self.cluster.offers.device_resources() {
            if shape.requests.amount(&resource).0 > 0 {
                shape.requests.set(&resource, Quantity(0));
                let doubt = format!(
                    "DeviceClass {class} supplies its {resource}, and such devices are not modelled"
                );
                self.doubt(group, doubt);
            }
        }
    }

    /// A node that no agent is meant for may have another network, as its Ready pods then show.
    fn agent_of_each_node(
        &self,
        agents: &[GroupId],
        nodes: &[&Node],
        spares: &[Spare],
        pods: &[Pod],
    ) -> HashMap<NodeId, GroupId> {
        let Some(first) = agents.first() else {
            return HashMap::new();
        };
        let (mut served, mut networked) = (HashMap::new(), HashSet::new());
        for (pod, node) in pods.iter().filter_map(|pod| Some((pod, pod.node?))) {
            let group = self.setup.classes[pod.shape].group;
            if agents.contains(&group) {
                served.insert(node, group);
            } else if pod.phase == Phase::Ready && !self.shapes[pod.shape].template.host_network {
                networked.insert(node);
            }
        }
        let absent_from = |id: NodeId| {
            let is_meant = |agent: &&GroupId| {
                let workload = self.setup.groups[**agent].workload;
                workload.is_some_and(|workload| nodes[id].runs_daemon(&workload.pod))
            };
            let is_windows = nodes[id].labels.get("kubernetes.io/os") == Some("windows");
            let has_no_sign = !is_windows && !networked.contains(&id);
            let agent = agents.iter().find(is_meant);
            Some((id, *agent.or(has_no_sign.then_some(first))?))
        };
        let unserved = (0..nodes.len()).filter(|id| !served.contains_key(id));
        let inherited = (nodes.len()..)
            .zip(spares)
            .filter_map(|(id, spare)| Some((id, *served.get(&spare.original)?)));
        let others: Vec<_> = unserved.filter_map(absent_from).chain(inherited).collect();
        served.extend(others);
        served
    }

    fn sharers(&self, pods: &[Pod]) -> HashMap<ClaimKey<'a>, BTreeSet<GroupId>> {
        let disks_of = |shape: usize| {
            let shape = &self.shapes[shape];
            let disks = shape.mounts.iter().filter(|mount| mount.is_single_node);
            disks.map(|mount| (shape.namespace, mount.claim.clone()))
        };
        let mut first_users = HashMap::new();
        let mut sharers: HashMap<ClaimKey, BTreeSet<GroupId>> = HashMap::new();
        for (shape, class) in self.setup.classes.iter().enumerate() {
            for disk in disks_of(shape) {
                let first = *first_users.entry(disk.clone()).or_insert(class.group);
                if first != class.group {
                    sharers
                        .entry(disk)
                        .or_default()
                        .extend([first, class.group]);
                }
            }
        }
        // One that works on two nodes at once is evidently not attached.
        let mut places = HashMap::new();
        for pod in pods.iter().filter(|pod| pod.phase == Phase::Ready) {
            for disk in disks_of(pod.shape) {
                if sharers.contains_key(&disk)
                    && *places.entry(disk.clone()).or_insert(pod.node) != pod.node
                {
                    sharers.remove(&disk);
                }
            }
        }
        sharers
    }

    /// Other limits let go of a pod when it finishes, but `count/pods` only when it is deleted.
    fn taken_by_finished_pods(&self) -> Vec<Resources> {
        let mut taken = vec![Resources::default(); self.setup.quotas.len()];
        for pod in self.cluster.pods.values().filter(|pod| pod.is_finished) {
            let template = &pod.spec.template;
            for quota in self.cluster.inventory.quotas_in(&pod.namespace) {
                if let Some(id) = self.quotas.get(&(&*pod.namespace, &*quota.name))
                    && let Some(charge) =
                        kubernetes::quota_charge(quota, template, &template.placement.demand)
                {
                    let count = taken[*id].amount(EVERY_POD).plus(charge.amount(EVERY_POD));
                    taken[*id].set(EVERY_POD, count);
                }
            }
        }
        taken
    }
}
