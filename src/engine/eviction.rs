//! Evictions: keep drains behind gates, start a pod's replacement before the pod goes, and pace the upgrader.
//!
//! ```text
//! eviction ──> gate shut? ──yes──> 429
//!                 │no
//!              leaves a gap, and may be replaced first? ──yes──> detach the pod; 429 until the replacement is available
//!                 │no
//!              comes too soon after the last? ──yes──> 429 until the pods that were moved are back
//!                 │no
//!              allowed, and takes its place at the gate; with a warning if it leaves a gap
//! ```
//!
//! The request gives only a pod's name. The rest comes from the cache, so that a slow API server
//! changes no answer; lookups only confirm what the cache may not show yet.
//!
//! [`drain`] keeps the record of the node's drain, from whose start all three holds share one [`allowance`].
//! [`gap`] decides on a replacement, with the budget's [`protection`] in mind. [`attempt`] turns that into an answer, and
//! [`doubt`] answers when something cannot be read. [`detachment`] is what a hold writes, [`undo`] takes that back,
//! and [`stranded`] finds what an earlier installation left. [`pacing`] has the last word. [`advice`] adjusts the rules
//! that speak of drains.

mod advice;
mod allowance;
mod attempt;
mod detachment;
mod doubt;
mod drain;
mod gap;
mod pacing;
mod protection;
mod stranded;
mod undo;

pub(super) use advice::adjust_for_drains;
pub(super) use allowance::Allowance;
pub use detachment::{DETACHMENT_RECORD, Marker, PodChange};
pub(super) use doubt::answer_without_judging;
pub use drain::{DrainFate, drain_fate};
pub use pacing::{Pace, longest_pacing, pace_of};
pub(super) use stranded::survey_stranded;
pub use stranded::{stranded_advice, stranded_fate};
pub use undo::{DetachedFate, detached_fate};

use super::judge::Judge;
use super::request::Payload;
use super::{Context, Decision, Effect, Mode, Request, gate};
use crate::analysis::Subject;
use crate::kubernetes::PodOwner;
use crate::model::{Duration, Kind, Meta, Name, Pod, Source, Strings, Workload, json_structs};
use crate::policy::Action;
use crate::rules::{RuleId, eviction_gap};
use crate::store::{Fact, View};
use attempt::Attempt;
use detachment::Hold;
use doubt::Doubt;
use drain::NodeDrain;
use gap::Assessment;
use jiff::Timestamp;
use pacing::{Pacing, Replicated};
use serde::Deserialize;

const RULE: RuleId = RuleId::EvictionGap;
/// On a pod, `"true"` ends its wait for a replacement or for its turn.
const EVICT_NOW: &str = "keelhold.dev/evict-now";

/// An Eviction, of `policy/v1` or `policy/v1beta1`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Eviction {
    metadata: Meta,
    delete_options: DeleteOptions,
}

json_structs! {
    DeleteOptions { dry_run: Strings, preconditions: Preconditions }
    Preconditions { uid: Option<Name> }
}

impl Eviction {
    /// `kubectl drain --dry-run=server` says so here, and not in the request.
    pub fn is_dry_run(&self) -> bool {
        !self.delete_options.dry_run.is_empty()
    }

    /// Whether it would start to delete this pod, and is not meant for an earlier one of its name.
    fn would_delete(&self, pod: &Pod) -> bool {
        let meant = self.delete_options.preconditions.uid.as_ref();
        meant.is_none_or(|uid| *uid == pod.meta.uid) && !pod.meta.is_terminating()
    }
}

/// What became of an eviction. Outside enforce mode, what would have.
#[derive(Clone, Copy, Debug, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum EvictionOutcome {
    /// Keelhold saw no reason to hold it or warn of it.
    Passed,
    /// It waits for a replacement.
    Held,
    /// It waits at a gate.
    Gated,
    /// It waits for the pods that the upgrade has moved.
    Paced,
    /// It waited, and the replacement is available.
    Replaced,
    /// It passes, and takes the last Ready pod.
    Gap,
    /// It passes, because Keelhold could not tell what it takes.
    Unjudged,
}

impl EvictionOutcome {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What an eviction that Keelhold holds is waiting for.
#[derive(Clone, Debug)]
pub struct Wait {
    /// It passes then, at the latest.
    pub until: Timestamp,
    /// Ends the hold at once.
    pub command: String,
    /// The namespace and name of each pod that has to become available, as far as they exist yet.
    pub awaited: Vec<(Name, Name)>,
}

fn evict_now_command(pod: &Meta) -> String {
    let Meta {
        name, namespace, ..
    } = pod;
    format!("kubectl annotate --overwrite pod {name} -n {namespace} {EVICT_NOW}=true")
}

/// The terms on which a workload's pods are replaced before they are evicted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ReplacesFirst {
    pub even_if_max_unavailable_zero: bool,
    pub expires_after: Duration,
}

/// `Some` if a drain would start a replacement before it evicts this workload's last Ready pod, or
/// one that a budget holds by requiring every pod. Whether the replacement fits is not considered.
pub fn replaces_first(context: Context, workload: &Workload) -> Option<ReplacesFirst> {
    if !context.options.drains {
        return None;
    }
    replaces_first_once_enabled(context, &context.subject(workload))
}

fn replaces_first_once_enabled<'a>(
    context: Context<'a>,
    subject: &Subject<'a>,
) -> Option<ReplacesFirst> {
    let meta = &subject.workload.meta;
    let judge = Judge::of_workload(context, subject);
    let applies = judge.fixes(RULE)
        && !meta.is_terminating()
        && eviction_gap::overlap_obstacle(subject).is_none()
        && !context.options.excludes(&meta.namespace)
        && context.mode_in(&meta.namespace) == Mode::Enforce;
    if !applies {
        return None;
    }
    let settings = judge.config(RULE).settings;
    Some(ReplacesFirst {
        even_if_max_unavailable_zero: settings.get(&eviction_gap::EVEN_IF_MAX_UNAVAILABLE_ZERO),
        expires_after: settings.get(&eviction_gap::EXPIRES_AFTER),
    })
}

/// Whether `eviction-gap` or a gate covers the workload.
pub fn judges_evictions_of(context: Context, workload: &Workload) -> bool {
    let judge = context.judge_of(workload);
    judge.config(RULE).action != Action::Off || judge.gates().next().is_some()
}

/// The node whose drain this request may be the first to record.
pub fn starts_drain_of(context: Context, request: &Request) -> Option<Name> {
    let Payload::Eviction(eviction) = &request.payload else {
        return None;
    };
    let (view, name) = (context.view, &eviction.metadata.name);
    let pod = view.last_seen().pod(request.envelope.namespace, name)?;
    drain::unrecorded_node(view, pod)
        .filter(|_| !request.is_dry_run())
        .cloned()
}

/// The workload that a pod belongs to, unless that is in doubt.
fn workload_of<'a>(view: &View<'a>, pod: &'a Meta) -> Option<&'a Workload> {
    let (owner, unread) = view.noting_unknown(|| PodOwner::of(view, pod));
    owner.workload().filter(|_| unread.is_none())
}

pub(super) fn judge(
    context: Context,
    request: &Request,
    eviction: &Eviction,
    decision: &mut Decision,
) {
    decision.eviction = Some(EvictionOutcome::Passed);
    let (view, namespace) = (context.view, request.envelope.namespace);
    if !context.options.drains
        || context.is_terminating(namespace)
        || is_of_no_concern(context, namespace, eviction)
    {
        return;
    }
    let (pod, unread_pod) = view.noting_unknown(|| evicted_pod(view, namespace, eviction));
    let pod = pod.known();
    // A pod that does no work is no loss, and evicting it may be the repair. But one that the upgrade has just moved
    // here may be about to work, and must not be sent on to a broken node.
    let is_no_loss = |pod: &Pod| !pod.is_ready && !drain::has_arrived_in_upgrade(view, pod);
    if pod.is_some_and(|pod| is_no_loss(pod) || !eviction.would_delete(pod)) {
        return;
    }
    let (owner, unread_workload) = view.noting_unknown(|| Some(PodOwner::of(view, &pod?.meta)));
    let unread_policies = context.options.lacks_policies.then_some("its policies");
    let doubt = unread_pod.or(unread_workload).or(unread_policies);
    let replicated = owner
        .zip(pod)
        .and_then(|(owner, pod)| Replicated::of(owner, pod));
    match (pod.zip(replicated), doubt) {
        (Some((pod, replicated)), _) => {
            judge_pod(context, request, pod, &replicated, doubt, decision)
        }
        (None, Some(unread)) if pod.is_none_or(|pod| pod.is_ready) => {
            Doubt::about_unread(context, request, unread).answer_for_pod(eviction, pod, decision)
        }
        (None, _) => {}
    }
}

/// Whether the cache alone shows that no rule and no gate covers the pod, which spares
/// most evictions a lookup.
fn is_of_no_concern(context: Context, namespace: &str, eviction: &Eviction) -> bool {
    let view = context.view;
    let last_seen = view.last_seen().pod(namespace, &eviction.metadata.name);
    let Some(pod) =
        last_seen.filter(|pod| eviction.would_delete(pod) && Hold::of(&pod.meta).is_none())
    else {
        return false;
    };
    let (owner, unread) = view.noting_unknown(|| PodOwner::of(view, &pod.meta));
    let is_judged = |workload| judges_evictions_of(context, workload);
    let is_paced = || {
        let node = view.if_answered(|| gap::node_of(view, pod));
        node.is_none_or(|node| node.is_closed_to(pod))
    };
    unread.is_none()
        && !owner.workload().is_some_and(is_judged)
        && !(pace_of(context, owner, &pod.meta) != Pace::Free && is_paced())
}

/// The cache is believed where it shows a pod that matters. A write applies only to the version that
/// was read, and at worst the drainer has to ask once more.
fn evicted_pod<'a>(view: &View<'a>, namespace: &str, eviction: &Eviction) -> Fact<&'a Pod> {
    let name = &eviction.metadata.name;
    let cached = view.cached_pod(namespace, name);
    if let Some(pod) = cached.filter(|pod| pod.is_ready && eviction.would_delete(pod)) {
        return Fact::Known(pod);
    }
    let fresh = view.if_answered(|| view.fresh_pod(namespace, name));
    if !matches!(fresh, Fact::Unknown) {
        return fresh;
    }
    if cached.is_none() {
        view.note_unknown(Source::Pods.plural());
    }
    let last_seen = view.last_seen().pod(namespace, name);
    last_seen.map_or(Fact::Unknown, Fact::Known)
}

fn judge_pod<'a>(
    context: Context<'a>,
    request: &Request<'a>,
    pod: &'a Pod,
    replicated: &'a Replicated<'a>,
    doubt: Option<&'static str>,
    decision: &mut Decision,
) {
    let (view, workload) = (context.view, &*replicated.workload);
    if workload.meta.is_terminating() {
        return;
    }
    let subject = context.subject(workload);
    let ((), unread_role) = view.noting_unknown(|| subject.doubt_role());
    let judge = Judge::of_workload(context, &subject);
    decision.object = Some(judge.object.clone());
    let drain = (workload.kind != Kind::DaemonSet)
        .then(|| NodeDrain::of(context, request, pod))
        .flatten()
        .map(|drain| drain.including(context, &judge, replicated));
    let allowance = drain
        .as_ref()
        .map(|drain| Allowance::of(context, drain.draining(), &judge, workload));
    let attempt = Attempt {
        context,
        subject: &subject,
        judge: &judge,
        pod,
        allowance: allowance.as_ref(),
        is_dry_run: request.is_dry_run(),
    };
    // A ReplicaSet of its own has no gate, and nothing to hand its pod to.
    if pod.is_ready && workload.stand_in.is_none() {
        judge_gates_and_gap(&attempt, request, (doubt, unread_role), decision);
    }
    if decision.mode != Mode::Enforce {
        decision.effects.clear();
    }
    if let Some((drain, allowance)) = drain.as_ref().zip(allowance.as_ref()) {
        let pacing = Pacing {
            context,
            judge: &judge,
            replicated,
            pod,
            drain,
            allowance,
            is_dry_run: attempt.is_dry_run,
        };
        if pacing.apply(decision) && decision.mode == Mode::Enforce {
            attempt.keep_replacement(decision);
        }
        // In every mode, since what would be held depends on it. It is Keelhold's own record.
        let record: Option<Effect> = drain.effect(view.now);
        decision.effects.splice(..0, record);
    }
    if attempt.is_dry_run {
        decision.effects.clear();
    }
}

/// `doubt` is what could not be read of the pod and its workload, and `unread_role` of whether that is a controller.
fn judge_gates_and_gap(
    attempt: &Attempt,
    request: &Request,
    (doubt, unread_role): (Option<&'static str>, Option<&'static str>),
    decision: &mut Decision,
) {
    let Attempt {
        context,
        judge,
        pod,
        allowance,
        ..
    } = *attempt;
    let is_held = Hold::of(&pod.meta).is_some();
    let is_off = judge.config(RULE).action == Action::Off;
    // Before the gates, so that the lookups of both are made together.
    let (assessment, unread) = context.view.noting_unknown(|| match is_off {
        true => Assessment::Harmless,
        false => gap::assess(attempt),
    });
    let doubt = match is_off {
        true => doubt.or(unread_role).filter(|_| is_held),
        false => doubt.or(unread),
    };
    let workload = attempt.subject.workload;
    gate::judge_eviction(context, request, judge, workload, pod, allowance, decision);
    if decision.would_deny() {
        attempt.wait_at_gate(decision);
    } else if let Some(unread) = doubt
        && !matches!(assessment, Assessment::Replaced)
    {
        Doubt::about_unread(context, request, unread).answer(judge, &pod.meta, &pod.node, decision);
    } else {
        attempt.settle(assessment, decision);
    }
}
