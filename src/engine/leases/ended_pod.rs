//! A pod as the API server shows it, and whether its kubelet has seen it end.
//!
//! The phases `Succeeded` and `Failed` prove nothing by themselves: the control plane also fails
//! the pods of a node that it has lost, while their containers may run on.

use super::Candidate;
use crate::model::{self, ContainerStarts, Duration, Kind, Meta, Name, Workload, json_structs};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

#[derive(Clone, Debug)]
pub struct ListedPod {
    pub meta: Meta,
    /// What it runs, as a workload of its owner's kind. The stored workload may have a newer template.
    pub(super) shown: Workload,
    starts: ContainerStarts,
    ended: Option<Timestamp>,
}

#[derive(Clone, Debug)]
pub struct EndedPod {
    pub listed: ListedPod,
    /// When its last container ended, by its node's clock, rounded down to a second.
    pub(super) ended: Timestamp,
}

#[derive(Deserialize)]
struct PodJson {
    metadata: Meta,
    spec: Box<RawValue>,
    #[serde(default)]
    status: PodStatus,
}

json_structs! {
    PodStatus {
        phase: Name,
        conditions: Vec<Condition>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
        ephemeral_container_statuses: Vec<ContainerStatus>
    }
    Condition { r#type: Name, reason: Name }
    ContainerStatus { name: Name, state: ContainerState }
    ContainerState { terminated: Option<Terminated> }
    Terminated { reason: Name, finished_at: Option<Timestamp> }
}

impl EndedPod {
    /// Later than this, any Lease has expired by itself.
    pub fn is_recent(&self, now: Timestamp) -> bool {
        now < Duration::minutes(5).after(self.ended)
    }

    /// `None` unless the pod belongs to a workload, and the kubelet reports every container ended.
    pub fn parse(json: &str) -> Option<Self> {
        let listed = ListedPod::parse(json).ok()?;
        kind_of_workload(&listed.meta)?;
        Some(Self {
            ended: listed.ended?,
            listed,
        })
    }
}

impl ListedPod {
    pub fn parse(json: &str) -> serde_json::Result<Self> {
        let pod: PodJson = model::parse(json)?;
        let shown = workload_shown_by(&pod)?;
        let is_reported = |name: &Name| pod.status.containers().any(|status| status.name == *name);
        let mut containers = shown.pod.containers.iter();
        let is_all_reported = containers.all(|container| is_reported(&container.name));
        Ok(Self {
            ended: pod.status.ended().filter(|_| is_all_reported),
            starts: model::parse(json)?,
            meta: pod.metadata,
            shown,
        })
    }

    /// It has a node, and is not known to have ended.
    pub(super) fn may_run(&self) -> bool {
        self.ended.is_none() && !self.shown.pod.placement.node_name.is_empty()
    }

    pub(super) fn candidate(&self) -> Candidate<'_> {
        Candidate {
            namespace: &self.meta.namespace,
            name: &self.meta.name,
            owner: self.meta.controller(),
            workload: Some(&self.shown),
            starts: &self.starts,
        }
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

/// The kind of workload that the pod can belong to.
fn kind_of_workload(pod: &Meta) -> Option<Kind> {
    let owner = pod.controller()?;
    match owner.is_replica_set() {
        true => Some(Kind::Deployment),
        false => owner.workload_kind(),
    }
}

/// Any other pod is shown as a Deployment.
fn workload_shown_by(pod: &PodJson) -> serde_json::Result<Workload> {
    let meta = &pod.metadata;
    let kind = kind_of_workload(meta).unwrap_or(Kind::Deployment);
    let workload = json!({
        "metadata": {"name": meta.name, "namespace": meta.namespace},
        "spec": {"template": {"spec": pod.spec}},
    });
    Workload::parse(kind, &workload.to_string())
}
