//! The denials that must not stand: those that would strand an operator or freeze an existing offender.
//!
//! Rules and policies judge an object as if it were new. This module then looks at what came before the request (the
//! stored object, its siblings and the history), and turns a denial into a warning that says why it passed.

use super::judge::Judge;
use super::{Context, Finding, Verdict};
use crate::model::{Meta, Source, Workload, keys};
use crate::rules::RuleId;
use crate::store::Fact;

/// Each may cost a request to the API server.
const MOST_SIBLINGS_CHECKED: usize = 16;

fn denials(findings: &mut [Finding]) -> impl Iterator<Item = &mut Finding> {
    findings
        .iter_mut()
        .filter(|finding| finding.verdict == Verdict::Deny)
}

pub(super) fn restore(meta: &Meta, findings: &mut [Finding]) {
    if meta.labels.get(keys::RESTORED).is_some() {
        denials(findings).for_each(|finding| finding.excuse("it is restored from a backup"));
    }
}

pub(super) fn creation(context: Context, workload: &Workload, findings: &mut [Finding]) {
    restore(&workload.meta, findings);
    for finding in denials(findings) {
        if let Some(why) = why_creation_passes(context, workload, finding.rule) {
            finding.excuse(why);
        }
    }
}

fn why_creation_passes(
    context: Context,
    workload: &Workload,
    rule: RuleId,
) -> Option<&'static str> {
    let view = context.view;
    // An operator may replace a workload by one of another kind.
    let (inventory, unread) = view.noting_unknown(|| match workload.meta.operator() {
        Some(_) => view.read_or_last_seen(Source::WORKLOADS),
        None => view.read_or_last_seen(Source::Workloads(workload.kind)),
    });
    if view.is_live() && (!view.history.is_loaded || unread.is_some()) {
        view.note_unknown("records");
        return Some("Keelhold cannot yet tell whether it replaces another");
    }
    let has_finding = |other: &Workload| {
        let subject = context.subject(other);
        Judge::of_workload(context, &subject).finds_violation(rule, &subject)
    };
    if let Some(owner) = workload.meta.operator() {
        let siblings = inventory.workloads_owned_by(&owner.uid);
        let siblings: Vec<&Workload> = siblings.map(|sibling| &**sibling).collect();
        if siblings
            .iter()
            .any(|sibling| !sibling.is(workload) && has_finding(sibling))
        {
            return Some("its owner's other workloads have the same finding");
        }
        if view.history.owner_lost_workload(workload, view.now)
            || siblings.iter().any(|sibling| sibling.is(workload))
            || may_have_lost_one(context, &siblings, &workload.meta.namespace)
        {
            return Some("its operator is replacing a workload, and a denial would leave none");
        }
    }
    let meta = &workload.meta;
    let stored = inventory.workload(workload.kind, &meta.namespace, &meta.name);
    if view.history.had_finding(workload, rule.name(), view.now)
        || stored.is_some_and(|stored| has_finding(stored))
    {
        return Some("the workload that it replaces had the same finding");
    }
    None
}

/// Reads the siblings again, since the watch may not have brought a deletion yet.
fn may_have_lost_one(context: Context, siblings: &[&Workload], namespace: &str) -> bool {
    let nearby = siblings
        .iter()
        .filter(|sibling| sibling.meta.namespace == namespace);
    let mut is_one_gone = false;
    // No early return, so that all of the lookups are made in one round.
    for sibling in nearby.take(MOST_SIBLINGS_CHECKED) {
        is_one_gone |= match context.view.fresh_workload(sibling.key()) {
            Fact::Known(fresh) => fresh.meta.is_terminating(),
            Fact::Absent | Fact::Unknown => true,
        };
    }
    is_one_gone
}

pub(super) fn update(
    context: Context,
    user: &str,
    old: &Workload,
    workload: &Workload,
    findings: &mut [Finding],
) {
    let view = context.view;
    let old_subject = context.subject(old);
    let old_judge = Judge::of_workload(context, &old_subject);
    let is_template_changed = workload.template_hash != old.template_hash;
    let follows_from_scaling = |rule| {
        let scaled = Workload {
            replicas: workload.replicas,
            ..old.clone()
        };
        old_judge.finds_violation(rule, &context.subject(&scaled))
    };
    for finding in findings.iter_mut() {
        let is_old = finding.verdict < Verdict::Warn
            || old_judge.finds_violation(finding.rule, &old_subject);
        // What was a race only during rollouts is now one all the time.
        let is_worse = finding.rule == RuleId::MissingLeaderElection
            && workload.desired() > old.desired().max(1);
        finding.is_new = !is_old || is_template_changed || is_worse;
        if finding.verdict != Verdict::Deny {
            continue;
        }
        if is_old || old.meta.is_terminating() {
            finding.excuse("it already had this finding");
        } else if view
            .history
            .had_finding(workload, finding.rule.name(), view.now)
        {
            finding.excuse("it had this finding within the last 24 hours");
        } else if workload.desired() > old.desired() && follows_from_scaling(finding.rule) {
            finding.excuse("scaling up is never denied");
        } else if workload.desired() == 0 && old.desired() > 0 {
            finding.excuse("scaling to zero is never denied");
        } else if context.policies.is_autoscaler(user) {
            finding.excuse("an autoscaler asked for it");
        } else if finding.is_fallback_denial && !is_template_changed {
            finding.excuse("its template does not change");
        } else if view.is_live() && !view.history.is_loaded {
            view.note_unknown("records");
            finding.excuse("Keelhold cannot yet tell whether it had this finding before");
        }
    }
}

/// For objects without a history: only what the stored object did not have is new, and can be denied.
pub(super) fn unchanged(old: &[Finding], findings: &mut [Finding]) {
    for finding in findings
        .iter_mut()
        .filter(|finding| old.iter().any(|old| old.rule == finding.rule))
    {
        finding.is_new = false;
        finding.excuse("it already had this finding");
    }
}
