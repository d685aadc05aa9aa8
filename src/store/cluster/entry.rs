//! Reads one object into what a rehearsal keeps of it. Objects can be read on many threads at once.

use super::Contents;
use super::answers::{MakerKey, PodAnswer, SavedAnswer};
use super::configs::ConfigKeys;
use super::offers::Offer;
use super::traits::Traits;
use crate::model::{
    self, ConfigKind, ContainerStarts, Kind, Lease, Meta, Name, Object, Owner, PodTemplate,
    ResourceType, Source, VolumeDriver, Workload, json_structs, keys,
};
use crate::yaml::without_values;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::sync::{Arc, OnceLock};

/// Kubernetes removes this finalizer itself, as soon as it has counted the pod.
pub const JOB_FINALIZER: &str = "batch.kubernetes.io/job-tracking";

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("an item is not a Kubernetes object: {}", without_values(.0))]
    NotAnObject(serde_json::Error),
    #[error("an item has no kind or no name, so the file may have been cut short")]
    Nameless,
    #[error("{kind} {name} cannot be read: {}", without_values(.cause))]
    Unreadable {
        kind: Name,
        namespace: Name,
        name: Name,
        cause: serde_json::Error,
    },
}

pub struct Entry {
    /// `None` for a type that is not read.
    pub source: Option<Source>,
    pub namespace: Name,
    pub name: Name,
    pub content: Content,
}

pub enum Content {
    Stored(Source, Object),
    /// With the traits of its template, and for a StatefulSet its ordinals.
    Workload(Arc<Workload>, Box<Traits>, Option<Ordinals>),
    Volume(Object, VolumeDriver),
    Offer(Offer),
    Config(ConfigKind, ConfigKeys),
    Pod(Box<PodRecord>),
    PriorityClass(PriorityClass),
    Lease(Box<Lease>),
    Policies(serde_json::Value),
    /// A custom resource's `Kind.group` and JSON.
    Resource(String, Box<str>),
    Contents(Contents),
    Answer(PodAnswer),
    /// Nothing of it is kept.
    Other,
}

#[derive(Clone)]
pub struct PodRecord {
    pub namespace: Name,
    pub name: Name,
    pub owner: Option<Owner>,
    /// Empty until it is scheduled.
    pub node: Name,
    pub is_ready: bool,
    /// Its phase is Pending, so its eviction asks no budget.
    pub is_pending: bool,
    /// It has ended or is being deleted.
    pub is_leaving: bool,
    /// Its phase is Succeeded or Failed.
    pub is_finished: bool,
    /// If it is being deleted: when its grace period ends.
    pub grace_ends: Option<jiff::Timestamp>,
    pub finalizer: Option<Name>,
    /// Those that Keelhold reads.
    pub annotations: model::Labels,
    pub starts: ContainerStarts,
    pub spec: Arc<PodSpec>,
}

/// What the pods of one revision have in common.
#[derive(PartialEq)]
pub struct PodSpec {
    pub template: PodTemplate,
    pub traits: Traits,
    /// The template of their replacements, where a dry run shows it to differ.
    pub answered: OnceLock<Box<PodTemplate>>,
}

/// How a StatefulSet numbers and starts its pods.
#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Ordinals {
    pod_management_policy: Name,
    ordinals: FirstOrdinal,
    volume_claim_templates: Vec<Head>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PriorityClass {
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: Name,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct FirstOrdinal {
    start: u32,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Head {
    api_version: Name,
    kind: Name,
    metadata: Identity,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Identity {
    name: Name,
    namespace: Name,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct WithSpec<T> {
    spec: T,
}

json_structs! {
    WorkloadSpec { template: Option<Box<RawValue>> }
    WithMeta { metadata: Meta }
}

impl Ordinals {
    pub fn is_ordered(&self) -> bool {
        self.pod_management_policy != "Parallel"
    }

    pub fn first(&self) -> i64 {
        self.ordinals.start.into()
    }

    pub fn claim_templates(&self) -> impl Iterator<Item = &Name> {
        let templates = self.volume_claim_templates.iter();
        templates.map(|claim| &claim.metadata.name)
    }
}

impl Entry {
    /// The plural name of its type, if that is built in and is read.
    pub fn plural(&self) -> Option<&'static str> {
        match self.content {
            Content::Config(kind, _) => Some(super::plural_of(kind)),
            _ => self.source.map(Source::plural),
        }
    }

    /// `implied` is the type of an object that does not state it, as the items of the API's lists do not.
    pub fn parse(json: &str, implied: Option<Source>) -> Result<Self, ReadError> {
        let head: Head = model::parse(json).map_err(ReadError::NotAnObject)?;
        let Identity { name, namespace } = head.metadata;
        if name.is_empty() || (head.kind.is_empty() && implied.is_none()) {
            return Err(ReadError::Nameless);
        }
        let source = implied.or_else(|| Source::of_rehearsed(&head.api_version, &head.kind));
        let is_secret = head.kind == ConfigKind::Secret.name() && head.api_version == "v1";
        if namespace.is_empty() && (is_secret || source.is_some_and(Source::is_namespaced)) {
            let mut object: serde_json::Value =
                model::parse(json).map_err(ReadError::NotAnObject)?;
            if let Some(metadata) = object
                .get_mut("metadata")
                .and_then(|value| value.as_object_mut())
            {
                metadata.insert("namespace".into(), "default".into());
                return Self::parse(&object.to_string(), source);
            }
        }
        let resource = ResourceType::new(&head.api_version, &head.kind);
        let content = match source {
            Some(source) => Content::parse(source, json),
            None if head.kind == Contents::KIND => model::parse(json).map(Content::Contents),
            None if is_secret => Ok(Content::Config(ConfigKind::Secret, ConfigKeys::of(json))),
            None if head.kind == MakerKey::SAVED_KIND => {
                model::parse(json).map(|SavedAnswer { answer }| Content::Answer(answer.summarize()))
            }
            None if resource.is_custom() => {
                Ok(Content::Resource(resource.group_kind(), json.into()))
            }
            None => Ok(Content::Other),
        };
        let content = content.map_err(|cause| ReadError::Unreadable {
            kind: source.map_or(head.kind, |known| known.kind().into()),
            namespace: namespace.clone(),
            name: name.clone(),
            cause,
        })?;
        // Other ConfigMaps do not show that those of policies were asked for.
        let is_other_map = matches!(content, Content::Config(..));
        Ok(Self {
            source: source.filter(|_| !is_other_map),
            namespace,
            name,
            content,
        })
    }
}

impl Content {
    fn parse(source: Source, json: &str) -> serde_json::Result<Self> {
        if let Some(offer) = Offer::parse(source, json) {
            return offer.map(Self::Offer);
        }
        Ok(match source {
            Source::Workloads(kind) => Self::parse_workload(kind, json)?,
            Source::Volumes => Self::Volume(source.parse(json)?, model::parse(json)?),
            Source::Pods => Self::Pod(Box::new(PodRecord::parse(json)?)),
            Source::PriorityClasses => Self::PriorityClass(model::parse(json)?),
            Source::Leases => Self::Lease(model::parse(json)?),
            Source::PolicyMaps => {
                let WithMeta { metadata } = model::parse(json)?;
                match metadata.labels.get(keys::POLICIES) {
                    Some(_) => Self::Policies(model::parse(json)?),
                    None => Self::Config(ConfigKind::ConfigMap, ConfigKeys::of(json)),
                }
            }
            _ => Self::Stored(source, source.parse(json)?),
        })
    }

    fn parse_workload(kind: Kind, json: &str) -> serde_json::Result<Self> {
        let workload = Workload::parse(kind, json)?;
        let WithSpec::<WorkloadSpec> { spec } = model::parse(json)?;
        let template = spec.template.as_deref().map_or("{}", RawValue::get);
        let traits = Traits::of_template(template, &workload.pod);
        let ordinals = match kind {
            Kind::StatefulSet => Some(model::parse::<WithSpec<Ordinals>>(json)?.spec),
            _ => None,
        };
        Ok(Self::Workload(workload.into(), traits.into(), ordinals))
    }
}

impl PodRecord {
    /// The number that ends its name, as it does in a StatefulSet.
    pub fn ordinal(&self) -> Option<i64> {
        self.name.rsplit('-').next()?.parse().ok()
    }

    /// It is a DaemonSet's pod or a static one.
    pub fn is_bound_to_its_node(&self) -> bool {
        self.owner.as_ref().is_some_and(Owner::is_per_node)
    }

    fn parse(json: &str) -> serde_json::Result<Self> {
        let pod: model::Pod = model::parse(json)?;
        let mut template: PodTemplate = model::parse(json)?;
        let traits = Traits::read(json, &template)?;
        let owner = pod.meta.controller().cloned();
        // What is left is the same for each pod of a revision, so that they can share it.
        template.containers = Arc::default();
        template.annotations = model::Labels::default();
        let placement = Arc::make_mut(&mut template.placement);
        placement.node_name = Name::default();
        if owner
            .as_ref()
            .is_some_and(|owner| owner.kind == "DaemonSet")
        {
            placement.node_affinity = None;
        }
        let mut finalizers = pod.meta.finalizers.iter();
        let finalizer = finalizers
            .find(|name| *name != JOB_FINALIZER)
            .map(Name::from);
        Ok(Self {
            is_leaving: pod.is_finished() || pod.meta.is_terminating(),
            is_finished: pod.is_finished(),
            grace_ends: pod.meta.deletion_timestamp,
            is_pending: pod.phase == "Pending",
            is_ready: pod.is_ready,
            finalizer,
            annotations: pod.meta.annotations.clone(),
            starts: model::parse(json)?,
            owner,
            spec: Arc::new(PodSpec {
                template,
                traits,
                answered: OnceLock::new(),
            }),
            namespace: pod.meta.namespace.clone(),
            name: pod.meta.name.clone(),
            node: pod.node,
        })
    }
}
