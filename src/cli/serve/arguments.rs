//! The arguments of `keelhold serve`.

use crate::cli::logging::LogOptions;
use crate::cli::options::PolicyOptions;
use crate::cluster::{CertificateSetup, Installation};
use crate::engine::{InstallationId, Mode, Options};
use crate::model::Duration;
use crate::webhook::TrustedClients;
use anyhow::Context;
use std::net::SocketAddr;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where to serve /validate and /mutate, over HTTPS.
    #[arg(long, default_value = "127.0.0.1:8443")]
    pub listen: SocketAddr,
    /// Where to serve /healthz, /readyz and /metrics, over HTTP.
    #[arg(long, default_value = "127.0.0.1:9090")]
    pub admin_listen: SocketAddr,
    /// What to do about findings.
    #[arg(long, default_value = "enforce")]
    pub mode: Mode,
    /// The folder of ca.crt, tls.crt and tls.key. They are made if they are missing, and reloaded when they change.
    #[arg(long, default_value = "certs", value_name = "DIR")]
    pub cert_dir: PathBuf,
    #[command(flatten)]
    pub clients: Box<ClientArguments>,
    #[command(flatten)]
    pub policy: PolicyOptions,
    /// How long to keep answering after SIGTERM. Default: 7s in a pod, and 0s elsewhere.
    #[arg(long, value_name = "DURATION")]
    pub drain: Option<Duration>,
    #[command(flatten)]
    pub log: LogOptions,
    #[command(flatten)]
    pub cluster: ClusterArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "With a cluster")]
pub struct ClusterArguments {
    /// Use this cluster. Without it, a cluster is touched only from inside a pod.
    #[arg(long, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long, requires = "kubeconfig")]
    pub context: Option<String>,
    /// Where Keelhold keeps its records. Default: the pod's namespace, or the context's.
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// The name of the Service, the Lease and both webhook configurations.
    #[arg(long, default_value = "keelhold")]
    pub name: String,
    /// The ConfigMap of policy files.
    #[arg(long, value_name = "NAME", conflicts_with = "policy")]
    pub policy_config_map: Option<String>,
    /// A namespace that is audited, but never judged at admission or changed. May be repeated.
    #[arg(long = "exclude-namespace", value_name = "NAME")]
    pub excluded_namespaces: Vec<String>,
    /// Judge and change kube-system too.
    #[arg(long)]
    pub include_kube_system: bool,
    /// Answer only at the paths that the webhook configurations name. Keelhold gives a secret one to each entry that has none.
    #[arg(long)]
    pub secret_paths: bool,
    #[command(flatten)]
    pub certificate: CertificateSetup,
    /// Allow the fix of abandoned-lease: free the Leases of pods that have ended.
    #[arg(long)]
    pub lease_release: bool,
    /// Allow the fix of delete-then-create.
    #[arg(long)]
    pub handover: bool,
    /// Write no policy reports.
    #[arg(long)]
    pub no_reports: bool,
    /// The image that this runs from. Policies written for another image are not refused.
    #[arg(long, env = "KEELHOLD_IMAGE")]
    pub image: Option<String>,
    /// The container's memory limit. Objects that would not fit in it are not cached, and count as unknown.
    #[arg(long, env = "KEELHOLD_MEMORY_LIMIT", value_name = "BYTES")]
    pub memory_limit: Option<u64>,
}

#[derive(clap::Args)]
pub struct ClientArguments {
    /// Answer only callers with a client certificate that a CA in this PEM file has signed.
    #[arg(long, value_name = "FILE")]
    client_ca_file: Option<PathBuf>,
    /// A common name that such a certificate may have. May be repeated. Default: any.
    #[arg(long = "client-name", value_name = "NAME", requires = "client_ca_file")]
    client_names: Vec<String>,
}

impl ClientArguments {
    pub fn trusted(&self) -> anyhow::Result<Option<TrustedClients>> {
        let Some(file) = &self.client_ca_file else {
            return Ok(None);
        };
        let clients = TrustedClients::load(file, &self.client_names)
            .with_context(|| format!("cannot use the client CA in {}", file.display()))?;
        Ok(Some(clients))
    }
}

impl Arguments {
    pub fn options(&self, installation: Option<&Installation>, is_in_pod: bool) -> Options {
        let mut excluded_namespaces = self.cluster.excluded_namespaces.clone();
        if let Some(installation) = installation {
            // Outside a pod, the namespace of the records is not one that Keelhold runs in.
            if is_in_pod {
                excluded_namespaces.push(installation.namespace.clone());
            }
            if !self.cluster.include_kube_system {
                excluded_namespaces.push("kube-system".into());
            }
        }
        let id = installation
            .map(|installation| InstallationId::new(&installation.namespace, &installation.name));
        Options {
            installation: id.unwrap_or_default(),
            mode: self.mode,
            handover: self.cluster.handover,
            drains: self.policy.drains,
            lease_release: self.cluster.lease_release,
            packs: self.policy.packs.clone(),
            excluded_namespaces,
            image: self.cluster.image.clone(),
            ..Options::default()
        }
    }
}

impl ClusterArguments {
    pub fn installation(&self, default_namespace: &str) -> Installation {
        Installation {
            namespace: self
                .namespace
                .as_deref()
                .unwrap_or(default_namespace)
                .into(),
            name: self.name.clone(),
            policy_config_map: self.policy_config_map.clone(),
            certificate: self.certificate.clone(),
            writes_reports: !self.no_reports,
            memory_limit: self.memory_limit,
        }
    }
}
