//! What the stored roles and bindings let a service account do.
//!
//! An answer is `None` when there is no RBAC to read, or when a role that might grant more is bound
//! but out of sight.

use super::{Inventory, Origin};
use crate::model::{Binding, LeaseAccess, LeaseQuery, Lock, Object, Role, Source, Workload};
use crate::store::index::{Entry, any_value_key, label_key, label_range};
use std::sync::Arc;

/// The role that a binding names.
enum Bound<'a> {
    Role(&'a Role),
    /// It is not stored, yet what it grants on locks is known.
    Implied(LeaseAccess),
    OutOfSight,
}

/// Bindings are filed like labels, the subject for the label and the namespace for its value, so
/// that those of one subject lie side by side.
fn binding_key(subject: &str, namespace: &str) -> u64 {
    label_key("", subject, namespace)
}

impl Inventory {
    pub(super) fn index_binding(&mut self, namespace: &str, binding: &Arc<Binding>, entry: Entry) {
        for subject in binding.subjects.iter() {
            self.bindings
                .set(binding_key(subject, namespace), binding, entry);
        }
    }

    fn has_rbac(&self) -> bool {
        let is_read = |source: &Source| !self.unread.contains(source);
        let is_present = |source: &Source| self.names(*source).next().is_some();
        Source::RBAC.iter().all(is_read) && Source::RBAC.iter().any(is_present)
    }

    fn bound_by(&self, binding: &Binding) -> Bound<'_> {
        let (source, namespace) = if binding.is_cluster_role {
            (Source::ClusterRoles, "")
        } else {
            (Source::Roles, binding.namespace.as_str())
        };
        let is_live = self.origin == Origin::Cluster;
        match self.get(source, namespace, &binding.role) {
            Some(Object::Role(role)) if is_live || !role.is_unfilled => Bound::Role(role),
            None if self.is_unreadable(source, namespace, &binding.role) => Bound::OutOfSight,
            None if is_live => Bound::Implied(LeaseAccess::default()),
            None => Role::built_in(&binding.role).map_or(Bound::OutOfSight, Bound::Implied),
            Some(_) => Bound::OutOfSight,
        }
    }

    /// The roles that a user or group holds in a namespace, or everywhere.
    fn roles_in(&self, subject: &str, namespace: &str) -> Vec<Bound<'_>> {
        ["", namespace]
            .into_iter()
            .flat_map(|scope| self.bindings.get(binding_key(subject, scope)))
            .filter(|binding| binding.subjects.contains(subject))
            .map(|binding| self.bound_by(binding))
            .collect()
    }

    pub fn lease_access(&self, query: &LeaseQuery) -> Option<LeaseAccess> {
        self.lock_access(Lock::Lease, query)
    }

    /// The account's access to a lock of the Lease's namespace and name.
    pub fn lock_access(&self, lock: Lock, query: &LeaseQuery) -> Option<LeaseAccess> {
        let mut access = LeaseAccess::default();
        let mut is_complete = self.has_rbac();
        for subject in [query.user()].into_iter().chain(query.groups()) {
            for bound in self.roles_in(&subject, &query.namespace) {
                match bound {
                    Bound::Role(role) => access.grant(role.grants(lock, query)),
                    Bound::Implied(granted) => access.grant(granted),
                    Bound::OutOfSight => is_complete = false,
                }
            }
            if access == LeaseAccess::FULL {
                return Some(access);
            }
        }
        is_complete.then_some(access)
    }

    /// Whether the query's account may write a lock of any kind, in any namespace.
    pub fn may_write_any_lock(&self, query: &LeaseQuery) -> Option<bool> {
        let mut is_complete = self.has_rbac();
        for subject in [query.user()].into_iter().chain(query.groups()) {
            let bindings = self
                .bindings
                .range(label_range(any_value_key("", &subject)));
            for binding in bindings.filter(|binding| binding.subjects.contains(&subject)) {
                match self.bound_by(binding) {
                    Bound::Role(role) if role.writes_any_lock() => return Some(true),
                    Bound::Implied(LeaseAccess::FULL) => return Some(true),
                    Bound::OutOfSight => is_complete = false,
                    Bound::Role(_) | Bound::Implied(_) => {}
                }
            }
        }
        is_complete.then_some(false)
    }

    /// Whether the workload's own account may write the status of Ingresses or Gateways.
    pub fn routes_traffic(&self, workload: &Workload) -> bool {
        let (namespace, account) = (&workload.meta.namespace, &workload.pod.service_account);
        // Unrelated workloads share the default account.
        if account == "default" {
            return false;
        }
        let user = format!("system:serviceaccount:{namespace}:{account}");
        let roles = self.roles_in(&user, namespace);
        roles
            .iter()
            .any(|bound| matches!(bound, Bound::Role(role) if role.routes_traffic))
    }
}
