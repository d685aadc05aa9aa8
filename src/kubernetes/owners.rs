//! Whose pod is it? Kubernetes goes by controlling owner references and their UIDs. Names decide nothing, since a
//! Deployment adopts any ReplicaSet that its selector takes in.

use crate::model::{Kind, Labels, Meta, Object, Owner, Pod, ReplicaSet, Source, Workload};
use crate::store::{Fact, View};

/// Where a pod's controlling references lead.
#[derive(Clone, Copy)]
pub enum PodOwner<'a> {
    /// It is a bare pod.
    Nobody,
    Workload(&'a Workload),
    /// A ReplicaSet or a ReplicationController that no Deployment controls. It replaces its pods by itself, and
    /// budgets go by its own scale, whatever owns it.
    ReplicaSet(&'a Owner, &'a ReplicaSet),
    /// A workload or a ReplicaSet that has been deleted, or that the files lack.
    Missing(&'a Owner),
    /// Any other kind, such as a Job or a custom resource.
    Other(&'a Owner),
    /// Its ReplicaSet or its workload could not be read.
    Unknown,
}

impl<'a> PodOwner<'a> {
    pub fn of(view: &View<'a>, pod: &'a Meta) -> Self {
        Self::follow(view, &pod.namespace, pod.controller(), &pod.labels)
    }

    /// Each pod with its owner. Siblings mostly stand together, and their references are followed once.
    pub fn of_each(view: &View<'a>, pods: &[&'a Pod]) -> impl Iterator<Item = (&'a Pod, Self)> {
        let are_siblings = |one: &&Pod, other: &&Pod| {
            let (one, other) = (&one.meta, &other.meta);
            one.controller() == other.controller()
                && one.namespace == other.namespace
                && one.labels == other.labels
        };
        pods.chunk_by(are_siblings).flat_map(move |siblings| {
            let owner = Self::of(view, &siblings[0].meta);
            siblings.iter().map(move |pod| (*pod, owner))
        })
    }

    /// Follows a pod's controlling reference. A workload whose watch has failed is given as it was last seen, and the
    /// view notes the doubt.
    pub fn follow(
        view: &View<'a>,
        namespace: &str,
        controller: Option<&'a Owner>,
        labels: &Labels,
    ) -> Self {
        let Some(mut owner) = controller else {
            return Self::Nobody;
        };
        if owner.is_replica_set() {
            let replica_set = match view.replica_set(namespace, owner) {
                Fact::Known(replica_set) => replica_set,
                Fact::Unknown => return Self::Unknown,
                Fact::Absent if view.is_live() => return Self::Missing(owner),
                Fact::Absent => {
                    let deployment = stand_in_for(owner, view, namespace, labels);
                    return deployment.map_or(Self::Missing(owner), Self::Workload);
                }
            };
            match &replica_set.controller {
                Some(controller) if controller.workload_kind().is_some() => owner = controller,
                _ => return Self::ReplicaSet(owner, replica_set),
            }
        }
        let source = Source::ReplicationControllers;
        if owner.is_of(source)
            && let Some(Object::ReplicaSet(found)) =
                view.last_seen().get(source, namespace, &owner.name)
            && owner.accepts_uid(&found.uid)
        {
            return Self::ReplicaSet(owner, found);
        }
        let Some(kind) = owner.workload_kind() else {
            return Self::Other(owner);
        };
        let source = Source::Workloads(kind);
        let inventory = view.read_or_last_seen(source);
        match inventory.workload(kind, namespace, &owner.name) {
            Some(workload) if owner.refers_to(workload) => Self::Workload(workload),
            None if view.is_live() && inventory.is_unreadable(source, namespace, &owner.name) => {
                view.note_unknown(source.plural());
                Self::Unknown
            }
            _ => Self::Missing(owner),
        }
    }

    /// Its replicas, as its `scale` subresource gives them. `None` if it has none, or that is not known.
    pub fn scale(self) -> Option<i64> {
        match self {
            Self::Workload(workload) if workload.kind != Kind::DaemonSet => {
                Some(workload.desired())
            }
            Self::ReplicaSet(_, replica_set) => Some(replica_set.replicas),
            _ => None,
        }
    }

    /// The custom resource that owns the pod, its ReplicaSet or its workload.
    pub fn custom_resource(self) -> Option<&'a Owner> {
        let owner = match self {
            Self::Workload(workload) => workload.meta.operator(),
            Self::ReplicaSet(_, replica_set) => replica_set.controller.as_ref(),
            Self::Other(owner) => Some(owner),
            Self::Nobody | Self::Missing(_) | Self::Unknown => None,
        };
        owner.filter(|owner| owner.is_custom_resource())
    }

    pub fn workload(self) -> Option<&'a Workload> {
        match self {
            Self::Workload(workload) => Some(workload),
            _ => None,
        }
    }
}

/// Files often lack ReplicaSets. Then the Deployment whose selector takes the pod in stands for its ReplicaSet.
fn stand_in_for<'a>(
    replica_set: &Owner,
    view: &View<'a>,
    namespace: &str,
    labels: &Labels,
) -> Option<&'a Workload> {
    let inventory = view.read(Source::Workloads(Kind::Deployment))?;
    // Where selectors overlap, nothing else is left to go by.
    let likeness = |deployment: &&Workload| {
        let name = &deployment.meta.name;
        replica_set.name.starts_with(&**name).then_some(name.len())
    };
    let deployments = inventory.deployments_selecting(namespace, labels);
    deployments.into_iter().max_by_key(likeness)
}

/// Whether the pod is the workload's. The workload may have been deleted, and its ReplicaSets with it.
pub fn owns(view: &View, workload: &Workload, pod: &Meta) -> bool {
    leads_to(PodOwner::of(view, pod), workload, pod)
}

/// Those of the pods that the workload [`owns`].
pub fn owned_by<'a>(view: &View<'a>, workload: &Workload, pods: &[&'a Pod]) -> Vec<&'a Pod> {
    let owned =
        PodOwner::of_each(view, pods).filter(|(pod, owner)| leads_to(*owner, workload, &pod.meta));
    owned.map(|(pod, _)| pod).collect()
}

fn leads_to(owner: PodOwner, workload: &Workload, pod: &Meta) -> bool {
    match owner {
        PodOwner::Workload(owner) => owner.is(workload) && owner.meta.uid == workload.meta.uid,
        PodOwner::Missing(owner) if owner.is_replica_set() => {
            workload.kind == Kind::Deployment && workload.selector.matches(&pod.labels)
        }
        PodOwner::Missing(owner) => owner.refers_to(workload),
        _ => false,
    }
}

/// A workload's pods that have not finished and are not being deleted.
pub fn active_pods<'a>(view: &View<'a>, workload: &Workload) -> Option<Vec<&'a Pod>> {
    let mut pods = view.unfinished_pods(&workload.meta.namespace, &workload.selector)?;
    pods.retain(|pod| !pod.meta.is_terminating());
    Some(owned_by(view, workload, &pods))
}
