//! `POST /validate` and `POST /mutate`.

use super::body::{self, Rejection};
use super::review::Review;
use super::{Asking, Backend, CommitError, Notice, State, response};
use crate::engine::{self, Context, Decision, Effect, Mode, Request, Verdict};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::Instant;

/// How long lookups, and then effects, may take. Both fit in the chart's timeout of 5 s.
const LOOKUP_TIME: Duration = Duration::from_secs(2);
const COMMIT_TIME: Duration = Duration::from_secs(4);

#[derive(Clone, Copy)]
struct Endpoint {
    name: &'static str,
    decide: fn(Context, &Request) -> Decision,
}

struct Admission {
    state: Arc<State>,
    backend: Arc<dyn Backend>,
    body_pool: Semaphore,
    /// Large bodies and policy files are decided one at a time, away from the threads that serve the rest.
    slow_lane: Arc<Semaphore>,
}

pub fn admission_router(state: Arc<State>, backend: Arc<dyn Backend>) -> Router {
    let admission =
        Admission { state, backend, body_pool: Semaphore::new(body::POOL_BYTES), slow_lane: Arc::new(Semaphore::new(1)) };
    let route = |name, decide| post(move |admission, body| handle(admission, Endpoint { name, decide }, body));
    Router::new()
        .route("/validate", route("validate", engine::validate))
        .route("/mutate", route("mutate", engine::mutate))
        .fallback(async || (StatusCode::NOT_FOUND, "POST an AdmissionReview to /validate or /mutate\n"))
        .with_state(Arc::new(admission))
}

async fn handle(extract::State(admission): extract::State<Arc<Admission>>, endpoint: Endpoint, body: Body) -> Response {
    let answer = async {
        let received = body::read(body, &admission.body_pool).await?;
        let started = Instant::now();
        if received.bytes.len() <= body::ORDINARY_BYTES {
            let review = Review::parse(&received.bytes).map_err(Rejection::invalid)?;
            if !review.is_config_map() {
                return admission.answer(endpoint, &review, started).await;
            }
        }
        admission.clone().answer_slowly(endpoint, received.bytes.clone(), started).await
    };
    match answer.await {
        Ok(review) => ([(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"))], review).into_response(),
        Err(Rejection { status, reason, message }) => {
            admission.state.metrics.bad_requests.get_or_create(&[("reason", reason)]).inc();
            tracing::debug!(reason, message, "bad request");
            (status, message + "\n").into_response()
        }
    }
}

impl Admission {
    async fn answer_slowly(self: Arc<Self>, endpoint: Endpoint, bytes: Bytes, started: Instant) -> Result<Vec<u8>, Rejection> {
        let turn =
            tokio::time::timeout(LOOKUP_TIME, self.slow_lane.clone().acquire_owned()).await.map_err(|_| Rejection::busy())?;
        let work = move || {
            let _turn = turn;
            body::limit_values(&bytes)?;
            let review = Review::parse(&bytes).map_err(Rejection::invalid)?;
            tokio::runtime::Handle::current().block_on(self.answer(endpoint, &review, started))
        };
        let failed = |_| Rejection::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the request could not be decided");
        tokio::task::spawn_blocking(work).await.map_err(failed)?
    }

    async fn answer(&self, endpoint: Endpoint, review: &Review<'_>, started: Instant) -> Result<Vec<u8>, Rejection> {
        let request = review.envelope().and_then(Request::parse).map_err(Rejection::invalid)?;
        let (decision, unknown) = loop {
            let deadline = (Instant::now() + LOOKUP_TIME).min(started + COMMIT_TIME);
            let asking = Asking { backend: &*self.backend, deadline, reviews_access: true };
            let (mut decision, unknown) = self.state.decide(asking, |context| (endpoint.decide)(context, &request)).await;
            if review.is_dry_run() || self.commit(&mut decision, started).await {
                break (decision, unknown);
            }
        };
        self.record(endpoint, review, &request, &decision, &unknown);
        let answer = response::encode(&review.uid, &decision);
        self.state.metrics.duration.get_or_create(&[("endpoint", endpoint.name)]).observe(started.elapsed().as_secs_f64());
        Ok(answer)
    }

    /// Commits the decision's effects. False means that it lost a race, and has to be made again.
    async fn commit(&self, decision: &mut Decision, started: Instant) -> bool {
        for effect in std::mem::take(&mut decision.effects) {
            if let Effect::Sight { workload, is_deleted } = &effect {
                self.state.sight(workload, *is_deleted);
                continue;
            }
            match tokio::time::timeout_at(started + COMMIT_TIME, self.backend.commit(&effect)).await {
                Ok(Ok(())) => {}
                Ok(Err(CommitError::Conflict)) if started.elapsed() < LOOKUP_TIME => return false,
                _ => decision.effect_failed(effect),
            }
        }
        true
    }

    fn record(&self, endpoint: Endpoint, review: &Review, request: &Request, decision: &Decision, unknown: &[&'static str]) {
        let (metrics, mode, dry_run) = (&self.state.metrics, decision.mode, review.is_dry_run());
        let outcome = match () {
            () if decision.is_denied() => "denied",
            () if !decision.patch.is_empty() => "patched",
            () if decision.would_deny() => "would_deny",
            () if endpoint.name == "mutate" && !decision.findings.is_empty() => "would_patch",
            () => "allowed",
        };
        metrics.requests.get_or_create(&[("endpoint", endpoint.name), ("decision", outcome), ("mode", mode.name())]).inc();
        for gate in &decision.shut_gates {
            metrics.gate_holds.get_or_create(&[("gate", gate.to_string()), ("mode", mode.name().into())]).inc();
        }
        for subject in unknown {
            metrics.unknown.get_or_create(&[("subject", subject)]).inc();
        }
        if let Some(object) = decision.object.as_ref().filter(|_| !unknown.is_empty() && !dry_run) {
            self.backend.announce(Notice::unknown(object.clone(), unknown));
        }
        if let Some(refusal) = &decision.refusal {
            tracing::info!(refusal, user = request.envelope.user, dry_run, "refused");
        }
        for finding in &decision.findings {
            let (rule, action) = (finding.rule.name(), finding.verdict.name());
            metrics
                .request_findings
                .get_or_create(&[("endpoint", endpoint.name), ("rule", rule), ("action", action), ("mode", mode.name())])
                .inc();
            if !finding.is_new || finding.verdict == Verdict::Audit {
                continue;
            }
            let object = &finding.object;
            let detail = if finding.verdict == Verdict::Exempt { &finding.help } else { &finding.message };
            let (kind, namespace, name) = (object.kind.as_str(), object.namespace.as_str(), object.name.as_str());
            tracing::info!(
                rule,
                action,
                mode = mode.name(),
                kind,
                namespace,
                name,
                user = request.envelope.user,
                dry_run,
                "{detail}"
            );
            if !dry_run && !object.name.is_empty() {
                self.backend.announce(Notice {
                    is_warning: finding.verdict != Verdict::Exempt,
                    ..Notice::warning(object.clone(), event_reason(finding.verdict, mode), finding.text(mode))
                });
            }
        }
    }
}

fn event_reason(verdict: Verdict, mode: Mode) -> &'static str {
    match (verdict, mode) {
        (Verdict::Deny, Mode::Enforce) => "Denied",
        (Verdict::Deny, _) => "WouldDeny",
        (Verdict::Fix, Mode::Enforce) => "Fixed",
        (Verdict::Fix, _) => "WouldFix",
        (Verdict::Exempt, _) => "Exempt",
        (Verdict::Warn | Verdict::Audit, _) => "Warned",
    }
}
