//! Whether a Lease's holder can stand for one pod and for no other.

use super::{NotFreed, frees_lease, programs, start_time};
use crate::analysis::Program;
use crate::engine::{Context, Mode};
use crate::model::{
    ContainerStarts, Kind, Lease, LeaseQuery, Owner, Source, Workload, generated_name_start,
};

const CONTROL_PLANE_LEASES: [&str; 3] = [
    "kube-controller-manager",
    "kube-scheduler",
    "cloud-controller-manager",
];

/// A pod that may hold a Lease.
#[derive(Clone, Copy)]
pub struct Candidate<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    pub owner: Option<&'a Owner>,
    /// What it runs, if that is known.
    pub workload: Option<&'a Workload>,
    pub starts: &'a ContainerStarts,
}

/// How a holder fits a pod. It may fit others too.
pub(super) enum Claim<'a> {
    Name,
    /// The holder has a time at which this program was starting.
    StartTime(Program<'a>),
}

/// Whether Keelhold would free the Lease if the pod ended now. `None` if the holder does not fit the pod.
/// `peers` are the other pods that run, as far as they have its name or may elect in the Lease's namespace.
pub fn would_free<'a>(
    context: Context,
    pod: Candidate,
    lease: &Lease,
    leases: &[Lease],
    peers: impl Iterator<Item = Candidate<'a>>,
) -> Option<Result<(), NotFreed>> {
    let claim = Claim::of(context, pod, lease)?;
    let Some(workload) = pod.workload else {
        return Some(Err(NotFreed::UnknownWorkload));
    };
    let proof = claim.prove(context, pod, lease, leases, &peers.collect::<Vec<_>>());
    let permitted = frees_lease(context, workload);
    // A setting is given as the reason only if changing it could help.
    Some(match proof {
        Err(NotFreed::OutOfReach) => permitted.and(proof),
        _ => proof.and(permitted),
    })
}

impl<'a> Claim<'a> {
    pub fn of(context: Context<'a>, pod: Candidate<'a>, lease: &Lease) -> Option<Self> {
        if lease.holder_name() == pod.name {
            return Some(Self::Name);
        }
        start_time::starting_program(context, pod, lease).map(Self::StartTime)
    }

    pub fn prove(
        &self,
        context: Context,
        pod: Candidate,
        lease: &Lease,
        leases: &[Lease],
        peers: &[Candidate],
    ) -> Result<(), NotFreed> {
        let workload = pod.workload.ok_or(NotFreed::UnknownWorkload)?;
        if is_off_limits(context, lease) || !is_within_reach(context, workload, lease) {
            return Err(NotFreed::OutOfReach);
        }
        let by_library = context.policies.profiles.never_freed_by_writer(lease);
        let mut programs = programs(context, workload);
        if let Some(why) = by_library.or_else(|| programs.find_map(|any| any.never_freed())) {
            return Err(NotFreed::Program(why.into()));
        }
        match self {
            Self::Name => prove_name(context, pod, peers),
            Self::StartTime(program) => {
                start_time::prove(context, pod, program, lease, leases, peers)
            }
        }
    }
}

/// A name that can recur proves nothing: a pod that had it before may have been deleted by force, and run on unseen.
fn prove_name(context: Context, pod: Candidate, peers: &[Candidate]) -> Result<(), NotFreed> {
    if !pod.owner.is_some_and(|owner| has_random_name(pod, owner)) {
        return Err(NotFreed::NameRecurs);
    }
    // A pod on its host's network goes by the node's name.
    let nodes = context.view.read(Source::Nodes);
    let may_be_node = nodes.is_none_or(|nodes| nodes.node(pod.name).is_some());
    if may_be_node || peers.iter().any(|peer| peer.name == pod.name) {
        return Err(NotFreed::NameIsShared);
    }
    Ok(())
}

/// A pod that was named by hand and then adopted has none.
fn has_random_name(pod: Candidate, owner: &Owner) -> bool {
    owner.kind != Kind::StatefulSet.name()
        && pod.name.starts_with(&generated_name_start(&owner.name))
}

fn is_off_limits(context: Context, lease: &Lease) -> bool {
    let (namespace, name) = (lease.namespace.as_str(), lease.name.as_str());
    let is_control_plane = namespace == "kube-system"
        && (CONTROL_PLANE_LEASES.contains(&name) || name.starts_with("apiserver-"));
    namespace == Lease::NODES_NAMESPACE
        || is_control_plane
        || lease.is_coordinated
        || context.options.excludes(namespace)
        || context.mode_in(namespace) != Mode::Enforce
}

/// Whether its Leases are looked for in other namespaces too. A DaemonSet has too many pods for that, and the names
/// of a StatefulSet's recur there.
pub(super) fn is_searched_widely(workload: &Workload) -> bool {
    workload.kind == Kind::Deployment
}

/// Whether the pod could have written the Lease. Otherwise anyone could free another
/// namespace's Lease, by ending a pod that is named after its holder.
fn is_within_reach(context: Context, workload: &Workload, lease: &Lease) -> bool {
    if lease.namespace == workload.meta.namespace {
        return true;
    }
    if !is_searched_widely(workload) {
        return false;
    }
    let query = LeaseQuery::new(workload, &lease.namespace, Some(&lease.name));
    let access = context.view.lease_access(&query).known();
    access.is_some_and(|access| !access.missing().contains(&"update"))
}
