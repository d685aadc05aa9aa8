//! Accepts connections, and lets go of them gently at shutdown.

use super::connections::{Activity, Connections, SharedActivity};
use axum::Router;
use axum::http::{HeaderValue, header};
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use std::time::{Duration, Instant};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection (90 s), so that it never writes to one that
/// is closing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(120);
const MAX_BUFFER_BYTES: usize = 64 << 10;
const LAST_REQUESTS_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

#[derive(Clone, Default)]
pub struct Shutdown {
    /// Keep answering, but close each connection after its answer, so that clients move to other
    /// replicas.
    pub draining: CancellationToken,
    /// Finish the requests in progress, and stop.
    pub stopping: CancellationToken,
}

pub async fn serve(
    listener: TcpListener,
    tls: Option<TlsAcceptor>,
    router: Router,
    shutdown: Shutdown,
) {
    let tasks = TaskTracker::new();
    let mut connections = Connections::default();
    while let Some(accepted) = shutdown
        .stopping
        .run_until_cancelled(listener.accept())
        .await
    {
        let stream = match accepted {
            Ok((stream, _)) => stream,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
                continue;
            }
        };
        let activity = SharedActivity::default();
        let connection = Connection {
            router: router.clone(),
            shutdown: shutdown.clone(),
            activity: activity.clone(),
        };
        let task = tasks.spawn(connection.open(stream, tls.clone()));
        connections.add(activity, task.abort_handle());
    }
    drop(listener);
    tasks.close();
    tokio::time::timeout(LAST_REQUESTS_TIMEOUT, tasks.wait())
        .await
        .ok();
}

struct Connection {
    router: Router,
    shutdown: Shutdown,
    activity: SharedActivity,
}

impl Connection {
    async fn open(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        stream.set_nodelay(true).ok();
        let Some(tls) = tls else {
            return self.run(stream).await;
        };
        match tokio::time::timeout(HANDSHAKE_TIMEOUT, tls.accept(stream)).await {
            Ok(Ok(stream)) => self.run(stream).await,
            Ok(Err(error)) => tracing::debug!(%error, "TLS handshake failed"),
            Err(_) => tracing::debug!("TLS handshake timed out"),
        }
    }

    async fn run(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = TowerToHyperService::new(self.router.clone());
        let connection = &self;
        let answer = service_fn(|request| {
            *connection.activity.lock() = Activity::BusySince(Instant::now());
            let response = service.call(request);
            async move {
                let mut response = response.await?;
                *connection.activity.lock() = Activity::IdleSince(Instant::now());
                if connection.shutdown.draining.is_cancelled() {
                    response
                        .headers_mut()
                        .insert(header::CONNECTION, HeaderValue::from_static("close"));
                }
                Ok::<_, std::convert::Infallible>(response)
            }
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(IDLE_TIMEOUT)
            .max_buf_size(MAX_BUFFER_BYTES);
        let mut serving = std::pin::pin!(builder.serve_connection(TokioIo::new(stream), answer));
        let ended = self
            .shutdown
            .stopping
            .run_until_cancelled(serving.as_mut())
            .await;
        if ended.is_none() {
            serving.as_mut().graceful_shutdown();
            serving.await.ok();
        }
    }
}
