//! Which Leases to free when a pod has ended.
//!
//! A leader that stops without giving up its Lease leaves its followers waiting for the Lease to
//! expire. Freeing a Lease whose holder still runs would make two leaders, so every doubt leaves
//! it alone. The caller asks [`lease_search`] where to list, lists, and asks [`abandoned_leases`].

mod ended_pod;

pub use ended_pod::EndedPod;

use super::judge::Judge;
use super::{Context, Identity, Mode};
use crate::analysis::{Program, Subject};
use crate::model::{Duration, Kind, LeaseQuery, Name, ObjectRef, ResourceType, Source, Workload};
use crate::rules::RuleId;
use crate::store::Fact;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use std::sync::Arc;

const RULE: RuleId = RuleId::AbandonedLease;
pub const NODE_LEASES: &str = "kube-node-lease";
const CONTROL_PLANE_LEASES: [&str; 3] = [
    "kube-controller-manager",
    "kube-scheduler",
    "cloud-controller-manager",
];

#[derive(Debug, PartialEq)]
pub enum LeaseSearch {
    Namespace(Name),
    /// Every namespace but that of the nodes' Leases.
    Cluster,
}

#[derive(Debug)]
pub struct AbandonedLease {
    pub namespace: Name,
    pub name: Name,
    /// A merge patch that blanks the holder. It names the version that was read, which makes it a compare-and-swap.
    pub patch: Lease,
    pub workload: Arc<Identity>,
    pub message: String,
}

/// Why Keelhold leaves a workload's Leases to expire.
#[derive(Clone, Copy)]
pub enum NotFreed {
    NotEnabled,
    NamespaceExcluded,
    NotEnforced,
    RuleDoesNotFix,
}

/// Whether Keelhold frees the Leases of this workload's pods as they end.
pub fn frees_lease(context: Context, workload: &Workload) -> Result<(), NotFreed> {
    let namespace = &workload.meta.namespace;
    if !context.options.lease_release {
        return Err(NotFreed::NotEnabled);
    }
    if context.options.excludes(namespace) {
        return Err(NotFreed::NamespaceExcluded);
    }
    if !Judge::of_workload(context, &context.subject(workload)).fixes(RULE) {
        return Err(NotFreed::RuleDoesNotFix);
    }
    if context.mode_in(namespace) != Mode::Enforce {
        return Err(NotFreed::NotEnforced);
    }
    Ok(())
}

/// The pod's workload, or what the pod shows of it if it has been deleted.
fn workload_of<'a>(context: Context<'a>, pod: &'a EndedPod) -> Option<&'a Workload> {
    context.view.read(Source::Workloads(pod.workload.kind))?;
    Some(context.workload_of_pod(&pod.meta).unwrap_or(&pod.workload))
}

/// Where this pod's Leases may be, unless they are none of Keelhold's business.
pub fn lease_search(context: Context, pod: &EndedPod) -> Option<LeaseSearch> {
    if !pod.is_recent(context.view.now) {
        return None;
    }
    let workload = workload_of(context, pod)?;
    frees_lease(context, workload).ok()?;
    // A StatefulSet's pod names recur in other namespaces, and a DaemonSet has too many pods to search widely for each.
    Some(match workload.kind {
        Kind::Deployment => LeaseSearch::Cluster,
        Kind::StatefulSet | Kind::DaemonSet => LeaseSearch::Namespace(pod.meta.namespace.clone()),
    })
}

/// The Leases that the pod held to its end. `leases` must have been read before this is called.
pub fn abandoned_leases(context: Context, pod: &EndedPod, leases: &[Lease]) -> Vec<AbandonedLease> {
    let Some(workload) = workload_of(context, pod) else {
        return Vec::new();
    };
    let subject = context.subject(workload);
    let identity = Judge::of_workload(context, &subject).object;
    leases
        .iter()
        .filter(|lease| is_abandoned(context, pod, lease))
        .map(|lease| AbandonedLease {
            namespace: namespace_and_name(lease).0.into(),
            name: namespace_and_name(lease).1.into(),
            patch: blank_holder(lease),
            workload: identity.clone(),
            message: describe(&subject, pod, lease),
        })
        .collect()
}

fn is_abandoned(context: Context, pod: &EndedPod, lease: &Lease) -> bool {
    let Some(spec) = &lease.spec else {
        return false;
    };
    names_pod(spec, pod)
        && !is_off_limits(context, lease)
        && was_last_renewed_by(spec, pod)
        && !is_name_of_node(context, &pod.meta.name)
        && is_within_reach(context, pod, lease)
        && (pod.workload.kind != Kind::StatefulSet || has_no_namesake(context, pod, spec))
}

/// A pod's name has no underscore, so `POD_SUFFIX` cannot be a longer name.
fn names_pod(lease: &LeaseSpec, pod: &EndedPod) -> bool {
    let holder = lease.holder_identity.as_deref().unwrap_or_default();
    holder.split('_').next() == Some(pod.meta.name.as_str())
}

fn namespace_and_name(lease: &Lease) -> (&str, &str) {
    (
        lease.metadata.namespace.as_deref().unwrap_or_default(),
        lease.metadata.name.as_deref().unwrap_or_default(),
    )
}

fn is_off_limits(context: Context, lease: &Lease) -> bool {
    let (namespace, name) = namespace_and_name(lease);
    let is_control_plane = namespace == "kube-system"
        && (CONTROL_PLANE_LEASES.contains(&name) || name.starts_with("apiserver-"));
    // With a strategy, the API server chooses the holder.
    let is_coordinated = lease
        .spec
        .as_ref()
        .is_some_and(|spec| spec.strategy.is_some());
    namespace == NODE_LEASES
        || is_control_plane
        || is_coordinated
        || context.options.excludes(namespace)
        || context.mode_in(namespace) != Mode::Enforce
}

/// A renewal after the pod's end is someone else's.
fn was_last_renewed_by(lease: &LeaseSpec, pod: &EndedPod) -> bool {
    let latest = Duration::seconds(1).after(pod.ended);
    lease
        .renew_time
        .as_ref()
        .is_some_and(|renewed| renewed.0 < latest)
}

/// A pod on its host's network goes by the node's name.
fn is_name_of_node(context: Context, name: &str) -> bool {
    let nodes = context.view.read(Source::Nodes);
    nodes.is_none_or(|nodes| nodes.node(name).is_some())
}

/// Whether the pod could have written the Lease. Otherwise anyone could free another
/// namespace's Lease, by ending a pod that is named after its holder.
fn is_within_reach(context: Context, pod: &EndedPod, lease: &Lease) -> bool {
    let (namespace, name) = namespace_and_name(lease);
    if namespace == pod.meta.namespace {
        return true;
    }
    let access = context.view.lease_access(&LeaseQuery {
        account_namespace: pod.meta.namespace.clone(),
        account: pod.workload.pod.service_account.clone(),
        namespace: namespace.into(),
        name: Some(name.into()),
    });
    access
        .known()
        .is_some_and(|access| !access.missing().contains(&"update"))
}

/// Rules out the other pods that a StatefulSet pod's name may stand for: the one before it,
/// the one after it, and one in another namespace.
fn has_no_namesake(context: Context, pod: &EndedPod, lease: &LeaseSpec) -> bool {
    let acquired = lease.acquire_time.as_ref();
    if acquired.is_none_or(|acquired| acquired.0 < pod.started) {
        return false;
    }
    let (namespace, name) = (&pod.meta.namespace, &pod.meta.name);
    let now_of_that_name = ObjectRef::new(ResourceType::new("v1", "Pod"), namespace, name);
    match context.view.object(now_of_that_name) {
        Fact::Known(found) if found.meta.uid == pod.meta.uid => {}
        Fact::Absent => {}
        Fact::Known(_) | Fact::Unknown => return false,
    }
    let inventory = context.view.inventory;
    let elects_here = |twin: &Workload| {
        let subject = context.subject(twin);
        let mut leases = subject.programs.iter().filter_map(Program::lease);
        leases.any(|lease| lease.namespace == *namespace)
    };
    !inventory
        .names(Source::Workloads(Kind::StatefulSet))
        .filter(|(other, twin)| *other != namespace && **twin == pod.workload.meta.name)
        .filter_map(|(other, twin)| inventory.workload(Kind::StatefulSet, other, twin))
        .any(|twin| elects_here(twin))
}

fn blank_holder(lease: &Lease) -> Lease {
    Lease {
        metadata: ObjectMeta {
            resource_version: lease.metadata.resource_version.clone(),
            ..ObjectMeta::default()
        },
        spec: Some(LeaseSpec {
            holder_identity: Some(String::new()),
            ..LeaseSpec::default()
        }),
    }
}

fn describe(subject: &Subject, pod: &EndedPod, lease: &Lease) -> String {
    let (namespace, name) = namespace_and_name(lease);
    let mut message = format!(
        "[{RULE}] pod {} ended without giving up Lease {namespace}/{name}. Keelhold freed it, so that a follower need not wait for it to expire.",
        pod.meta.name
    );
    if let Some(advice) = subject.programs.iter().find_map(Program::release_advice) {
        message = format!("{message} {advice}.");
    }
    message
}
