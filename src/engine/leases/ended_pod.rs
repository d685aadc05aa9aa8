//! A pod that its kubelet has seen end.
//!
//! The phases `Succeeded` and `Failed` prove nothing by themselves: the control plane also fails
//! the pods of a node that it has lost, while their containers may run on.

use crate::model::{self, Duration, Kind, Meta, Name, Workload};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

#[derive(Clone, Debug)]
pub struct EndedPod {
    pub meta: Meta,
    pub(super) started: Timestamp,
    /// When its last container ended, by its node's clock, rounded down to a second.
    pub(super) ended: Timestamp,
    /// Its workload as far as the pod shows it, for when that has been deleted.
    pub(super) workload: Workload,
}

#[derive(Deserialize)]
struct PodJson {
    metadata: Meta,
    spec: Box<RawValue>,
    status: PodStatus,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodStatus {
    phase: Name,
    start_time: Option<Timestamp>,
    conditions: Vec<Condition>,
    container_statuses: Vec<ContainerStatus>,
    init_container_statuses: Vec<ContainerStatus>,
    ephemeral_container_statuses: Vec<ContainerStatus>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Name,
    reason: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ContainerStatus {
    name: Name,
    state: ContainerState,
}

#[derive(Default, Deserialize)]
struct ContainerState {
    terminated: Option<Terminated>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Terminated {
    reason: Name,
    finished_at: Option<Timestamp>,
}

impl EndedPod {
    /// Later than this, any Lease has expired by itself.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        now < Duration::minutes(5).after(self.ended)
    }

    /// `None` unless the pod belongs to a workload, and the kubelet reports every container ended.
    pub fn parse(json: &str) -> Option<Self> {
        let pod: PodJson = model::parse(json).ok()?;
        let ended = pod.status.ended()?;
        let workload = workload_shown_by(&pod)?;
        let is_reported = |name: &Name| pod.status.containers().any(|status| status.name == *name);
        let mut containers = workload.pod.containers.iter();
        if !containers.all(|container| is_reported(&container.name)) {
            return None;
        }
        Some(Self {
            started: pod.status.start_time?,
            meta: pod.metadata,
            ended,
            workload,
        })
    }
}

impl PodStatus {
    fn containers(&self) -> impl Iterator<Item = &ContainerStatus> {
        self.container_statuses
            .iter()
            .chain(&self.init_container_statuses)
            .chain(&self.ephemeral_container_statuses)
    }

    fn reason_of(&self, condition: &str) -> &str {
        let mut conditions = self.conditions.iter();
        let found = conditions.find(|found| found.r#type == condition);
        found.map_or("", |found| &found.reason)
    }

    /// Only the kubelet gives `ContainersReady` these reasons, and only once it has stopped the pod for good.
    fn is_final_report_of_kubelet(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
            && matches!(
                self.reason_of("ContainersReady"),
                "PodCompleted" | "PodFailed"
            )
            && self.reason_of("DisruptionTarget") != "DeletionByPodGC"
    }

    fn ended(&self) -> Option<Timestamp> {
        if !self.is_final_report_of_kubelet() {
            return None;
        }
        let mut last = None;
        for container in self.containers() {
            let terminated = container.state.terminated.as_ref()?;
            // The kubelet's word for a container that it lost sight of.
            if terminated.reason == "ContainerStatusUnknown" {
                return None;
            }
            last = last.max(Some(terminated.finished_at?));
        }
        last
    }
}

fn workload_shown_by(pod: &PodJson) -> Option<Workload> {
    let owner = pod.metadata.controller()?;
    let (kind, name) = match owner.kind.as_str() {
        "ReplicaSet" => (Kind::Deployment, owner.name.rsplit_once('-')?.0),
        kind => (Kind::from_name(kind)?, owner.name.as_str()),
    };
    let labels: Value = pod.metadata.labels.iter().collect();
    let workload = json!({
        "metadata": {"name": name, "namespace": pod.metadata.namespace, "labels": labels},
        "spec": {"template": {"metadata": {"labels": labels}, "spec": pod.spec}},
    });
    Workload::parse(kind, &workload.to_string()).ok()
}
