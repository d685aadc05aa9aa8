//! Has helm download charts. In one run each chart and each index is fetched once, and a host that does not answer is
//! asked once. Helm reads the user's logins, but loads no plugin and writes only to private folders.

use super::cache::{Cache, sha256};
use super::{Address, address};
use crate::manifests::kustomization::documents;
use crate::manifests::layout::is_chart;
use crate::manifests::program::run;
use crate::manifests::render::RenderError;
use crate::manifests::scratch;
use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use serde_json::Value;
use std::collections::HashMap;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use tempfile::TempDir;

const DEFAULT_TIMEOUT_SECONDS: u32 = 30;
/// For what helm does without the network.
const LONGEST_LOOKUP: Duration = Duration::from_secs(120);
/// How Go says that it got no connection.
const NO_CONNECTION: [&str; 3] = ["dial tcp", "proxyconnect", "TLS handshake timeout"];

/// How Go says that a server speaks no TLS.
const NO_TLS: [&str; 2] = [
    "HTTP response to HTTPS",
    "does not look like a TLS handshake",
];
/// Helm's advice for that, which would not help.
const NOT_IN_INDEX: &str = "(try 'helm repo update')";

#[derive(Clone, Default, clap::Args)]
pub struct Downloads {
    /// Where downloaded charts are kept. Default: keelhold in $XDG_CACHE_HOME, or in ~/.cache.
    #[arg(long, value_name = "FOLDER", env = "KEELHOLD_CACHE_DIR")]
    cache_dir: Option<PathBuf>,
    /// How long the download of one chart or index may take. Default: 30.
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..))]
    fetch_timeout: Option<u32>,
    #[arg(skip)]
    session: Arc<OnceLock<Result<Session, Failure>>>,
}

#[derive(Clone)]
pub struct Downloaded {
    pub folder: PathBuf,
    /// Why it may not be the chart that the cluster gets.
    pub doubt: Option<String>,
}

#[derive(Clone, Debug, thiserror::Error)]
enum Failure {
    #[error("helm is not installed")]
    NoHelm,
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Other(String),
}

struct Session {
    cache: Cache,
    /// Helm's own caches.
    scratch: TempDir,
    timeout: Duration,
    /// The name and the URL of each repository that the user has added to helm.
    added: OnceLock<Vec<(String, String)>>,
    first_requests: Once<String, ()>,
    /// Why each of these hosts is asked no more.
    given_up: Mutex<HashMap<String, Failure>>,
    indexes: Once<String, Result<Index, Failure>>,
    charts: Once<Address, Result<Downloaded, Failure>>,
}

/// A Helm repository whose index has been fetched.
#[derive(Clone)]
struct Index {
    name: String,
    /// The file that lists it, unless that is the user's own.
    configuration: Option<PathBuf>,
}

/// Works each value out once, while others who want it wait.
struct Once<K, V>(Mutex<HashMap<K, Arc<OnceLock<V>>>>);

impl<K: Eq + Hash, V: Clone> Once<K, V> {
    fn new() -> Self {
        Self(Mutex::default())
    }

    fn get(&self, key: K, work_out: impl FnOnce() -> V) -> V {
        let cell = self.0.lock().entry(key).or_default().clone();
        cell.get_or_init(work_out).clone()
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Other(format!("a download cannot be stored: {error}"))
    }
}

impl Downloads {
    pub fn fetch(&self, address: &Address) -> Result<Downloaded> {
        let session = self.session()?;
        let fetched = session
            .charts
            .get(address.clone(), || session.fetch(address));
        fetched.map_err(|failure| match failure {
            Failure::NoHelm => RenderError::NotInstalled("helm").into(),
            // The same words for every chart there, so that they are said once.
            Failure::Unreachable(why) => anyhow!(why),
            Failure::Other(why) => anyhow!("{address} cannot be downloaded: {why}"),
        })
    }

    pub(super) fn url_of_alias(&self, alias: &str) -> Result<String> {
        let found = self
            .session()?
            .added()
            .iter()
            .find(|(name, _)| name == alias);
        let (_, url) = found
            .with_context(|| format!("helm knows no repository `{alias}`; use `helm repo add`"))?;
        Ok(url.clone())
    }

    fn session(&self) -> Result<&Session, Failure> {
        let seconds = self.fetch_timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS);
        let open = || {
            Ok(Session {
                cache: Cache::open(self.cache_dir.as_deref())?,
                scratch: scratch::folder()?,
                timeout: Duration::from_secs(seconds.into()),
                added: OnceLock::new(),
                first_requests: Once::new(),
                given_up: Mutex::default(),
                indexes: Once::new(),
                charts: Once::new(),
            })
        };
        self.session
            .get_or_init(open)
            .as_ref()
            .map_err(Failure::clone)
    }
}

impl Session {
    fn fetch(&self, address: &Address) -> Result<Downloaded, Failure> {
        let certain = |folder| Downloaded {
            folder,
            doubt: None,
        };
        if address.is_pinned() {
            return self.cached_or_pulled(address).map(certain);
        }
        match (self.newest_in_range(address), self.cache.get(address)) {
            (Ok(folder), _) => {
                self.cache.link(address, &folder)?;
                Ok(certain(folder))
            }
            (Err(Failure::Unreachable(why)), Some(folder)) => Ok(Downloaded {
                folder,
                doubt: Some(format!(
                    "the cached chart may no longer be the newest in its range, and {why}"
                )),
            }),
            (Err(failure), _) => Err(failure),
        }
    }

    fn cached_or_pulled(&self, address: &Address) -> Result<PathBuf, Failure> {
        self.cache
            .get(address)
            .map_or_else(|| self.pull(address), Ok)
    }

    /// An index tells the version without a download. Helm has no command that lists a registry's tags.
    fn newest_in_range(&self, range: &Address) -> Result<PathBuf, Failure> {
        if range.is_in_registry() {
            return self.pull(range);
        }
        let index = self.index(range)?;
        let wanted = format!("{}/{}", index.name, range.name);
        let mut search = self.helm(index.configuration.as_deref());
        search.args(["search", "repo", "--output=json"]);
        search
            .arg(format!("--version={}", range.version))
            .args(["--", &wanted]);
        let charts = listed_by(search);
        let found = charts.iter().find(|chart| chart["name"] == wanted.as_str());
        match found.and_then(|chart| chart["version"].as_str()) {
            Some(version) if address::is_exact(version) => {
                self.cached_or_pulled(&at_version(range, version))
            }
            _ => self.pull(range),
        }
    }

    fn pull(&self, address: &Address) -> Result<PathBuf, Failure> {
        let staging = self.cache.staging()?;
        let index = (!address.is_in_registry())
            .then(|| self.index(address))
            .transpose()?;
        let pull = |is_plain| {
            let command = self.pull_command(address, index.as_ref(), staging.path(), is_plain);
            self.ask(address.host(), command)
        };
        match pull(address.is_insecure) {
            // As Docker does, for those who cannot say that their registry has no TLS.
            Err(Failure::Other(why))
                if address.is_on_loopback() && NO_TLS.iter().any(|words| why.contains(words)) =>
            {
                pull(true)
            }
            outcome => outcome,
        }?;
        let mut unpacked = std::fs::read_dir(staging.path())?
            .flatten()
            .map(|entry| entry.path());
        let chart = unpacked.find(|folder| is_chart(folder));
        let chart = chart.ok_or_else(|| Failure::Other("it is not a chart".into()))?;
        if address.is_pinned() {
            return Ok(self.cache.put(address, &chart)?);
        }
        // A tag need not be the version that its chart states, so this entry is not the tag's.
        let metadata = documents(&chart.join("Chart.yaml"));
        let version = metadata.first().and_then(|chart| chart.text_at("version"));
        let entry = at_version(
            address,
            &format!("{} as {}", address.version, version.unwrap_or_default()),
        );
        Ok(self.cache.put(&entry, &chart)?)
    }

    fn pull_command(
        &self,
        address: &Address,
        index: Option<&Index>,
        into: &Path,
        is_plain: bool,
    ) -> Command {
        let mut command = self.helm(index.and_then(|index| index.configuration.as_deref()));
        command.args(["pull", "--untar", "--untardir"]).arg(into);
        if is_plain {
            command.arg("--plain-http");
        }
        if is_plain && !address.is_on_loopback() {
            // A repository must not have the user's password sent without TLS.
            command.env(
                "HELM_REGISTRY_CONFIG",
                self.scratch.path().join("no-logins.json"),
            );
            command.env("DOCKER_CONFIG", self.scratch.path());
        }
        let repository = index.map_or(&address.repository, |index| &index.name);
        let Address { name, version, .. } = address;
        if address.is_digest() {
            command.args(["--", &format!("{repository}/{name}@{version}")]);
        } else {
            command.arg(format!("--version={version}"));
            command.args(["--", &format!("{repository}/{name}")]);
        }
        command
    }

    /// A repository that the user has added is reached with the user's credentials.
    fn index(&self, address: &Address) -> Result<Index, Failure> {
        let url = &address.repository;
        self.indexes.get(url.clone(), || {
            let added = self
                .added()
                .iter()
                .find(|(_, known)| known.trim_end_matches('/') == url);
            if let Some((name, _)) = added {
                let mut update = self.helm(None);
                update.args(["repo", "update", "--", name]);
                self.ask(address.host(), update)?;
                return Ok(Index {
                    name: name.clone(),
                    configuration: None,
                });
            }
            let name = sha256(url)[..16].to_string();
            let configuration = self.scratch.path().join(format!("{name}.yaml"));
            let mut add = self.helm(Some(&configuration));
            add.args(["repo", "add", "--", &name, url]);
            self.ask(address.host(), add)?;
            Ok(Index {
                name,
                configuration: Some(configuration),
            })
        })
    }

    fn added(&self) -> &[(String, String)] {
        self.added.get_or_init(|| {
            let mut list = self.helm(None);
            list.args(["repo", "list", "--output=json"]);
            let entry =
                |one: &Value| Some((one["name"].as_str()?.into(), one["url"].as_str()?.into()));
            listed_by(list).iter().filter_map(entry).collect()
        })
    }

    /// The first request to a host goes alone, so that none follows if it gets no answer.
    fn ask(&self, host: &str, command: Command) -> Result<(), Failure> {
        let ask = |command| {
            if let Some(failure) = self.given_up.lock().get(host) {
                return Err(failure.clone());
            }
            let outcome = run("helm", command, self.timeout).map_err(|error| failure(host, error));
            if let Err(failure @ (Failure::Unreachable(_) | Failure::NoHelm)) = &outcome {
                self.given_up.lock().insert(host.into(), failure.clone());
            }
            outcome.map(drop)
        };
        let (mut waiting, mut outcome) = (Some(command), Ok(()));
        self.first_requests
            .get(host.into(), || outcome = waiting.take().map_or(Ok(()), ask));
        waiting.map_or(outcome, ask)
    }

    fn helm(&self, repositories: Option<&Path>) -> Command {
        let scratch = self.scratch.path();
        let mut command = Command::new("helm");
        // Helm takes `REPOSITORY/CHART` for a folder if there is one.
        command.current_dir(scratch);
        for variable in [
            "HELM_CACHE_HOME",
            "HELM_REPOSITORY_CACHE",
            "HELM_CONTENT_CACHE",
            "HELM_PLUGINS",
        ] {
            command.env(variable, scratch.join(variable));
        }
        command.envs(repositories.map(|file| ("HELM_REPOSITORY_CONFIG", file)));
        command
    }
}

fn at_version(address: &Address, version: &str) -> Address {
    Address {
        version: version.into(),
        ..address.clone()
    }
}

/// Helm fails where it has nothing to list.
fn listed_by(command: Command) -> Vec<Value> {
    let printed = run("helm", command, LONGEST_LOOKUP).unwrap_or_default();
    serde_json::from_str(&printed).unwrap_or_default()
}

fn failure(host: &str, error: RenderError) -> Failure {
    match error {
        RenderError::NotInstalled(_) => Failure::NoHelm,
        RenderError::TimedOut { limit, .. } => {
            let seconds = limit.as_secs();
            Failure::Unreachable(format!(
                "{host} did not answer in {seconds} s (see --fetch-timeout)"
            ))
        }
        RenderError::Refused { complaint, .. } if complaint.contains(NOT_IN_INDEX) => {
            Failure::Other("the repository has no such chart or version".into())
        }
        RenderError::Refused { complaint, .. } => {
            // An index may send helm on to another host.
            if !complaint.contains(host)
                || !NO_CONNECTION.iter().any(|words| complaint.contains(words))
            {
                return Failure::Other(complaint);
            }
            let cause = complaint.rsplit(": ").next().unwrap_or_default();
            Failure::Unreachable(format!("{host} cannot be reached: {cause}"))
        }
        other => Failure::Other(other.to_string()),
    }
}
