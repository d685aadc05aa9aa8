//! Deployments, StatefulSets and DaemonSets, and the custom resources that stand in for them, as one type.

use super::json_structs;
use super::keys::LAST_APPLIED;
use super::objects::Condition;
use super::parse_or_locate;
use super::{
    Amount, Labels, Meta, Name, PodTemplate, Progress, ResourceType, Selector, stable_hash,
};
use jiff::Timestamp;
use serde_json::value::RawValue;
use std::fmt;
use std::sync::Arc;
use strum::{Display, IntoStaticStr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, IntoStaticStr)]
pub enum Kind {
    Deployment,
    StatefulSet,
    DaemonSet,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Deployment, Self::StatefulSet, Self::DaemonSet];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }

    /// From a word such as `deploy` or `Deployments.apps`.
    pub fn from_kubectl_name(name: &str) -> Option<Self> {
        match name.to_lowercase().trim_end_matches(".apps") {
            "deployment" | "deployments" | "deploy" => Some(Self::Deployment),
            "statefulset" | "statefulsets" | "sts" => Some(Self::StatefulSet),
            "daemonset" | "daemonsets" | "ds" => Some(Self::DaemonSet),
            _ => None,
        }
    }

    pub fn strategy_path(self) -> &'static str {
        if self == Self::Deployment {
            "spec.strategy"
        } else {
            "spec.updateStrategy"
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadKey {
    pub namespace: Name,
    pub kind: Kind,
    pub name: Name,
}

impl WorkloadKey {
    /// From `Kind/name`, as stored records name a workload.
    pub fn parse(namespace: &str, key: &str) -> Option<Self> {
        let (kind, name) = key.split_once('/')?;
        Some(Self {
            namespace: namespace.into(),
            kind: Kind::from_name(kind)?,
            name: name.into(),
        })
    }
}

/// An update strategy with Kubernetes' defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    Recreate,
    OnDelete,
    Rolling {
        max_surge: Amount,
        max_unavailable: Amount,
        partition: i64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub kind: Kind,
    pub meta: Meta,
    /// As stated. DaemonSets have none.
    pub replicas: Option<i64>,
    pub strategy: Strategy,
    pub paused: bool,
    pub min_ready_seconds: i64,
    pub selector: Selector,
    pub pod: PodTemplate,
    /// The labels and annotations in a StatefulSet's `volumeClaimTemplates`.
    pub claim_metadata: Labels,
    /// Equal for equal templates, as the API server writes them.
    pub template_hash: u64,
    pub status: Status,
    /// Present for a custom resource. `kind` is then the built-in one that replaces its pods in the same way.
    pub stand_in: Option<Arc<StandIn>>,
}

/// What sets apart a custom resource that is used in place of a workload, such as an Argo Rollout.
#[derive(Debug, PartialEq)]
pub struct StandIn {
    pub resource: ResourceType,
    /// It owns its pods directly and has no `scale` subresource, so Kubernetes cannot tell how many it should have.
    pub lacks_scale: bool,
    /// The workload whose template it borrows, if it scales that one to zero.
    pub replaces: Option<WorkloadKey>,
}

/// The three kinds' status fields under one set of names.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    pub observed_generation: i64,
    /// DaemonSets only: the number of nodes that should run a pod.
    pub desired: i64,
    pub pods: i64,
    pub updated: i64,
    pub available: i64,
    /// StatefulSets only: the current and the update revision differ.
    pub between_revisions: bool,
    /// Deployments only: the `Progressing` condition, and its last update.
    pub progress: Progress,
    pub progressed_at: Option<Timestamp>,
    pub unavailable_since: Option<Timestamp>,
    /// Deployments only: why a pod could not be created, from the `ReplicaFailure` condition.
    pub replica_failure: Option<Box<str>>,
}

impl Workload {
    pub fn parse(kind: Kind, json: &str) -> serde_json::Result<Self> {
        // The last two are most of a stored object, and no rule reads them.
        const LIFTED: [&[&str]; 3] = [
            &["spec", "template"],
            &["metadata", "managedFields"],
            &["metadata", "annotations", LAST_APPLIED],
        ];
        let (rest, [lifted, ..]) = super::lift(json, LIFTED);
        let WorkloadJson {
            metadata,
            spec,
            status,
        } = super::parse(&rest)?;
        let template = lifted
            .or(spec.template.as_deref().map(RawValue::get))
            .unwrap_or("{}");
        let strategy = if kind == Kind::Deployment {
            spec.strategy
        } else {
            spec.update_strategy
        };
        Ok(Self {
            kind,
            meta: metadata,
            replicas: spec
                .replicas
                .filter(|_| kind != Kind::DaemonSet)
                .map(i64::from),
            strategy: strategy.with_defaults(kind)?,
            paused: spec.paused,
            min_ready_seconds: spec.min_ready_seconds.into(),
            selector: spec.selector,
            pod: super::parse(template)?,
            claim_metadata: (spec.volume_claim_templates.iter())
                .flat_map(|claim| [&claim.metadata.labels, &claim.metadata.annotations])
                .flat_map(Labels::iter)
                .collect(),
            template_hash: stable_hash(&[template]),
            status: status.summarize(kind),
            stand_in: None,
        })
    }

    /// The field that stops `json` from being read, as a path such as `spec.replicas`.
    pub fn faulty_path(kind: Kind, json: &str) -> Option<String> {
        let workload: WorkloadJson = match parse_or_locate(json) {
            Ok(workload) => workload,
            Err(path) => return Some(path),
        };
        let template = workload
            .spec
            .template
            .as_deref()
            .map_or("{}", RawValue::get);
        Some(match parse_or_locate::<PodTemplate>(template) {
            Err(path) => format!("spec.template.{path}"),
            Ok(_) => format!("{}.type", kind.strategy_path()),
        })
    }

    pub fn key(&self) -> WorkloadKey {
        WorkloadKey {
            namespace: self.meta.namespace.clone(),
            kind: self.kind,
            name: self.meta.name.clone(),
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.kind == other.kind
            && self.meta.name == other.meta.name
            && self.meta.namespace == other.meta.namespace
            && self.group_and_kind() == other.group_and_kind()
    }

    /// Its own API version and kind.
    pub fn type_names(&self) -> (&str, &str) {
        match self.stand_in.as_deref() {
            Some(StandIn { resource, .. }) => (&resource.api_version, &resource.kind),
            None => ("apps/v1", self.kind.name()),
        }
    }

    pub fn group_and_kind(&self) -> (&str, &str) {
        let (api_version, kind) = self.type_names();
        (super::split_api_version(api_version).0, kind)
    }

    /// How many pods it asks for.
    pub fn desired(&self) -> i64 {
        if self.kind == Kind::DaemonSet {
            self.status.desired
        } else {
            self.replicas.unwrap_or(1)
        }
    }

    /// The surge and the unavailable pods of a rolling update of `pods` pods, rounded as each controller rounds.
    pub fn rolling_limits(&self, pods: i64) -> Option<(i64, i64)> {
        let Strategy::Rolling {
            max_surge,
            max_unavailable,
            ..
        } = self.strategy
        else {
            return None;
        };
        let surge = max_surge.rounded_up(pods);
        let unavailable = match self.kind {
            Kind::DaemonSet => max_unavailable.rounded_up(pods),
            Kind::Deployment | Kind::StatefulSet => max_unavailable.rounded_down(pods),
        };
        Some((
            surge,
            if surge == 0 {
                unavailable.max(1)
            } else {
                unavailable
            }
            .min(pods),
        ))
    }

    /// The pods of a StatefulSet that an update leaves alone.
    pub fn partition(&self) -> i64 {
        match self.strategy {
            Strategy::Rolling { partition, .. } => partition,
            Strategy::Recreate | Strategy::OnDelete => 0,
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", self.type_names().1, self.meta.name)
    }
}

json_structs! {
    WorkloadJson { metadata: Meta, spec: SpecJson, status: StatusJson }
    SpecJson {
        replicas: Option<u32>,
        strategy: StrategyJson,
        update_strategy: StrategyJson,
        paused: bool,
        min_ready_seconds: u32,
        selector: Selector,
        template: Option<Box<RawValue>>,
        volume_claim_templates: Vec<ClaimJson>
    }
    ClaimJson { metadata: ClaimMetaJson }
    ClaimMetaJson { labels: Labels, annotations: Labels }
    StrategyJson { r#type: Name, rolling_update: RollingJson }
    RollingJson { max_surge: Option<Amount>, max_unavailable: Option<Amount>, partition: u32 }
    StatusJson {
        observed_generation: i64,
        replicas: i32,
        updated_replicas: i32,
        available_replicas: i32,
        current_revision: Name,
        update_revision: Name,
        desired_number_scheduled: i32,
        current_number_scheduled: i32,
        updated_number_scheduled: i32,
        number_available: i32,
        conditions: Vec<Condition>
    }
}

impl StrategyJson {
    fn with_defaults(self, kind: Kind) -> serde_json::Result<Strategy> {
        let (surge, unavailable) = match kind {
            Kind::Deployment => (Amount::Percent(25), Amount::Percent(25)),
            Kind::StatefulSet | Kind::DaemonSet => (Amount::Count(0), Amount::Count(1)),
        };
        let rolling = self.rolling_update;
        match (self.r#type.as_str(), kind) {
            ("Recreate", Kind::Deployment | Kind::StatefulSet) => Ok(Strategy::Recreate),
            ("OnDelete", Kind::StatefulSet | Kind::DaemonSet) => Ok(Strategy::OnDelete),
            ("" | "RollingUpdate", _) => Ok(Strategy::Rolling {
                max_surge: rolling
                    .max_surge
                    .filter(|_| kind != Kind::StatefulSet)
                    .unwrap_or(surge),
                max_unavailable: rolling.max_unavailable.unwrap_or(unavailable),
                partition: if kind == Kind::StatefulSet {
                    rolling.partition.into()
                } else {
                    0
                },
            }),
            (other, _) => Err(serde::de::Error::custom(format!(
                "`{other}` is not an update strategy of a {kind}"
            ))),
        }
    }
}

impl StatusJson {
    fn summarize(self, kind: Kind) -> Status {
        let (pods, updated, available) = match kind {
            Kind::DaemonSet => (
                self.current_number_scheduled,
                self.updated_number_scheduled,
                self.number_available,
            ),
            Kind::Deployment | Kind::StatefulSet => (
                self.replicas,
                self.updated_replicas,
                self.available_replicas,
            ),
        };
        let progressing = Condition::find(&self.conditions, "Progressing");
        let unavailable =
            Condition::find(&self.conditions, "Available").filter(|condition| !condition.is_true());
        Status {
            observed_generation: self.observed_generation,
            desired: self.desired_number_scheduled.into(),
            pods: pods.into(),
            updated: updated.into(),
            available: available.into(),
            between_revisions: self.current_revision != self.update_revision,
            progress: progressing
                .map(|condition| Progress::from_reason(&condition.reason))
                .unwrap_or_default(),
            progressed_at: progressing.and_then(|condition| condition.last_update_time),
            unavailable_since: unavailable.and_then(|condition| condition.last_transition_time),
            replica_failure: Condition::find(&self.conditions, "ReplicaFailure")
                .filter(|condition| condition.is_true())
                .map(|condition| condition.message.as_str().into()),
        }
    }
}
