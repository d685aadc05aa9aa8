//! Tells reconcilers what the cache's writer has changed.

use crate::model::{Name, Source};
use std::collections::BTreeSet;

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
        if Source::CACHED_WITH_DRAINS.contains(&source) {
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

    pub(super) fn add(&mut self, more: &Self) {
        self.namespaces.extend(more.namespaces.iter().cloned());
        self.everything |= more.everything;
        self.policies |= more.policies;
        self.custom_objects |= more.custom_objects;
        self.history |= more.history;
    }
}
