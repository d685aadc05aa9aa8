//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP on a port of their own.

use crate::runtime::{Pace, State};
use axum::Router;
use axum::extract;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use std::sync::Arc;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn admin_router(state: Arc<State>) -> Router {
    Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(readiness))
        .route("/metrics", get(metrics))
        .with_state(state)
}

/// A stalled reconciler is named at once. The check fails only when it has hung, because a restart
/// also interrupts admission and does not help against a slow API server.
async fn health(state: extract::State<Arc<State>>) -> (StatusCode, String) {
    let mut stalled = state.health.reconcilers();
    stalled.retain(|_, pace| *pace != Pace::Moving);
    if stalled.is_empty() {
        return (StatusCode::OK, "ok\n".into());
    }
    let status = if stalled.values().any(|pace| *pace == Pace::Hung) {
        StatusCode::SERVICE_UNAVAILABLE
    } else {
        StatusCode::OK
    };
    let names: Vec<&str> = stalled.into_keys().collect();
    (status, format!("stalled: {}\n", names.join(", ")))
}

async fn readiness(state: extract::State<Arc<State>>) -> (StatusCode, String) {
    let pending = state.health.pending();
    if pending.is_empty() {
        return (StatusCode::OK, "ok\n".into());
    }
    (
        StatusCode::SERVICE_UNAVAILABLE,
        format!("waiting for: {}\n", pending.join(", ")),
    )
}

async fn metrics(state: extract::State<Arc<State>>) -> impl IntoResponse {
    ([(header::CONTENT_TYPE, OPEN_METRICS)], state.scrape())
}
