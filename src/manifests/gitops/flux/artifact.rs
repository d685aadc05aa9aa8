//! Assembles an ExternalArtifact from the repository's files, as its ArtifactGenerator says.

use super::sources::repository_of;
use crate::manifests::gitops::catalog::Reference;
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::object::{Object, items, text};
use crate::manifests::gitops::repository::Tree;
use crate::manifests::gitops::{globs, values};
use crate::manifests::scratch;
use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

pub fn assemble(job: &mut Job, generator: &Object, name: &str) -> Result<Arc<Tree>> {
    let spec = &generator.json["spec"];
    let recipe = items(&spec["artifacts"])
        .iter()
        .find(|artifact| artifact["name"] == name);
    let recipe =
        recipe.with_context(|| format!("ExternalArtifact {name} is made by another controller"))?;
    let mut copies = Vec::new();
    for operation in items(&recipe["copy"]) {
        let (alias, from) = split_alias(&operation["from"])?;
        let source = items(&spec["sources"])
            .iter()
            .find(|source| source["alias"] == alias);
        let source =
            source.with_context(|| format!("its ArtifactGenerator has no source `{alias}`"))?;
        let tree = repository_of(
            job,
            &Reference::of(source, generator.namespace()),
            fixed_part(from),
        )?;
        copies.push((tree, from, operation));
    }
    let mut artifacts = job.deployer.repository.artifacts.lock();
    if let Some(known) = artifacts.get(&recipe.to_string()) {
        return Ok(known.clone());
    }
    let mut artifact = Tree::empty()?;
    for (source, from, operation) in copies {
        copy(&source, from, operation, &mut artifact)?;
    }
    Ok(artifacts
        .entry(recipe.to_string())
        .or_insert(artifact.into())
        .clone())
}

/// The parts of `@ALIAS/PATH`.
fn split_alias(value: &Value) -> Result<(&str, &str)> {
    let parts = text(value).and_then(|text| text.strip_prefix('@')?.split_once('/'));
    parts.with_context(|| format!("{value} is not of the form @ALIAS/PATH"))
}

/// The folders before the first wildcard, or all of a path that has none.
fn fixed_part(pattern: &str) -> &str {
    match pattern.find(WILDCARDS) {
        Some(wildcard) => pattern[..wildcard]
            .rsplit_once('/')
            .map_or("", |(folders, _)| folders),
        None => pattern,
    }
}

fn copy(source: &Tree, from: &str, operation: &Value, artifact: &mut Tree) -> Result<()> {
    let (_, to) = split_alias(&operation["to"])?;
    let stays_inside = Path::new(to)
        .components()
        .all(|step| matches!(step, Component::Normal(_) | Component::CurDir));
    ensure!(stays_inside, "{to} leads out of the artifact");
    let excluded = items(&operation["exclude"])
        .iter()
        .filter_map(text)
        .map(globs::by_steps);
    let excluded: Vec<_> = excluded.collect::<Result<_>>()?;
    for (file, below) in selected(source, from, to)? {
        let names = [
            source.relative(&file),
            below.display().to_string(),
            file.file_name().unwrap_or_default().display().to_string(),
        ];
        if excluded
            .iter()
            .any(|pattern| names.iter().any(|name| pattern.is_match(name)))
        {
            continue;
        }
        let target: PathBuf = artifact.root.join(to).join(below).components().collect();
        match text(&operation["strategy"]) {
            Some("Merge") if target.exists() => {
                let mut merged = values::read(&target)?;
                values::merge(&mut merged, &values::read(&file)?);
                std::fs::write(target, merged.to_string())?;
            }
            None | Some("Overwrite" | "Merge") => artifact.copy_in(&file, target)?,
            Some(other) => bail!("its ArtifactGenerator's strategy {other} is not supported"),
        }
    }
    Ok(())
}

/// Each file that `from` names, and its path under `to`, as with `cp -r`.
fn selected(source: &Tree, from: &str, to: &str) -> Result<Vec<(PathBuf, PathBuf)>> {
    let fixed = fixed_part(from);
    let start = source.get(&source.root, fixed)?;
    let own_name = PathBuf::from(Path::new(from).file_name().unwrap_or_default());
    if start.is_file() {
        let is_into_folder = to.is_empty() || to.ends_with('/');
        return Ok(vec![(
            start,
            if is_into_folder {
                own_name
            } else {
                PathBuf::new()
            },
        )]);
    }
    let files = scratch::files_under(&start, &source.root)?.into_iter();
    if fixed == from {
        return Ok(files
            .map(|file| (start.join(&file), own_name.join(file)))
            .collect());
    }
    let pattern = globs::by_steps(from[fixed.len()..].trim_start_matches('/'))?;
    // Only `FOLDER/**` leaves its folder behind.
    let kept = Path::new(if from.ends_with("/**") { "" } else { fixed });
    let matching = files.filter(|file| pattern.is_match(&file.to_string_lossy()));
    Ok(matching
        .map(|file| (start.join(&file), kept.join(file)))
        .collect())
}
