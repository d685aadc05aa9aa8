//! Keelhold's record of one node's drain, which it keeps in a Lease.

use super::json_structs;
use super::{Meta, Name, Node, stable_hash};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Drain {
    pub node: Name,
    /// The first request to evict one of its pods.
    pub started: Timestamp,
    /// The latest, to within a minute.
    pub asked: Timestamp,
    /// When the last hold on the node expires.
    pub until: Timestamp,
    /// When the node was seen to be open again, or gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ended: Option<Timestamp>,
    /// The key of the taint that closed the node, if no cordon did. A drain by other means is another drain.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub taint: Option<Name>,
    /// The upgrade was going well at one of its requests, so the node as a whole is not held.
    pub is_cleared: bool,
    /// It took over from an earlier drain of the same node, which had not finished.
    pub is_retry: bool,
    /// The workloads that have pods to move and are waited for, by `NAMESPACE/Kind/name`.
    pub workloads: BTreeMap<Name, Moving>,
    /// The DaemonSets whose pods on the node were not Ready beforehand, named in the same way.
    pub unready_daemons: BTreeSet<Name>,
    /// The Lease's resource version when the drain started, if it has been written since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_version: Option<Name>,
    /// Both are empty until it is stored.
    #[serde(skip)]
    pub resource_version: Name,
    #[serde(skip)]
    pub uid: Name,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Moving {
    /// The most pods that it had before one went.
    pub available: i64,
    /// The next node waits until it has as many again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub holds_next_node: bool,
}

impl Drain {
    /// The value of the label [`super::keys::RECORD`] on its Lease.
    pub const RECORD: &str = "drain";
    pub const ANNOTATION: &str = "keelhold.dev/drain";

    /// Reads it from its Lease. A record that was spoilt is one of no node, and is soon deleted.
    pub fn parse(lease: &str) -> serde_json::Result<Self> {
        json_structs! { LeaseJson { metadata: Meta } }
        let meta = super::parse::<LeaseJson>(lease)?.metadata;
        let stored = meta.annotations.get(Self::ANNOTATION).unwrap_or_default();
        Ok(Self {
            resource_version: meta.resource_version.clone(),
            uid: meta.uid.clone(),
            ..serde_json::from_str(stored).unwrap_or_default()
        })
    }

    pub fn lease_name(&self) -> String {
        let taint = self.taint.as_deref().unwrap_or_default();
        format!("keelhold-drain-{:016x}", stable_hash(&[&self.node, taint]))
    }

    /// Whether the node is still closed as it was for this drain.
    pub fn still_closes(&self, node: &Node) -> bool {
        match &self.taint {
            Some(taint) => node.taint_keys().any(|key| key == taint),
            None => node.is_cordoned,
        }
    }

    /// A copy to change and store, which keeps its place among the drains.
    pub fn amended(&self) -> Self {
        Self {
            first_version: Some(self.place().clone()),
            ..self.clone()
        }
    }

    /// Goes by the order in which the two were stored, which is also the order in which every replica sees them.
    pub fn started_before(&self, other: &Self) -> bool {
        let (own, other) = (self.place(), other.place());
        // Resource versions are numbers of any length.
        (own.len(), own) < (other.len(), other)
    }

    fn place(&self) -> &Name {
        self.first_version
            .as_ref()
            .unwrap_or(&self.resource_version)
    }
}
