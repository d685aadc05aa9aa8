//! Writes a decision as an AdmissionReview.

use crate::engine::{Decision, Finding, Mode, Verdict};
use crate::model::keys;
use crate::report::printable;
use base64::Engine;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{StatusCause, StatusDetails};
use serde::Serialize;
use std::collections::BTreeMap;

/// The API server cuts every warning short once a request's warnings pass 4,096 characters in all.
const WARNING_BUDGET: usize = 3_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Review<'a> {
    api_version: &'static str,
    kind: &'static str,
    response: Response<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Response<'a> {
    uid: &'a str,
    allowed: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch_type: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    audit_annotations: BTreeMap<&'static str, String>,
}

#[derive(Serialize)]
struct Status {
    code: u16,
    reason: &'static str,
    message: String,
    details: StatusDetails,
}

pub fn encode(uid: &str, decision: &Decision) -> Vec<u8> {
    let is_denied = decision.is_denied();
    let patch = Some(&decision.patch)
        .filter(|patch| !patch.is_empty())
        .and_then(|patch| serde_json::to_vec(patch).ok());
    let response = Response {
        uid,
        allowed: !is_denied,
        status: is_denied.then(|| status(decision)),
        patch_type: patch.as_ref().map(|_| "JSONPatch"),
        patch: patch.map(|patch| base64::prelude::BASE64_STANDARD.encode(patch)),
        warnings: warnings(decision, is_denied),
        audit_annotations: audit_annotations(decision),
    };
    let mut body = Vec::with_capacity(1024);
    // These types always serialize.
    let _ = serde_json::to_writer(
        &mut body,
        &Review {
            api_version: "admission.k8s.io/v1",
            kind: "AdmissionReview",
            response,
        },
    );
    body
}

fn denials(decision: &Decision) -> impl Iterator<Item = &Finding> {
    let findings = decision.findings.iter();
    findings.filter(|finding| finding.verdict == Verdict::Deny)
}

/// What the audit log and Keelhold's own say of a finding.
pub fn detail(finding: &Finding) -> &str {
    match finding.verdict {
        Verdict::Exempt => &finding.help,
        _ => &finding.message,
    }
}

/// The rules that deny, as data, so that no client has to search the message for them.
fn causes(decision: &Decision) -> StatusDetails {
    let mut reasons: Vec<&str> = denials(decision)
        .map(|finding| finding.rule.name())
        .collect();
    if decision.is_self_test {
        reasons.push(keys::SELF_TEST);
    }
    reasons.dedup();
    let cause = |reason: &str| StatusCause {
        reason: Some(reason.into()),
        ..StatusCause::default()
    };
    StatusDetails {
        causes: Some(reasons.into_iter().map(cause).collect()),
        ..StatusDetails::default()
    }
}

fn status(decision: &Decision) -> Status {
    let (code, reason) = if decision.eviction.is_some() {
        // Drainers ask again after a 429 only. With a Retry-After, client-go would repeat the request in silence.
        (429, "TooManyRequests")
    } else {
        // Not 409 or 422, which `kubectl apply --force` and Flux answer by deleting the object.
        (403, "Forbidden")
    };
    Status {
        code,
        reason,
        message: denial(decision),
        details: causes(decision),
    }
}

fn denial(decision: &Decision) -> String {
    let mut lines = Vec::from_iter(decision.refusal.clone());
    lines.extend(denials(decision).map(|finding| printable(&finding.text(decision.mode)).into()));
    // Flux deletes an object whose error has this word, and a name may hold it. A shell reads the quotes as nothing.
    lines
        .join("\n")
        .replace("mmutable", "mmut''able")
        .replace("MMUTABLE", "MMUT''ABLE")
}

fn warnings(decision: &Decision, is_denied: bool) -> Vec<String> {
    let is_told = |finding: &&Finding| {
        decision.mode != Mode::Audit
            && finding.is_new
            && finding.verdict >= Verdict::Warn
            && !(is_denied && finding.verdict == Verdict::Deny)
    };
    let mut findings: Vec<_> = decision.findings.iter().filter(is_told).collect();
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.verdict));
    let mut warnings: Vec<String> = decision
        .notices
        .iter()
        .map(|notice| printable(notice).into())
        .collect();
    for (shown, finding) in findings.iter().enumerate() {
        let text = printable(&finding.text(decision.mode)).into_owned();
        if shown > 0
            && warnings.iter().map(String::len).sum::<usize>() + text.len() > WARNING_BUDGET
        {
            let mut rules: Vec<_> = findings[shown..]
                .iter()
                .map(|finding| format!("[{}]", finding.rule))
                .collect();
            rules.dedup();
            warnings.push(format!(
                "{} and more: `keelhold check` lists every finding",
                rules.join(" ")
            ));
            break;
        }
        warnings.push(text);
    }
    warnings
}

/// One annotation for each rule, such as `single-replica-recreate: "deny: ..."`.
fn audit_annotations(decision: &Decision) -> BTreeMap<&'static str, String> {
    let mut annotations = BTreeMap::new();
    for finding in &decision.findings {
        annotations
            .entry(finding.rule.name())
            .or_insert_with(|| [finding.verdict.name(), detail(finding)].join(": "));
    }
    if !annotations.is_empty() {
        annotations.insert("mode", decision.mode.name().into());
    }
    annotations
}
