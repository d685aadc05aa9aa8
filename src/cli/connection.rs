//! The flags that choose a cluster.

use crate::cluster::{self, Api};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct ConnectionOptions {
    /// The kubeconfig file. Default: $KUBECONFIG, or ~/.kube/config.
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context.
    #[arg(long)]
    context: Option<String>,
}

impl ConnectionOptions {
    /// The flags and values that take kubectl to the same cluster.
    pub fn for_kubectl(&self) -> Vec<(&'static str, String)> {
        let file = self.kubeconfig.as_ref().map(|path| {
            let whole = std::path::absolute(path).unwrap_or_else(|_| path.clone());
            ("--kubeconfig", whole.display().to_string())
        });
        let context = self.context.clone().map(|name| ("--context", name));
        file.into_iter().chain(context).collect()
    }

    pub fn connect(&self) -> anyhow::Result<Api> {
        cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref())
    }
}
