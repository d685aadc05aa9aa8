//! The summaries of a cluster's objects, whether they came from watches, a list or files.

use super::index::Index;
use super::rbac::{Binding, Role};
use super::{
    Autoscaler, Budget, Claim, CustomObject, Kind, Labels, LeaseAccess, LeaseQuery, Meta, Name, Node, Object, ResourceType,
    Selector, Source, Volume, Workload, stable_hash,
};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Origin {
    /// `serve` without a cluster: only the request is known.
    #[default]
    Nothing,
    /// The files together stand for the cluster.
    Files,
    Cluster,
}

type ByNamespace<T> = BTreeMap<Name, BTreeMap<Name, T>>;

#[derive(Debug, Default)]
pub struct Inventory {
    pub origin: Origin,
    /// The sources that could not be read, or have not been yet.
    pub unread: BTreeSet<Source>,
    objects: BTreeMap<Source, ByNamespace<Object>>,
    custom: BTreeMap<ResourceType, ByNamespace<Arc<CustomObject>>>,
    /// Deleted Deployments of operators, by UID: the garbage collector comes for their ReplicaSets afterwards.
    departed: BTreeMap<Name, (Arc<Workload>, jiff::Timestamp)>,
    /// By each pod label, and by owner.
    workloads: Index<Workload>,
    /// By one label that the selector requires, or by namespace where it requires none; and by owner.
    budgets: Index<Budget>,
    autoscalers: Index<Autoscaler>,
    bindings: Index<Binding>,
}

macro_rules! as_variant {
    ($variant:ident) => {
        |object| match object {
            Object::$variant(summary) => Some(summary),
            _ => None,
        }
    };
}

fn put<T>(table: &mut ByNamespace<T>, namespace: &str, name: &str, item: Option<T>) -> Option<T> {
    if let Some(item) = item {
        return table.entry(namespace.into()).or_default().insert(name.into(), item);
    }
    let names = table.get_mut(namespace)?;
    let removed = names.remove(name);
    if names.is_empty() {
        table.remove(namespace);
    }
    removed
}

impl Inventory {
    pub fn new(origin: Origin) -> Self {
        let unread = if origin == Origin::Files { BTreeSet::new() } else { Source::ALL.into() };
        Self { origin, unread, ..Self::default() }
    }

    /// Stores an object, or removes it, and returns the one that it replaces.
    pub fn set(&mut self, source: Source, namespace: &str, name: &str, object: Option<Object>) -> Option<Object> {
        let previous = put(self.objects.entry(source).or_default(), namespace, name, object.clone());
        for (object, is_present) in [(&previous, false), (&object, true)] {
            if let Some(object) = object {
                self.index(namespace, object, is_present);
            }
        }
        previous
    }

    fn index(&mut self, namespace: &str, object: &Object, is_present: bool) {
        match object {
            Object::Workload(workload) => {
                let labels = workload.pod.labels.iter().map(|(key, value)| stable_hash(&[namespace, key, value]));
                for key in labels.chain(workload.meta.controller().map(|owner| stable_hash(&["", &owner.uid]))) {
                    self.workloads.set(key, workload, is_present);
                }
            }
            Object::Budget(budget) => {
                let choices = budget.selector.iter().flat_map(|selector| label_keys(namespace, selector));
                let crowd = |keys: &Vec<u64>| keys.iter().map(|key| self.budgets.get(*key).len()).sum::<usize>();
                let mut keys = if is_present {
                    choices.min_by_key(crowd).unwrap_or_else(|| vec![stable_hash(&[namespace])])
                } else {
                    choices.flatten().chain([stable_hash(&[namespace])]).collect()
                };
                keys.extend(budget.meta.owner_references.iter().map(|owner| stable_hash(&["", &owner.uid])));
                keys.into_iter().for_each(|key| self.budgets.set(key, budget, is_present));
            }
            Object::Autoscaler(scaler) => self.autoscalers.set(stable_hash(&[namespace, &scaler.target]), scaler, is_present),
            Object::Binding(binding) => {
                for subject in binding.subjects.iter() {
                    self.bindings.set(stable_hash(&[namespace, subject]), binding, is_present);
                }
            }
            _ => {}
        }
    }

    pub fn get(&self, source: Source, namespace: &str, name: &str) -> Option<&Object> {
        self.objects.get(&source)?.get(namespace)?.get(name)
    }

    fn all_in(&self, source: Source, namespace: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.objects.get(&source).and_then(|table| table.get(namespace)).into_iter().flat_map(BTreeMap::values)
    }

    /// The namespace and name of every object of a source.
    pub fn names(&self, source: Source) -> impl Iterator<Item = (&Name, &Name)> {
        let tables = self.objects.get(&source).into_iter().flatten();
        tables.flat_map(|(namespace, objects)| objects.keys().map(move |name| (namespace, name)))
    }

    /// The namespaces that hold something to judge. Cluster-scoped custom resources are in "".
    pub fn judged_namespaces(&self) -> BTreeSet<Name> {
        let judged = self.objects.iter().filter(|(source, _)| matches!(source, Source::Workloads(_) | Source::Budgets));
        let custom = self.custom.values().flat_map(BTreeMap::keys);
        judged.flat_map(|(_, table)| table.keys()).chain(custom).cloned().collect()
    }

    pub fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Arc<Workload>> {
        self.get(Source::Workloads(kind), namespace, name).and_then(as_variant!(Workload))
    }

    pub fn workloads_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Workload>> + use<'_> {
        let kinds = Kind::ALL.map(|kind| self.all_in(Source::Workloads(kind), namespace));
        kinds.into_iter().flatten().filter_map(as_variant!(Workload))
    }

    pub fn workloads_owned_by<'a>(&'a self, uid: &'a str) -> impl Iterator<Item = &'a Arc<Workload>> {
        let candidates = self.workloads.get(stable_hash(&["", uid])).iter();
        candidates.filter(move |workload| workload.meta.controller().is_some_and(|owner| owner.uid == uid))
    }

    /// The workloads whose pods a selector takes in, in a stable order.
    pub fn workloads_selected_by(&self, namespace: &str, selector: &Selector) -> Vec<&Workload> {
        let crowd = |keys: &Vec<u64>| keys.iter().map(|key| self.workloads.get(*key).len()).sum::<usize>();
        let mut found: Vec<&Workload> = match label_keys(namespace, selector).min_by_key(crowd) {
            Some(keys) => keys.into_iter().flat_map(|key| self.workloads.get(key)).map(Arc::as_ref).collect(),
            None => self.workloads_in(namespace).map(Arc::as_ref).collect(),
        };
        found.retain(|workload| workload.meta.namespace == namespace && selector.matches(&workload.pod.labels));
        found.sort_by_key(|workload| (workload.kind, &workload.meta.name));
        found.dedup_by(|a, b| a.is(b));
        found
    }

    pub fn remember_departed(&mut self, workload: Arc<Workload>, now: jiff::Timestamp) {
        self.departed.retain(|_, (_, deleted)| now < super::Duration::minutes(5).after(*deleted));
        if workload.kind == Kind::Deployment && workload.meta.operator().is_some() {
            self.departed.insert(workload.meta.uid.clone(), (workload, now));
        }
    }

    pub fn departed(&self, uid: &str) -> Option<&Arc<Workload>> {
        self.departed.get(uid).map(|(workload, _)| workload)
    }

    pub fn budgets_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Budget>> + use<'_> {
        self.all_in(Source::Budgets, namespace).filter_map(as_variant!(Budget))
    }

    /// The budgets over pods with these labels, by name.
    pub fn budgets_covering(&self, namespace: &str, pod_labels: &Labels) -> Vec<&Budget> {
        let keys = pod_labels.iter().map(|(key, value)| stable_hash(&[namespace, key, value])).chain([stable_hash(&[namespace])]);
        let mut found: Vec<&Budget> = keys.flat_map(|key| self.budgets.get(key)).map(Arc::as_ref).collect();
        found.retain(|budget| budget.meta.namespace == namespace && budget.covers(pod_labels));
        found.sort_by_key(|budget| &budget.meta.name);
        found.dedup_by_key(|budget| &budget.meta.name);
        found
    }

    pub fn has_budget_owned_by(&self, uid: &str) -> bool {
        let candidates = self.budgets.get(stable_hash(&["", uid]));
        candidates.iter().any(|budget| budget.meta.owner_references.iter().any(|owner| owner.uid == uid))
    }

    pub fn autoscaler_of(&self, workload: &Workload) -> Option<&Autoscaler> {
        let candidates = self.autoscalers.get(stable_hash(&[&workload.meta.namespace, &workload.meta.name])).iter();
        candidates
            .map(Arc::as_ref)
            .find(|scaler| scaler.target == workload.meta.name && scaler.target_kind == Some(workload.kind))
    }

    pub fn namespace(&self, name: &str) -> Option<&Arc<Meta>> {
        self.get(Source::Namespaces, "", name).and_then(as_variant!(Namespace))
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Arc<Claim>> {
        self.get(Source::Claims, namespace, name).and_then(as_variant!(Claim))
    }

    pub fn volume(&self, name: &str) -> Option<&Arc<Volume>> {
        self.get(Source::Volumes, "", name).and_then(as_variant!(Volume))
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.get(Source::Nodes, "", name).and_then(as_variant!(Node))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all_in(Source::Nodes, "").filter_map(as_variant!(Node)).map(Arc::as_ref)
    }

    /// What RBAC grants, or `None` when there is no RBAC to read or a bound role is out of sight.
    pub fn lease_access(&self, query: &LeaseQuery) -> Option<LeaseAccess> {
        let mut access = LeaseAccess::default();
        let mut is_complete = Source::RBAC.iter().all(|source| !self.unread.contains(source))
            && Source::RBAC.iter().any(|source| self.names(*source).next().is_some());
        for subject in query.groups().into_iter().chain([query.user()]) {
            let scopes = ["", &query.namespace].map(|namespace| self.bindings.get(stable_hash(&[namespace, &subject])));
            for binding in scopes.into_iter().flatten().filter(|binding| binding.subjects.contains(&subject)) {
                match self.granted_by(binding, query) {
                    Some(granted) => access.grant(granted),
                    None => is_complete = false,
                }
            }
        }
        (is_complete || access == LeaseAccess::FULL).then_some(access)
    }

    fn granted_by(&self, binding: &Binding, query: &LeaseQuery) -> Option<LeaseAccess> {
        let (source, namespace) =
            if binding.is_cluster_role { (Source::ClusterRoles, "") } else { (Source::Roles, &*query.namespace) };
        match self.get(source, namespace, &binding.role).and_then(as_variant!(Role)) {
            Some(role) => (!role.is_unfilled || self.origin == Origin::Cluster).then(|| role.grants(query)),
            None if self.origin == Origin::Cluster => Some(LeaseAccess::default()),
            None => Role::built_in(&binding.role),
        }
    }

    pub fn set_custom(&mut self, resource: &ResourceType, namespace: &str, name: &str, object: Option<Arc<CustomObject>>) {
        put(self.custom.entry(resource.clone()).or_default(), namespace, name, object);
    }

    pub fn forget_custom(&mut self, resource: &ResourceType) {
        self.custom.remove(resource);
    }

    pub fn custom_objects(&self, resource: &ResourceType) -> impl Iterator<Item = &Arc<CustomObject>> + use<'_> {
        self.custom.get(resource).into_iter().flat_map(BTreeMap::values).flat_map(BTreeMap::values)
    }

    pub fn custom_in(&self, resource: &ResourceType, namespace: &str) -> impl Iterator<Item = &Arc<CustomObject>> + use<'_> {
        self.custom.get(resource).and_then(|table| table.get(namespace)).into_iter().flat_map(BTreeMap::values)
    }
}

/// For each label that a selector requires, the index keys of the values that it accepts.
fn label_keys<'a>(namespace: &'a str, selector: &'a Selector) -> impl Iterator<Item = Vec<u64>> {
    selector
        .required_labels()
        .map(move |(key, values)| values.into_iter().map(|value| stable_hash(&[namespace, key, value])).collect())
}
