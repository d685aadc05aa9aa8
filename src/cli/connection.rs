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
    pub fn connect(&self) -> anyhow::Result<Api> {
        cluster::connect(self.kubeconfig.as_deref(), self.context.as_deref())
    }
}
