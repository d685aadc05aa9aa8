//! What a pod asks of its node: resources and host ports.

use super::{Name, Resources};
use serde::Deserialize;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Eq, Hash)]
#[serde(default)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lifetime {
    /// A container or a native sidecar.
    WholePod,
    /// An init container that ends before the next one starts.
    Init,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerDemand {
    pub name: Name,
    pub lifetime: Lifetime,
    pub resources: Requirements,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Demand {
    /// In the order in which they start: init containers and sidecars come first.
    pub containers: Vec<ContainerDemand>,
    /// `spec.resources`, which takes the place of the containers' sum.
    pub pod_level: Option<Box<Requirements>>,
    /// What the pod's RuntimeClass adds.
    pub overhead: Option<Box<Resources>>,
}

impl Demand {
    /// What the scheduler sets aside for the pod.
    pub fn requests(&self) -> Resources {
        let mut requests = self.total(|resources| &resources.requests);
        if let Some(pod_level) = &self.pod_level {
            requests.fill_from(&pod_level.limits);
        }
        if let Some(overhead) = &self.overhead {
            requests.add(overhead, 1);
        }
        requests
    }

    pub fn limits(&self) -> Resources {
        let mut limits = self.total(|resources| &resources.limits);
        for (resource, extra) in self.overhead.iter().flat_map(|overhead| overhead.iter()) {
            if let Some(limit) = limits.get(resource) {
                limits.set(resource, limit.plus(extra));
            }
        }
        limits
    }

    /// The most that runs at any one time: an init container runs beside the sidecars before it.
    fn total(&self, part: impl Fn(&Requirements) -> &Resources) -> Resources {
        let mut running = Resources::default();
        let mut peak = Resources::default();
        for container in &self.containers {
            let own = part(&container.resources);
            match container.lifetime {
                Lifetime::WholePod => running.add(own, 1),
                Lifetime::Init => {
                    // Of any other resource, no more runs now than in the end.
                    let mut during_init = own.clone();
                    for (resource, quantity) in own.iter() {
                        during_init.set(resource, quantity.plus(running.amount(resource)));
                    }
                    peak.raise_to(&during_init);
                }
            }
        }
        peak.raise_to(&running);
        if let Some(pod_level) = &self.pod_level {
            for (resource, quantity) in part(pod_level).iter() {
                peak.set(resource, quantity);
            }
        }
        peak
    }

    pub fn is_best_effort(&self) -> bool {
        let containers = self.containers.iter().map(|container| &container.resources);
        containers.chain(self.pod_level.as_deref()).all(|stated| {
            ["cpu", "memory"].iter().all(|resource| {
                stated.requests.amount(resource).0 == 0 && stated.limits.amount(resource).0 == 0
            })
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub number: u16,
    protocol: Name,
    /// Empty for every address of the node.
    address: Name,
}

impl HostPort {
    pub fn new(number: u16, protocol: &str, address: &str) -> Self {
        Self {
            number,
            protocol: if protocol.is_empty() { "TCP" } else { protocol }.into(),
            address: if address == "0.0.0.0" { "" } else { address }.into(),
        }
    }

    pub fn clashes_with(&self, other: &Self) -> bool {
        self.number == other.number
            && self.protocol == other.protocol
            && (self.address.is_empty()
                || other.address.is_empty()
                || self.address == other.address)
    }
}
