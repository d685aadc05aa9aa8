//! The rule `hasty-drain`: an eviction waits for the pods that the upgrade has already moved.
//!
//! [`trouble`] holds a node's first eviction while the upgrade is going badly. [`turns`] lets a workload's pods go no
//! faster than its own rollout would. [`replicated`] counts those pods.
//!
//! Pacing goes by the latest that is known: the cache, a lookup, or what was last seen. So a restart of the API
//! server ends no hold, and the node's allowance still bounds each.

mod replicated;
mod trouble;
mod turns;

pub(super) use replicated::{Replicated, has_come_back, is_made_since};
pub(super) use trouble::{Trouble, trouble_before};

use super::allowance::{Allowance, Draining};
use super::drain::NodeDrain;
use super::{EVICT_NOW, EvictionOutcome, Wait, evict_now_command, gap};
use crate::engine::judge::Judge;
use crate::engine::{Context, Decision, Effect, Fallback, Finding, Mode, RecordWrite, Verdict};
use crate::kubernetes::PodOwner;
use crate::model::{Duration, Kind, Meta, Node, Pod, Workload};
use crate::policy::Action;
use crate::rules::{RuleId, Violation, hasty_drain};
use turns::Turn;

const RULE: RuleId = RuleId::HastyDrain;
/// How long an eviction waits while its drain cannot be recorded, which may be a passing fault.
const LONGEST_WAIT_TO_RECORD: Duration = Duration::minutes(1);

/// What the rule has to do with the pods of one owner.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pace {
    Free,
    /// They wait only while their node as a whole does.
    WithNode,
    /// Other evictions also wait for them.
    Counted,
}

pub fn pace_of(context: Context, owner: PodOwner, pod: &Meta) -> Pace {
    let Some(replicated) = Replicated::of_meta(owner, pod) else {
        return Pace::Free;
    };
    let judge = context.judge_of(&replicated.workload);
    if !applies_to(&judge, &replicated.workload) {
        Pace::Free
    } else if replicated.takes_turns(context.view)
        || replicated.holds_next_node(context.view, &judge)
    {
        Pace::Counted
    } else {
        Pace::WithNode
    }
}

/// For how long a drain of the node waits before it takes the last of this owner's pods.
pub fn longest_pacing(
    context: Context,
    (owner, pod): (PodOwner, &Meta),
    node: &Node,
    user: &str,
) -> Duration {
    let Some(Replicated { workload, .. }) = Replicated::of_meta(owner, pod) else {
        return Duration::default();
    };
    let (judge, started) = (context.judge_of(&workload), context.view.now);
    let holds = judge.fixes(RULE)
        && context.mode_in(&pod.namespace) == Mode::Enforce
        && hasty_drain::most_away(&workload) < workload.desired();
    let draining = Draining {
        node,
        user,
        started,
    };
    let until = holds.then(|| Allowance::of(context, draining, &judge, &workload).until);
    Duration::between(started, until.unwrap_or(started))
}

pub(super) fn applies_to(judge: &Judge, workload: &Workload) -> bool {
    workload.kind != Kind::DaemonSet
        && judge.config(RULE).action != Action::Off
        && judge.exemption(RULE).is_none()
}

/// One eviction, as the rule sees it.
pub(super) struct Pacing<'a> {
    pub context: Context<'a>,
    pub judge: &'a Judge<'a>,
    pub replicated: &'a Replicated<'a>,
    pub pod: &'a Pod,
    pub drain: &'a NodeDrain<'a>,
    pub allowance: &'a Allowance,
    pub is_dry_run: bool,
}

impl Pacing<'_> {
    /// Amends the decision of the gates and of `eviction-gap`. Returns whether it is pacing that holds the eviction.
    pub fn apply(&self, decision: &mut Decision) -> bool {
        if !applies_to(self.judge, &self.replicated.workload) {
            return false;
        }
        let (trouble, command) = match &self.drain.trouble {
            Some(trouble) => (trouble.clone(), self.allowance.waiver_command()),
            None => match turns::ask(self) {
                Turn::Free => return false,
                Turn::Taken(write) => {
                    self.take_turn(*write, decision);
                    return false;
                }
                Turn::NotYet(trouble) => (trouble, evict_now_command(&self.pod.meta)),
            },
        };
        match (self.why_it_passes(), decision.would_deny()) {
            (None, false) => {
                self.hold(trouble, command, decision);
                return true;
            }
            // It waits for a replacement already, and must go on waiting if that cannot be started.
            (None, true) => decision.if_unwritten = None,
            (Some(why), false) => self.let_pass(&trouble, &why, decision),
            (Some(_), true) => {}
        }
        false
    }

    fn why_it_passes(&self) -> Option<String> {
        if !self.judge.fixes(RULE) {
            Some("the policy does not ask to hold it".into())
        } else if gap::is_overridden(&self.pod.meta) {
            Some(format!("the pod is annotated with {EVICT_NOW}"))
        } else if self.is_dry_run {
            // A drainer that was told to ask again would wait for pods that a dry run never moves.
            Some("this is a dry run".into())
        } else {
            self.allowance.ending()
        }
    }

    fn take_turn(&self, mut write: RecordWrite, decision: &mut Decision) {
        if decision.would_deny() {
            return;
        }
        if decision.mode == Mode::Enforce && self.why_it_passes().is_none() {
            let why = "Keelhold cannot record that it is this pod's turn";
            let command = evict_now_command(&self.pod.meta);
            write.denial_if_unwritten = Some(self.refusal(why, &command));
        }
        // Before the places at gates, which an eviction that loses its turn must not take.
        decision
            .effects
            .insert(0, Effect::WriteRecord(Box::new(write)));
    }

    fn hold(&self, trouble: Trouble, command: String, decision: &mut Decision) {
        let held = Decision {
            mode: decision.mode,
            findings: vec![self.refusal(&trouble.message, &command)],
            eviction: Some(EvictionOutcome::Paced),
            wait: Some(Wait {
                until: self.allowance.until,
                command,
                awaited: trouble.awaited.clone(),
            }),
            object: decision.object.clone(),
            ..Decision::default()
        };
        let mut unpaced = std::mem::replace(decision, held);
        if self.drain.is_stored {
            return;
        }
        let why = "Keelhold could not record the drain; its log has the API server's reason";
        unpaced.findings.push(self.warning(&trouble, why));
        unpaced.eviction = Some(EvictionOutcome::Unjudged);
        let remaining = Duration::between(self.context.view.now, self.allowance.until);
        decision.if_unwritten = Some(Box::new(Fallback {
            after_failing_for: remaining.min(LONGEST_WAIT_TO_RECORD),
            after_waiting_for: remaining,
            decision: unpaced,
        }));
    }

    fn let_pass(&self, trouble: &Trouble, why: &str, decision: &mut Decision) {
        let was_held = self.judge.fixes(RULE) && !gap::is_overridden(&self.pod.meta);
        if was_held && self.allowance.has_expired() {
            decision.expired.push(RULE);
        }
        decision.findings.push(self.warning(trouble, why));
    }

    fn warning(&self, trouble: &Trouble, why: &str) -> Finding {
        let message = format!(
            "{}; pod {} may be evicted all the same, because {why}",
            trouble.message, self.pod.meta.name
        );
        let help = "Pause the upgrade until the missing pods are Ready";
        self.judge
            .warning_at_most(RULE, Violation::new("spec.replicas", message, help))
    }

    /// Tells a drainer to ask again.
    fn refusal(&self, why: &str, command: &str) -> Finding {
        let message = format!("{why}, so the eviction of pod {} waits", self.pod.meta.name);
        let help = format!(
            "Try again shortly; this hold expires at {:.0}. To go on now, first run: {command}",
            self.allowance.until
        );
        let violation = Violation {
            ends_in_command: true,
            ..Violation::new("spec.replicas", message, help)
        };
        // This is the fix at work, not a policy's refusal.
        Finding {
            verdict: Verdict::Deny,
            policy: None,
            ..self.judge.warning_at_most(RULE, violation)
        }
    }
}
