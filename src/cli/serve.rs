//! `keelhold serve`

mod local;

use super::Status;
use super::logging::LogOptions;
use super::options::PolicyOptions;
use crate::cluster::{self, CertificateSetup, Cluster, Installation, Issuer};
use crate::engine::{Mode, Options};
use crate::model::{Duration, Origin};
use crate::webhook::{self, Backend, NoCluster, ServingCertificate, Shutdown, State};
use anyhow::{Context, bail};
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to serve /validate and /mutate, over HTTPS.
    #[arg(long, default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Where to serve /healthz, /readyz and /metrics, over HTTP.
    #[arg(long, default_value = "127.0.0.1:9090")]
    admin_listen: SocketAddr,
    /// What to do about findings.
    #[arg(long, default_value = "enforce")]
    mode: Mode,
    /// The folder of ca.crt, tls.crt and tls.key. They are made if they are missing, and reloaded when they change.
    #[arg(long, default_value = "certs", value_name = "DIR")]
    cert_dir: PathBuf,
    #[command(flatten)]
    policy: PolicyOptions,
    /// How long to keep answering after SIGTERM. Default: 5s in a pod, and 0s elsewhere.
    #[arg(long, value_name = "DURATION")]
    drain: Option<Duration>,
    #[command(flatten)]
    log: LogOptions,
    #[command(flatten)]
    cluster: ClusterArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With a cluster")]
struct ClusterArguments {
    /// Use this cluster. Without it, a cluster is touched only from inside a pod.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long, requires = "kubeconfig")]
    context: Option<String>,
    /// Where Keelhold keeps its records. Default: the pod's namespace, or the context's.
    #[arg(short, long)]
    namespace: Option<String>,
    /// The name of the Service, the Lease and both webhook configurations.
    #[arg(long, default_value = "keelhold")]
    name: String,
    /// The ConfigMap of policy files.
    #[arg(long, value_name = "NAME", conflicts_with = "policy")]
    policy_config_map: Option<String>,
    /// A namespace that is audited, but never judged at admission or changed. May be repeated.
    #[arg(long = "exclude-namespace", value_name = "NAME")]
    excluded_namespaces: Vec<String>,
    /// Judge and change kube-system too.
    #[arg(long)]
    include_kube_system: bool,
    /// Serve the certificate in this Secret, instead of --cert-dir.
    #[arg(long, value_name = "NAME")]
    tls_secret: Option<String>,
    /// Who keeps that Secret.
    #[arg(long, default_value = "keelhold")]
    tls_issuer: Issuer,
    /// The life of a certificate that Keelhold makes. It is renewed at two thirds.
    #[arg(long, default_value = "90d", value_name = "DURATION", value_parser = lifetime)]
    cert_lifetime: Duration,
    /// The life of Keelhold's certificate authority.
    #[arg(long, default_value = "1825d", value_name = "DURATION", value_parser = lifetime)]
    ca_lifetime: Duration,
    /// Allow the fix of delete-then-create.
    #[arg(long)]
    handover: bool,
    /// Write no policy reports.
    #[arg(long)]
    no_reports: bool,
    /// The image that this runs from. Policies written for another image are not refused.
    #[arg(long, env = "KEELHOLD_IMAGE")]
    image: Option<String>,
}

fn lifetime(text: &str) -> Result<Duration, String> {
    Some(text.parse()?)
        .filter(|lifetime| *lifetime >= Duration::seconds(15))
        .ok_or_else(|| "a rotation needs at least 15s".into())
}

/// `[::]` takes IPv4 too, but cannot be bound on a node without IPv6.
async fn bind(address: SocketAddr) -> anyhow::Result<TcpListener> {
    let bound = match TcpListener::bind(address).await {
        Err(_) if address.is_ipv6() && address.ip().is_unspecified() => TcpListener::bind(("0.0.0.0", address.port())).await,
        bound => bound,
    };
    bound.with_context(|| format!("cannot listen on {address}"))
}

pub async fn run(arguments: Arguments) -> anyhow::Result<Status> {
    arguments.log.start()?;
    let (policies, settings) = (arguments.policy.load()?, &arguments.cluster);
    let is_in_pod = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
        && std::path::Path::new("/var/run/secrets/kubernetes.io/serviceaccount/token").exists();
    let client = match &settings.kubeconfig {
        Some(path) => Some(cluster::connect(Some(path), settings.context.as_deref()).await?),
        None if is_in_pod => Some(cluster::connect(None, None).await?),
        None if settings.tls_secret.is_some() || settings.policy_config_map.is_some() => {
            bail!("--tls-secret and --policy-config-map need a cluster")
        }
        None => None,
    };
    let installation = client.as_ref().map(|client| settings.installation(client.default_namespace()));
    let mut excluded_namespaces = settings.excluded_namespaces.clone();
    // Outside a pod, the namespace of the records is not one that Keelhold runs in.
    excluded_namespaces.extend(installation.as_ref().filter(|_| is_in_pod).map(|installation| installation.namespace.clone()));
    excluded_namespaces.extend((client.is_some() && !settings.include_kube_system).then(|| "kube-system".into()));
    let (packs, image) = (arguments.policy.packs.clone(), settings.image.clone());
    let options = Options { mode: arguments.mode, handover: settings.handover, packs, excluded_namespaces, image };
    let state = Arc::new(State::new(options, policies, if client.is_some() { Origin::Cluster } else { Origin::Nothing }));
    let certificate = Arc::new(ServingCertificate::default());
    if settings.tls_secret.is_none() {
        local::serve_folder(arguments.cert_dir.clone(), arguments.listen.ip(), certificate.clone(), state.clone())?;
    }
    local::follow_policies(arguments.policy.clone(), state.clone());
    let cluster =
        client.zip(installation).map(|(client, installation)| Arc::new(Cluster::new(client, state.clone(), installation)));
    let backend: Arc<dyn Backend> = cluster.clone().map_or(Arc::new(NoCluster), |cluster| cluster);

    let (listener, admin_listener) = (bind(arguments.listen).await?, bind(arguments.admin_listen).await?);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    tracing::info!(listen = %listener.local_addr()?, admin = %admin_listener.local_addr()?, mode = arguments.mode.name(), "serving");
    let shutdown = Shutdown::default();
    let admission = webhook::serve(
        listener,
        Some(certificate.clone().acceptor()?),
        webhook::admission_router(state.clone(), backend),
        shutdown.clone(),
    );
    let admin = webhook::serve(admin_listener, None, webhook::admin_router(state.clone()), shutdown.clone());
    let servers = futures::future::try_join(tokio::spawn(admission), tokio::spawn(admin));
    let background = tokio::task::spawn_blocking({
        let Shutdown { draining, stopping } = shutdown.clone();
        move || cluster.map(|cluster| tokio::runtime::Handle::current().block_on(cluster.run(&certificate, &draining, &stopping)))
    });
    let stop = async {
        let mut signalled = async || tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} };
        signalled().await;
        tracing::info!("draining");
        state.set_pending("the next process: this one is shutting down", true);
        shutdown.draining.cancel();
        // The API server keeps calling until it sees the pod leave the Service. A second signal cuts that short.
        tokio::time::timeout(arguments.drain.unwrap_or(Duration::seconds(if is_in_pod { 5 } else { 0 })).to_std(), signalled())
            .await
            .ok();
        shutdown.stopping.cancel();
        Ok(())
    };
    // A task that dies takes the process with it, instead of leaving it to answer from a frozen cache.
    tokio::try_join!(servers, background, stop).context("a background task failed")?;
    Ok(Status::Fine)
}

impl ClusterArguments {
    fn installation(&self, default_namespace: &str) -> Installation {
        let setup = |secret| CertificateSetup {
            secret,
            issuer: self.tls_issuer,
            lifetime: self.cert_lifetime,
            authority_lifetime: self.ca_lifetime,
        };
        Installation {
            namespace: self.namespace.as_deref().unwrap_or(default_namespace).into(),
            name: self.name.clone(),
            policy_config_map: self.policy_config_map.clone(),
            certificate: self.tls_secret.clone().map(setup),
            writes_reports: !self.no_reports,
        }
    }
}
