//! The built-in types that Keelhold reads, and how each becomes a summary.

use super::json_structs;
use super::objects::ScaledObject;
use super::rbac::{Binding, Role};
use super::{ApiExtension, Service, WebhookConfiguration};
use super::{
    Autoscaler, Budget, Claim, Drain, Job, Kind, LimitRange, Meta, Node, Pod, Quota, ReplicaSet,
    Volume, Workload, parse, parse_or_locate, split_api_version,
};
use std::sync::Arc;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Source {
    Workloads(Kind),
    Namespaces,
    Budgets,
    Autoscalers,
    Claims,
    Volumes,
    Nodes,
    Roles,
    ClusterRoles,
    RoleBindings,
    ClusterRoleBindings,
    ServiceAccounts,
    Quotas,
    LimitRanges,
    Services,
    MutatingWebhooks,
    ValidatingWebhooks,
    ApiServices,
    Definitions,
    /// KEDA's. In a cluster each has a HorizontalPodAutoscaler, so they are read only from files.
    ScaledObjects,
    ReplicaSets,
    ReplicationControllers,
    Pods,
    Jobs,
    PriorityClasses,
    Leases,
    /// The ConfigMaps that hold an installed Keelhold's policies.
    PolicyMaps,
    /// The Leases in which an installed Keelhold records drains.
    Drains,
    CsiNodes,
    CsiDrivers,
    RuntimeClasses,
    DeviceClasses,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Object {
    Workload(Arc<Workload>),
    Namespace(Arc<Meta>),
    Budget(Arc<Budget>),
    Autoscaler(Arc<Autoscaler>),
    Claim(Arc<Claim>),
    Volume(Arc<Volume>),
    Node(Arc<Node>),
    Role(Arc<Role>),
    Binding(Arc<Binding>),
    /// Rules read nothing of it but that it exists.
    Existing,
    Quota(Arc<Quota>),
    LimitRange(Arc<LimitRange>),
    Service(Arc<Service>),
    Webhooks(Arc<WebhookConfiguration>),
    ApiExtension(Arc<ApiExtension>),
    ReplicaSet(Arc<ReplicaSet>),
    Pod(Arc<Pod>),
    Job(Arc<Job>),
    Drain(Arc<Drain>),
}

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ADMISSION: &str = "admissionregistration.k8s.io/v1";

impl AsRef<[Self]> for Source {
    fn as_ref(&self) -> &[Self] {
        std::slice::from_ref(self)
    }
}

impl Source {
    /// What rules read from a cluster. Workloads come last, since the rest says what they are.
    pub const ALL: [Self; 21] = [
        Self::Namespaces,
        Self::Nodes,
        Self::Autoscalers,
        Self::Claims,
        Self::Volumes,
        Self::Roles,
        Self::ClusterRoles,
        Self::RoleBindings,
        Self::ClusterRoleBindings,
        Self::ServiceAccounts,
        Self::Quotas,
        Self::LimitRanges,
        Self::Services,
        Self::MutatingWebhooks,
        Self::ValidatingWebhooks,
        Self::ApiServices,
        Self::Definitions,
        Self::Budgets,
        Self::Workloads(Kind::Deployment),
        Self::Workloads(Kind::StatefulSet),
        Self::Workloads(Kind::DaemonSet),
    ];
    /// Pods, and what leads from them to their workloads.
    pub const FOR_EVICTIONS: [Self; 2] = [Self::ReplicaSets, Self::Pods];
    /// Cached only where evictions are judged. What the cache lacks of these is looked up.
    pub const CACHED_WITH_DRAINS: [Self; 3] = [Self::Drains, Self::ReplicaSets, Self::Pods];
    /// Only a rehearsal reads these, and it goes on without those that it may not.
    pub const OFFERS: [Self; 4] = [
        Self::CsiNodes,
        Self::CsiDrivers,
        Self::RuntimeClasses,
        Self::DeviceClasses,
    ];
    pub const WORKLOADS: [Self; 3] = [
        Self::Workloads(Kind::Deployment),
        Self::Workloads(Kind::StatefulSet),
        Self::Workloads(Kind::DaemonSet),
    ];
    pub const WEBHOOKS: [Self; 2] = [Self::MutatingWebhooks, Self::ValidatingWebhooks];
    pub const RBAC: [Self; 4] = [
        Self::Roles,
        Self::ClusterRoles,
        Self::RoleBindings,
        Self::ClusterRoleBindings,
    ];

    /// What a rehearsal reads. Definitions are large, and say nothing about where a pod can run.
    pub fn rehearsed() -> impl Iterator<Item = Self> {
        let for_rules = Self::ALL
            .into_iter()
            .filter(|source| *source != Self::Definitions);
        let more = [
            Self::PriorityClasses,
            Self::Leases,
            Self::PolicyMaps,
            Self::Jobs,
            Self::ReplicationControllers,
        ];
        for_rules
            .chain(more)
            .chain(Self::OFFERS)
            .chain(Self::FOR_EVICTIONS)
    }

    /// `None` for a type that no rehearsal reads, such as another project's of the same kind.
    pub fn of_rehearsed(api_version: &str, kind: &str) -> Option<Self> {
        let group = |api_version| split_api_version(api_version).0;
        Self::rehearsed()
            .find(|known| known.kind() == kind && group(known.names().0) == group(api_version))
    }

    /// Its API version, kind and plural.
    pub fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Workloads(Kind::Deployment) => ("apps/v1", "Deployment", "deployments"),
            Self::Workloads(Kind::StatefulSet) => ("apps/v1", "StatefulSet", "statefulsets"),
            Self::Workloads(Kind::DaemonSet) => ("apps/v1", "DaemonSet", "daemonsets"),
            Self::Namespaces => ("v1", "Namespace", "namespaces"),
            Self::Budgets => ("policy/v1", Budget::KIND, "poddisruptionbudgets"),
            Self::Autoscalers => (
                "autoscaling/v2",
                "HorizontalPodAutoscaler",
                "horizontalpodautoscalers",
            ),
            Self::Claims => ("v1", "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::Volumes => ("v1", "PersistentVolume", "persistentvolumes"),
            Self::Nodes => ("v1", "Node", "nodes"),
            Self::Roles => (RBAC, "Role", "roles"),
            Self::ClusterRoles => (RBAC, "ClusterRole", "clusterroles"),
            Self::RoleBindings => (RBAC, "RoleBinding", "rolebindings"),
            Self::ClusterRoleBindings => (RBAC, "ClusterRoleBinding", "clusterrolebindings"),
            Self::ServiceAccounts => ("v1", "ServiceAccount", "serviceaccounts"),
            Self::Quotas => ("v1", "ResourceQuota", "resourcequotas"),
            Self::LimitRanges => ("v1", "LimitRange", "limitranges"),
            Self::Services => ("v1", "Service", "services"),
            Self::MutatingWebhooks => (
                ADMISSION,
                "MutatingWebhookConfiguration",
                "mutatingwebhookconfigurations",
            ),
            Self::ValidatingWebhooks => (
                ADMISSION,
                "ValidatingWebhookConfiguration",
                "validatingwebhookconfigurations",
            ),
            Self::ApiServices => ("apiregistration.k8s.io/v1", "APIService", "apiservices"),
            Self::Definitions => (
                "apiextensions.k8s.io/v1",
                "CustomResourceDefinition",
                "customresourcedefinitions",
            ),
            Self::ScaledObjects => ("keda.sh/v1alpha1", "ScaledObject", "scaledobjects"),
            Self::ReplicaSets => ("apps/v1", "ReplicaSet", "replicasets"),
            Self::ReplicationControllers => {
                ("v1", "ReplicationController", "replicationcontrollers")
            }
            Self::Pods => ("v1", "Pod", "pods"),
            Self::Jobs => ("batch/v1", "Job", "jobs"),
            Self::PriorityClasses => ("scheduling.k8s.io/v1", "PriorityClass", "priorityclasses"),
            Self::Leases | Self::Drains => ("coordination.k8s.io/v1", "Lease", "leases"),
            Self::PolicyMaps => ("v1", "ConfigMap", "configmaps"),
            Self::CsiNodes => ("storage.k8s.io/v1", "CSINode", "csinodes"),
            Self::CsiDrivers => ("storage.k8s.io/v1", "CSIDriver", "csidrivers"),
            Self::RuntimeClasses => ("node.k8s.io/v1", "RuntimeClass", "runtimeclasses"),
            Self::DeviceClasses => ("resource.k8s.io/v1", "DeviceClass", "deviceclasses"),
        }
    }

    /// The source of a kind of object that files may hold.
    pub fn of_kind(kind: &str) -> Option<Self> {
        let mut sources = Self::ALL.into_iter().chain([Self::ScaledObjects]);
        sources.find(|source| source.kind() == kind)
    }

    /// Whether it only adds to what is known of workloads. Such an object in a file is skipped,
    /// not refused, when it cannot be read.
    pub fn is_optional(self) -> bool {
        matches!(
            self,
            Self::ServiceAccounts
                | Self::Quotas
                | Self::LimitRanges
                | Self::Services
                | Self::MutatingWebhooks
                | Self::ValidatingWebhooks
                | Self::ApiServices
                | Self::Definitions
                | Self::ScaledObjects
        )
    }

    pub fn kind(self) -> &'static str {
        self.names().1
    }

    pub fn plural(self) -> &'static str {
        self.names().2
    }

    pub fn is_namespaced(self) -> bool {
        !matches!(
            self,
            Self::Namespaces
                | Self::Volumes
                | Self::Nodes
                | Self::ClusterRoles
                | Self::ClusterRoleBindings
                | Self::MutatingWebhooks
                | Self::ValidatingWebhooks
                | Self::ApiServices
                | Self::Definitions
                | Self::PriorityClasses
        ) && !Self::OFFERS.contains(&self)
    }

    pub fn parse(self, json: &str) -> serde_json::Result<Object> {
        json_structs! { NamespaceJson { metadata: Meta } }
        Ok(match self {
            Self::Workloads(kind) => Object::Workload(Arc::new(Workload::parse(kind, json)?)),
            Self::Namespaces => Object::Namespace(Arc::new(parse::<NamespaceJson>(json)?.metadata)),
            Self::Budgets => Object::Budget(parse(json)?),
            Self::Autoscalers => Object::Autoscaler(parse(json)?),
            Self::Claims => Object::Claim(parse(json)?),
            Self::Volumes => Object::Volume(parse(json)?),
            Self::Nodes => Object::Node(parse(json)?),
            Self::Roles | Self::ClusterRoles => Object::Role(parse(json)?),
            Self::RoleBindings | Self::ClusterRoleBindings => Object::Binding(parse(json)?),
            Self::ServiceAccounts
            | Self::PriorityClasses
            | Self::Leases
            | Self::PolicyMaps
            | Self::CsiNodes
            | Self::CsiDrivers
            | Self::RuntimeClasses
            | Self::DeviceClasses => Object::Existing,
            Self::Quotas => Object::Quota(parse(json)?),
            Self::LimitRanges => Object::LimitRange(parse(json)?),
            Self::Services => Object::Service(parse(json)?),
            Self::MutatingWebhooks | Self::ValidatingWebhooks => Object::Webhooks(parse(json)?),
            Self::ApiServices | Self::Definitions => Object::ApiExtension(parse(json)?),
            Self::ReplicaSets | Self::ReplicationControllers => Object::ReplicaSet(parse(json)?),
            Self::Pods => Object::Pod(parse(json)?),
            Self::Jobs => Object::Job(parse(json)?),
            Self::Drains => Object::Drain(Arc::new(Drain::parse(json)?)),
            Self::ScaledObjects => {
                Object::Autoscaler(Arc::new(parse::<ScaledObject>(json)?.into()))
            }
        })
    }

    /// The field that stops `json` from being read, for the types that people get wrong by hand.
    pub fn faulty_path(self, json: &str) -> Option<String> {
        match self {
            Self::Workloads(kind) => Workload::faulty_path(kind, json),
            Self::Budgets => parse_or_locate::<Budget>(json).err(),
            _ => None,
        }
    }
}
