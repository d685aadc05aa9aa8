//! A cluster as it was read, from the API server or from files, and what is missing from it.

mod completeness;
mod entry;
mod resources;

pub use completeness::Contents;
pub use entry::{Entry, Ordinals, PodRecord, PriorityClass, ReadError, Traits};
pub use resources::{KeptFields, ResourceNeed};

use crate::model::{Kind, Lease, Name, Source, stable_hash};
use crate::store::{Inventory, Origin};
use entry::{Content, PodSpec};
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

/// A namespace and a name.
pub type Key = (Name, Name);

/// A pod shares its spec with one of this many of its owner's latest pods, if that has an equal one.
const SHARED_SPECS: usize = 4;

/// The objects of one type that were added.
#[derive(Default)]
struct Tally {
    /// The hashes of their namespaces and names.
    names: HashSet<u64>,
    has_repeats: bool,
}

pub struct Cluster {
    pub inventory: Inventory,
    /// The ConfigMaps that hold the policy files of installed Keelholds.
    pub policies: BTreeMap<Key, serde_json::Value>,
    /// `None` for the output of `kubectl get`.
    pub contents: Option<Contents>,
    /// What its reader knows to be missing.
    pub noted_gaps: Vec<String>,
    pub pods: BTreeMap<Key, Box<PodRecord>>,
    ordinals: HashMap<Key, Ordinals>,
    pub priority_classes: BTreeMap<Name, PriorityClass>,
    /// Those that are held, but not the nodes'.
    pub leases: Vec<Lease>,
    /// The JSON of custom resources, by `Kind.group`. Which are described is known only once the policies are.
    resources: BTreeMap<String, BTreeMap<Key, Box<str>>>,
    /// The JSON of the objects that an apply would change.
    originals: BTreeMap<(Source, Key), Option<String>>,
    tallies: BTreeMap<Source, Tally>,
    specs: HashMap<Key, Vec<Arc<PodSpec>>>,
}

impl Default for Cluster {
    fn default() -> Self {
        Self {
            // Everything is at hand, so a decision has nothing to look up.
            inventory: Inventory::new(Origin::Files),
            policies: BTreeMap::new(),
            contents: None,
            noted_gaps: Vec::new(),
            pods: BTreeMap::new(),
            ordinals: HashMap::new(),
            priority_classes: BTreeMap::new(),
            leases: Vec::new(),
            resources: BTreeMap::new(),
            originals: BTreeMap::new(),
            tallies: BTreeMap::new(),
            specs: HashMap::new(),
        }
    }
}

impl Cluster {
    /// Asks for an object's whole JSON to be kept, should it be added.
    pub fn keep(&mut self, source: Source, namespace: &str, name: &str) {
        let key = (namespace.into(), name.into());
        self.originals.insert((source, key), None);
    }

    pub fn original(&self, source: Source, key: &Key) -> Option<&str> {
        self.originals.get(&(source, key.clone()))?.as_deref()
    }

    /// A StatefulSet's, or the defaults if it was not read.
    pub fn ordinals(&self, namespace: &str, name: &str) -> &Ordinals {
        static DEFAULTS: LazyLock<Ordinals> = LazyLock::new(Ordinals::default);
        let stated = self.ordinals.get(&(namespace.into(), name.into()));
        stated.unwrap_or(&DEFAULTS)
    }

    /// Adds an object that was read from `json`.
    pub fn add(&mut self, entry: Entry, json: &str) {
        if let Some(source) = entry.source {
            let tally = self.tallies.entry(source).or_default();
            let hash = stable_hash(&[&entry.namespace, &entry.name]);
            tally.has_repeats |= !tally.names.insert(hash);
            let key = (entry.namespace.clone(), entry.name.clone());
            if let Some(original) = self.originals.get_mut(&(source, key)) {
                *original = Some(json.into());
            }
        }
        self.put(entry);
    }

    /// Takes back every object of a type that was added.
    pub fn forget(&mut self, source: Source) {
        self.tallies.remove(&source);
        for ((kept_type, _), original) in &mut self.originals {
            original.take_if(|_| *kept_type == source);
        }
        let before = self.inventory.clone();
        for (namespace, name) in before.names(source).chain(before.unreadable(source)) {
            self.inventory.set(source, namespace, name, None);
        }
        match source {
            Source::Workloads(Kind::StatefulSet) => self.ordinals.clear(),
            Source::Pods => {
                self.pods.clear();
                self.specs.clear();
            }
            Source::PriorityClasses => self.priority_classes.clear(),
            Source::Leases => self.leases.clear(),
            Source::PolicyMaps => self.policies.clear(),
            _ => {}
        }
    }

    /// Stores an object, in place of any of the same name.
    pub fn put(&mut self, entry: Entry) {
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
            Content::PriorityClass(class) => {
                self.priority_classes.insert(key.1, class);
            }
            Content::Lease(lease) => {
                if !lease.holder.is_empty() && lease.namespace != Lease::NODES_NAMESPACE {
                    self.leases.push(*lease);
                }
            }
            Content::Policies(config_map) => {
                self.policies.insert(key, config_map);
            }
            Content::Resource(kind, json) => {
                self.resources.entry(kind).or_default().insert(key, json);
            }
            Content::Contents(contents) => self.contents = Some(contents),
            Content::Other => {}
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

    pub fn count(&self, source: Source) -> usize {
        let tally = self.tallies.get(&source);
        tally.map_or(0, |tally| tally.names.len())
    }
}
