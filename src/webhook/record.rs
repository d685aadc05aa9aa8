//! Leaves the trace of an answered review: metrics, log lines and Events.

use super::response;
use super::review::Review;
use super::unjudged::Unjudged;
use crate::engine::{Decision, EvictionOutcome, Finding, Mode, Verdict};
use crate::rules::RuleId;
use crate::runtime::{Notice, State};

/// `decision` is the answer that was given in place of a judgement.
pub fn unjudged(
    state: &State,
    endpoint: &'static str,
    review: &Review,
    decision: &Decision,
    why: &Unjudged,
) {
    let mode = match decision.eviction {
        Some(_) => decision.mode,
        None => state.options.mode,
    };
    answer(state, endpoint, review, decision, mode);
    if decision.is_denied() {
        return;
    }
    count_unjudged(state, why.label());
    tracing::warn!(
        uid = review.uid.as_str(),
        reason = why.label(),
        kind = review.kind(),
        namespace = review.namespace(),
        name = review.name(),
        user = review.user(),
        "a request passed without being judged: {why}"
    );
}

pub fn count_unjudged(state: &State, reason: &'static str) {
    let unjudged = &state.metrics.unjudged;
    unjudged.get_or_create(&[("reason", reason)]).inc();
}

pub fn decision(
    state: &State,
    endpoint: &'static str,
    review: &Review,
    decision: &Decision,
    unknown: &[&'static str],
) {
    let metrics = &state.metrics;
    answer(state, endpoint, review, decision, decision.mode);
    if decision.eviction == Some(EvictionOutcome::Unjudged) {
        count_unjudged(state, "lookup");
    }
    if decision.is_unreadable {
        count_unjudged(state, "unreadable");
    }
    for subject in unknown {
        metrics.unknown.get_or_create(&[("subject", subject)]).inc();
    }
    if let Some(object) = &decision.object
        && !unknown.is_empty()
        && !review.is_dry_run()
    {
        state.notices.push(Notice::unknown(object.clone(), unknown));
    }
}

fn answer(state: &State, endpoint: &'static str, review: &Review, decision: &Decision, mode: Mode) {
    let (metrics, mode) = (&state.metrics, mode.name());
    let labels = [
        ("endpoint", endpoint),
        ("decision", outcome(endpoint, decision)),
        ("mode", mode),
    ];
    metrics.requests.get_or_create(&labels).inc();
    if let Some(outcome) = decision.eviction {
        eviction(state, review, decision, outcome);
    }
    for gate in &decision.shut_gates {
        metrics
            .gate_holds
            .get_or_create(&[("gate", gate.to_string()), ("mode", mode.into())])
            .inc();
    }
    if let Some(refusal) = &decision.refusal {
        tracing::info!(
            uid = review.uid.as_str(),
            refusal,
            user = review.user(),
            dry_run = review.is_dry_run(),
            "refused"
        );
    }
    for finding in &decision.findings {
        let labels = [
            ("endpoint", endpoint),
            ("rule", finding.rule.name()),
            ("action", finding.verdict.name()),
            ("mode", mode),
        ];
        metrics.request_findings.get_or_create(&labels).inc();
        if finding.is_new && finding.verdict != Verdict::Audit {
            announce(state, review, finding, decision);
        }
    }
}

fn eviction(state: &State, review: &Review, decision: &Decision, outcome: EvictionOutcome) {
    let labels = [("outcome", outcome.name()), ("mode", decision.mode.name())];
    state.metrics.evictions.get_or_create(&labels).inc();
    for rule in decision.expired.iter().filter(|_| !review.is_dry_run()) {
        let labels = [("rule", rule.name()), ("mode", decision.mode.name())];
        state.metrics.expired_holds.get_or_create(&labels).inc();
    }
    // The other outcomes have a finding to show them, or nothing to show.
    if let Some(workload) = &decision.object
        && outcome == EvictionOutcome::Replaced
        && !review.is_dry_run()
    {
        let message = format!(
            "[{}] pod {} may be evicted, now that its replacement is available.",
            RuleId::EvictionGap,
            review.name()
        );
        tracing::info!(
            uid = review.uid.as_str(),
            namespace = review.namespace(),
            "{message}"
        );
        let notice = Notice::normal(workload.clone(), "ReplacedFirst", message);
        state.notices.push(notice);
    }
}

fn outcome(endpoint: &str, decision: &Decision) -> &'static str {
    if decision.is_denied() {
        "denied"
    } else if !decision.patch.is_empty() {
        "patched"
    } else if decision.would_deny() {
        "would_deny"
    } else if endpoint == "mutate" && !decision.findings.is_empty() {
        "would_patch"
    } else {
        "allowed"
    }
}

fn announce(state: &State, review: &Review, finding: &Finding, decision: &Decision) {
    let (object, mode) = (&finding.object, decision.mode);
    let is_exempt = finding.verdict == Verdict::Exempt;
    let detail = response::detail(finding);
    tracing::info!(
        uid = review.uid.as_str(),
        rule = finding.rule.name(),
        action = finding.verdict.name(),
        mode = mode.name(),
        kind = object.kind.as_str(),
        namespace = object.namespace.as_str(),
        name = object.name.as_str(),
        user = review.user(),
        dry_run = review.is_dry_run(),
        "{detail}"
    );
    if state.notices.is_enabled && !review.is_dry_run() && !object.name.is_empty() {
        let notice =
            Notice::of_request(finding, event_reason(finding, decision), finding.text(mode));
        state.notices.push(Notice {
            is_warning: !is_exempt,
            ..notice
        });
    }
}

fn event_reason(finding: &Finding, decision: &Decision) -> &'static str {
    let is_gap = finding.rule == RuleId::EvictionGap;
    let is_eviction = is_gap || finding.rule == RuleId::HastyDrain;
    let is_unjudged = decision.eviction == Some(EvictionOutcome::Unjudged);
    match (finding.verdict, decision.mode) {
        (Verdict::Deny, Mode::Enforce) if is_eviction => "EvictionHeld",
        (Verdict::Warn, _) if is_eviction && is_unjudged => "EvictionUnjudged",
        (Verdict::Warn, _) if is_gap => "EvictionGap",
        (Verdict::Warn, _) if decision.expired.contains(&finding.rule) => "HoldExpired",
        (Verdict::Deny, Mode::Enforce) => "Denied",
        (Verdict::Deny, _) => "WouldDeny",
        (Verdict::Fix, Mode::Enforce) => "Fixed",
        (Verdict::Fix, _) => "WouldFix",
        (Verdict::Exempt, _) => "Exempt",
        (Verdict::Warn | Verdict::Audit, _) => "Warned",
    }
}
