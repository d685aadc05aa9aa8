//! The decision on a DELETE of a workload, and what it shares with scaling to zero and the DELETE of a custom resource.
//!
//! A refused delete has to protect something, and must not leave its client worse off. So Kubernetes' own clean-up is
//! never judged, a delete whose pods are handed over passes, and a client that would not try again is only warned.

use super::judge::Judge;
use super::{Context, Decision, Effect, Finding, Request, Verdict};
use crate::model::{Meta, Workload, keys};
use crate::rules::{self, Check, Fix, RuleId};

/// Whether a delete is Kubernetes' own clean-up, leaves the pods running, or cannot be waited out.
pub(super) fn is_never_held(context: Context, request: &Request, meta: &Meta) -> bool {
    meta.is_terminating()
        || request.envelope.is_orphaning
        || context.policies.is_system_user(request.envelope.user)
        || context.is_terminating(&meta.namespace)
}

pub(super) fn judge_workload(
    context: Context,
    request: &Request,
    workload: &Workload,
    decision: &mut Decision,
) {
    if !is_never_held(context, request, &workload.meta) {
        let subject = context.subject(workload);
        let judge = Judge::of_workload(context, &subject);
        decision.object = Some(judge.object.clone());
        decision.findings = judge.run_all(&subject, |check| matches!(check, Check::Deletion(_)));
        settle_handover(context, &mut decision.findings);
        excuse_takedown(context, request, workload, &mut decision.findings);
        consider_client(context, request, &workload.meta, decision);
        if decision.would_deny() {
            // The workload stays, so there is nothing to hand over.
            decision.findings.retain(|finding| !is_handover(finding));
        }
    }
    if !context.view.is_live() {
        decision.effects.push(Effect::Remember {
            workload: Box::new(workload.clone()),
            is_deleted: !decision.is_denied(),
        });
    }
}

/// Scaling to zero stops a controller as a delete does. `judge` is that of the workload as it will be stored.
pub(super) fn judge_scale_to_zero(
    context: Context,
    request: &Request,
    judge: &Judge,
    old: &Workload,
) -> Vec<Finding> {
    if is_never_held(context, request, &old.meta) {
        return Vec::new();
    }
    let check = |_: &_| Vec::from_iter(rules::scale_to_zero(&context.subject(old)));
    let mut findings = judge.run(RuleId::ControllerTakedown, check);
    excuse_takedown(context, request, old, &mut findings);
    findings
}

fn excuse_takedown(
    context: Context,
    request: &Request,
    workload: &Workload,
    findings: &mut [Finding],
) {
    let user = request.envelope.user;
    let why = if context.policies.is_autoscaler(user) {
        "an autoscaler asked for it"
    } else if workload.meta.operator().is_some() && user.starts_with("system:serviceaccount:") {
        "its operator may be replacing it"
    } else {
        return;
    };
    for finding in findings {
        if finding.rule == RuleId::ControllerTakedown {
            finding.excuse(why);
        }
    }
}

fn is_handover(finding: &Finding) -> bool {
    finding.fix == Some(Fix::HandOver)
}

/// With a handover the running pods stay, which is all that the delete guard is for.
fn settle_handover(context: Context, findings: &mut Vec<Finding>) {
    let Some(handover) = findings.iter_mut().find(|finding| is_handover(finding)) else {
        return;
    };
    if !context.options.handover {
        handover.withhold_fix("the chart's handover.enabled is off");
        return;
    }
    handover.help = "An operator that waits for the old pods to end before it makes the successor gets its outage later instead; do not use the handover for one".into();
    findings.retain(|finding| finding.rule != RuleId::DeleteDuringRollout);
}

/// Allows for clients that give up on a refused delete, or hide why it was refused.
pub(super) fn consider_client(
    context: Context,
    request: &Request,
    meta: &Meta,
    decision: &mut Decision,
) {
    if context.policies.is_pruner(request.envelope.user, meta) {
        for finding in &mut decision.findings {
            finding.excuse("this client may not try again, and would leave it behind untracked");
        }
    }
    let Some(manager) = meta.labels.get(keys::MANAGED_BY) else {
        return;
    };
    if !decision.is_denied() {
        return;
    }
    // A tool that deletes many objects may print only that it failed, but its client library prints warnings.
    for finding in &decision.findings {
        if finding.verdict == Verdict::Deny {
            decision.notices.push(format!(
                "If {manager} is deleting this, it may delete the rest regardless; run it again once this is settled. {}",
                finding.text(decision.mode)
            ));
        }
    }
}
