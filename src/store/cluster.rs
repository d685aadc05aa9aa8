//! A cluster as it was read, from the API server or from files, and what is missing from it.

pub mod answers;
mod completeness;
mod configs;
mod copies;
mod dump;
mod entry;
mod offers;
mod pod_fields;
mod removal;
mod resources;
mod traits;

pub use completeness::Contents;
pub use configs::{
    ConfigId, ConfigKeys, Resolution, configs_referred_by_key_in, keys_of, names_of,
};
pub use dump::{Dump, plural_of};
pub use entry::{Entry, JOB_FINALIZER, Ordinals, PodRecord, PriorityClass, ReadError};
#[cfg(not(without_internals))]
pub use pod_fields::POD_FIELDS;
pub use pod_fields::unmodelled_fields;
pub use resources::{KeptFields, ResourceNeed};
pub use traits::Traits;

use crate::model::{ConfigKind, Kind, Lease, Name, Object, Source, Workload, stable_hash};
use crate::store::{Inventory, Origin};
use answers::{MakerKey, PodAnswer};
use configs::Configs;
use entry::{Content, PodSpec};
use offers::Offers;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, LazyLock};

/// A namespace and a name.
pub type Key = (Name, Name);

/// A pod shares its spec with one of this many of its owner's latest pods, if that has an equal one.
const SHARED_SPECS: usize = 4;

/// The objects of one type that were added.
#[derive(Clone, Default)]
struct Tally {
    /// The hashes of their namespaces and names.
    names: HashSet<u64>,
    has_repeats: bool,
}

#[derive(Clone)]
pub struct Cluster {
    pub inventory: Inventory,
    /// The ConfigMaps that hold the policy files of installed Keelholds.
    pub policies: BTreeMap<Key, serde_json::Value>,
    /// `None` for the output of `kubectl get`, and for a dump.
    pub contents: Option<Contents>,
    pub dump: Option<Dump>,
    /// What its reader knows to be missing.
    pub noted_gaps: Vec<String>,
    /// What its reader takes for granted.
    pub noted_assumptions: Vec<String>,
    pub answers: BTreeMap<MakerKey, PodAnswer>,
    pub pods: BTreeMap<Key, Box<PodRecord>>,
    ordinals: HashMap<Key, Ordinals>,
    templates: HashMap<(Kind, Key), Traits>,
    pub offers: Offers,
    configs: Configs,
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
            dump: None,
            noted_gaps: Vec::new(),
            noted_assumptions: Vec::new(),
            answers: BTreeMap::new(),
            pods: BTreeMap::new(),
            ordinals: HashMap::new(),
            templates: HashMap::new(),
            offers: Offers::default(),
            configs: Configs::default(),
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

    /// The traits of a stored workload's template.
    pub fn template_of(&self, Workload { kind, meta, .. }: &Workload) -> Option<&Traits> {
        let key = (meta.namespace.clone(), meta.name.clone());
        self.templates.get(&(*kind, key))
    }

    /// Releases up to 0.3 did not look for Secrets, and kept less of each pod.
    pub fn is_earlier_snapshot(&self) -> bool {
        let secrets = names_of(ConfigKind::Secret);
        self.contents.as_ref().is_some_and(|contents| {
            !contents.read.contains_key(&secrets) && !contents.unread.contains_key(&secrets)
        })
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
        if let Content::Config(kind, _) = entry.content {
            self.configs.see(kind);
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
        self.offers.forget(source);
        let templates = &mut self.templates;
        templates.retain(|(kind, _), _| Source::Workloads(*kind) != source);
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
            Content::Workload(workload, traits, ordinals) => {
                let (kind, object) = (workload.kind, Some(Object::Workload(workload)));
                self.inventory
                    .set(Source::Workloads(kind), &key.0, &key.1, object);
                self.ordinals
                    .extend(ordinals.map(|stated| (key.clone(), stated)));
                self.templates.insert((kind, key), *traits);
            }
            Content::Volume(object, driver) => {
                self.inventory
                    .set(Source::Volumes, &key.0, &key.1, Some(object));
                let drivers = &mut self.offers.volume_drivers;
                drivers.extend(driver.0.map(|driver| (key.1, driver)));
            }
            Content::Offer(offer) => self.offers.put(key.1, offer),
            Content::Config(kind, keys) => self.configs.put((kind, key), keys),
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
            Content::Answer(answer) => {
                self.answers
                    .insert(MakerKey::from_saved(key.0, &key.1), answer);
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
        match specs.iter().rfind(|spec| **spec == pod.spec) {
            Some(spec) => pod.spec = spec.clone(),
            None => specs.push(pod.spec.clone()),
        }
        if specs.len() > SHARED_SPECS {
            specs.remove(0);
        }
    }

    pub fn count(&self, source: Source) -> usize {
        let tally = self.tallies.get(&source);
        tally.map_or(0, |tally| tally.names.len())
    }
}
