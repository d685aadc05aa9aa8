//! Reads a request's body within limits on its size, its time, and the memory that all bodies take together.

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use http_body_util::BodyExt;
use std::time::Duration;
use tokio::sync::{Semaphore, SemaphorePermit};

/// The API server takes objects of up to 3 MiB, and a review holds two.
const MAX_BYTES: usize = 8 << 20;
/// Up to this size a body needs no share of the pool, so large ones cannot crowd it out.
pub const ORDINARY_BYTES: usize = 64 << 10;
pub const POOL_BYTES: usize = 24 << 20;
/// Each value can take a few hundred bytes once parsed, however short its text.
const MAX_VALUES: usize = 100_000;
const TIMEOUT: Duration = Duration::from_secs(10);

/// An HTTP error, with its label in the metrics.
pub struct Rejection {
    pub status: StatusCode,
    pub reason: &'static str,
    pub message: String,
}

impl Rejection {
    pub fn new(status: StatusCode, reason: &'static str, message: impl Into<String>) -> Self {
        Self { status, reason, message: message.into() }
    }

    pub fn invalid(message: String) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub fn busy() -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, "busy", "too many large requests are in progress; try again")
    }

    fn too_large() -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is over the limit of 8 MiB")
    }
}

pub struct Received<'a> {
    pub bytes: Bytes,
    _share: Option<SemaphorePermit<'a>>,
}

pub async fn read(mut body: Body, pool: &Semaphore) -> Result<Received<'_>, Rejection> {
    let receive = async {
        let outcome = collect(&mut body, pool).await;
        // A client that is still sending would see a reset connection instead of the error.
        while outcome.is_err() && body.frame().await.is_some_and(|frame| frame.is_ok()) {}
        outcome
    };
    let timed_out = |_| Rejection::new(StatusCode::REQUEST_TIMEOUT, "timeout", "the body did not arrive within 10 s");
    tokio::time::timeout(TIMEOUT, receive).await.map_err(timed_out)?
}

async fn collect<'a>(body: &mut Body, pool: &'a Semaphore) -> Result<Received<'a>, Rejection> {
    let declared = usize::try_from(body.size_hint().lower())
        .ok()
        .filter(|declared| *declared <= MAX_BYTES)
        .ok_or_else(Rejection::too_large)?;
    let (mut bytes, mut share) = (Vec::new(), None::<SemaphorePermit>);
    while let Some(frame) = body.frame().await {
        let frame = frame.map_err(|error| Rejection::invalid(format!("the body could not be read: {error}")))?;
        let Ok(chunk) = frame.into_data() else { continue };
        let length = bytes.len() + chunk.len();
        if length > MAX_BYTES {
            return Err(Rejection::too_large());
        }
        if length > ORDINARY_BYTES {
            // Charged as it arrives, so that a slow sender holds only what it has sent.
            let more = pool.try_acquire_many(chunk.len() as u32).map_err(|_| Rejection::busy())?;
            match &mut share {
                Some(share) => share.merge(more),
                None => share = Some(more),
            }
        } else if bytes.is_empty() && length == declared {
            return Ok(Received { bytes: chunk, _share: None });
        }
        bytes.reserve_exact(declared.saturating_sub(bytes.len()));
        bytes.extend_from_slice(&chunk);
    }
    Ok(Received { bytes: bytes.into(), _share: share })
}

pub fn limit_values(json: &[u8]) -> Result<(), Rejection> {
    let (mut values, mut in_string, mut is_escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    let refusal =
        || Rejection::new(StatusCode::PAYLOAD_TOO_LARGE, "too_large", "the body is over the limit of 100,000 JSON values");
    if values > MAX_VALUES { Err(refusal()) } else { Ok(()) }
}
