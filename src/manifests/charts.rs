//! Gets a chart ready for `helm template`: downloads it, or completes a private copy with its dependencies.

mod address;
mod cache;
mod downloads;

pub use address::Address;
pub use cache::sha256;
pub use downloads::Downloads;

use super::kustomization::documents;
use super::layout::is_chart;
use super::scratch;
use crate::yaml::Node;
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::Value;
use std::path::{Path, PathBuf};
use tempfile::TempDir;

/// Charts in one repository can depend on each other in a circle.
const MOST_CHARTS_IN_ONE: usize = 200;

/// A chart with all its dependencies.
pub struct ChartCopy {
    folder: TempDir,
    /// The folders that it was copied from.
    pub originals: Vec<PathBuf>,
    /// Why a dependency may not be the one that the cluster gets.
    pub doubts: Vec<String>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Dependency {
    name: String,
    repository: String,
    version: String,
}

impl ChartCopy {
    /// Nothing outside `boundary` is copied, except what is downloaded.
    pub fn of(chart: &Path, boundary: &Path, downloads: &Downloads) -> Result<Self> {
        let mut copy = Self {
            folder: scratch::folder()?,
            originals: Vec::new(),
            doubts: Vec::new(),
        };
        let mut pending = vec![(chart.to_path_buf(), copy.path().to_path_buf())];
        while let Some((original, target)) = pending.pop() {
            ensure!(
                copy.originals.len() < MOST_CHARTS_IN_ONE,
                "its dependencies lead in a circle, or to more than {MOST_CHARTS_IN_ONE} charts"
            );
            copy_folder(&original, &target, boundary)?;
            for (position, dependency) in missing_dependencies(&original).iter().enumerate() {
                let place = target.join(format!("charts/dependency-{position}"));
                let failure = || format!("its dependency {} cannot be had", dependency.name);
                if let Some(path) = dependency.repository.strip_prefix("file://") {
                    let found = original.join(path).canonicalize().ok();
                    let found = found
                        .filter(|found| scratch::is_within(found, boundary) && is_chart(found));
                    let found =
                        found.with_context(|| format!("{path} is no chart in the repository"));
                    pending.push((found.with_context(failure)?, place));
                } else {
                    let fetched = copy.download(dependency, &place, downloads);
                    fetched.with_context(failure)?;
                }
            }
            copy.originals.push(original);
        }
        Ok(copy)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    fn download(
        &mut self,
        dependency: &Dependency,
        place: &Path,
        downloads: &Downloads,
    ) -> Result<()> {
        let Dependency {
            name,
            repository,
            version,
        } = dependency;
        let alias = repository
            .strip_prefix('@')
            .or(repository.strip_prefix("alias:"));
        let url = match alias {
            Some(alias) => downloads.url_of_alias(alias)?,
            None => repository.clone(),
        };
        let chart = downloads.fetch(&Address::new(&url, name, version)?)?;
        self.doubts.extend(chart.doubt);
        copy_folder(&chart.folder, place, &chart.folder)
    }
}

fn copy_folder(from: &Path, to: &Path, boundary: &Path) -> Result<()> {
    for file in scratch::files_under(from, boundary)? {
        scratch::copy_file(&from.join(&file), &to.join(&file))?;
    }
    Ok(())
}

pub fn lacks_dependencies(chart: &Path) -> bool {
    !missing_dependencies(chart).is_empty()
}

/// Those that `charts/` does not hold, at the versions of the lock file. Helm itself complains of one with no repository.
fn missing_dependencies(chart: &Path) -> Vec<Dependency> {
    let locked = dependencies_in(chart, ["Chart.lock", "requirements.lock"]);
    let mut wanted = dependencies_in(chart, ["Chart.yaml", "requirements.yaml"]);
    for (dependency, lock) in wanted.iter_mut().zip(locked) {
        let is_same = (&lock.name, &lock.repository) == (&dependency.name, &dependency.repository);
        if is_same && !address::is_exact(&dependency.version) {
            dependency.version = lock.version;
        }
    }
    let entries = std::fs::read_dir(chart.join("charts"))
        .into_iter()
        .flatten();
    let present: Vec<PathBuf> = entries.flatten().map(|entry| entry.path()).collect();
    wanted.retain(|one| {
        !one.repository.is_empty() && !present.iter().any(|path| is_named(path, &one.name))
    });
    wanted.into_iter().unique().collect()
}

fn dependencies_in(chart: &Path, files: [&str; 2]) -> Vec<Dependency> {
    let roots = files.iter().flat_map(|file| documents(&chart.join(file)));
    let lists: Vec<Node> = roots
        .filter_map(|root| root.at("dependencies").cloned())
        .collect();
    let read = |node: &Node| Dependency {
        name: node.text_at("name").unwrap_or_default().into(),
        repository: node.text_at("repository").unwrap_or_default().into(),
        version: match node.at("version").map(Node::to_value) {
            Some(Value::String(version)) => version,
            Some(Value::Number(version)) => version.to_string(),
            _ => String::new(),
        },
    };
    lists.iter().flat_map(Node::items).map(read).collect()
}

/// Whether a folder or an archive in `charts/` is the chart of that name.
fn is_named(subchart: &Path, name: &str) -> bool {
    if subchart.is_dir() {
        let chart = documents(&subchart.join("Chart.yaml"));
        return chart.first().and_then(|chart| chart.text_at("name")) == Some(name);
    }
    let file = subchart.file_name().unwrap_or_default().to_string_lossy();
    let version = file
        .strip_prefix(name)
        .and_then(|rest| rest.strip_suffix(".tgz"));
    version.is_some_and(|version| {
        let number = version
            .strip_prefix('-')
            .map(|rest| rest.trim_start_matches('v'));
        version.is_empty()
            || number.is_some_and(|number| number.starts_with(|first: char| first.is_ascii_digit()))
    })
}
