//! `POST /validate` and `POST /mutate`, with or without a secret after them.
//!
//! A review that is well-formed always gets an answer: when Keelhold cannot judge it, or not in
//! time, it passes with a warning. Only a gate holds an update that runs out of time, and an eviction
//! that is held stays so.

use super::body::{self, Rejection};
use super::commit::{COMMIT_TIME, Committer};
use super::first_evictions::FirstEvictions;
use super::paths::{Access, RegisteredPaths};
use super::review::Review;
use super::threads::AdmissionThreads;
use super::unjudged::Unjudged;
use super::{record, response, values};
use crate::engine::{self, Context, Decision, Request};
use crate::runtime::{Backend, Decided, LookupPlan, State};
use crate::store::Origin;
use axum::Router;
use axum::body::Body;
use axum::extract;
use axum::http::{HeaderValue, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout_at};

/// How long lookups may take, and the whole decision. Both fit in the chart's timeout of 5 s.
const LOOKUP_TIME: Duration = Duration::from_secs(2);
const DECISION_TIME: Duration = Duration::from_millis(4_400);
/// One for each connection, and some for decisions that run on after their time was up.
const MOST_DECISIONS: usize = 288;

#[derive(Clone, Copy)]
pub struct Endpoint {
    pub name: &'static str,
    pub decide: fn(Context, &Request) -> Decision,
    /// The answer when `decide` gives none, for this reason.
    pub fall_back: fn(Context, &Request, &str) -> Option<Decision>,
}

pub const VALIDATE: Endpoint = Endpoint {
    name: "validate",
    decide: engine::validate,
    fall_back: |context, request, why| {
        Some(engine::validate_without_judging(context, request, why))
    },
};
const MUTATE: Endpoint = Endpoint {
    name: "mutate",
    decide: engine::mutate,
    fall_back: |_, request, why| engine::mutate_without_judging(request, why),
};

/// A gate's hold from the latest round of a decision, for when the decision runs out of time.
type LateAnswer = Mutex<Option<Decision>>;

pub struct Admission {
    pub state: Arc<State>,
    backend: Arc<dyn Backend>,
    committer: Committer,
    first_evictions: FirstEvictions,
    paths: Arc<RegisteredPaths>,
    threads: Arc<AdmissionThreads>,
    body_bytes: Arc<Semaphore>,
    json_values: Semaphore,
    decisions: Semaphore,
}

type Shared = extract::State<Arc<Admission>>;

pub fn admission_router(
    state: Arc<State>,
    backend: Arc<dyn Backend>,
    paths: Arc<RegisteredPaths>,
    threads: Arc<AdmissionThreads>,
) -> Router {
    let route = |endpoint| {
        post(async move |admission: Shared, uri: Uri, body| {
            admission.respond(admission.answer(endpoint, uri.path(), body).await)
        })
    };
    let not_found = async || {
        (
            StatusCode::NOT_FOUND,
            "POST an AdmissionReview to /validate or /mutate\n",
        )
    };
    let mut router = Router::new()
        .route("/validate", route(VALIDATE))
        .route("/validate/{secret}", route(VALIDATE))
        .route("/mutate", route(MUTATE))
        .route("/mutate/{secret}", route(MUTATE));
    if state.cache().inventory.origin == Origin::Cluster {
        let without_path = async |admission: Shared, body| {
            admission.respond(admission.answer_without_path(body).await)
        };
        router = router.route("/", post(without_path));
    }
    let admission = Admission::new(state, backend, paths, threads);
    router.fallback(not_found).with_state(Arc::new(admission))
}

impl Admission {
    pub fn new(
        state: Arc<State>,
        backend: Arc<dyn Backend>,
        paths: Arc<RegisteredPaths>,
        threads: Arc<AdmissionThreads>,
    ) -> Self {
        Self {
            state,
            committer: Committer::new(backend.clone()),
            first_evictions: FirstEvictions::default(),
            backend,
            paths,
            threads,
            body_bytes: Arc::new(Semaphore::new(body::POOL_BYTES)),
            json_values: Semaphore::new(values::POOL),
            decisions: Semaphore::new(MOST_DECISIONS),
        }
    }

    fn respond(&self, answer: Result<Vec<u8>, Rejection>) -> Response {
        match answer {
            Ok(review) => {
                let json = HeaderValue::from_static("application/json");
                ([(header::CONTENT_TYPE, json)], review).into_response()
            }
            Err(rejection) => {
                let reason = rejection.label();
                let bad_requests = &self.state.metrics.bad_requests;
                bad_requests.get_or_create(&[("reason", reason)]).inc();
                tracing::debug!(reason, message = %rejection, "bad request");
                rejection.into_response()
            }
        }
    }

    /// The API server calls `/` between an apply of the chart and Keelhold's writing of the paths.
    /// So can anyone, so the answer depends on the request alone, and only a count is kept of it.
    async fn answer_without_path(self: &Arc<Self>, body: Body) -> Result<Vec<u8>, Rejection> {
        let received = body::read(body, &self.body_bytes).await?;
        let admission = self.clone();
        let work = self.threads.decide(async move {
            let received = received;
            let review = Review::parse(&received.bytes)?;
            let why = Unjudged::NoPath;
            record::count_unjudged(&admission.state, why.label());
            let decision =
                admission.without_judging(&review, &why, engine::mutate_without_judging)?;
            Ok(response::encode(&review.uid, &decision))
        });
        work.await.unwrap_or(Err(Rejection::Busy))
    }

    pub async fn answer(
        self: &Arc<Self>,
        endpoint: Endpoint,
        path: &str,
        body: Body,
    ) -> Result<Vec<u8>, Rejection> {
        let received = body::read(body, &self.body_bytes).await?;
        let started = Instant::now();
        let access = self.paths.access(path).await;
        let access = Arc::new(access.ok_or(Rejection::UnknownCaller)?);
        let bytes = received.bytes.clone();
        let late_answer = Arc::new(LateAnswer::default());

        let (admission, noted, granted) = (self.clone(), late_answer.clone(), access.clone());
        let work = self.threads.decide(async move {
            // Moves all of it, so that the body's share of the pool lasts as long as the body does.
            let received = received;
            let review = parse_within(&granted, &received.bytes)?;
            Ok::<_, Rejection>(admission.judge(endpoint, &review, started, &noted).await)
        });
        let judged = match timeout_at(started + DECISION_TIME, work).await {
            Ok(Ok(judged)) => judged?,
            Ok(Err(_panic)) => Err(Unjudged::Fault),
            Err(_elapsed) => Err(Unjudged::Timeout),
        };
        self.observe_duration(endpoint, started);
        let why = match judged {
            Ok(answer) => return Ok(answer),
            Err(why) => why,
        };
        let review = parse_within(&access, &bytes)?;
        if matches!(why, Unjudged::Timeout)
            && let Some(hold) = late_answer.lock().take()
        {
            record::decision(&self.state, endpoint.name, &review, &hold, &[]);
            return Ok(response::encode(&review.uid, &hold));
        }
        self.fall_back(endpoint, &review, &why)
    }

    fn observe_duration(&self, endpoint: Endpoint, started: Instant) {
        let duration = self
            .state
            .metrics
            .duration
            .get_or_create(&[("endpoint", endpoint.name)]);
        duration.observe(started.elapsed().as_secs_f64());
    }

    /// Answers a request that could not be judged, and says so.
    fn fall_back(
        &self,
        endpoint: Endpoint,
        review: &Review,
        why: &Unjudged,
    ) -> Result<Vec<u8>, Rejection> {
        let decision = self.without_judging(review, why, |request, why| {
            self.state
                .decide_from_cache(|context| (endpoint.fall_back)(context, request, why))
        })?;
        record::unjudged(&self.state, endpoint.name, review, &decision, why);
        Ok(response::encode(&review.uid, &decision))
    }

    fn without_judging(
        &self,
        review: &Review,
        why: &Unjudged,
        answer: impl FnOnce(&Request, &str) -> Option<Decision>,
    ) -> Result<Decision, Rejection> {
        let why = why.to_string();
        let Ok(_memory) = values::reserve(review, &self.json_values) else {
            return Ok(Decision::unjudged(&why));
        };
        answer(&Request::parse(review.envelope()), &why).ok_or(Rejection::DropsFlag)
    }

    async fn judge(
        &self,
        endpoint: Endpoint,
        review: &Review<'_>,
        started: Instant,
        late_answer: &LateAnswer,
    ) -> Result<Vec<u8>, Unjudged> {
        let _decision = self.decisions.try_acquire().map_err(|_| Unjudged::Busy)?;
        let _memory = values::reserve(review, &self.json_values)?;
        let request = Request::parse(review.envelope());
        let _first = self.first_evictions.enter(&self.state, &request).await;
        loop {
            let plan = LookupPlan {
                lookups: &*self.backend,
                deadline: (Instant::now() + LOOKUP_TIME).min(started + COMMIT_TIME),
                reviews_access: true,
            };
            let decide = |context: Context| {
                let decision = (endpoint.decide)(context, &request);
                *late_answer.lock() = decision.hold_if_unfinished();
                decision
            };
            let Decided {
                outcome: mut decision,
                unknown,
                ..
            } = self.state.decide(plan, decide).await;
            if started.elapsed() >= DECISION_TIME {
                // The request may have its answer already, so this decision must leave no trace.
                return Err(Unjudged::Timeout);
            }
            if !review.is_dry_run() && self.committer.commit(&mut decision, started).await.is_err()
            {
                continue;
            }
            record::decision(&self.state, endpoint.name, review, &decision, &unknown);
            return Ok(response::encode(&review.uid, &decision));
        }
    }
}

/// A secret that has leaked is good only for what its entry is registered for.
fn parse_within<'a>(access: &Access, body: &'a [u8]) -> Result<Review<'a>, Rejection> {
    let mut review = Review::parse(body)?;
    if access.is_read_only() {
        review.make_dry_run();
    }
    let (plural, subresource) = review.resource();
    if !access.covers(plural, subresource) {
        return Err(Rejection::UnknownCaller);
    }
    Ok(review)
}
