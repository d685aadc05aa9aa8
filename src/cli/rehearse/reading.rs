//! Reads the cluster for a rehearsal or a snapshot, with a progress bar on a terminal.

use crate::cli::output;
use crate::cluster::{self, Api, Arrival};
use crate::manifests::{files, saved};
use crate::model::Source;
use crate::store::{Cluster, Contents, Entry};
use anyhow::{Context, bail};
use indicatif::ProgressBar;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

fn progress_bar(length: u64) -> ProgressBar {
    output::progress_bar(length, "reading {bar:30} {msg}")
}

/// Lists the types, and shows which one and how many of it so far.
pub async fn list(
    api: &Api,
    types: Vec<Source>,
    namespace: &str,
    mut take: impl FnMut(Source, Arrival),
) -> anyhow::Result<Contents> {
    let bar = progress_bar(types.len() as u64);
    let types = types.into_iter().inspect(|_| bar.inc(1));
    let (mut current, mut count) = (None, 0);
    let take_and_count = |source: Source, arrival: Arrival| {
        let is_next_type = current.replace(source) != Some(source);
        if is_next_type || matches!(arrival, Arrival::StartOver) {
            count = 0;
        }
        count += 1;
        bar.set_message(format!("{count} {}", source.plural()));
        take(source, arrival);
    };
    cluster::list_everything(api, types, namespace, take_and_count).await
}

pub async fn from_api(
    cluster: &mut Cluster,
    api: &Api,
    types: Vec<Source>,
    namespace: &str,
) -> anyhow::Result<()> {
    let mut unreadable = BTreeMap::new();
    let add = |source: Source, arrival: Arrival| match arrival {
        Arrival::Object(json) => match Entry::parse(json, Some(source)) {
            Ok(entry) => cluster.add(entry, json),
            Err(error) => {
                unreadable.insert(source.plural().to_string(), error.to_string());
            }
        },
        Arrival::StartOver => {
            cluster.forget(source);
            unreadable.remove(source.plural());
        }
    };
    let mut contents = list(api, types, namespace, add).await?;
    contents.unread.extend(unreadable);
    cluster.contents = Some(contents);
    Ok(())
}

/// The whole cluster, since every namespace's pods take room; or else only `namespace`, if that is all that may be read.
pub async fn as_much_as_allowed(api: &Api, namespace: &str) -> anyhow::Result<Cluster> {
    let read = async |namespace: &str| {
        let mut cluster = Cluster::default();
        from_api(&mut cluster, api, Source::rehearsed().collect(), namespace).await?;
        Ok(cluster)
    };
    match read("").await {
        Err(error) if !namespace.is_empty() => {
            let mut cluster: Cluster = read(namespace).await?;
            let gap = format!("only namespace {namespace} could be read: {error}");
            cluster.noted_gaps.push(gap);
            Ok(cluster)
        }
        whole => whole,
    }
}

pub fn from_files(cluster: &mut Cluster, paths: &[PathBuf]) -> anyhow::Result<()> {
    for path in paths {
        from_path(cluster, path)
            .with_context(|| format!("cannot read the saved cluster {}", path.display()))?;
    }
    if let Some(defect) = cluster.defect() {
        bail!("the saved cluster is incomplete: {defect}");
    }
    Ok(())
}

fn from_path(cluster: &mut Cluster, path: &Path) -> anyhow::Result<()> {
    for found in files::find_all(&[path.into()]) {
        let file = found.path().to_path_buf();
        match from_file(cluster, found) {
            Err(error) if file != path => return Err(error.context(file.display().to_string())),
            read => read?,
        }
    }
    Ok(())
}

fn from_file(cluster: &mut Cluster, found: files::Found) -> anyhow::Result<()> {
    let bar = match found.path().metadata() {
        Ok(metadata) if metadata.is_file() => progress_bar(metadata.len()),
        _ => ProgressBar::hidden(),
    };
    Ok(saved::read_into(cluster, bar.wrap_read(found.open()?))?)
}
