//! `keelhold serve`: wires the runtime, the listeners and the cluster together.
//!
//! Admission has threads of its own. The watches, the Lease and the health endpoints run on the main
//! runtime, where no request can starve them.

mod arguments;
mod local;

pub use arguments::Arguments;

use super::Status;
use super::signals::Signals;
use crate::cluster::{self, Api, Cluster};
use crate::model::Duration;
use crate::runtime::{Backend, Cache, NoCluster, State};
use crate::store::Origin;
use crate::webhook::{self, AdmissionThreads, RegisteredPaths, ServingCertificate, Shutdown};
use anyhow::{Context, bail};
use arguments::ClusterArguments;
use axum::Router;
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

pub async fn run(arguments: Arguments) -> anyhow::Result<Status> {
    let _log = arguments.log.start()?;
    let policies = arguments.policy.load()?;
    let clients = arguments.clients.trusted()?;
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        && Path::new("/var/run/secrets/kubernetes.io/serviceaccount/token").exists();
    let api = connect(&arguments.cluster, is_in_pod)?;
    let installation = api
        .as_ref()
        .map(|api| arguments.cluster.installation(api.default_namespace()));

    let origin = if api.is_some() {
        Origin::Cluster
    } else {
        Origin::Nothing
    };
    let mut cache = Cache::new(policies, origin);
    cache.knows_policies = arguments.cluster.policy_config_map.is_none();
    let options = arguments.options(installation.as_ref(), is_in_pod);
    let state = Arc::new(State::start(options, cache)?);

    let certificate = Arc::new(ServingCertificate::default());
    if arguments.cluster.certificate.secret.is_none() {
        local::serve_folder(
            arguments.cert_dir.clone(),
            arguments.listen.ip(),
            certificate.clone(),
            state.clone(),
        )?;
    }
    local::follow_policies(arguments.policy.clone(), state.clone());
    let cluster = api
        .zip(installation)
        .map(|(api, installation)| Arc::new(Cluster::new(api, state.clone(), installation)));
    let backend: Arc<dyn Backend> = match &cluster {
        Some(cluster) => cluster.clone(),
        None => Arc::new(NoCluster(state.clone())),
    };

    let listener = bind(arguments.listen).await?;
    let admin_listener = bind(arguments.admin_listen).await?;
    let signals = Signals::listen()?;
    tracing::info!(
        listen = %listener.local_addr()?,
        admin = %admin_listener.local_addr()?,
        mode = arguments.mode.name(),
        "serving"
    );

    let shutdown = Shutdown::default();
    let paths = Arc::new(RegisteredPaths::new(arguments.cluster.secret_paths));
    let threads = AdmissionThreads::start()?;
    let admission = serve_admission(
        &threads,
        listener,
        certificate.clone().acceptor(clients)?,
        webhook::admission_router(state.clone(), backend, paths.clone(), threads.clone()),
        shutdown.clone(),
    );
    let admin = webhook::serve(
        admin_listener,
        None,
        webhook::admin_router(state.clone()),
        shutdown.clone(),
    );
    let background = async {
        if let Some(cluster) = cluster {
            cluster.run(certificate, paths, shutdown.clone()).await?;
        }
        Ok(())
    };
    // kubectl asks again 5 s after the eviction that ends this pod. Connections must not be closing just then.
    let default_drain = Duration::seconds(if is_in_pod { 7 } else { 0 });
    let stop = stop_on_signal(
        signals,
        &state,
        &shutdown,
        arguments.drain.unwrap_or(default_drain),
    );
    // A task that dies takes the process with it, instead of leaving it to answer from a frozen cache.
    tokio::try_join!(
        admission,
        async { Ok(tokio::spawn(admin).await?) },
        background,
        stop
    )
    .context("a background task failed")?;
    Ok(Status::Fine)
}

fn connect(arguments: &ClusterArguments, is_in_pod: bool) -> anyhow::Result<Option<Api>> {
    if arguments.kubeconfig.is_some() || is_in_pod {
        let (kubeconfig, context) = (
            arguments.kubeconfig.as_deref(),
            arguments.context.as_deref(),
        );
        return cluster::connect(kubeconfig, context).map(Some);
    }
    if arguments.certificate.secret.is_some() || arguments.policy_config_map.is_some() {
        bail!("--tls-secret and --policy-config-map need a cluster");
    }
    if arguments.secret_paths {
        bail!("--secret-paths needs a cluster");
    }
    Ok(None)
}

/// `[::]` takes IPv4 too, but cannot be bound on a node without IPv6.
async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bound = match TcpListener::bind(address).await {
        Err(_) if address.is_ipv6() && address.ip().is_unspecified() => {
            TcpListener::bind(("0.0.0.0", address.port())).await
        }
        bound => bound,
    };
    bound.with_context(|| format!("cannot listen on {address}"))
}

async fn serve_admission(
    threads: &AdmissionThreads,
    listener: TcpListener,
    tls: TlsAcceptor,
    router: Router,
    shutdown: Shutdown,
) -> anyhow::Result<()> {
    // A listener belongs to the runtime that it was made in.
    let listener = listener.into_std()?;
    let serving = threads.handle().spawn(async move {
        let listener = TcpListener::from_std(listener)?;
        webhook::serve(listener, Some(tls), router, shutdown).await;
        Ok(())
    });
    serving.await?
}

async fn stop_on_signal(
    mut signals: Signals,
    state: &State,
    shutdown: &Shutdown,
    drain: Duration,
) -> anyhow::Result<()> {
    tokio::select! {
        () = signals.next() => {}
        () = state.writer.died() => bail!("the cache's writer has died"),
    }
    tracing::info!("draining");
    state
        .health
        .wait_for("the next process: this one is shutting down");
    shutdown.draining.cancel();
    // The API server keeps calling until it sees the pod leave the Service. A second signal cuts
    // that short.
    tokio::time::timeout(drain.to_std(), signals.next())
        .await
        .ok();
    shutdown.stopping.cancel();
    Ok(())
}
