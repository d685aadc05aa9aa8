//! Summaries of the objects around a workload: autoscalers, ReplicaSets and pods.

use super::json_structs;
use super::node::Toleration;
use super::{Duration, Kind, Meta, Name, Owner, ResourceType, Strings};
use jiff::Timestamp;
use serde::Deserialize;
use std::sync::Arc;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Condition {
    r#type: Name,
    status: Name,
    pub reason: Name,
    pub message: Name,
    pub last_update_time: Option<Timestamp>,
    pub last_transition_time: Option<Timestamp>,
}

impl Condition {
    pub fn find<'a>(conditions: &'a [Self], wanted: &str) -> Option<&'a Self> {
        conditions
            .iter()
            .find(|condition| condition.r#type == wanted)
    }

    pub fn is_true(&self) -> bool {
        self.status == "True"
    }
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "AutoscalerJson")]
pub struct Autoscaler {
    pub name: Name,
    pub target_type: ResourceType,
    pub target: Name,
    pub min_replicas: i64,
    pub max_replicas: i64,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "ReplicaSetJson")]
pub struct ReplicaSet {
    pub uid: Name,
    pub controller: Option<Owner>,
    pub replicas: i64,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "PodJson")]
pub struct Pod {
    pub meta: Meta,
    pub node: Name,
    pub images: Strings,
    pub tolerations: Arc<[Toleration]>,
    pub phase: Name,
    pub is_ready: bool,
    pub readiness_changed: Option<Timestamp>,
    /// The scheduler has tried, and found no node for it.
    pub is_unschedulable: bool,
    /// Why it is not running, in the scheduler's or the kubelet's words.
    pub trouble: Option<Name>,
}

impl Pod {
    /// Whether it has been Ready for its workload's `minReadySeconds`.
    pub fn is_available(&self, min_ready_seconds: i64, now: Timestamp) -> bool {
        // Conditions are dated in whole seconds, rounded down.
        let has_lasted = |since| now >= Duration::seconds(min_ready_seconds + 1).after(since);
        self.is_ready && (min_ready_seconds == 0 || self.readiness_changed.is_some_and(has_lasted))
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_str(), "Succeeded" | "Failed")
    }
}

json_structs! {
    AutoscalerJson { metadata: Meta, spec: AutoscalerSpec }
    AutoscalerSpec { scale_target_ref: TargetJson, min_replicas: Option<u32>, max_replicas: u32 }
    ScaledObjectSpec { scale_target_ref: TargetJson, min_replica_count: u32, max_replica_count: Option<u32> }
    TargetJson { api_version: Name, kind: Name, name: Name }
    ReplicaSetJson { metadata: Meta, spec: ReplicaSetSpec }
    ReplicaSetSpec { replicas: Option<u32> }
    PodJson { metadata: Meta, spec: PodSpec, status: PodStatus }
    PodSpec { node_name: Name, containers: Vec<PodContainer>, tolerations: Vec<Toleration> }
    PodContainer { image: Name }
    PodStatus {
        phase: Name,
        conditions: Vec<Condition>,
        init_container_statuses: Vec<ContainerStatus>,
        container_statuses: Vec<ContainerStatus>
    }
    ContainerStatus { state: ContainerState }
    ContainerState { waiting: Option<Waiting> }
    Waiting { reason: Name }
}

impl From<AutoscalerJson> for Autoscaler {
    fn from(AutoscalerJson { metadata, spec }: AutoscalerJson) -> Self {
        let min_replicas = spec.min_replicas.unwrap_or(1);
        let target = spec.scale_target_ref;
        Self {
            name: metadata.name,
            target_type: ResourceType::new(&target.api_version, &target.kind),
            target: target.name,
            min_replicas: min_replicas.into(),
            max_replicas: spec.max_replicas.max(min_replicas).into(),
        }
    }
}

/// KEDA's autoscaler.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ScaledObject {
    metadata: Meta,
    spec: ScaledObjectSpec,
}

/// As the HorizontalPodAutoscaler that KEDA makes for it, which never goes below one replica.
impl From<ScaledObject> for Autoscaler {
    fn from(ScaledObject { metadata, spec }: ScaledObject) -> Self {
        let mut target = spec.scale_target_ref;
        if target.kind.is_empty() {
            target.kind = Kind::Deployment.name().into();
        }
        let spec = AutoscalerSpec {
            scale_target_ref: target,
            min_replicas: Some(spec.min_replica_count.max(1)),
            max_replicas: spec.max_replica_count.unwrap_or(100),
        };
        AutoscalerJson { metadata, spec }.into()
    }
}

impl From<ReplicaSetJson> for ReplicaSet {
    fn from(ReplicaSetJson { metadata, spec }: ReplicaSetJson) -> Self {
        Self {
            controller: metadata.controller().cloned(),
            uid: metadata.uid,
            replicas: spec.replicas.unwrap_or(1).into(),
        }
    }
}

impl From<PodJson> for Pod {
    fn from(
        PodJson {
            metadata,
            spec,
            status,
        }: PodJson,
    ) -> Self {
        let unscheduled = Condition::find(&status.conditions, "PodScheduled")
            .filter(|condition| !condition.is_true());
        let mut containers = status
            .init_container_statuses
            .into_iter()
            .chain(status.container_statuses);
        let waiting = containers
            .find_map(|container| container.state.waiting)
            .map(|waiting| waiting.reason);
        let ready = Condition::find(&status.conditions, "Ready");
        let images = spec
            .containers
            .iter()
            .map(|container| &container.image)
            .collect();
        Self {
            meta: metadata,
            node: spec.node_name,
            images,
            tolerations: spec.tolerations.into(),
            is_unschedulable: unscheduled
                .is_some_and(|condition| condition.reason != "SchedulerError"),
            is_ready: ready.is_some_and(Condition::is_true),
            readiness_changed: ready.and_then(|condition| condition.last_transition_time),
            trouble: unscheduled
                .map(|condition| condition.message.clone())
                .or(waiting),
            phase: status.phase,
        }
    }
}
