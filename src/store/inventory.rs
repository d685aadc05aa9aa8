//! The summaries of a cluster's objects, whether they came from watches, a list or files.
//!
//! The tables are persistent maps: a clone is cheap, and shares all that does not change later.

mod access;
mod custom;
mod described;
mod pods;
mod prospects;
mod services;

use super::index::{Entry, Index, any_value_key, label_key, label_range, owner_key, required_keys};
use crate::model::{
    ApiExtension, Autoscaler, Binding, Budget, Claim, CustomObject, Image, Kind, Labels,
    LimitRange, Meta, Name, Node, Object, Quota, ResourceType, Selector, Service, Source, Volume,
    WebhookConfiguration, Workload, stable_hash,
};
use imbl::{OrdMap, OrdSet};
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

/// Images are filed like the labels of a namespace that cannot exist, with the real namespace for a value.
const IMAGES: &str = "/";

type ByNamespace<T> = OrdMap<Name, OrdMap<Name, T>>;

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub origin: Origin,
    /// The sources that could not be read, or have not been yet.
    pub unread: BTreeSet<Source>,
    /// Every ReplicaSet is here, as is every pod that has not finished and every record of a drain, and their watches are current.
    pub knows_pods: bool,
    /// So are those that have, as in an audit.
    pub has_finished_pods: bool,
    objects: BTreeMap<Source, ByNamespace<Object>>,
    /// Objects that exist, but of which there is no summary.
    unreadable: BTreeMap<Source, ByNamespace<()>>,
    custom: BTreeMap<ResourceType, ByNamespace<Arc<CustomObject>>>,
    /// Custom resources as workloads. Selectors find them, but they are not among a namespace's workloads.
    stand_ins: ByNamespace<Arc<Workload>>,
    /// The labels of pods that no workload makes, such as a Job's. Only files show them.
    other_pods: ByNamespace<Labels>,
    /// Workloads that were deleted lately, by namespace, with the time. Their ReplicaSets and pods go afterwards.
    departed: OrdMap<Name, imbl::Vector<(Arc<Workload>, jiff::Timestamp)>>,
    /// By each pod label, by owner, and by the name of each image.
    workloads: Index<Workload>,
    /// By one label that the selector requires, or by namespace where it requires none; and by owner.
    budgets: Index<Budget>,
    /// By every label that the selector requires.
    budgets_by_label: Index<Budget>,
    /// When each joined, and its name.
    nodes_by_age: OrdSet<(jiff::Timestamp, Name)>,
    autoscalers: Index<Autoscaler>,
    bindings: Index<Binding>,
    /// By one label of the selector.
    services: Index<Service>,
    /// These two are by the Services that they call.
    webhooks: Index<WebhookConfiguration>,
    extensions: Index<ApiExtension>,
}

macro_rules! as_variant {
    ($variant:ident) => {
        |object| match object {
            Object::$variant(summary) => Some(summary),
            _ => None,
        }
    };
}

fn put<T: Clone>(
    table: &mut ByNamespace<T>,
    namespace: &str,
    name: &str,
    item: Option<T>,
) -> Option<T> {
    if let Some(item) = item {
        return table
            .entry(namespace.into())
            .or_default()
            .insert(name.into(), item);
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
        let unread = if origin == Origin::Files {
            BTreeSet::new()
        } else {
            Source::ALL.into()
        };
        Self {
            origin,
            unread,
            ..Self::default()
        }
    }

    /// Stores an object, or removes it, and returns the one that it replaces.
    pub fn set(
        &mut self,
        source: Source,
        namespace: &str,
        name: &str,
        object: Option<Object>,
    ) -> Option<Object> {
        let table = self.objects.entry(source).or_default();
        let previous = put(table, namespace, name, object.clone());
        if let Some(unreadable) = self.unreadable.get_mut(&source) {
            put(unreadable, namespace, name, None);
        }
        let id = stable_hash(&[source.plural(), namespace, name]);
        for (object, is_present) in [(&previous, false), (&object, true)] {
            if let Some(object) = object {
                self.index(namespace, object, Entry { id, is_present });
            }
        }
        previous
    }

    /// Notes an object that exists but cannot be summarized. It is unknown, not absent.
    pub fn set_unreadable(&mut self, source: Source, namespace: &str, name: &str) {
        self.set(source, namespace, name, None);
        put(
            self.unreadable.entry(source).or_default(),
            namespace,
            name,
            Some(()),
        );
    }

    /// The namespace and name of each object of a source that cannot be summarized.
    pub fn unreadable(&self, source: Source) -> impl Iterator<Item = (&Name, &Name)> {
        self.unreadable.get(&source).into_iter().flat_map(names_in)
    }

    /// The names of a namespace's objects that cannot be summarized.
    pub fn unreadable_in(&self, source: Source, namespace: &str) -> Option<&OrdMap<Name, ()>> {
        self.unreadable.get(&source)?.get(namespace)
    }

    pub fn is_unreadable(&self, source: Source, namespace: &str, name: &str) -> bool {
        self.unreadable_in(source, namespace)
            .is_some_and(|names| names.contains_key(name))
    }

    fn index_budget(&mut self, namespace: &str, budget: &Arc<Budget>, entry: Entry) {
        let mut choices = match &budget.selector {
            Some(selector) => required_keys(namespace, selector),
            None => Vec::new(),
        };
        if choices.is_empty() {
            let anywhere = stable_hash(&[namespace]);
            choices.push(vec![anywhere..=anywhere]);
        }
        self.budgets.set_under_one(choices, budget, entry);
        self.index_budget_labels(namespace, budget, entry);
        for owner in &budget.meta.owner_references {
            self.budgets.set(owner_key(&owner.uid), budget, entry);
        }
    }

    fn index_pod_labels(&mut self, namespace: &str, workload: &Arc<Workload>, entry: Entry) {
        for (label, value) in workload.pod.labels.iter() {
            self.workloads
                .set(label_key(namespace, label, value), workload, entry);
        }
    }

    fn index(&mut self, namespace: &str, object: &Object, entry: Entry) {
        match object {
            Object::Workload(workload) => {
                self.index_pod_labels(namespace, workload, entry);
                for container in workload.pod.containers.iter() {
                    let image = Image::parse(&container.image).name();
                    self.workloads
                        .set(label_key(IMAGES, image, namespace), workload, entry);
                }
                for owner in &workload.meta.owner_references {
                    self.workloads.set(owner_key(&owner.uid), workload, entry);
                }
            }
            Object::Node(node) if let Some(joined) = node.joined => {
                let key = (joined, node.name.clone());
                match entry.is_present {
                    true => self.nodes_by_age.insert(key),
                    false => self.nodes_by_age.remove(&key),
                };
            }
            Object::Budget(budget) => self.index_budget(namespace, budget, entry),
            Object::Autoscaler(scaler) => {
                self.autoscalers
                    .set(stable_hash(&[namespace, &scaler.target]), scaler, entry)
            }
            Object::Binding(binding) => self.index_binding(namespace, binding, entry),
            Object::Service(service) => self.index_service(namespace, service, entry),
            Object::Webhooks(configuration) => self.index_webhooks(configuration, entry),
            Object::ApiExtension(extension) => self.index_extension(extension, entry),
            _ => {}
        }
    }

    pub fn get(&self, source: Source, namespace: &str, name: &str) -> Option<&Object> {
        self.objects.get(&source)?.get(namespace)?.get(name)
    }

    fn all_in(&self, source: Source, namespace: &str) -> impl Iterator<Item = &Object> + use<'_> {
        self.objects
            .get(&source)
            .and_then(|table| table.get(namespace))
            .into_iter()
            .flat_map(OrdMap::values)
    }

    /// The namespace and name of every object of a source.
    pub fn names(&self, source: Source) -> impl Iterator<Item = (&Name, &Name)> {
        self.objects.get(&source).into_iter().flat_map(names_in)
    }

    /// The namespaces that hold something to judge. Cluster-scoped custom resources are in "".
    pub fn judged_namespaces(&self) -> BTreeSet<Name> {
        let judged = self
            .objects
            .iter()
            .filter(|(source, _)| matches!(source, Source::Workloads(_) | Source::Budgets));
        let custom = self.custom.values().flat_map(OrdMap::keys);
        judged
            .flat_map(|(_, table)| table.keys())
            .chain(custom)
            .cloned()
            .collect()
    }

    pub fn workload(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Arc<Workload>> {
        self.get(Source::Workloads(kind), namespace, name)
            .and_then(as_variant!(Workload))
    }

    pub fn workloads_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Workload>> + use<'_> {
        let kinds = Kind::ALL.map(|kind| self.all_in(Source::Workloads(kind), namespace));
        kinds
            .into_iter()
            .flatten()
            .filter_map(as_variant!(Workload))
    }

    pub fn workloads_owned_by<'a>(
        &'a self,
        uid: &'a str,
    ) -> impl Iterator<Item = &'a Arc<Workload>> {
        let candidates = self.workloads.get(owner_key(uid));
        candidates.filter(move |workload| {
            workload
                .meta
                .manager()
                .is_some_and(|owner| owner.uid == uid)
        })
    }

    /// The candidates for running an image of this name in a namespace. Callers check the image.
    pub fn workloads_running(
        &self,
        image: &str,
        namespace: &str,
    ) -> impl Iterator<Item = &Workload> + use<'_> {
        self.workloads
            .get(label_key(IMAGES, image, namespace))
            .map(Arc::as_ref)
    }

    /// The same for every namespace.
    pub fn workloads_running_anywhere(
        &self,
        image: &str,
    ) -> impl Iterator<Item = &Workload> + use<'_> {
        self.workloads
            .range(label_range(any_value_key(IMAGES, image)))
            .map(Arc::as_ref)
    }

    /// The workloads whose pods a selector takes in, found one by one, in no useful order.
    pub fn workloads_matching<'a, 's>(
        &'a self,
        namespace: &'s str,
        selector: &'s Selector,
    ) -> impl Iterator<Item = &'a Workload> + use<'a, 's> {
        let ranges = self
            .workloads
            .least_crowded(required_keys(namespace, selector));
        let unindexed = ranges.is_none().then(|| {
            self.workloads_in(namespace)
                .chain(self.stand_ins_in(namespace))
        });
        let indexed = ranges
            .into_iter()
            .flatten()
            .flat_map(|keys| self.workloads.range(keys));
        let candidates = indexed.chain(unindexed.into_iter().flatten());
        candidates.map(Arc::as_ref).filter(move |workload| {
            workload.meta.namespace == namespace && selector.matches(&workload.pod.labels)
        })
    }

    /// The workloads whose pods a selector takes in, by kind and name.
    pub fn workloads_selected_by(&self, namespace: &str, selector: &Selector) -> Vec<&Workload> {
        let mut found: Vec<&Workload> = self.workloads_matching(namespace, selector).collect();
        found.sort_by_key(|workload| (workload.kind, &workload.meta.name, workload.type_names()));
        found.dedup_by(|a, b| a.is(b));
        found
    }

    /// How many workloads a namespace has, without walking them.
    pub fn workload_count_in(&self, namespace: &str) -> usize {
        let tables = Kind::ALL.map(|kind| self.objects.get(&Source::Workloads(kind)));
        let in_namespace = tables
            .into_iter()
            .flatten()
            .filter_map(|table| table.get(namespace));
        in_namespace.map(OrdMap::len).sum()
    }

    pub fn remember_departed(&mut self, workload: Arc<Workload>, now: jiff::Timestamp) {
        let namespace = workload.meta.namespace.clone();
        self.departed
            .entry(namespace)
            .or_default()
            .push_back((workload, now));
    }

    /// Forgets those that were deleted more than five minutes ago.
    pub fn prune_departed(&mut self, now: jiff::Timestamp) {
        let kept_for = crate::model::Duration::minutes(5);
        let departed = std::mem::take(&mut self.departed).into_iter();
        for (workload, deleted) in departed.flat_map(|(_, workloads)| workloads) {
            if now < kept_for.after(deleted) {
                self.remember_departed(workload, deleted);
            }
        }
    }

    /// The lately deleted workloads of a namespace, the last first.
    pub fn departed_in(&self, namespace: &str) -> impl Iterator<Item = &Workload> + use<'_> {
        let departed = self.departed.get(namespace).into_iter().flatten();
        departed.rev().map(|(workload, _)| &**workload)
    }

    pub fn budgets_in(&self, namespace: &str) -> impl Iterator<Item = &Arc<Budget>> + use<'_> {
        self.all_in(Source::Budgets, namespace)
            .filter_map(as_variant!(Budget))
    }

    /// The budgets over pods with these labels, by name.
    pub fn budgets_covering(&self, namespace: &str, pod_labels: &Labels) -> Vec<&Budget> {
        let keys = pod_labels
            .iter()
            .flat_map(|(label, value)| {
                [
                    label_key(namespace, label, value),
                    any_value_key(namespace, label),
                ]
            })
            .chain([stable_hash(&[namespace])]);
        let mut found: Vec<&Budget> = keys
            .flat_map(|key| self.budgets.get(key))
            .map(Arc::as_ref)
            .collect();
        found.retain(|budget| budget.meta.namespace == namespace && budget.covers(pod_labels));
        found.sort_by_key(|budget| &budget.meta.name);
        found.dedup_by_key(|budget| &budget.meta.name);
        found
    }

    pub fn budgets_over(&self, workload: &Workload) -> Vec<&Budget> {
        self.budgets_covering(&workload.meta.namespace, &workload.pod.labels)
    }

    /// Whether a budget takes in the template of any workload.
    pub fn is_in_use(&self, budget: &Budget) -> bool {
        let mut selectors = budget.selector.iter();
        selectors.any(|selector| {
            self.workloads_matching(&budget.meta.namespace, selector)
                .next()
                .is_some()
        })
    }

    pub fn has_budget_owned_by(&self, uid: &str) -> bool {
        self.budgets.get(owner_key(uid)).any(|budget| {
            budget
                .meta
                .owner_references
                .iter()
                .any(|owner| owner.uid == uid)
        })
    }

    pub fn autoscaler_of(&self, workload: &Workload) -> Option<&Autoscaler> {
        let candidates = self.autoscalers.get(stable_hash(&[
            &workload.meta.namespace,
            &workload.meta.name,
        ]));
        let (group, kind) = workload.group_and_kind();
        candidates.map(Arc::as_ref).find(|scaler| {
            // A target may state no group, or one that its kind has left.
            let stated = scaler.target_type.group();
            let is_in_group =
                stated == group || stated.is_empty() || (stated, group) == ("extensions", "apps");
            scaler.target == workload.meta.name && scaler.target_type.kind == kind && is_in_group
        })
    }

    pub fn namespace(&self, name: &str) -> Option<&Arc<Meta>> {
        self.get(Source::Namespaces, "", name)
            .and_then(as_variant!(Namespace))
    }

    pub fn claim(&self, namespace: &str, name: &str) -> Option<&Arc<Claim>> {
        self.get(Source::Claims, namespace, name)
            .and_then(as_variant!(Claim))
    }

    pub fn quotas_in(&self, namespace: &str) -> impl Iterator<Item = &Quota> + use<'_> {
        self.all_in(Source::Quotas, namespace)
            .filter_map(as_variant!(Quota))
            .map(Arc::as_ref)
    }

    pub fn limit_ranges_in(&self, namespace: &str) -> Vec<&LimitRange> {
        self.all_in(Source::LimitRanges, namespace)
            .filter_map(as_variant!(LimitRange))
            .map(Arc::as_ref)
            .collect()
    }

    pub fn volume(&self, name: &str) -> Option<&Arc<Volume>> {
        self.get(Source::Volumes, "", name)
            .and_then(as_variant!(Volume))
    }

    pub fn node(&self, name: &str) -> Option<&Arc<Node>> {
        self.get(Source::Nodes, "", name)
            .and_then(as_variant!(Node))
    }

    /// The nodes that joined in this time, the latest first.
    pub fn nodes_joined(
        &self,
        after: jiff::Timestamp,
        until: jiff::Timestamp,
    ) -> impl Iterator<Item = &Node> {
        let latest_first = self.nodes_by_age.iter().rev();
        latest_first
            .skip_while(move |(joined, _)| *joined > until)
            .take_while(move |(joined, _)| *joined > after)
            .filter_map(|(_, name)| self.node(name).map(Arc::as_ref))
    }

    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.all_in(Source::Nodes, "")
            .filter_map(as_variant!(Node))
            .map(Arc::as_ref)
    }
}

fn names_in<T>(table: &ByNamespace<T>) -> impl Iterator<Item = (&Name, &Name)> {
    table
        .iter()
        .flat_map(|(namespace, objects)| objects.keys().map(move |name| (namespace, name)))
}
