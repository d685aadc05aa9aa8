//! Turns what is known of one eviction into its answer and its writes.

use super::allowance::Allowance;
use super::detachment::{self, Hold, PodChange};
use super::gap::Assessment;
use super::{EvictionOutcome, RULE, Wait, evict_now_command};
use crate::analysis::Subject;
use crate::engine::judge::Judge;
use crate::engine::{Context, Decision, Effect, Fallback, Finding, Verdict};
use crate::model::{Duration, Meta, Pod};
use crate::policy::{Action, RuleConfig};
use crate::rules::{Violation, eviction_gap};

/// How long an eviction waits while the pod cannot be written, which may be a passing fault.
const LONGEST_WAIT_TO_DETACH: Duration = Duration::minutes(1);
const EXPECT_A_GAP: &str = "Expect a gap until the next pod is Ready";

/// One eviction of a workload's pod.
pub(super) struct Attempt<'a> {
    pub context: Context<'a>,
    pub subject: &'a Subject<'a>,
    pub judge: &'a Judge<'a>,
    pub pod: &'a Pod,
    /// `None` unless its node is being drained.
    pub allowance: Option<&'a Allowance>,
    pub is_dry_run: bool,
}

/// Why a detached pod's hold is written again.
enum Renewal {
    /// The drainer still asks.
    Waiting,
    /// The pod is about to go, so it must not be handed back to its ReplicaSet at this moment.
    Leaving,
}

impl Attempt<'_> {
    pub fn is_available(&self, pod: &Pod) -> bool {
        let min_ready = self.subject.workload.min_ready_seconds;
        pod.is_available(min_ready, self.context.view.now)
    }

    pub fn wait_at_gate(&self, decision: &mut Decision) {
        decision.eviction = Some(EvictionOutcome::Gated);
        decision.wait = self.allowance.map(|allowance| Wait {
            until: allowance.until,
            command: allowance.waiver_command(),
            awaited: Vec::new(),
        });
        self.keep_replacement(decision);
    }

    /// Something else holds the eviction, and a pod that is detached stays so meanwhile.
    pub fn keep_replacement(&self, decision: &mut Decision) {
        decision.effects.extend(self.renewal(Renewal::Waiting));
    }

    /// `decision` has the gates' answer, which is to let it pass.
    pub fn settle(&self, assessment: Assessment, decision: &mut Decision) {
        let name = &self.pod.meta.name;
        match assessment {
            Assessment::Wait {
                hold,
                reason,
                awaited,
            } => {
                decision.wait = Some(Wait {
                    until: hold.until,
                    command: evict_now_command(&self.pod.meta),
                    awaited,
                });
                return self.wait(&hold, &reason, decision);
            }
            Assessment::Harmless => {}
            Assessment::Replaced => decision.eviction = Some(EvictionOutcome::Replaced),
            Assessment::Gap { why, has_expired } => {
                decision.expired.extend(has_expired.then_some(RULE));
                decision.eviction = Some(EvictionOutcome::Gap);
                decision.findings.push(self.finding(
                    format!("evicting pod {name} leaves it with no Ready pod; no replacement runs first, because {why}"),
                    EXPECT_A_GAP,
                ));
            }
        }
        decision.effects.extend(self.renewal(Renewal::Leaving));
    }

    fn wait(&self, hold: &Hold, reason: &str, decision: &mut Decision) {
        // A member that stays up needs no place at its gate.
        let places_at_gates = std::mem::take(&mut decision.effects);
        let meta = &self.pod.meta;
        if Hold::of(meta).is_some() {
            decision.effects.extend(self.renewal(Renewal::Waiting));
        } else {
            let detach = detachment::detach(meta, self.subject.workload, hold);
            decision.effects.extend(detach);
            let fallback = self.if_not_detached(hold, decision, places_at_gates);
            decision.if_unwritten = Some(Box::new(fallback));
        }
        decision.eviction = Some(EvictionOutcome::Held);
        // A dry run starts no replacement, so a drainer that was told to retry would do so for ever.
        let finding = if self.is_dry_run {
            self.finding(
                format!("{reason}, so a drain would start a replacement for pod {} and wait until that is available", meta.name),
                "This dry run starts none",
            )
        } else {
            refusal(self.judge, meta, hold, reason)
        };
        decision.findings.push(finding);
    }

    /// No replacement will come, so the eviction passes after all, and takes its place at the gates.
    fn if_not_detached(&self, hold: &Hold, gated: &Decision, places: Vec<Effect>) -> Fallback {
        let mut findings = gated.findings.clone();
        findings.push(self.finding(
            format!(
                "no replacement runs before pod {} is evicted, because Keelhold could not detach the pod",
                self.pod.meta.name
            ),
            "Keelhold's log has the API server's reason",
        ));
        let remaining = hold.until.duration_since(self.context.view.now);
        let remaining = Duration::seconds(remaining.as_secs());
        Fallback {
            after_failing_for: remaining.min(LONGEST_WAIT_TO_DETACH),
            after_waiting_for: remaining,
            decision: Decision {
                mode: gated.mode,
                findings,
                effects: places,
                eviction: Some(EvictionOutcome::Gap),
                expired: gated.expired.clone(),
                object: gated.object.clone(),
                ..Decision::default()
            },
        }
    }

    fn finding(&self, message: String, help: &str) -> Finding {
        let violation = Violation::new("spec.replicas", message, help);
        self.judge.warning_at_most(RULE, violation)
    }

    /// Notes on a detached pod that it was asked for, unless that was noted a moment ago.
    fn renewal(&self, renewal: Renewal) -> Option<Effect> {
        let mut hold = Hold::of(&self.pod.meta)?;
        let settings = self.judge.config(RULE).settings;
        let undo_after = settings.get(&eviction_gap::UNDO_AFTER);
        let now = self.context.view.now;
        let interval = match renewal {
            Renewal::Waiting => Duration::seconds(undo_after.as_seconds() / 4),
            // Something else keeps refusing the eviction, which is no reason to run two pods for longer.
            Renewal::Leaving if now >= hold.until => return None,
            Renewal::Leaving => Duration::seconds(1),
        };
        if now < interval.after(hold.asked) {
            return None;
        }
        hold.asked = now;
        Some(Effect::RenewHold(PodChange::of_hold(&self.pod.meta, &hold)))
    }
}

/// A warning under the rule, whatever action the policies give it.
pub(super) fn warning(judge: &Judge, violation: Violation) -> Finding {
    let config = RuleConfig {
        action: Action::Warn,
        ..judge.config(RULE)
    };
    judge.finding(RULE, &config, violation)
}

/// Tells a drainer to ask again.
pub(super) fn refusal(judge: &Judge, pod: &Meta, hold: &Hold, reason: &str) -> Finding {
    let name = &pod.name;
    let violation = Violation {
        ends_in_command: true,
        ..Violation::new(
            "spec.replicas",
            format!(
                "{reason}, so the eviction of pod {name} waits until a replacement is available"
            ),
            format!(
                "Try again shortly; this hold expires at {:.0}. To evict it now, first run: {}",
                hold.until,
                evict_now_command(pod)
            ),
        )
    };
    // This is the fix at work, not a policy's refusal.
    Finding {
        verdict: Verdict::Deny,
        policy: None,
        ..warning(judge, violation)
    }
}
