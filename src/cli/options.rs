//! Arguments that several commands share.

use super::connection::ConnectionOptions;
use crate::cluster::{Api, Selection};
use crate::engine::Options;
use crate::manifests::{ReadOptions, files};
use crate::model::Selector;
use crate::policy::{LoadError, LoadErrors, PolicyFile, PolicySet, pack_names};
use std::fmt;
use std::path::PathBuf;

#[derive(Clone, clap::Args)]
pub struct PolicyOptions {
    /// A policy file, or a folder of them, on top of the built-in policy. May be repeated.
    #[arg(id = "policy", long = "policy", value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// A shipped policy file, or the guard of a described operator, to turn on. May be repeated.
    #[arg(long = "pack",  value_name = "NAME", value_delimiter = ',', value_parser = Vec::from_iter(pack_names()))]
    pub packs: Vec<String>,
    /// A drain is paced and starts a replacement first, as with the chart's drains.enabled.
    #[arg(long)]
    pub drains: bool,
}

impl PolicyOptions {
    pub fn read(&self) -> Result<Vec<PolicyFile>, LoadErrors> {
        let read = |input: files::Input| match input.bytes {
            Ok(bytes) => PolicyFile::decode(input.name, &bytes),
            Err(error) => Err(LoadError {
                file: input.name,
                line: 0,
                message: error.to_string(),
            }),
        };
        files::find_all(&self.paths)
            .into_iter()
            .map(|found| read(found.read()))
            .collect::<Result<_, _>>()
            .map_err(|error| LoadErrors(vec![error]))
    }

    /// The webhook that these flags describe.
    pub fn webhook(&self) -> Options {
        Options {
            drains: self.drains,
            packs: self.packs.clone(),
            ..Options::default()
        }
    }

    pub fn load(&self) -> anyhow::Result<PolicySet> {
        Ok(PolicySet::load(&self.read()?, &self.packs)?)
    }
}

#[derive(clap::Args)]
pub struct InputOptions {
    #[command(flatten)]
    read: ReadOptions,
    #[command(flatten)]
    pub policy: PolicyOptions,
}

impl InputOptions {
    pub fn options(&self) -> ReadOptions {
        ReadOptions {
            webhook: self.policy.webhook(),
            ..self.read.clone()
        }
    }
}

#[derive(clap::Args)]
pub struct ClusterOptions {
    #[command(flatten)]
    connection: ConnectionOptions,
    /// The namespace. Default: the context's.
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Every namespace.
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
    /// Only objects with these labels.
    #[arg(short = 'l', long, value_parser = Selector::from_query)]
    selector: Option<Selector>,
}

/// A cluster, and the part of it that was asked about.
pub struct SelectedCluster {
    pub api: Api,
    pub selection: Selection,
}

impl ClusterOptions {
    pub fn connect(&self) -> anyhow::Result<SelectedCluster> {
        let api = self.connection.connect()?;
        let namespace = if self.all_namespaces {
            ""
        } else {
            self.namespace.as_deref().unwrap_or(api.default_namespace())
        };
        let selection = Selection {
            namespace: namespace.into(),
            labels: self.selector.clone().unwrap_or_default(),
        };
        Ok(SelectedCluster { api, selection })
    }
}

impl fmt::Display for SelectedCluster {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.selection.namespace.as_str() {
            "" => write!(f, "{}, all namespaces", self.api.name),
            namespace => write!(f, "{}, namespace {namespace}", self.api.name),
        }
    }
}
