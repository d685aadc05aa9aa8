//! Decisions that hang or panic, which no real rule can be made to do.

use crate::EXAMPLE;
use axum::body::Body;
use keelhold::internals::engine::{self, Context, Decision, Mode, Options, Request, Verdict};
use keelhold::internals::policy::PolicySet;
use keelhold::internals::rules::RuleId;
use keelhold::internals::runtime::{Cache, NoCluster, State};
use keelhold::internals::store::Origin;
use keelhold::internals::webhook::{
    Admission, AdmissionThreads, Endpoint, RegisteredPaths, VALIDATE,
};
use serde_json::{Value, json};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};

fn admission(origin: Origin) -> Arc<Admission> {
    let cache = Cache::new(PolicySet::load(&[], &[]).unwrap(), origin);
    let state = Arc::new(State::start(Options::default(), cache).unwrap());
    let backend = Arc::new(NoCluster(state.clone()));
    let paths = Arc::new(RegisteredPaths::new(false));
    let threads = AdmissionThreads::start().unwrap();
    Arc::new(Admission::new(state, backend, paths, threads))
}

async fn response(admission: Arc<Admission>, decide: fn(Context, &Request) -> Decision) -> Value {
    let body = Body::from(EXAMPLE);
    let answer = admission
        .answer(Endpoint { decide, ..VALIDATE }, "/validate", body)
        .await
        .unwrap();
    serde_json::from_slice::<Value>(&answer).unwrap()["response"].take()
}

#[tokio::test]
async fn a_decision_that_hangs_passes_with_a_warning_and_delays_no_other() {
    static STEP: Barrier = Barrier::new(2);
    let step = || tokio::task::spawn_blocking(|| STEP.wait());
    let admission = admission(Origin::Nothing);
    let hanging = tokio::spawn(response(admission.clone(), |context, request| {
        STEP.wait();
        STEP.wait();
        engine::validate(context, request)
    }));
    step().await.unwrap();

    let ordinary = response(admission.clone(), engine::validate).await;
    assert_eq!(
        ordinary["status"]["details"]["causes"][0]["reason"],
        "single-replica-recreate"
    );
    let passed = hanging.await.unwrap();
    step().await.unwrap();
    assert_eq!(passed["allowed"], true);
    let warning = "Keelhold did not judge this request: the decision took too long";
    assert_eq!(passed["warnings"], json!([warning]));
    assert!(
        admission
            .state
            .scrape()
            .contains("keelhold_unjudged_total{reason=\"timeout\"} 1")
    );
}

#[tokio::test]
async fn a_gate_holds_an_update_whose_decision_hangs_in_a_later_round() {
    static ROUNDS: AtomicUsize = AtomicUsize::new(0);
    static ANSWERED: Barrier = Barrier::new(2);
    let held = response(admission(Origin::Cluster), |context, request| {
        if ROUNDS.fetch_add(1, Ordering::Relaxed) == 1 {
            ANSWERED.wait();
        }
        context.view.gate_state("keelhold-gate");
        let mut decision = engine::validate(context, request);
        decision.mode = Mode::Enforce;
        for finding in &mut decision.findings {
            (finding.rule, finding.verdict) = (RuleId::Gate, Verdict::Deny);
        }
        decision
    })
    .await;
    ANSWERED.wait();
    assert_eq!(held["status"]["details"]["causes"][0]["reason"], "gate");
}

#[tokio::test]
async fn a_decision_that_panics_passes_and_is_counted() {
    let admission = admission(Origin::Nothing);
    let passed = response(admission.clone(), |_, _| panic!("a fault in a rule")).await;
    assert_eq!(passed["allowed"], true);
    assert!(
        admission
            .state
            .scrape()
            .contains("keelhold_unjudged_total{reason=\"fault\"} 1")
    );
}
