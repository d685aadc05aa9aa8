//! The decision on a DELETE of a workload.

use super::judge::Judge;
use super::{Context, Decision, Effect, Request};
use crate::model::{Meta, Workload};
use crate::rules::{Check, Fix};

/// Whether a delete is Kubernetes' own clean-up, leaves the pods running, or cannot be waited out.
pub(super) fn is_never_held(context: Context, request: &Request, meta: &Meta) -> bool {
    meta.is_terminating()
        || request.envelope.is_orphaning
        || context.policies.is_system_user(request.envelope.user)
        || context.is_terminating(&meta.namespace)
}

pub(super) fn judge_workload(context: Context, request: &Request, workload: &Workload, decision: &mut Decision) {
    if !is_never_held(context, request, &workload.meta) {
        let subject = context.subject(workload);
        let judge = Judge::of_workload(context, &subject);
        decision.object = Some(judge.object.clone());
        decision.findings = judge.run_all(&subject, |check| if let Check::Deletion(check) = check { Some(check) } else { None });
        for finding in
            decision.findings.iter_mut().filter(|finding| finding.fix == Some(Fix::HandOver) && !context.options.handover)
        {
            finding.withhold_fix("the chart's handover.enabled is off");
        }
    }
    if !context.view.is_live() {
        decision.effects.push(Effect::Sight { workload: Box::new(workload.clone()), is_deleted: !decision.is_denied() });
    }
}
