//! Everything that decisions read, and the updates that change it.

use super::changes::Changes;
use crate::engine::{self, Context, Options};
use crate::model::{
    CustomObject, Kind, Name, Object, ObjectRef, ResourceType, Source, Workload, WorkloadKey,
};
use crate::policy::PolicySet;
use crate::store::{Fetched, History, Inventory, NamespaceRecords, Observation, Origin, View};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use tokio::sync::oneshot;

/// Without a cluster nothing prunes the history, so it starts again at this size.
const MOST_RECORDS_WITHOUT_CLUSTER: usize = 10_000;

#[derive(Clone)]
pub struct Cache {
    pub inventory: Inventory,
    pub history: History,
    pub policies: Arc<PolicySet>,
    /// False while the user's policies cannot be read. Their exemptions are then unknown, so
    /// nothing is enforced.
    pub knows_policies: bool,
    /// The sources whose watch is not current.
    stale: BTreeSet<Source>,
}

impl Cache {
    pub fn new(policies: PolicySet, origin: Origin) -> Self {
        let inventory = Inventory::new(origin);
        let mut stale = inventory.unread.clone();
        stale.extend(Source::CACHED_WITH_DRAINS);
        Self {
            stale,
            inventory,
            history: if origin == Origin::Cluster {
                History::default()
            } else {
                History::loaded()
            },
            policies: Arc::new(policies),
            knows_policies: true,
        }
    }

    /// For a command, which has listed the cluster and knows no history.
    pub fn of_listed(policies: PolicySet, mut inventory: Inventory) -> Self {
        inventory.origin = Origin::Cluster;
        Self {
            stale: inventory.unread.clone(),
            inventory,
            history: History::loaded(),
            policies: Arc::new(policies),
            knows_policies: true,
        }
    }

    /// How many workloads the whole cluster has.
    pub fn workload_count(&self) -> usize {
        let namespaces = self.inventory.judged_namespaces();
        namespaces
            .iter()
            .map(|namespace| self.inventory.workload_count_in(namespace))
            .sum()
    }
}

/// Applies a batch of updates, and notes what they changed.
pub struct Batch<'a> {
    pub cache: &'a mut Cache,
    pub(super) options: &'a Options,
    pub(super) now: Timestamp,
    pub(super) changes: Changes,
    /// Dropped once the batch can be read.
    pub(super) waiting: Vec<oneshot::Sender<()>>,
}

impl Batch<'_> {
    /// An object exists, but cannot be summarized.
    pub fn set_unreadable(&mut self, source: Source, namespace: &str, name: &str) {
        self.cache.inventory.set_unreadable(source, namespace, name);
        self.changes.note(source, namespace, name);
        self.update_unread(source);
    }

    /// A source's watch has caught up, or has been failing for too long.
    pub fn set_current(&mut self, source: Source, is_current: bool) {
        if is_current {
            self.cache.stale.remove(&source);
        } else {
            self.cache.stale.insert(source);
        }
        self.update_unread(source);
    }

    pub fn set_custom(&mut self, at: ObjectRef, object: Option<Arc<CustomObject>>) {
        if let Some(object) = &object {
            self.observe_resource(&at.resource, object);
        }
        let inventory = &mut self.cache.inventory;
        inventory.set_custom(&at.resource, &at.namespace, &at.name, object);
        self.changes.custom_objects = true;
        self.changes.namespaces.insert(at.namespace);
    }

    /// A type is no longer watched.
    pub fn forget_type(&mut self, resource: &ResourceType) {
        let inventory = &mut self.cache.inventory;
        if inventory.custom_objects(resource).next().is_some() {
            self.changes.custom_objects = true;
            self.changes.everything = true;
        }
        inventory.forget_custom(resource);
    }

    pub(super) fn set_policies(&mut self, policies: PolicySet) {
        self.cache.policies = Arc::new(policies);
        self.changes.policies = true;
        self.changes.everything = true;
    }

    pub fn set_knows_policies(&mut self, is_known: bool) {
        self.changes.everything |= self.cache.knows_policies != is_known;
        self.cache.knows_policies = is_known;
    }

    /// Without a cluster to watch, a request is the only chance to remember a workload.
    pub(super) fn see_in_request(&mut self, workload: &Workload, is_deleted: bool) {
        if self.cache.history.record_count() >= MOST_RECORDS_WITHOUT_CLUSTER {
            self.cache.history = History::loaded();
        }
        self.observe(workload, None);
        if is_deleted {
            self.cache.history.observe_deletion(workload, self.now);
        }
    }

    /// An object was created or changed or, with `None`, deleted.
    pub fn set(&mut self, source: Source, namespace: &str, name: &str, object: Option<Object>) {
        let inventory = &mut self.cache.inventory;
        let was_unreadable = inventory.is_unreadable(source, namespace, name);
        if !was_unreadable && inventory.get(source, namespace, name) == object.as_ref() {
            return;
        }
        let previous = inventory.set(source, namespace, name, object.clone());
        self.changes.note(source, namespace, name);
        if was_unreadable {
            self.update_unread(source);
        }
        match (object, previous) {
            (Some(Object::Workload(workload)), Some(Object::Workload(previous))) => {
                self.observe(&workload, Some(&previous));
            }
            (Some(Object::Workload(workload)), _) => self.observe(&workload, None),
            (None, Some(Object::Workload(deleted))) => {
                self.cache.history.observe_deletion(&deleted, self.now);
                if self.options.handover || self.options.lease_release {
                    self.cache.inventory.remember_departed(deleted, self.now);
                }
            }
            _ => {}
        }
    }

    /// One unreadable node or role could change any verdict, so its whole source is unknown. An
    /// unreadable workload or budget matters only to the budgets of its own namespace.
    fn update_unread(&mut self, source: Source) {
        let inventory = &mut self.cache.inventory;
        if Source::CACHED_WITH_DRAINS.contains(&source) {
            // No finding changes with it, since a lookup stands in for the cache.
            let is_current = |source| !self.cache.stale.contains(source);
            inventory.knows_pods = Source::CACHED_WITH_DRAINS.iter().all(is_current);
            return;
        }
        let is_local = matches!(source, Source::Workloads(_) | Source::Budgets);
        let is_incomplete = !is_local && inventory.unreadable(source).next().is_some();
        self.changes.everything |= if is_incomplete || self.cache.stale.contains(&source) {
            inventory.unread.insert(source)
        } else {
            inventory.unread.remove(&source)
        };
    }

    /// Brings the history up to date with a workload.
    fn observe(&mut self, workload: &Workload, previous: Option<&Workload>) {
        let cache = &mut *self.cache;
        let present = Fetched::nothing(self.now);
        let view = View::new(&cache.inventory, &cache.history, &present);
        let context = Context {
            policies: &cache.policies,
            options: self.options,
            view: &view,
        };
        let (findings, tracks_rollouts) = engine::observe(context, workload);
        let observation = Observation {
            workload,
            previous,
            findings: &findings,
            tracks_rollouts,
        };
        cache.history.observe(&observation, self.now);
    }

    /// Judges workloads again, since the policies or the objects around them have changed.
    pub fn reobserve(&mut self, keys: impl IntoIterator<Item = WorkloadKey>) {
        for key in keys {
            let stored = self
                .cache
                .inventory
                .workload(key.kind, &key.namespace, &key.name);
            if let Some(workload) = stored.cloned() {
                self.observe(&workload, None);
            }
        }
    }

    fn observe_resource(&mut self, resource: &ResourceType, object: &CustomObject) {
        if let Some(managed) = self.cache.policies.managed_resource(resource) {
            let is_rolling = engine::is_rolling_out(managed, object);
            self.cache.history.observe_resource(
                &resource.kubectl_name(),
                &object.meta,
                is_rolling,
                self.now,
            );
        }
    }

    /// Takes in the records that were stored in the cluster.
    pub fn merge_records(&mut self, namespaces: BTreeMap<Name, NamespaceRecords>) {
        for (namespace, records) in namespaces {
            // What is stored may be older than what this replica has seen, so the workload has the
            // last word.
            let merged = self.cache.history.merge(&namespace, records);
            self.reobserve(
                merged
                    .iter()
                    .filter_map(|key| WorkloadKey::parse(&namespace, key)),
            );
        }
    }

    /// Forgets what is too old to matter.
    pub fn prune_history(&mut self) {
        let Cache {
            inventory,
            policies,
            ..
        } = self.cache.clone();
        let mut custom_objects = BTreeSet::new();
        for managed in &policies.resources {
            for object in inventory.custom_objects(&managed.resource) {
                self.observe_resource(&managed.resource, object);
                let meta = &object.meta;
                custom_objects.insert((
                    managed.resource.kubectl_name(),
                    &*meta.namespace,
                    &*meta.name,
                ));
            }
        }
        let may_exist = |kind: &str, namespace: &str, name: &str| {
            let Some(kind) = Kind::from_name(kind) else {
                return custom_objects.contains(&(kind.to_string(), namespace, name));
            };
            let source = Source::Workloads(kind);
            inventory.unread.contains(&source)
                || inventory.is_unreadable(source, namespace, name)
                || inventory.workload(kind, namespace, name).is_some()
        };
        self.cache.history.prune(may_exist, self.now);
        self.cache.inventory.prune_departed(self.now);
    }
}
