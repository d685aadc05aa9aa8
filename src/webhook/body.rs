//! Reads a request's body within limits on its size, its time, and the memory that all bodies take
//! together.

use super::review::InvalidReview;
use axum::body::{Body, Bytes, HttpBody};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// The API server takes objects of up to 3 MiB, and a review holds two.
const MAX_BYTES: usize = 8 << 20;
/// Up to this size a body needs no share of the pool, so large ones cannot crowd it out.
pub const ORDINARY_BYTES: usize = 64 << 10;
pub const POOL_BYTES: usize = 24 << 20;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Why a request gets an HTTP error instead of a review.
#[derive(Debug, thiserror::Error)]
pub enum Rejection {
    #[error(transparent)]
    Invalid(#[from] InvalidReview),
    #[error("the body could not be read: {0}")]
    Broken(#[from] axum::Error),
    #[error("too many large requests are in progress; try again")]
    Busy,
    #[error("the body is over the limit of 8 MiB")]
    TooLarge,
    #[error("the body did not arrive within 10 s")]
    Timeout,
    #[error(
        "this update drops a leader-election flag that Keelhold injected, and could not be judged; try again"
    )]
    DropsFlag,
    #[error("only the API server may call Keelhold")]
    UnknownCaller,
}

impl Rejection {
    /// Its value for the metrics' label.
    pub fn label(&self) -> &'static str {
        match self {
            Self::Invalid(_) | Self::Broken(_) => "invalid",
            Self::Busy => "busy",
            Self::TooLarge => "too_large",
            Self::Timeout => "timeout",
            Self::DropsFlag => "drops_flag",
            Self::UnknownCaller => "unknown_caller",
        }
    }
}

impl IntoResponse for Rejection {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) | Self::Broken(_) => StatusCode::BAD_REQUEST,
            Self::Busy => StatusCode::TOO_MANY_REQUESTS,
            Self::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Timeout => StatusCode::REQUEST_TIMEOUT,
            Self::DropsFlag => StatusCode::SERVICE_UNAVAILABLE,
            Self::UnknownCaller => StatusCode::FORBIDDEN,
        };
        let mut response = (status, format!("{self}\n")).into_response();
        if matches!(self, Self::Busy) {
            // With this the API server tries again by itself, and the user's write does not fail.
            response
                .headers_mut()
                .insert(header::RETRY_AFTER, HeaderValue::from_static("1"));
        }
        response
    }
}

pub struct Received {
    pub bytes: Bytes,
    _share: Option<OwnedSemaphorePermit>,
}

pub async fn read(mut body: Body, pool: &Arc<Semaphore>) -> Result<Received, Rejection> {
    let receive = async {
        let outcome = collect(&mut body, pool).await;
        if outcome.is_err() {
            // A client that is still sending would see a reset connection instead of the error.
            while let Some(Ok(_)) = body.frame().await {}
        }
        outcome
    };
    tokio::time::timeout(TIMEOUT, receive)
        .await
        .map_err(|_| Rejection::Timeout)?
}

async fn collect(body: &mut Body, pool: &Arc<Semaphore>) -> Result<Received, Rejection> {
    let declared = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if declared > MAX_BYTES {
        return Err(Rejection::TooLarge);
    }
    let mut bytes = Vec::new();
    let mut share: Option<OwnedSemaphorePermit> = None;
    while let Some(frame) = body.frame().await {
        let Ok(chunk) = frame?.into_data() else {
            continue;
        };
        let length = bytes.len() + chunk.len();
        if length > MAX_BYTES {
            return Err(Rejection::TooLarge);
        }
        if length > ORDINARY_BYTES {
            // Charged as it arrives, so that a slow sender holds only what it has sent.
            let more = pool
                .clone()
                .try_acquire_many_owned(chunk.len() as u32)
                .map_err(|_| Rejection::Busy)?;
            match &mut share {
                Some(share) => share.merge(more),
                None => share = Some(more),
            }
        } else if bytes.is_empty() && length == declared {
            return Ok(Received {
                bytes: chunk,
                _share: None,
            });
        }
        bytes.reserve_exact(declared.saturating_sub(bytes.len()));
        bytes.extend_from_slice(&chunk);
    }
    Ok(Received {
        bytes: bytes.into(),
        _share: share,
    })
}
