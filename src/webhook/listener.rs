//! Accepts connections, keeps their number bounded, and lets go of them gently at shutdown.

use axum::Router;
use axum::http::{HeaderValue, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpListener;
use tokio::task::AbortHandle;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const MAX_CONNECTIONS: usize = 256;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection (90 s), so that it never writes to one that is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_BUFFER_BYTES: usize = 64 << 10;
const LAST_REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Shutdown {
    /// Keep answering, but close each connection after its answer, so that clients move to other replicas.
    pub draining: CancellationToken,
    /// Finish the requests in progress, and stop.
    pub stopping: CancellationToken,
}

/// When a connection last had a request answered, in milliseconds since the listener started; zero if never.
type LastAnswered = AtomicU64;

pub async fn serve(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router, shutdown: Shutdown) {
    let (tasks, started) = (TaskTracker::new(), Instant::now());
    let mut open: Vec<(Weak<LastAnswered>, AbortHandle)> = Vec::new();
    while let Some(accepted) = shutdown.stopping.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) = accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection")) else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        make_room(&mut open);
        let connection =
            Connection { router: router.clone(), shutdown: shutdown.clone(), last_answered: Arc::default(), started };
        let (last_answered, tls) = (Arc::downgrade(&connection.last_answered), tls.clone());
        let task = tasks.spawn(async move {
            stream.set_nodelay(true).ok();
            let Some(tls) = tls else { return connection.run(stream).await };
            match tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
                Ok(Ok(stream)) => connection.run(stream).await,
                Ok(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
                Err(_) => tracing::debug!("TLS handshake timed out"),
            }
        });
        open.push((last_answered, task.abort_handle()));
    }
    drop(listener);
    tasks.close();
    tokio::time::timeout(LAST_REQUESTS_TIMEOUT, tasks.wait()).await.ok();
}

/// At the limit, drops the connection that has been of least use, so that slow and idle ones cannot lock others out.
fn make_room(open: &mut Vec<(Weak<LastAnswered>, AbortHandle)>) {
    /// The newest connections have not had the time to be of use.
    const SPARED: usize = MAX_CONNECTIONS / 2;
    open.retain(|(_, task)| !task.is_finished());
    if open.len() >= MAX_CONNECTIONS {
        let last_answered = |index: &usize| open[*index].0.upgrade().map_or(0, |time| time.load(Ordering::Relaxed));
        let least_used = (0..open.len() - SPARED).min_by_key(last_answered).unwrap_or(0);
        open.remove(least_used).1.abort();
    }
}

struct Connection {
    router: Router,
    shutdown: Shutdown,
    last_answered: Arc<LastAnswered>,
    started: Instant,
}

impl Connection {
    async fn run(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let (service, connection) = (TowerToHyperService::new(self.router.clone()), &self);
        let answer = service_fn(|request| {
            let response = service.call(request);
            async move {
                let mut response = response.await?;
                connection.last_answered.store(connection.started.elapsed().as_millis() as u64 + 1, Ordering::Relaxed);
                if connection.shutdown.draining.is_cancelled() {
                    response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, std::convert::Infallible>(response)
            }
        });
        let mut builder = http1::Builder::new();
        builder.timer(TokioTimer::new()).header_read_timeout(IDLE_TIMEOUT).max_buf_size(MAX_BUFFER_BYTES);
        let mut serving = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), answer));
        if self.shutdown.stopping.run_until_cancelled(serving.as_mut()).await.is_none() {
            serving.as_mut().graceful_shutdown();
            serving.await.ok();
        }
    }
}
