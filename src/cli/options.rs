//! Arguments that several commands share.

use super::files;
use crate::cluster::{self, Api, Selection, Snapshot};
use crate::policy::{LoadError, PACKS, PolicyFile, PolicySet};
use anyhow::anyhow;
use std::path::PathBuf;

#[derive(Clone, clap::Args)]
pub struct PolicyOptions {
    /// A policy file, or a folder of them, on top of the built-in policy. May be repeated.
    #[arg(id = "policy", long = "policy", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A shipped policy file to turn on. May be repeated.
    #[arg(long = "pack", alias = "packs", value_name = "NAME", value_delimiter = ',', value_parser = PACKS.map(|pack| pack.0))]
    pub packs: Vec<String>,
}

impl PolicyOptions {
    pub fn read(&self) -> Result<Vec<PolicyFile>, Vec<LoadError>> {
        let read = |input: files::Input| match input.bytes {
            Ok(bytes) => PolicyFile::decode(input.name, &bytes),
            Err(error) => Err(LoadError { file: input.name, line: 0, message: error.to_string() }),
        };
        files::read_all(&self.paths).map(read).collect::<Result<_, _>>().map_err(|error| vec![error])
    }

    pub fn load(&self) -> anyhow::Result<PolicySet> {
        self.read().and_then(|files| PolicySet::load(&files, &self.packs)).map_err(|errors| anyhow!(LoadError::join(&errors)))
    }
}

#[derive(clap::Args)]
pub struct ClusterOptions {
    /// The kubeconfig file. Default: $KUBECONFIG, or ~/.kube/config.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long)]
    context: Option<String>,
    /// The namespace. Default: the context's.
    #[arg(short, long)]
    namespace: Option<String>,
    /// Every namespace.
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only objects with these labels.
    #[arg(short = 'l', long)]
    selector: Option<String>,
}

impl ClusterOptions {
    pub async fn snapshot(&self, policies: PolicySet) -> anyhow::Result<(Snapshot, Selection)> {
        let api = Api::new(cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref()).await?);
        let namespace = if self.all_namespaces { "" } else { self.namespace.as_deref().unwrap_or(api.default_namespace()) };
        let selection = Selection { namespace: namespace.into(), labels: self.selector.clone() };
        Ok((Snapshot::take(api, &selection, policies).await?, selection))
    }
}
