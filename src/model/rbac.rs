//! What RBAC objects let a service account do: take a leader-election lock, or route traffic.

use super::json_structs;
use super::{Meta, Name, Strings};
use serde::Deserialize;
use serde::de::IgnoredAny;
use strum::VariantArray;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct LeaseQuery {
    pub account_namespace: Name,
    pub account: Name,
    pub namespace: Name,
    /// Not every profile can know it: CSI sidecars name their Lease after the driver.
    pub name: Option<Name>,
}

impl LeaseQuery {
    /// Asks about the service account of the workload's pods.
    pub fn new(workload: &super::Workload, namespace: &str, name: Option<&str>) -> Self {
        Self {
            account_namespace: workload.meta.namespace.clone(),
            account: workload.pod.service_account.clone(),
            namespace: namespace.into(),
            name: name.map(Name::from),
        }
    }

    pub fn user(&self) -> String {
        format!(
            "system:serviceaccount:{}:{}",
            self.account_namespace, self.account
        )
    }

    pub fn groups(&self) -> [String; 3] {
        let in_namespace = format!("system:serviceaccounts:{}", self.account_namespace);
        [
            "system:authenticated".into(),
            "system:serviceaccounts".into(),
            in_namespace,
        ]
    }

    /// The name that a request with this verb carries. A create has none when it is authorized.
    pub fn name_for(&self, verb: &str) -> Option<&str> {
        self.name.as_deref().filter(|_| verb != "create")
    }
}

/// Which of [`LeaseAccess::VERBS`] are allowed.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LeaseAccess(pub [bool; 3]);

impl LeaseAccess {
    pub const VERBS: [&str; 3] = ["get", "create", "update"];
    pub const FULL: Self = Self([true; 3]);

    pub fn missing(self) -> Vec<&'static str> {
        Self::VERBS
            .into_iter()
            .zip(self.0)
            .filter(|(_, allowed)| !allowed)
            .map(|(verb, _)| verb)
            .collect()
    }

    pub fn grant(&mut self, other: Self) {
        self.0 = std::array::from_fn(|verb| self.0[verb] || other.0[verb]);
    }
}

/// What a leader election can lock. Programs from before 2022 often use one of the last two.
#[derive(Clone, Copy, Debug, PartialEq, VariantArray)]
pub enum Lock {
    Lease,
    ConfigMap,
    Endpoints,
}

/// A Role or ClusterRole, reduced to its rules on locks.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "RoleJson")]
pub struct Role {
    rules: Vec<Rule>,
    /// An aggregated role in a manifest: the cluster fills in its rules.
    pub is_unfilled: bool,
    /// It may write the status of Ingresses or Gateways, as only their controller needs to.
    pub routes_traffic: bool,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    api_groups: Strings,
    resources: Strings,
    resource_names: Strings,
    verbs: Strings,
}

impl Rule {
    fn is_on(&self, lock: Lock) -> bool {
        let (group, resource) = match lock {
            Lock::Lease => ("coordination.k8s.io", "leases"),
            Lock::ConfigMap => ("", "configmaps"),
            Lock::Endpoints => ("", "endpoints"),
        };
        self.api_groups.includes(group) && self.resources.includes(resource)
    }

    fn writes(&self) -> bool {
        ["create", "update", "patch"]
            .iter()
            .any(|verb| self.verbs.includes(verb))
    }

    fn routes_traffic(&self) -> bool {
        let statuses = [
            "ingresses/status",
            "gateways/status",
            "gatewayclasses/status",
        ];
        self.writes()
            && statuses
                .iter()
                .any(|status| self.resources.contains(status))
    }
}

impl Role {
    /// Whether it lets its holder write a lock of any kind and name.
    pub fn writes_any_lock(&self) -> bool {
        self.rules.iter().any(Rule::writes)
    }

    pub fn grants(&self, lock: Lock, query: &LeaseQuery) -> LeaseAccess {
        LeaseAccess(LeaseAccess::VERBS.map(|verb| {
            let is_named = |rule: &Rule| {
                query
                    .name_for(verb)
                    .is_some_and(|name| rule.resource_names.contains(name))
            };
            self.rules.iter().any(|rule| {
                rule.is_on(lock)
                    && rule.verbs.includes(verb)
                    && (rule.resource_names.is_empty() || is_named(rule))
            })
        }))
    }

    /// What a role that every cluster has grants, for inputs that bind it without holding it.
    pub fn built_in(name: &str) -> Option<LeaseAccess> {
        match name {
            "cluster-admin" | "admin" | "edit" => Some(LeaseAccess::FULL),
            "view" | "system:auth-delegator" | "extension-apiserver-authentication-reader" => {
                Some(LeaseAccess::default())
            }
            _ => None,
        }
    }
}

/// A RoleBinding or ClusterRoleBinding.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "BindingJson")]
pub struct Binding {
    /// Empty for a ClusterRoleBinding.
    pub namespace: Name,
    pub role: Name,
    pub is_cluster_role: bool,
    /// The users and groups that can stand for a service account, as the API server names them.
    pub subjects: Strings,
}

json_structs! {
    RoleJson { rules: Vec<Rule>, aggregation_rule: Option<IgnoredAny> }
    BindingJson { metadata: Meta, role_ref: Reference, subjects: Vec<Reference> }
    Reference { kind: Name, name: Name, namespace: Name }
}

impl From<RoleJson> for Role {
    fn from(
        RoleJson {
            mut rules,
            aggregation_rule,
        }: RoleJson,
    ) -> Self {
        let is_unfilled = aggregation_rule.is_some() && rules.is_empty();
        let routes_traffic = rules.iter().any(Rule::routes_traffic);
        rules.retain(|rule| Lock::VARIANTS.iter().any(|lock| rule.is_on(*lock)));
        rules.shrink_to_fit();
        Self {
            rules,
            is_unfilled,
            routes_traffic,
        }
    }
}

impl From<BindingJson> for Binding {
    fn from(
        BindingJson {
            metadata,
            role_ref,
            subjects: listed,
        }: BindingJson,
    ) -> Self {
        let subjects = listed.into_iter().filter_map(|subject| {
            let namespace = if subject.namespace.is_empty() {
                &metadata.namespace
            } else {
                &subject.namespace
            };
            match subject.kind.as_str() {
                "ServiceAccount" => Some(compact_str::format_compact!(
                    "system:serviceaccount:{namespace}:{}",
                    subject.name
                )),
                _ if subject.name.starts_with("system:") => Some(subject.name),
                _ => None,
            }
        });
        Self {
            subjects: subjects.collect(),
            namespace: metadata.namespace,
            role: role_ref.name,
            is_cluster_role: role_ref.kind == "ClusterRole",
        }
    }
}
