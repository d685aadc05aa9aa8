//! A Lease, as far as it tells who leads, and the times at which a pod's containers started.

use super::json_structs;
use super::{Duration, Name};
use jiff::Timestamp;
use serde::Deserialize;

/// The digits of a time in milliseconds, from 2001 to 2286.
const DIGITS_OF_START_TIME: usize = 13;

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "LeaseJson")]
pub struct Lease {
    pub namespace: Name,
    pub name: Name,
    pub resource_version: Name,
    /// Empty while nobody holds it.
    pub holder: Name,
    /// By the holder's clock.
    pub renewed: Option<Timestamp>,
    pub duration: Duration,
    /// It has a strategy, so the API server chooses the holder.
    pub is_coordinated: bool,
    /// Its field managers. Unless a client names one, that is the start of its user agent.
    pub writers: Vec<Name>,
}

impl Lease {
    pub const NODES_NAMESPACE: &str = "kube-node-lease";

    /// The holder without the `_SUFFIX` that many programs add. No pod or node has an underscore in its name.
    pub fn holder_name(&self) -> &str {
        self.holder.split('_').next().unwrap_or_default()
    }

    /// The time in a holder of the form `MILLISECONDS-NUMBER-ANYTHING`.
    pub fn holder_start(&self) -> Option<Timestamp> {
        let (time, rest) = self.holder.split_once('-')?;
        let (number, _) = rest.split_once('-')?;
        if time.len() != DIGITS_OF_START_TIME || number.parse::<u32>().is_err() {
            return None;
        }
        Timestamp::from_millisecond(time.parse().ok()?).ok()
    }
}

impl std::fmt::Display for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "Lease {}/{}", self.namespace, self.name)
    }
}

/// When a pod's containers started, by its node's clock and rounded down to a second.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "PodJson")]
pub struct ContainerStarts {
    /// When the kubelet took the pod on, or else when the pod was created.
    pod: Option<Timestamp>,
    containers: Box<[(Name, Option<Timestamp>)]>,
}

impl ContainerStarts {
    /// The start of a container's latest run that the kubelet has reported.
    pub fn of(&self, container: &str) -> Option<Timestamp> {
        let mut containers = self.containers.iter();
        containers.find(|(name, _)| name == container)?.1
    }

    /// No process that still runs in the container is older than this. It may have started unreported.
    pub fn earliest(&self, container: &str) -> Timestamp {
        self.of(container).or(self.pod).unwrap_or(Timestamp::MIN)
    }

    pub fn latest(&self) -> Option<Timestamp> {
        let containers = self.containers.iter().map(|(_, start)| *start);
        containers.chain([self.pod]).max()?
    }

    pub fn has(&self, container: &str) -> bool {
        self.containers.iter().any(|(name, _)| name == container)
    }
}

json_structs! {
    LeaseJson { metadata: MetaJson, spec: LeaseSpecJson }
    MetaJson {
        namespace: Name,
        name: Name,
        resource_version: Name,
        creation_timestamp: Option<Timestamp>,
        managed_fields: Vec<ManagerJson>
    }
    ManagerJson { manager: Name }
    LeaseSpecJson { holder_identity: Name, renew_time: Option<Timestamp>, lease_duration_seconds: i64, strategy: Name }
    PodJson { metadata: MetaJson, status: PodStatusJson }
    PodStatusJson {
        start_time: Option<Timestamp>,
        container_statuses: Vec<ContainerJson>,
        init_container_statuses: Vec<ContainerJson>
    }
    ContainerJson { name: Name, state: StateJson }
    StateJson { running: RunJson, terminated: RunJson }
    RunJson { started_at: Option<Timestamp> }
}

impl From<LeaseJson> for Lease {
    fn from(LeaseJson { metadata, spec }: LeaseJson) -> Self {
        let managers = metadata.managed_fields.into_iter();
        Self {
            namespace: metadata.namespace,
            name: metadata.name,
            resource_version: metadata.resource_version,
            holder: spec.holder_identity,
            renewed: spec.renew_time,
            duration: Duration::seconds(spec.lease_duration_seconds),
            is_coordinated: !spec.strategy.is_empty(),
            writers: managers.map(|entry| entry.manager).collect(),
        }
    }
}

impl From<PodJson> for ContainerStarts {
    fn from(PodJson { metadata, status }: PodJson) -> Self {
        let containers = status.container_statuses.into_iter();
        let containers = containers.chain(status.init_container_statuses);
        Self {
            pod: status.start_time.or(metadata.creation_timestamp),
            containers: containers
                .map(|ContainerJson { name, state }| {
                    (
                        name,
                        state.running.started_at.or(state.terminated.started_at),
                    )
                })
                .collect(),
        }
    }
}
