//! Evictions: start a pod's replacement before the pod goes, and keep drains behind gates.
//!
//! ```text
//! eviction ──> gate shut? ──yes──> 429
//!                 │no
//!              leaves a gap? ──no──> allowed, and takes its place at the gate
//!                 │yes
//!              may be replaced first? ──no──> allowed, with a warning
//!                 │yes
//!              detach the pod; 429 until the replacement is available or the hold expires
//! ```
//!
//! The request gives only a pod's name. Everything that is acted on is read from the API server.
//! [`gap`] decides on the hold, [`detachment`] is what a hold writes, [`undo`] takes that back, and
//! [`advice`] adjusts the rules that speak of drains.

mod advice;
mod detachment;
mod gap;
mod undo;

pub(super) use advice::adjust_for_drains;
pub use detachment::{DETACHMENT_RECORD, Marker, PodChange};
pub use undo::{DetachedFate, detached_fate};

use super::judge::Judge;
use super::{Context, Decision, Effect, Finding, Mode, Request, Verdict, gate};
use crate::analysis::Subject;
use crate::model::{
    self, CustomObject, Duration, Kind, Meta, Name, ObjectRef, Pod, PodTemplate, ResourceType,
    Source, Strings, Workload,
};
use crate::policy::{Action, RuleConfig};
use crate::rules::{RuleId, Violation, eviction_gap};
use detachment::Hold;
use gap::Assessment;
use serde::Deserialize;

const RULE: RuleId = RuleId::EvictionGap;
const LONGEST_NAME: usize = 253;
/// On a pod, `"true"` ends the wait for its replacement.
const EVICT_NOW: &str = "keelhold.dev/evict-now";

/// An Eviction, of `policy/v1` or `policy/v1beta1`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Eviction {
    metadata: Meta,
    delete_options: DeleteOptions,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeleteOptions {
    dry_run: Strings,
    preconditions: Preconditions,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Preconditions {
    uid: Option<Name>,
}

impl Eviction {
    /// `kubectl drain --dry-run=server` says so here, and not in the request.
    pub fn is_dry_run(&self) -> bool {
        !self.delete_options.dry_run.is_empty()
    }
}

/// What became of an eviction. Outside enforce mode, what would have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EvictionOutcome {
    /// Keelhold saw no reason to hold it or warn of it.
    Passed,
    /// It waits for a replacement.
    Held,
    /// It waits at a gate.
    Gated,
    /// It waited, and the replacement is available.
    Replaced,
    /// It passes, and takes the last Ready pod.
    Gap,
}

impl EvictionOutcome {
    pub fn name(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Held => "held",
            Self::Gated => "gated",
            Self::Replaced => "replaced",
            Self::Gap => "gap",
        }
    }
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

impl<'a> Context<'a> {
    /// The cached workload that a pod belongs to.
    pub(super) fn workload_of_pod(self, pod: &Meta) -> Option<&'a Workload> {
        let owner = pod.controller()?;
        if owner.kind != "ReplicaSet" {
            let kind = Kind::from_name(&owner.kind)?;
            let inventory = self.view.read(Source::Workloads(kind))?;
            let workload = inventory.workload(kind, &pod.namespace, &owner.name)?;
            return (workload.meta.uid == owner.uid).then_some(&**workload);
        }
        let inventory = self.view.read(Source::Workloads(Kind::Deployment))?;
        let (name, _hash) = owner.name.rsplit_once('-')?;
        // A ReplicaSet's name starts with its Deployment's, which is cut short if it is very long.
        let by_start_of_name = || {
            inventory.workloads_in(&pod.namespace).find(|workload| {
                workload.kind == Kind::Deployment
                    && workload.meta.name.starts_with(name)
                    && workload.selector.matches(&pod.labels)
            })
        };
        let workload = match inventory.workload(Kind::Deployment, &pod.namespace, name) {
            None if owner.name.len() == LONGEST_NAME => by_start_of_name(),
            found => found,
        };
        workload.map(|workload| &**workload)
    }
}

/// A pod as the API server has it now.
struct LivePod<'a> {
    object: &'a CustomObject,
    summary: Pod,
    spec: PodTemplate,
}

impl<'a> LivePod<'a> {
    fn reference(namespace: &str, name: &str) -> ObjectRef {
        ObjectRef::new(ResourceType::new("v1", "Pod"), namespace, name)
    }

    fn parse(object: &'a CustomObject) -> Option<Self> {
        let json = object.json.to_string();
        Some(Self {
            object,
            summary: model::parse(&json).ok()?,
            spec: model::parse(&json).ok()?,
        })
    }

    fn meta(&self) -> &'a Meta {
        &self.object.meta
    }
}

/// One eviction of a workload's pod.
struct Attempt<'a> {
    context: Context<'a>,
    subject: &'a Subject<'a>,
    judge: &'a Judge<'a>,
    pod: &'a LivePod<'a>,
    user: &'a str,
    is_dry_run: bool,
}

pub(super) fn judge(
    context: Context,
    request: &Request,
    eviction: &Eviction,
    decision: &mut Decision,
) {
    decision.eviction = Some(EvictionOutcome::Passed);
    let Some(object) = evicted_pod(context, request.envelope.namespace, eviction) else {
        return;
    };
    let Some(workload) = context.workload_of_pod(&object.meta) else {
        return;
    };
    let Some(pod) = LivePod::parse(object) else {
        return;
    };
    // A pod that does no work is no loss, and evicting it may be the repair.
    if !pod.summary.is_ready || workload.meta.is_terminating() {
        return;
    }
    let subject = context.subject(workload);
    let judge = Judge::of_workload(context, &subject);
    decision.object = Some(judge.object.clone());
    let attempt = Attempt {
        context,
        subject: &subject,
        judge: &judge,
        pod: &pod,
        user: request.envelope.user,
        is_dry_run: request.is_dry_run(),
    };
    // Before the gates, so that the lookups of both are made together.
    let assessment = match judge.config(RULE).action {
        Action::Off => Assessment::Harmless,
        _ => gap::assess(&attempt),
    };
    gate::judge_eviction(context, request, &judge, workload, &pod.summary, decision);
    if decision.would_deny() {
        decision.eviction = Some(EvictionOutcome::Gated);
        decision.effects.extend(attempt.renewal(Renewal::Waiting));
    } else {
        attempt.settle(assessment, decision);
    }
    if decision.mode != Mode::Enforce || attempt.is_dry_run {
        decision.effects.clear();
    }
}

/// The pod that the eviction would delete, if it is Keelhold's business.
fn evicted_pod<'a>(
    context: Context<'a>,
    namespace: &str,
    eviction: &Eviction,
) -> Option<&'a CustomObject> {
    let view = context.view;
    if !context.options.drains || context.is_terminating(namespace) {
        return None;
    }
    view.inventory.workloads_in(namespace).next()?;
    let reference = LivePod::reference(namespace, &eviction.metadata.name);
    let pod = view.object(reference).known()?;
    let meant = eviction.delete_options.preconditions.uid.as_ref();
    let is_meant = meant.is_none_or(|uid| *uid == pod.meta.uid);
    (is_meant && !pod.meta.is_terminating()).then_some(pod)
}

/// Why a detached pod's hold is written again.
enum Renewal {
    /// The drainer still asks.
    Waiting,
    /// The pod is about to go, so it must not be handed back to its ReplicaSet at this moment.
    Leaving,
}

impl Attempt<'_> {
    fn settle(&self, assessment: Assessment, decision: &mut Decision) {
        let name = &self.pod.meta().name;
        match assessment {
            Assessment::Harmless => decision.effects.extend(self.renewal(Renewal::Leaving)),
            Assessment::Replaced => {
                decision.eviction = Some(EvictionOutcome::Replaced);
                decision.effects.extend(self.renewal(Renewal::Leaving));
            }
            Assessment::Gap { why } => {
                decision.eviction = Some(EvictionOutcome::Gap);
                decision.effects.extend(self.renewal(Renewal::Leaving));
                decision.findings.push(self.finding(
                    format!("evicting pod {name} leaves it with no Ready pod; no replacement runs first, because {why}"),
                    "Expect a gap until the next pod is Ready".into(),
                ));
            }
            Assessment::Wait { hold, reason } => {
                decision.eviction = Some(EvictionOutcome::Held);
                // A member that stays up needs no place at its gate.
                decision.effects.clear();
                decision.effects.extend(self.write(&hold));
                decision.findings.push(self.denial(&hold, &reason));
            }
        }
    }

    fn finding(&self, message: String, help: String) -> Finding {
        let config = self.judge.config(RULE);
        let config = RuleConfig {
            action: config.action.min(Action::Warn),
            ..config
        };
        let violation = Violation::new("spec.replicas", message, help);
        self.judge.finding(RULE, &config, violation)
    }

    fn denial(&self, hold: &Hold, reason: &str) -> Finding {
        let Meta {
            name, namespace, ..
        } = self.pod.meta();
        // A dry run starts no replacement, so a drainer that was told to retry would do so for ever.
        if self.is_dry_run {
            return self.finding(
                format!("{reason}, so a drain would start a replacement for pod {name} and wait until that is available"),
                "This dry run starts none".into(),
            );
        }
        let message = format!(
            "{reason}, so the eviction of pod {name} waits until a replacement is available"
        );
        let violation = Violation {
            ends_in_command: true,
            ..Violation::new(
                "spec.replicas",
                message,
                format!(
                    "Try again shortly; this hold expires at {:.0}. To evict it now, first run: \
                     kubectl annotate --overwrite pod {name} -n {namespace} {EVICT_NOW}=true",
                    hold.until
                ),
            )
        };
        let warning = RuleConfig {
            action: Action::Warn,
            ..self.judge.config(RULE)
        };
        // This is the fix at work, not a policy's refusal.
        Finding {
            verdict: Verdict::Deny,
            policy: None,
            ..self.judge.finding(RULE, &warning, violation)
        }
    }

    /// Detaches the pod, or brings its hold up to date.
    fn write(&self, hold: &Hold) -> Option<Effect> {
        match Hold::of(self.pod.meta()) {
            None => detachment::detach(self.pod.object, self.subject.workload, hold),
            Some(stored) if stored.has_replacement != hold.has_replacement => {
                Some(Effect::RenewHold(PodChange::of_hold(self.pod.meta(), hold)))
            }
            Some(_) => self.renewal(Renewal::Waiting),
        }
    }

    /// Notes on a detached pod that it was asked for, unless that was noted a moment ago.
    fn renewal(&self, renewal: Renewal) -> Option<Effect> {
        let mut hold = Hold::of(self.pod.meta())?;
        let undo_after = self.judge.config(RULE).settings;
        let undo_after = undo_after.get(&eviction_gap::UNDO_AFTER);
        let interval = match renewal {
            Renewal::Waiting => Duration::seconds(undo_after.as_seconds() / 4),
            Renewal::Leaving => Duration::seconds(1),
        };
        let now = self.context.view.now;
        if now < interval.after(hold.asked) {
            return None;
        }
        hold.asked = now;
        let change = PodChange::of_hold(self.pod.meta(), &hold);
        Some(Effect::RenewHold(change))
    }
}
