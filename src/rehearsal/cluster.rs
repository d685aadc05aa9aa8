//! A cluster as it was read, from the API server or from files, and what is missing from it.

mod entry;

pub use entry::{Entry, ReadError};
pub(super) use entry::{Ordinals, PodRecord, PriorityClass, Traits};

use super::ObjectType;
use crate::model::{Kind, Name, Source, counted, listed};
use crate::store::{Inventory, Origin};
use entry::{Content, PodSpec, ReplicaSet};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// A namespace and a name.
pub(super) type Key = (Name, Name);

/// A pod shares its spec with one of this many of its owner's latest pods, if that has an equal one.
const SHARED_SPECS: usize = 4;

/// Says what a snapshot holds, so that a type with no objects can be told from one that was not read.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Contents {
    /// The number of objects, by plural name.
    pub read: BTreeMap<String, usize>,
    /// The reason, by plural name.
    pub unread: BTreeMap<String, String>,
}

impl Contents {
    pub const KIND: &str = "SnapshotContents";
}

pub(super) struct Lease {
    pub name: Name,
    pub seconds: i64,
}

pub struct Cluster {
    pub inventory: Inventory,
    /// The policy files of installed Keelholds, by ConfigMap and file name.
    pub policies: BTreeMap<Key, BTreeMap<String, String>>,
    /// `None` for the output of `kubectl get`.
    pub contents: Option<Contents>,
    pub(super) pods: BTreeMap<Key, Box<PodRecord>>,
    pub(super) replica_sets: HashMap<Key, ReplicaSet>,
    pub(super) ordinals: HashMap<Key, Ordinals>,
    pub(super) priority_classes: BTreeMap<Name, PriorityClass>,
    /// By the name of the pod that holds each.
    pub(super) leases: HashMap<Name, Lease>,
    /// The JSON of the objects that an apply would change.
    originals: BTreeMap<(ObjectType, Key), Option<String>>,
    counts: BTreeMap<ObjectType, usize>,
    specs: HashMap<Key, Vec<Arc<PodSpec>>>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            // Everything is at hand, so a decision has nothing to look up.
            inventory: Inventory::new(Origin::Files),
            policies: BTreeMap::new(),
            contents: None,
            pods: BTreeMap::new(),
            replica_sets: HashMap::new(),
            ordinals: HashMap::new(),
            priority_classes: BTreeMap::new(),
            leases: HashMap::new(),
            originals: BTreeMap::new(),
            counts: BTreeMap::new(),
            specs: HashMap::new(),
        }
    }
}

impl Cluster {
    /// Asks for an object's whole JSON to be kept, should it be added.
    pub fn keep(&mut self, object_type: ObjectType, namespace: &str, name: &str) {
        let key = (namespace.into(), name.into());
        self.originals.insert((object_type, key), None);
    }

    pub(super) fn original(&self, object_type: ObjectType, key: &Key) -> Option<&str> {
        self.originals.get(&(object_type, key.clone()))?.as_deref()
    }

    /// Adds an object that was read from `json`.
    pub fn add(&mut self, entry: Entry, json: &str) {
        if let Some(object_type) = entry.object_type() {
            *self.counts.entry(object_type).or_default() += 1;
            let key = (entry.namespace.clone(), entry.name.clone());
            if let Some(original) = self.originals.get_mut(&(object_type, key)) {
                *original = Some(json.into());
            }
        }
        self.put(entry);
    }

    /// Stores an object, in place of any of the same name.
    pub(super) fn put(&mut self, entry: Entry) {
        let key = (entry.namespace, entry.name);
        match entry.content {
            Content::Stored(source, object) => {
                self.inventory.set(source, &key.0, &key.1, Some(object));
            }
            Content::StatefulSet(object, ordinals) => {
                let source = Source::Workloads(Kind::StatefulSet);
                self.inventory.set(source, &key.0, &key.1, Some(object));
                self.ordinals.insert(key, ordinals);
            }
            Content::Pod(mut pod) => {
                self.share_spec(&mut pod);
                self.pods.insert(key, pod);
            }
            Content::ReplicaSet(replica_set) => {
                self.replica_sets.insert(key, replica_set);
            }
            Content::PriorityClass(class) => {
                self.priority_classes.insert(key.1, class);
            }
            Content::Lease(spec) => {
                // A holder is a pod's name, often with `_` and something unique after it.
                let holder = spec.holder_identity.split('_').next().unwrap_or_default();
                let lease = Lease {
                    name: key.1,
                    seconds: spec.lease_duration_seconds,
                };
                if key.0 != "kube-node-lease" {
                    self.leases.insert(holder.into(), lease);
                }
            }
            Content::Policies(files) => {
                self.policies.insert(key, files);
            }
            Content::Contents(contents) => self.contents = Some(contents),
            Content::Job | Content::Other => {}
        }
    }

    fn share_spec(&mut self, pod: &mut PodRecord) {
        let Some(owner) = &pod.owner else {
            return;
        };
        let key = (pod.namespace.clone(), owner.name.clone());
        let specs = self.specs.entry(key).or_default();
        let mut latest = specs.iter().rev().take(SHARED_SPECS);
        match latest.find(|spec| **spec == pod.spec) {
            Some(spec) => pod.spec = spec.clone(),
            None => specs.push(pod.spec.clone()),
        }
    }

    pub fn count(&self, object_type: ObjectType) -> usize {
        self.counts.get(&object_type).copied().unwrap_or(0)
    }

    /// Whether an object of this type that is not here can be taken not to exist.
    pub(super) fn has_all(&self, object_type: ObjectType) -> bool {
        match &self.contents {
            Some(contents) => contents.read.contains_key(object_type.plural()),
            None => self.count(object_type) > 0,
        }
    }

    /// Why nothing can be played on it.
    pub fn defect(&self) -> Option<String> {
        for object_type in ObjectType::all() {
            let (plural, count) = (object_type.plural(), self.count(object_type));
            let stated = self
                .contents
                .as_ref()
                .and_then(|contents| contents.read.get(plural));
            if let Some(stated) = stated.filter(|stated| count < **stated) {
                return Some(format!(
                    "it should hold {stated} {plural} but holds {count}; take the snapshot again"
                ));
            }
            if object_type.is_essential() && !self.has_all(object_type) {
                return Some(format!(
                    "it holds no {plural}; save the cluster with `keelhold snapshot`"
                ));
            }
        }
        None
    }

    /// What is known to be missing, and could make a good outcome wrong.
    pub fn gaps(&self) -> Vec<String> {
        let Some(contents) = &self.contents else {
            return self.missing_nodes().into_iter().collect();
        };
        let deciding = ObjectType::all().filter(|known| known.decides_outcomes());
        let unread = deciding.filter_map(|known| {
            let why = contents.unread.get(known.plural())?;
            Some(format!("{} could not be read: {why}", known.plural()))
        });
        unread.collect()
    }

    fn missing_nodes(&self) -> Option<String> {
        let nodes = self.pods.values().filter(|pod| !pod.is_leaving);
        let missing: HashSet<&str> = nodes
            .map(|pod| pod.node.as_str())
            .filter(|node| !node.is_empty() && self.inventory.node(node).is_none())
            .collect();
        let first = missing.iter().min()?;
        Some(format!(
            "the saved cluster lacks {} on which pods run, such as {first}",
            counted(missing.len() as i64, "node")
        ))
    }

    /// The output of `kubectl get` looks the same whether a type has no objects or was not asked for.
    pub(super) fn assumptions(&self) -> Vec<String> {
        if self.contents.is_some() {
            let stay = |missing| format!("{missing}, and those pods stay where they are");
            return self.missing_nodes().map(stay).into_iter().collect();
        }
        let sources = [
            Source::Budgets,
            Source::Quotas,
            Source::LimitRanges,
            Source::ValidatingWebhooks,
            Source::MutatingWebhooks,
        ];
        let absent: Vec<&str> = sources
            .into_iter()
            .filter(|source| self.count(ObjectType::Stored(*source)) == 0)
            .map(Source::plural)
            .collect();
        if absent.is_empty() {
            return Vec::new();
        }
        let absent = if absent.len() > 4 {
            absent.join(", ")
        } else {
            listed(absent)
        };
        vec![format!(
            "the cluster has no {absent}, since the file holds none (`keelhold snapshot` records that for certain)"
        )]
    }
}
