//! The proof for a holder that names no pod, but the time at which its process started.
//!
//! That time is by the clock of the holder's node, and so is the start that the kubelet reports of its container. So
//! whatever the nodes' clocks say, a container that started after that time is not the holder.

use super::{Candidate, NotFreed, programs};
use crate::analysis::Program;
use crate::engine::Context;
use crate::model::{Duration, HolderForm, Lease, Source, Workload};
use jiff::{SignedDuration, Timestamp};

/// A program may wait for another container before it reads the clock. A later time is not taken to be its own.
const LONGEST_START: Duration = Duration::minutes(1);
/// Keelhold waits for a renewal to be missed, which must be over long before the Lease expires.
const LONGEST_RENEWAL_PERIOD: SignedDuration = SignedDuration::from_secs(30);

/// A container that may have written a start time into a Lease.
struct Contender<'a> {
    pod: Candidate<'a>,
    earliest_start: Timestamp,
    /// No other container of its pod is one.
    is_alone: bool,
}

fn may_stamp_in(program: &Program, namespace: &str) -> bool {
    program.may_elect()
        && program.holder_form() == HolderForm::StartTime
        && program
            .lease()
            .is_none_or(|lease| lease.namespace == namespace)
}

/// Whether the workload may hold a Lease of this namespace by a start time.
pub(super) fn may_elect_in(context: Context, workload: &Workload, namespace: &str) -> bool {
    programs(context, workload).any(|program| may_stamp_in(&program, namespace))
}

/// The pod's program that was starting at the holder's time, or may have been.
pub(super) fn starting_program<'a>(
    context: Context<'a>,
    pod: Candidate<'a>,
    lease: &Lease,
) -> Option<Program<'a>> {
    let time = lease.holder_start()?;
    programs(context, pod.workload?).find(|program| {
        let started = pod.starts.of(&program.container.name);
        may_stamp_in(program, &lease.namespace)
            && started.is_none_or(|started| (started..LONGEST_START.after(started)).contains(&time))
    })
}

/// Succeeds if no container that still runs could be the holder in place of `program`.
pub(super) fn prove(
    context: Context,
    pod: Candidate,
    program: &Program,
    lease: &Lease,
    leases: &[Lease],
    peers: &[Candidate],
) -> Result<(), NotFreed> {
    let container = &program.container.name;
    if !is_predictable(program)
        || pod.starts.of(container).is_none()
        || context.view.read(Source::WORKLOADS).is_none()
    {
        return Err(NotFreed::StartTimeUnchecked);
    }
    let pods = peers.iter().chain([&pod]);
    let mut contenders: Vec<Contender> = pods
        .flat_map(|pod| contenders_in(context, *pod, container, lease))
        .collect();
    drop_holders_of_other_leases(&mut contenders, lease, leases);
    contenders.retain(|contender| Some(contender.earliest_start) <= lease.holder_start());
    let is_own =
        |other: &Contender| (other.pod.namespace, other.pod.name) == (pod.namespace, pod.name);
    match contenders.as_slice() {
        [only] if is_own(only) => Ok(()),
        _ => Err(NotFreed::StartTimeIsShared),
    }
}

/// Whether it is known where the program elects, and how soon a renewal would show that it still runs.
pub(super) fn is_predictable(program: &Program) -> bool {
    let is_short =
        |period: SignedDuration| period.is_positive() && period <= LONGEST_RENEWAL_PERIOD;
    program.other_identity().is_none() && program.renewal_period().is_some_and(is_short)
}

/// A container of the holder's name in the Lease's namespace counts even if its image is not known: it may be a fork.
fn contenders_in<'a>(
    context: Context,
    pod: Candidate<'a>,
    holder_name: &str,
    lease: &Lease,
) -> Vec<Contender<'a>> {
    let is_nearby = pod.namespace == lease.namespace;
    let may_stamp = |program: &Program| match program.profile {
        Some(_) => may_stamp_in(program, &lease.namespace),
        None => is_nearby && program.container.name == holder_name,
    };
    let starts: Vec<Timestamp> = match pod.workload {
        Some(workload) => programs(context, workload)
            .filter(may_stamp)
            .map(|program| pod.starts.earliest(&program.container.name))
            .collect(),
        None if is_nearby && pod.starts.has(holder_name) => vec![pod.starts.earliest(holder_name)],
        None => Vec::new(),
    };
    let contender = |start: &Timestamp| Contender {
        pod,
        earliest_start: *start,
        is_alone: starts.len() == 1,
    };
    starts.iter().map(contender).collect()
}

/// Two CSI drivers in one namespace run the same program, each with a Lease of its own. If only the pods of one owner
/// are old enough to hold another Lease that is in use, then that Lease is theirs, and this one is not.
fn drop_holders_of_other_leases(contenders: &mut Vec<Contender>, lease: &Lease, leases: &[Lease]) {
    let is_in_use = |other: &&Lease| {
        let expires = other.renewed.map(|renewed| other.duration.after(renewed));
        other.namespace == lease.namespace && other.name != lease.name && expires > lease.renewed
    };
    let others = leases.iter().filter(is_in_use);
    let mut times: Vec<Timestamp> = others.filter_map(Lease::holder_start).collect();
    times.sort_unstable();
    for time in times {
        let old_enough = contenders.iter().filter(|any| any.earliest_start <= time);
        let mut owners = old_enough.map(Contender::owner);
        if let Some(first @ Some(_)) = owners.next()
            && owners.all(|owner| owner == first)
        {
            contenders.retain(|contender| contender.owner() != first);
        }
    }
}

impl<'a> Contender<'a> {
    /// Equal for containers that elect on the same Lease. `None` if it is not known which do.
    fn owner(&self) -> Option<(&'a str, &'a str, &'a str)> {
        let owner = self.pod.owner.filter(|_| self.is_alone)?;
        Some((self.pod.namespace, &owner.kind, &owner.name))
    }
}
