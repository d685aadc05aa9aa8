//! Everything that decisions read, and the updates that change it.

use super::changes::Changes;
use crate::engine::{self, Context, Options};
use crate::model::{CustomObject, Kind, Name, Object, ResourceType, Source, Workload, WorkloadKey};
use crate::policy::PolicySet;
use crate::store::{Fetched, History, Inventory, NamespaceRecords, Observation, Origin, View};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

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

pub enum Update {
    /// An object was created or changed or, with `None`, deleted.
    Object {
        source: Source,
        namespace: Name,
        name: Name,
        object: Option<Object>,
    },
    /// An object exists, but cannot be summarized.
    Unreadable {
        source: Source,
        namespace: Name,
        name: Name,
    },
    /// A source's watch has caught up, or has been failing for too long.
    Freshness {
        source: Source,
        is_current: bool,
    },
    CustomObject {
        resource: ResourceType,
        namespace: Name,
        name: Name,
        object: Option<Arc<CustomObject>>,
    },
    /// A type is no longer watched.
    ForgetType(ResourceType),
    Policies(Arc<PolicySet>),
    KnowsPolicies(bool),
    /// Records that were stored in the cluster, by namespace.
    StoredRecords(BTreeMap<Name, NamespaceRecords>),
    HistoryLoaded,
    /// Changes nothing. Publishing it waits for the updates before it.
    Nothing,
    /// Judges these workloads again, since the policies or the objects around them have changed.
    Reobserve(Vec<WorkloadKey>),
    /// Forgets what is too old to matter.
    PruneHistory,
    BudgetExpired(Arc<Workload>),
    /// Without a cluster to watch, a request is the only chance to remember a workload.
    SeenInRequest {
        workload: Box<Workload>,
        is_deleted: bool,
    },
}

impl Cache {
    pub fn new(policies: PolicySet, origin: Origin) -> Self {
        let inventory = Inventory::new(origin);
        let mut stale = inventory.unread.clone();
        stale.extend(Source::FOR_EVICTIONS);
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

    /// For a cache that is filled by a list before its writer starts.
    pub fn mark_current(&mut self, source: Source) {
        self.stale.remove(&source);
        self.inventory.unread.remove(&source);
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
pub(super) struct Batch<'a> {
    pub cache: &'a mut Cache,
    pub options: &'a Options,
    pub now: Timestamp,
    pub changes: Changes,
}

impl Batch<'_> {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Object {
                source,
                namespace,
                name,
                object,
            } => self.set(source, &namespace, &name, object),
            Update::Unreadable {
                source,
                namespace,
                name,
            } => {
                self.cache
                    .inventory
                    .set_unreadable(source, &namespace, &name);
                self.changes.note(source, &namespace, &name);
                self.update_unread(source);
            }
            Update::Freshness { source, is_current } => {
                if is_current {
                    self.cache.stale.remove(&source);
                } else {
                    self.cache.stale.insert(source);
                }
                self.update_unread(source);
            }
            Update::CustomObject {
                resource,
                namespace,
                name,
                object,
            } => {
                if let Some(object) = &object {
                    self.observe_resource(&resource, object);
                }
                self.cache
                    .inventory
                    .set_custom(&resource, &namespace, &name, object);
                self.changes.custom_objects = true;
                self.changes.namespaces.insert(namespace);
            }
            Update::ForgetType(resource) => {
                if self
                    .cache
                    .inventory
                    .custom_objects(&resource)
                    .next()
                    .is_some()
                {
                    self.changes.custom_objects = true;
                    self.changes.everything = true;
                }
                self.cache.inventory.forget_custom(&resource);
            }
            Update::Policies(policies) => {
                self.cache.policies = policies;
                self.changes.policies = true;
                self.changes.everything = true;
            }
            Update::KnowsPolicies(is_known) => {
                self.changes.everything |= self.cache.knows_policies != is_known;
                self.cache.knows_policies = is_known;
            }
            Update::StoredRecords(namespaces) => self.merge_records(namespaces),
            Update::HistoryLoaded => self.cache.history.is_loaded = true,
            Update::Nothing => {}
            Update::Reobserve(keys) => {
                for key in keys {
                    self.reobserve(key.kind, &key.namespace, &key.name);
                }
            }
            Update::PruneHistory => self.prune_history(),
            Update::BudgetExpired(workload) => self.cache.history.expire_budget(&workload),
            Update::SeenInRequest {
                workload,
                is_deleted,
            } => {
                if self.cache.history.record_count() >= MOST_RECORDS_WITHOUT_CLUSTER {
                    self.cache.history = History::loaded();
                }
                self.observe(&workload, None);
                if is_deleted {
                    self.cache.history.observe_deletion(&workload, self.now);
                }
            }
        }
    }

    fn set(&mut self, source: Source, namespace: &str, name: &str, object: Option<Object>) {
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
        if Source::FOR_EVICTIONS.contains(&source) {
            // No finding changes with it, since a lookup stands in for the cache.
            let is_current = |source| !self.cache.stale.contains(source);
            inventory.knows_pods = Source::FOR_EVICTIONS.iter().all(is_current);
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

    fn reobserve(&mut self, kind: Kind, namespace: &str, name: &str) {
        if let Some(workload) = self
            .cache
            .inventory
            .workload(kind, namespace, name)
            .cloned()
        {
            self.observe(&workload, None);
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

    fn merge_records(&mut self, namespaces: BTreeMap<Name, NamespaceRecords>) {
        for (namespace, records) in namespaces {
            // What is stored may be older than what this replica has seen, so the workload has the
            // last word.
            for key in self.cache.history.merge(&namespace, records) {
                if let Some((kind, name)) = key.split_once('/')
                    && let Some(kind) = Kind::from_name(kind)
                {
                    self.reobserve(kind, &namespace, name);
                }
            }
        }
    }

    fn prune_history(&mut self) {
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
