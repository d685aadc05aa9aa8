//! What a Node shows of its upgrade.

use crate::model::{Name, json_structs};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;

const CORDON: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Deserialize)]
#[serde(from = "NodeJson")]
pub struct NodeStatus {
    /// Its kubelet's major, minor and patch version.
    pub version: Option<(u64, u64, u64)>,
    /// It changes when the node is rebooted, upgraded or made anew under the same name.
    pub incarnation: [Name; 3],
    pub cordoned: Option<Timestamp>,
    /// Each taint's key, with the time at which it was added if the taint says.
    pub tainted: Vec<(Name, Timestamp)>,
    pub readiness_changed: Option<Timestamp>,
}

json_structs! {
    NodeJson { metadata: MetaJson, spec: SpecJson, status: StatusJson }
    MetaJson { uid: Name, managed_fields: Vec<WriteJson> }
    WriteJson { time: Option<Timestamp>, fields_v1: FieldsJson }
    FieldsJson { #[serde(rename = "f:spec")] spec: SpecFieldsJson }
    SpecFieldsJson { #[serde(rename = "f:unschedulable")] unschedulable: Option<IgnoredAny> }
    SpecJson { taints: Vec<TaintJson> }
    TaintJson { key: Name, time_added: Option<Timestamp> }
    StatusJson { conditions: Vec<ConditionJson>, node_info: InfoJson }
    ConditionJson { r#type: Name, last_transition_time: Option<Timestamp> }
    InfoJson { kubelet_version: Name, #[serde(rename = "bootID")] boot_id: Name }
}

impl From<NodeJson> for NodeStatus {
    fn from(node: NodeJson) -> Self {
        let taints = node.spec.taints.into_iter();
        let tainted: Vec<(Name, Timestamp)> = taints
            .filter_map(|taint| Some((taint.key, taint.time_added?)))
            .collect();
        let by_taint = tainted.iter().find(|(key, _)| key == CORDON);
        let mut writes = node.metadata.managed_fields.iter();
        let cordon = writes.find(|write| write.fields_v1.spec.unschedulable.is_some());
        let mut conditions = node.status.conditions.iter();
        let ready = conditions.find(|condition| condition.r#type == "Ready");
        let info = node.status.node_info;
        let version = semver::Version::parse(info.kubelet_version.trim_start_matches('v'));
        Self {
            version: version.ok().map(|one| (one.major, one.minor, one.patch)),
            incarnation: [node.metadata.uid, info.boot_id, info.kubelet_version],
            cordoned: by_taint
                .map(|(_, added)| *added)
                .or(cordon.and_then(|write| write.time)),
            tainted,
            readiness_changed: ready.and_then(|condition| condition.last_transition_time),
        }
    }
}
