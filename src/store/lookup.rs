//! Questions that a decision may put to the cluster, and their answers.

use crate::model::{
    CustomObject, Drain, LeaseAccess, LeaseQuery, Name, Node, ObjectRef, Pod, ReplicaSet, Workload,
    WorkloadKey, stable_hash,
};
use jiff::Timestamp;
use serde_json::Value;
use std::collections::HashMap;
use std::sync::Arc;

/// Something that exists, is known not to, or could not be found out. Unknown is not absent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact<T> {
    Known(T),
    Absent,
    Unknown,
}

impl<T> Fact<T> {
    pub fn known(self) -> Option<T> {
        if let Self::Known(value) = self {
            Some(value)
        } else {
            None
        }
    }

    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Fact<U> {
        match self {
            Self::Known(value) => Fact::Known(convert(value)),
            Self::Absent => Fact::Absent,
            Self::Unknown => Fact::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Lookup {
    Object(ObjectRef),
    Workload(WorkloadKey),
    LeaseAccess(LeaseQuery),
    /// A workload's ReplicaSets or ControllerRevisions.
    Revisions {
        workload: WorkloadKey,
        selector: String,
    },
    ReplicaSet {
        namespace: Name,
        name: Name,
    },
    Pods {
        namespace: Name,
        selector: String,
    },
    Pod {
        namespace: Name,
        name: Name,
    },
    PodsOn {
        node: Name,
        /// The answer may leave out those that are Ready and not being deleted.
        only_unready: bool,
    },
    Node(Name),
    /// All of Keelhold's records of drains.
    Drains,
    /// The Lease in Keelhold's own namespace that says which of a workload's pods may go.
    Turns(String),
    /// The Lease in Keelhold's own namespace that holds a gate's places.
    GateState(String),
    /// The last reading of a probe, which is cached and never waited for.
    Probe {
        name: Name,
        object: Option<(Name, Name)>,
    },
}

impl Lookup {
    /// What it reads, for messages and as a metric label.
    pub fn subject(&self) -> &'static str {
        match self {
            Self::Object(object) => match object.resource.kind.as_str() {
                "Namespace" => "namespaces",
                "ServiceAccount" => "serviceaccounts",
                _ => "objects named by a policy or an owner reference",
            },
            Self::Workload(_) => "workloads",
            Self::LeaseAccess(_) => "subjectaccessreviews",
            Self::Revisions { .. } => "revisions",
            Self::ReplicaSet { .. } => "replicasets",
            Self::Pods { .. } | Self::Pod { .. } | Self::PodsOn { .. } => "pods",
            Self::Drains | Self::Turns(_) => "records of drains",
            Self::Node(_) => "nodes",
            Self::GateState(_) => "gate state",
            Self::Probe { .. } => "probes",
        }
    }
}

#[derive(Clone, Debug)]
pub enum Answer {
    Object(Arc<CustomObject>),
    Workload(Arc<Workload>),
    LeaseAccess(LeaseAccess),
    /// Newest first.
    Revisions(Vec<Revision>),
    ReplicaSet(Arc<ReplicaSet>),
    Pods(Vec<Pod>),
    Pod(Arc<Pod>),
    Node(Arc<Node>),
    Drains(Vec<Drain>),
    Probe(ProbeReading),
}

/// A probe's reply, or why there is none.
pub type ProbeReading = Result<Arc<Value>, String>;

/// Pods, nodes and the time, as they are at the moment of a decision. The webhook knows them by
/// asking the API server, and a simulation from its memory.
pub trait Present {
    fn now(&self) -> Timestamp;

    /// `None` if that has not been found out yet.
    fn answer(&self, lookup: &Lookup) -> Option<Fact<&Answer>>;
}

/// The present, as far as the API server has answered.
#[derive(Clone)]
pub struct Fetched {
    pub now: Timestamp,
    pub answers: HashMap<Lookup, Fact<Answer>>,
}

impl Fetched {
    pub fn nothing(now: Timestamp) -> Self {
        Self {
            now,
            answers: HashMap::new(),
        }
    }
}

impl Present for Fetched {
    fn now(&self) -> Timestamp {
        self.now
    }

    fn answer(&self, lookup: &Lookup) -> Option<Fact<&Answer>> {
        Some(match self.answers.get(lookup)? {
            Fact::Known(answer) => Fact::Known(answer),
            Fact::Absent => Fact::Absent,
            Fact::Unknown => Fact::Unknown,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Revision {
    /// It has the template that the stored workload has now.
    pub is_current: bool,
    pub template_digest: u64,
}

/// Equal for a workload's template and for the copy of it that a revision stores.
pub fn template_digest(template: &Value) -> u64 {
    let (mut labels, mut annotations) = (
        template["metadata"]["labels"].clone(),
        template["metadata"]["annotations"].clone(),
    );
    if let Some(labels) = labels.as_object_mut() {
        labels.remove("pod-template-hash");
    }
    if annotations
        .as_object()
        .is_some_and(serde_json::Map::is_empty)
    {
        annotations = Value::Null;
    }
    stable_hash(&[
        &labels.to_string(),
        &annotations.to_string(),
        &template["spec"].to_string(),
    ])
}
