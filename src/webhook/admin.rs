//! `/healthz`, `/readyz` and `/metrics`, over plain HTTP on a port of their own.

use super::State;
use axum::Router;
use axum::extract;
use axum::http::{StatusCode, header};
use axum::routing::get;
use std::sync::Arc;

pub fn admin_router(state: Arc<State>) -> Router {
    let ready = async |state: extract::State<Arc<State>>| match state.pending().as_slice() {
        [] => (StatusCode::OK, "ok\n".into()),
        pending => (StatusCode::SERVICE_UNAVAILABLE, format!("waiting for: {}\n", pending.join(", "))),
    };
    let metrics = async |state: extract::State<Arc<State>>| {
        ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], state.metrics.encode())
    };
    Router::new().route("/healthz", get("ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics)).with_state(state)
}
