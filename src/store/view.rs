//! The cluster as one decision sees it.

use super::memo::Memo;
use super::{Answer, Fact, History, Inventory, Lookup, Origin, Present, Revision};
use crate::model::{
    Budget, CustomObject, Drain, LeaseAccess, LeaseQuery, Lock, Meta, Node, ObjectRef, Owner, Pod,
    ReplicaSet, ResourceType, Selector, Source, Workload, WorkloadKey,
};
use jiff::Timestamp;
use std::cell::RefCell;
use std::collections::BTreeSet;

/// Reads never wait. One that needs the API server is noted and comes back unknown; the caller
/// then makes the noted lookups and decides again with their answers.
pub struct View<'a> {
    inventory: &'a Inventory,
    pub history: &'a History,
    pub now: Timestamp,
    /// Ask the API server about Lease access, instead of reading RBAC objects.
    pub reviews_access: bool,
    pub memo: Memo,
    present: &'a dyn Present,
    wanted: RefCell<Vec<Lookup>>,
    unknown: RefCell<Vec<&'static str>>,
}

macro_rules! ask {
    ($view:ident, $lookup:expr, $variant:ident) => {
        match $view.ask($lookup) {
            Fact::Known(Answer::$variant(answer)) => Fact::Known(answer),
            Fact::Absent => Fact::Absent,
            _ => Fact::Unknown,
        }
    };
}

impl<'a> View<'a> {
    pub fn new(inventory: &'a Inventory, history: &'a History, present: &'a dyn Present) -> Self {
        Self {
            inventory,
            history,
            now: present.now(),
            present,
            reviews_access: false,
            memo: Memo::default(),
            wanted: RefCell::default(),
            unknown: RefCell::default(),
        }
    }

    pub fn is_of_files(&self) -> bool {
        self.inventory.origin == Origin::Files
    }

    pub fn is_live(&self) -> bool {
        self.inventory.origin == Origin::Cluster
    }

    /// The lookups that the decision lacked.
    pub fn take_wanted(&self) -> Vec<Lookup> {
        self.wanted.take()
    }

    /// Whether the decision will be made again with the answer to this.
    pub fn awaits(&self, lookup: &Lookup) -> bool {
        self.wanted.borrow().contains(lookup)
    }

    /// What could not be read, each once.
    pub fn take_unknown(&self) -> Vec<&'static str> {
        let mut unknown = self.unknown.take();
        unknown.sort_unstable();
        unknown.dedup();
        unknown
    }

    /// Runs `decide`, and names the first thing that it tried to read and could not.
    pub fn noting_unknown<T>(&self, decide: impl FnOnce() -> T) -> (T, Option<&'static str>) {
        let before = self.unknown.borrow().len();
        let outcome = decide();
        (outcome, self.unknown.borrow().get(before).copied())
    }

    /// Makes lookups that only confirm what is cached, so that nothing is unknown if they fail.
    pub fn if_answered<T>(&self, ask: impl FnOnce() -> T) -> T {
        let before = self.unknown.borrow().len();
        let answer = ask();
        self.unknown.borrow_mut().truncate(before);
        answer
    }

    pub fn note_unknown(&self, subject: &'static str) {
        if self.is_live() {
            self.unknown.borrow_mut().push(subject);
        }
    }

    /// The inventory, if its objects of these types can be relied on. If not, that is noted.
    pub fn read(&self, sources: impl AsRef<[Source]>) -> Option<&'a Inventory> {
        let mut sources = sources.as_ref().iter();
        match sources.find(|source| self.inventory.unread.contains(source)) {
            Some(unread) => {
                self.note_unknown(unread.plural());
                None
            }
            None => Some(self.inventory),
        }
    }

    /// Notes a doubt as [`Self::read`] does, so that a rule denies nothing and no hold starts or ends on it.
    pub fn read_or_last_seen(&self, sources: impl AsRef<[Source]>) -> &'a Inventory {
        self.read(sources).unwrap_or(self.inventory)
    }

    /// Notes no doubt. It is for wording, for walking what there is, and for what is confirmed in another way.
    pub fn last_seen(&self) -> &'a Inventory {
        self.inventory
    }

    /// A pod from the cache, if that is current.
    pub fn cached_pod(&self, namespace: &str, name: &str) -> Option<&'a Pod> {
        self.inventory
            .pod(namespace, name)
            .filter(|_| self.inventory.knows_pods)
    }

    fn ask(&self, lookup: Lookup) -> Fact<&'a Answer> {
        match self.present.answer(&lookup) {
            Some(Fact::Known(answer)) => return Fact::Known(answer),
            Some(Fact::Absent) => return Fact::Absent,
            Some(Fact::Unknown) => self.note_unknown(lookup.subject()),
            None if !self.is_live() => {}
            None => {
                self.note_unknown(lookup.subject());
                let mut wanted = self.wanted.borrow_mut();
                if !wanted.contains(&lookup) {
                    wanted.push(lookup);
                }
            }
        }
        Fact::Unknown
    }

    /// The budgets over a workload's pods, by name, as [`Self::read_or_last_seen`] gives them.
    pub fn budgets_over(&self, workload: &Workload) -> Vec<&'a Budget> {
        self.read_or_last_seen(Source::Budgets)
            .budgets_over(workload)
    }

    /// The nodes, by name, in the same way.
    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> + use<'a> {
        self.read_or_last_seen(Source::Nodes).nodes()
    }

    /// Whether any nodes are known.
    pub fn has_nodes(&self) -> bool {
        self.read(Source::Nodes)
            .is_some_and(|inventory| inventory.nodes().next().is_some())
    }

    /// A namespace that is too new for the cache is looked up.
    pub fn namespace(&self, name: &str) -> Fact<&'a Meta> {
        match self.inventory.namespace(name) {
            Some(namespace) => Fact::Known(namespace),
            None if name.is_empty() || !self.is_live() => Fact::Absent,
            None => self
                .named_object("v1", "Namespace", "", name)
                .map(|object| &object.meta),
        }
    }

    pub fn object(&self, object: ObjectRef) -> Fact<&'a CustomObject> {
        ask!(self, Lookup::Object(object), Object).map(|object| &**object)
    }

    pub fn named_object(
        &self,
        api_version: &str,
        kind: &str,
        namespace: &str,
        name: &str,
    ) -> Fact<&'a CustomObject> {
        let resource = ResourceType::new(api_version, kind);
        self.object(ObjectRef::new(resource, namespace, name))
    }

    /// The object that a reference names. It is absent if it is being deleted, or another has taken its name.
    pub fn staying_owner(&self, owner: &Owner, namespace: &str) -> Fact<&'a CustomObject> {
        match self.object(ObjectRef::of_owner(owner, namespace)) {
            Fact::Known(found) if found.meta.uid != owner.uid || found.meta.is_terminating() => {
                Fact::Absent
            }
            fact => fact,
        }
    }

    /// A workload as it is now, not as the cache last saw it.
    pub fn fresh_workload(&self, key: WorkloadKey) -> Fact<&'a Workload> {
        ask!(self, Lookup::Workload(key), Workload).map(|workload| &**workload)
    }

    /// What the stored roles and bindings grant, if they are all in sight.
    pub fn stored_lease_access(&self, query: &LeaseQuery) -> Option<LeaseAccess> {
        self.memo
            .answer(query, || self.inventory.lease_access(query))
    }

    /// The same for a ConfigMap of the Lease's name.
    pub fn stored_config_map_access(&self, query: &LeaseQuery) -> Option<LeaseAccess> {
        self.memo.answer(("configmap", query), || {
            self.inventory.lock_access(Lock::ConfigMap, query)
        })
    }

    pub fn may_write_any_lock(&self, query: &LeaseQuery) -> Option<bool> {
        self.memo
            .answer(query, || self.inventory.may_write_any_lock(query))
    }

    pub fn routes_traffic(&self, workload: &Workload) -> bool {
        let account = (&workload.meta.namespace, &workload.pod.service_account);
        self.memo
            .answer(account, || self.inventory.routes_traffic(workload))
    }

    /// Absent means that there is nobody to ask and no RBAC to read.
    pub fn lease_access(&self, query: &LeaseQuery) -> Fact<LeaseAccess> {
        match self.stored_lease_access(query) {
            Some(LeaseAccess::FULL) => Fact::Known(LeaseAccess::FULL),
            _ if self.inventory.origin == Origin::Nothing => Fact::Absent,
            _ if self.reviews_access => {
                ask!(self, Lookup::LeaseAccess(query.clone()), LeaseAccess).map(|access| *access)
            }
            Some(access) => Fact::Known(access),
            None if self.is_live() => {
                self.note_unknown("roles and bindings");
                Fact::Unknown
            }
            None => Fact::Absent,
        }
    }

    pub fn revisions(&self, workload: &Workload) -> Option<&'a [Revision]> {
        let lookup = Lookup::Revisions {
            workload: workload.key(),
            selector: workload.selector.to_query(),
        };
        ask!(self, lookup, Revisions).known().map(Vec::as_slice)
    }

    /// The ReplicaSet that a reference names. If the API server does not answer, one that was seen earlier will do.
    pub fn replica_set(&self, namespace: &str, reference: &Owner) -> Fact<&'a ReplicaSet> {
        let is_meant = |found: &&ReplicaSet| reference.accepts_uid(&found.uid);
        let cached = self.inventory.replica_set(namespace, &reference.name);
        let look_up = || {
            let lookup = Lookup::ReplicaSet {
                namespace: namespace.into(),
                name: reference.name.clone(),
            };
            match ask!(self, lookup, ReplicaSet).map(|found| &**found) {
                Fact::Known(found) if !is_meant(&found) => Fact::Absent,
                fact => fact,
            }
        };
        match cached.filter(is_meant) {
            Some(cached) if self.inventory.knows_pods || !self.is_live() => Fact::Known(cached),
            Some(cached) => match self.if_answered(look_up) {
                Fact::Unknown => Fact::Known(cached),
                fresh => fresh,
            },
            None if self.is_live() => look_up(),
            None => Fact::Absent,
        }
    }

    /// The pods that a selector takes in, whoever owns them.
    pub fn pods(&self, namespace: &str, selector: &Selector) -> Option<Vec<&'a Pod>> {
        if self.inventory.has_finished_pods {
            return Some(self.inventory.pods_selected_by(namespace, selector));
        }
        let lookup = Lookup::Pods {
            namespace: namespace.into(),
            selector: selector.to_query(),
        };
        Some(ask!(self, lookup, Pods).known()?.iter().collect())
    }

    /// The same without those that have finished, for which the webhook's cache will do.
    pub fn unfinished_pods(&self, namespace: &str, selector: &Selector) -> Option<Vec<&'a Pod>> {
        let mut pods = match self.inventory.knows_pods {
            true => self.inventory.pods_selected_by(namespace, selector),
            false => self.pods(namespace, selector)?,
        };
        pods.retain(|pod| !pod.is_finished());
        Some(pods)
    }

    /// The same, or if nobody can say, those that were last seen.
    pub fn latest_pods(&self, namespace: &str, selector: &Selector) -> Vec<&'a Pod> {
        self.if_answered(|| self.unfinished_pods(namespace, selector))
            .unwrap_or_else(|| self.inventory.pods_selected_by(namespace, selector))
    }

    /// The unfinished pods on a node, in the same way.
    pub fn latest_pods_on(&self, node: &str) -> Vec<&'a Pod> {
        self.pods_on(&[node], false)
    }

    /// Those on several nodes that are not Ready, or are being deleted.
    pub fn latest_unready_pods_on(&self, nodes: &[&str]) -> Vec<&'a Pod> {
        let mut pods = self.pods_on(nodes, true);
        pods.retain(|pod| !pod.is_ready || pod.meta.is_terminating());
        pods
    }

    /// It walks the whole cache, which has no index by node.
    fn pods_on(&self, nodes: &[&str], only_unready: bool) -> Vec<&'a Pod> {
        let mut pods = Vec::new();
        let mut from_cache = BTreeSet::new();
        for node in nodes {
            let look_up = || {
                ask!(
                    self,
                    Lookup::PodsOn {
                        node: (*node).into(),
                        only_unready
                    },
                    Pods
                )
                .known()
            };
            match (!self.inventory.knows_pods).then(|| self.if_answered(look_up)) {
                Some(Some(listed)) => pods.extend(listed),
                _ => drop(from_cache.insert(*node)),
            }
        }
        if !from_cache.is_empty() {
            let cached = self.inventory.pods();
            pods.extend(cached.filter(|pod| from_cache.contains(pod.node.as_str())));
        }
        pods.retain(|pod| !pod.is_finished());
        pods
    }

    /// The records of drains as they are now.
    pub fn fresh_drains(&self) -> Option<&'a [Drain]> {
        ask!(self, Lookup::Drains, Drains)
            .known()
            .map(Vec::as_slice)
    }

    pub fn turns(&self, lease: &str) -> Fact<&'a CustomObject> {
        ask!(self, Lookup::Turns(lease.into()), Object).map(|lease| &**lease)
    }

    /// A pod as it is now, not as the cache last saw it.
    pub fn fresh_pod(&self, namespace: &str, name: &str) -> Fact<&'a Pod> {
        let lookup = Lookup::Pod {
            namespace: namespace.into(),
            name: name.into(),
        };
        ask!(self, lookup, Pod).map(|pod| &**pod)
    }

    /// The same for a node.
    pub fn fresh_node(&self, name: &str) -> Fact<&'a Node> {
        ask!(self, Lookup::Node(name.into()), Node).map(|node| &**node)
    }

    pub fn gate_state(&self, lease: &str) -> Fact<&'a CustomObject> {
        ask!(self, Lookup::GateState(lease.into()), Object).map(|lease| &**lease)
    }

    pub fn probe(&self, name: &str, object: Option<&ObjectRef>) -> Option<&'a super::ProbeReading> {
        let object = object.map(|object| (object.namespace.clone(), object.name.clone()));
        let name = name.into();
        ask!(self, Lookup::Probe { name, object }, Probe).known()
    }
}
