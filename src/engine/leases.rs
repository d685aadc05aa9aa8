//! Which Leases to free when a pod has ended.
//!
//! A leader that stops without giving up its Lease leaves its followers waiting for the Lease to
//! expire. Freeing a Lease whose holder still runs would make two leaders, so it takes a proof that
//! the holder has ended. The caller lists the Leases that [`lease_search`] names, then the pods that
//! [`peer_searches`] names, and asks [`lease_verdicts`]. A rehearsal asks [`would_free`] instead.

mod ended_pod;
mod obstacle;
mod proof;
mod start_time;

pub use ended_pod::{EndedPod, ListedPod};
pub use obstacle::{NotFreed, frees_lease, standing_obstacle};
pub(super) use obstacle::{lasting_pause, note_lasting_pause};
pub use proof::{Candidate, would_free};

use super::{Context, Identity};
use crate::analysis::Program;
use crate::kubernetes::PodOwner;
use crate::model::{Duration, Image, Kind, Lease, Meta, Name, Source, Workload};
use crate::rules::RuleId;
use jiff::SignedDuration;
use k8s_openapi::api::coordination::v1 as coordination;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use proof::Claim;
use std::collections::BTreeSet;
use std::sync::Arc;

const RULE: RuleId = RuleId::AbandonedLease;
/// How long a renewal that is due may take to be stored.
const RENEWAL_LATENCY: SignedDuration = SignedDuration::from_millis(250);

#[derive(Debug, PartialEq)]
pub enum LeaseSearch {
    Namespace(Name),
    /// Every namespace but that of the nodes' Leases.
    Cluster,
}

/// Where the other pods are that a holder could stand for.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum PeerSearch {
    /// The pods of this name, in every namespace.
    Named(Name),
    Namespace(Name),
}

/// What becomes of a Lease that an ended pod may hold.
#[derive(Debug)]
pub struct LeaseVerdict {
    pub workload: Arc<Identity>,
    pub message: String,
    /// `None` if the Lease is left to expire.
    pub release: Option<Release>,
}

#[derive(Debug)]
pub struct Release {
    pub namespace: Name,
    pub name: Name,
    /// A merge patch that blanks the holder. It names the version that was read, which makes it a compare-and-swap.
    pub patch: coordination::Lease,
    /// To be waited first. A holder that still runs renews the Lease meanwhile, and the patch fails.
    pub delay: std::time::Duration,
}

/// The workload that made the pod, stored or lately deleted. Only that shows the pod's exemptions.
fn workload_of<'a>(context: Context<'a>, pod: &'a EndedPod) -> Option<&'a Workload> {
    let (view, meta, kind) = (context.view, &pod.listed.meta, pod.listed.shown.kind);
    let inventory = view.read(Source::Workloads(kind))?;
    let stored = inventory.workloads_in(&meta.namespace).map(Arc::as_ref);
    let mut selecting: Vec<&Workload> = stored
        .chain(inventory.departed_in(&meta.namespace))
        .filter(|workload| workload.kind == kind && workload.selector.matches(&meta.labels))
        .collect();
    // Most pods that end are no controller's, and their ReplicaSets need not be looked up.
    if selecting
        .iter()
        .all(|workload| frees_lease(context, workload).is_err())
    {
        return None;
    }
    match PodOwner::of(view, meta) {
        PodOwner::Workload(workload) => Some(workload),
        // A ReplicaSet goes with its Deployment, before its pods do. If only one Deployment fits, it was that one's.
        PodOwner::Missing(owner) if owner.is_replica_set() => {
            selecting.retain(|workload| is_older(workload, meta));
            let latest = selecting.first()?;
            selecting
                .iter()
                .all(|other| other.is(latest))
                .then_some(latest)
        }
        PodOwner::Missing(owner) => selecting
            .into_iter()
            .find(|workload| owner.refers_to(workload)),
        _ => None,
    }
}

/// A workload that is younger than the pod has only taken the place of the one that made it.
fn is_older(workload: &Workload, pod: &Meta) -> bool {
    let created = workload.meta.creation_timestamp;
    let both = created.zip(pod.creation_timestamp);
    both.is_none_or(|(workload, pod)| workload <= pod)
}

/// Where this pod's Leases may be, unless they are none of Keelhold's business.
pub fn lease_search(context: Context, pod: &EndedPod) -> Option<LeaseSearch> {
    if !pod.is_recent(context.view.now) {
        return None;
    }
    let workload = workload_of(context, pod)?;
    frees_lease(context, workload).ok()?;
    Some(if proof::is_searched_widely(workload) {
        LeaseSearch::Cluster
    } else {
        LeaseSearch::Namespace(workload.meta.namespace.clone())
    })
}

/// The Leases whose holder fits the pod, and which nobody has renewed since its end.
fn claims<'a>(
    context: Context<'a>,
    pod: &'a EndedPod,
    leases: &'a [Lease],
) -> impl Iterator<Item = (&'a Lease, Claim<'a>)> {
    let (candidate, latest) = (
        pod.listed.candidate(),
        Duration::seconds(1).after(pod.ended),
    );
    let silent = leases
        .iter()
        .filter(move |lease| lease.renewed.is_some_and(|renewed| renewed < latest));
    silent.filter_map(move |lease| Some((lease, Claim::of(context, candidate, lease)?)))
}

/// The pods to list after the Leases were read, by when every holder exists.
pub fn peer_searches(context: Context, pod: &EndedPod, leases: &[Lease]) -> BTreeSet<PeerSearch> {
    let meta = &pod.listed.meta;
    let mut searches = BTreeSet::new();
    for (lease, claim) in claims(context, pod, leases) {
        let Claim::StartTime(program) = claim else {
            searches.insert(PeerSearch::Named(meta.name.clone()));
            continue;
        };
        let image = Image::parse(&program.container.image).name();
        let others = context
            .view
            .read_or_last_seen(Source::WORKLOADS)
            .workloads_running_anywhere(image);
        let namespaces = others
            .filter(|other| start_time::may_elect_in(context, other, &lease.namespace))
            .map(|other| &other.meta.namespace)
            .chain([&meta.namespace, &lease.namespace]);
        searches.extend(namespaces.cloned().map(PeerSearch::Namespace));
    }
    searches
}

/// What becomes of each Lease that the pod may have held to its end.
pub fn lease_verdicts(
    context: Context,
    pod: &EndedPod,
    leases: &[Lease],
    peers: &[ListedPod],
) -> Vec<LeaseVerdict> {
    let Some(workload) = workload_of(context, pod) else {
        return Vec::new();
    };
    let identity = context.judge_of(workload).object;
    let (candidate, name) = (pod.listed.candidate(), &pod.listed.meta.name);
    let peers: Vec<Candidate> = peers
        .iter()
        .filter(|peer| peer.meta.uid != pod.listed.meta.uid && peer.may_run())
        .map(ListedPod::candidate)
        .collect();
    let verdict = |(lease, claim): (&Lease, Claim)| {
        let proof = frees_lease(context, workload)
            .and_then(|()| claim.prove(context, candidate, lease, leases, &peers));
        let (message, release) = match proof {
            Ok(()) => {
                let delay = delay(context, workload, &claim, lease);
                (describe(context, pod, lease), Some(release(lease, delay)))
            }
            Err(why) => {
                let pause = why.sentence_for_event()?;
                let message =
                    format!("[{RULE}] pod {name} has ended, and may hold {lease}. {pause}.");
                (message, None)
            }
        };
        Some(LeaseVerdict {
            workload: identity.clone(),
            message,
            release,
        })
    };
    claims(context, pod, leases).filter_map(verdict).collect()
}

/// A start time may also fit a pod that was deleted by force and runs on, which no list shows. Such a holder goes on
/// renewing, so the Lease must miss a renewal first. Replicas start together, so theirs must miss two, by Keelhold's
/// own clock.
fn delay(context: Context, workload: &Workload, claim: &Claim, lease: &Lease) -> SignedDuration {
    let Claim::StartTime(program) = claim else {
        return SignedDuration::ZERO;
    };
    let period = program.renewal_period().unwrap_or_default();
    if context.subject(workload).most_replicas() > 1 || workload.kind == Kind::DaemonSet {
        return period * 2 + RENEWAL_LATENCY;
    }
    let silence = lease
        .renewed
        .map(|renewed| context.view.now.duration_since(renewed));
    let silence = silence.unwrap_or_default().max(SignedDuration::ZERO);
    (period + RENEWAL_LATENCY - silence).max(SignedDuration::ZERO)
}

fn release(lease: &Lease, delay: SignedDuration) -> Release {
    Release {
        namespace: lease.namespace.clone(),
        name: lease.name.clone(),
        patch: coordination::Lease {
            metadata: ObjectMeta {
                resource_version: Some(lease.resource_version.to_string()),
                ..ObjectMeta::default()
            },
            spec: Some(coordination::LeaseSpec {
                holder_identity: Some(String::new()),
                ..coordination::LeaseSpec::default()
            }),
        },
        delay: delay.unsigned_abs(),
    }
}

fn describe(context: Context, pod: &EndedPod, lease: &Lease) -> String {
    let message = format!(
        "[{RULE}] pod {} ended without giving up {lease}. Keelhold freed it, so that a follower need not wait for it to expire.",
        pod.listed.meta.name
    );
    match programs(context, &pod.listed.shown).find_map(|program| program.release_advice()) {
        Some(advice) => format!("{message} {advice}."),
        None => message,
    }
}

fn programs<'a>(context: Context<'a>, workload: &'a Workload) -> impl Iterator<Item = Program<'a>> {
    let containers = workload.pod.containers.iter();
    containers.map(move |container| Program::new(container, workload, &context.policies.profiles))
}
