//! Tells reconcilers what the cache's writer has changed.

use crate::model::{Name, Source};
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::{Arc, Weak};
use tokio::sync::Notify;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Changes {
    /// The namespaces in which an object changed. Cluster-scoped custom resources are in "".
    pub namespaces: BTreeSet<Name>,
    /// Something changed that can affect any namespace, such as a node or the policies.
    pub everything: bool,
    pub policies: bool,
    pub custom_objects: bool,
    pub history: bool,
}

impl Changes {
    pub(super) fn note(&mut self, source: Source, namespace: &str, name: &str) {
        // These change all the time, and what matters of that shows in their workload's status.
        if Source::FOR_EVICTIONS.contains(&source) {
            return;
        }
        // A RoleBinding can give access to a service account of any namespace.
        let is_rbac = Source::RBAC.contains(&source);
        if source == Source::Namespaces {
            self.namespaces.insert(name.into());
        } else if is_rbac || !source.is_namespaced() {
            self.everything = true;
        } else {
            self.namespaces.insert(namespace.into());
        }
    }

    fn add(&mut self, more: &Self) {
        self.namespaces.extend(more.namespaces.iter().cloned());
        self.everything |= more.everything;
        self.policies |= more.policies;
        self.custom_objects |= more.custom_objects;
        self.history |= more.history;
    }
}

/// Collects changes until its owner takes them, so a slow owner misses none and delays nobody.
#[derive(Default)]
pub struct Subscription {
    collected: Mutex<Changes>,
    arrived: Notify,
}

impl Subscription {
    /// Waits for changes. They are already in the cache when this returns.
    pub async fn next(&self) -> Changes {
        loop {
            let changes = std::mem::take(&mut *self.collected.lock());
            if changes != Changes::default() {
                return changes;
            }
            self.arrived.notified().await;
        }
    }

    /// Waits for changes that `is_relevant` accepts, and drops the rest.
    pub async fn wait_for(&self, is_relevant: impl Fn(&Changes) -> bool) {
        while !is_relevant(&self.next().await) {}
    }
}

#[derive(Default)]
pub(super) struct Subscribers(Mutex<Vec<Weak<Subscription>>>);

impl Subscribers {
    pub fn subscribe(&self) -> Arc<Subscription> {
        let subscription = Arc::default();
        self.0.lock().push(Arc::downgrade(&subscription));
        subscription
    }

    pub fn tell(&self, changes: &Changes) {
        let mut subscribers = self.0.lock();
        subscribers.retain(|subscriber| subscriber.strong_count() > 0);
        for subscription in subscribers.iter().filter_map(Weak::upgrade) {
            subscription.collected.lock().add(changes);
            subscription.arrived.notify_one();
        }
    }
}
