//! Reads the cluster for a command, with a progress bar on a terminal.

use crate::cli::output;
use crate::cluster::{Api, Arrival, Reading, list_configs, list_described};
use crate::manifests::{dumps, files};
use crate::model::Source;
use crate::policy::PolicySet;
use crate::store::{Cluster, Contents, Entry, ReadError};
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
    reading: &Reading<'_>,
    mut take: impl FnMut(Source, &Arrival),
) -> anyhow::Result<Contents> {
    let bar = progress_bar(reading.sources.len() as u64);
    let (mut current, mut count) = (None, 0);
    let take_and_count = |source: Source, arrival: &Arrival| {
        if current.replace(source) != Some(source) || matches!(arrival, Arrival::StartOver) {
            let done = reading.sources.iter().take_while(|done| **done != source);
            bar.set_position(done.count() as u64);
            count = 0;
        }
        count += 1;
        bar.set_message(format!("{count} {}", source.plural()));
        take(source, arrival);
    };
    reading.list(api, take_and_count).await
}

/// `observe` sees each object too.
pub async fn from_api(
    cluster: &mut Cluster,
    api: &Api,
    reading: &Reading<'_>,
    mut observe: impl FnMut(Source, &Arrival),
) -> anyhow::Result<()> {
    let mut unreadable = BTreeMap::new();
    let add = |source: Source, arrival: &Arrival| {
        observe(source, arrival);
        let Arrival::Object(raw) = arrival else {
            cluster.forget(source);
            unreadable.remove(source.plural());
            return;
        };
        match Entry::parse(raw.json(), Some(source)) {
            Ok(entry) => cluster.add(entry, raw.json()),
            Err(error) => {
                if let ReadError::Unreadable {
                    namespace, name, ..
                } = &error
                {
                    cluster.inventory.set_unreadable(source, namespace, name);
                }
                unreadable.insert(source.plural().to_string(), error.to_string());
            }
        }
    };
    let mut contents = list(api, reading, add).await?;
    contents.unread.extend(unreadable);
    cluster.contents = Some(contents);
    Ok(())
}

/// Adds to a cluster that came from the API server what its pods and the policies' descriptions refer to.
pub async fn add_described(
    cluster: &mut Cluster,
    api: &Api,
    policies: &PolicySet,
) -> anyhow::Result<()> {
    let referred_by_key = cluster.configs_referred_by_key();
    let contents = cluster.contents.get_or_insert_default();
    for (id, keys) in list_configs(api, &referred_by_key, contents).await {
        cluster.put_config(id, keys);
    }
    let contents = cluster.contents.get_or_insert_default();
    for object in list_described(api, policies, contents).await {
        cluster.put(Entry::parse(&object.to_string(), None)?);
    }
    Ok(())
}

pub fn from_files(cluster: &mut Cluster, paths: &[PathBuf]) -> anyhow::Result<()> {
    let mut reader = dumps::Reader::new(cluster);
    for path in paths {
        from_path(&mut reader, path)
            .with_context(|| format!("cannot read the saved cluster {}", path.display()))?;
    }
    reader.finish();
    if let Some(defect) = cluster.defect() {
        bail!("the saved cluster is incomplete: {defect}");
    }
    Ok(())
}

fn from_path(reader: &mut dumps::Reader, path: &Path) -> anyhow::Result<()> {
    let (dumps, others) = dumps::find(files::find_all(&[path.into()]));
    for dump in &dumps {
        let bar = progress_bar(dump.file_count() as u64);
        reader.read_folder(dump, || bar.inc(1))?;
    }
    // What lies beside a dump, such as notes or manifests, is not known to be of the cluster.
    if !dumps.is_empty() {
        return Ok(());
    }
    for found in others {
        let file = &found.path;
        match from_file(reader, &found) {
            Err(error) if file != path => return Err(error.context(file.display().to_string())),
            read => read?,
        }
    }
    Ok(())
}

fn from_file(reader: &mut dumps::Reader, found: &files::Found) -> anyhow::Result<()> {
    let bar = match found.path.metadata() {
        Ok(metadata) if metadata.is_file() => progress_bar(metadata.len()),
        _ => ProgressBar::hidden(),
    };
    reader.read_file(&found.name(), bar.wrap_read(found.open()?))
}
