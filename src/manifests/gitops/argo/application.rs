//! An Application, and those of its sources that are not charts.

use super::chart;
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::kustomize::Build;
use crate::manifests::gitops::object::{self, Object, entries, field, items, scalar, text};
use crate::manifests::gitops::repository::{Tree, read_text};
use crate::manifests::gitops::{globs, values};
use crate::manifests::layout::is_chart;
use crate::manifests::{kustomization, scratch};
use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

/// What Argo CD calls the cluster that it runs in.
const OWN_CLUSTER: [&str; 2] = ["https://kubernetes.default.svc", "in-cluster"];
const SKIP_MARK: &str = "+argocd:skip-file-rendering";

/// `None` for the cluster that the Application itself is in.
pub fn destination_of(spec: &Value) -> Option<&str> {
    let destination = text(&spec["destination"]["server"]).or(text(&spec["destination"]["name"]));
    destination.filter(|name| !OWN_CLUSTER.contains(name))
}

pub(super) fn sources_of(spec: &Value) -> Vec<&Value> {
    match items(&spec["sources"]) {
        [] => [&spec["source"], &spec["sourceHydrator"]["drySource"]]
            .into_iter()
            .filter(|one| one.is_object())
            .take(1)
            .collect(),
        several => several.iter().collect(),
    }
}

pub fn folders_of(job: &mut Job) -> Vec<PathBuf> {
    let sources = sources_of(job.spec());
    let folder = |source: &Value| {
        let path = text(&source["path"])?;
        job.tree_at(text(&source["repoURL"])?, path)
            .ok()?
            .folder(path)
            .ok()
    };
    sources.into_iter().filter_map(folder).collect()
}

pub fn render(job: &mut Job) -> Result<Vec<Object>> {
    let sources = sources_of(job.spec());
    ensure!(!sources.is_empty(), "it names no source");
    let mut objects = Vec::new();
    for source in sources {
        objects.extend(render_source(job, source)?);
    }
    if let Some(namespace) = text(&job.spec()["destination"]["namespace"]) {
        objects
            .iter_mut()
            .for_each(|object| object.default_to_namespace(namespace));
    }
    // Of an object that several sources make, the last one counts.
    let identity = |one: &Object| {
        [
            one.group(),
            one.kind(),
            one.namespace().unwrap_or_default(),
            one.name(),
        ]
        .join(" ")
    };
    let mut objects: Vec<_> = objects.into_iter().rev().unique_by(identity).collect();
    objects.reverse();
    Ok(objects)
}

fn render_source(job: &mut Job, source: &Value) -> Result<Vec<Object>> {
    let url = text(&source["repoURL"]).context("a source has no repoURL")?;
    ensure!(
        source["plugin"].is_null(),
        "it is rendered by a plugin, and no plugin is run"
    );
    if text(&source["chart"]).is_some() || url.starts_with("oci://") {
        return chart::render_downloaded(job, source, url);
    }
    let path = match text(&source["path"]) {
        Some(path) => path,
        None if text(&source["ref"]).is_some() => return Ok(Vec::new()),
        None => ".",
    };
    let tree = job.tree_at(url, path)?;
    let folder = tree.folder(path)?;
    if job.skips(&folder) {
        return Ok(Vec::new());
    }
    let source = &with_overrides(job, source, &tree, &folder)?;
    let stated = ["helm", "kustomize", "directory"]
        .into_iter()
        .find(|tool| source[tool].is_object());
    match stated {
        Some("helm") => chart::render_in_tree(job, source, tree, folder),
        None if is_chart(&folder) => chart::render_in_tree(job, source, tree, folder),
        Some("kustomize") | None if kustomization::file_in(&folder).is_some() => {
            kustomized(job, &source["kustomize"], &tree, &folder)
        }
        _ => directory(job, &source["directory"], &tree, &folder),
    }
}

/// Files in a source's folder can change its settings, for all Applications or for one.
fn with_overrides(job: &Job, source: &Value, tree: &Tree, folder: &Path) -> Result<Value> {
    let mut source = source.clone();
    for name in [
        ".argocd-source.yaml".into(),
        format!(".argocd-source-{}.yaml", job.deployer.object.name()),
    ] {
        if let Some(file) = tree.find(folder, &name)? {
            values::merge(
                &mut source,
                &values::read(&file).with_context(|| format!("in {name}"))?,
            );
        }
    }
    Ok(source)
}

fn kustomized(job: &mut Job, settings: &Value, tree: &Tree, folder: &Path) -> Result<Vec<Object>> {
    let mut build = Build::of(tree, folder)?;
    for name in ["namePrefix", "nameSuffix", "namespace"] {
        build.set(name, &settings[name]);
    }
    let images: Vec<_> = items(&settings["images"])
        .iter()
        .filter_map(text)
        .map(image)
        .collect();
    build.replace_named("images", &images);
    let replicas = |one: &Value| json!({"name": one["name"], "count": values::typed(&scalar(&one["count"]).unwrap_or_default(), false)});
    build.replace_named(
        "replicas",
        &items(&settings["replicas"])
            .iter()
            .map(replicas)
            .collect_vec(),
    );
    if settings["commonLabels"].is_object() {
        build.append(
            "labels",
            [json!({
                "pairs": settings["commonLabels"],
                "includeSelectors": settings["labelWithoutSelector"] != true,
                "includeTemplates": settings["labelIncludeTemplates"] == true,
            })],
        );
    }
    for (key, value) in entries(&settings["commonAnnotations"]) {
        *field(&mut build.kustomization, &["commonAnnotations", key]) = value.clone();
    }
    build.append("patches", items(&settings["patches"]).iter().cloned());
    build.append_components(settings);
    Ok(build
        .run(job)?
        .into_iter()
        .map(|built| built.object)
        .collect())
}

/// A kustomization's entry for `[OLD=]NAME[:TAG][@DIGEST]`.
fn image(setting: &str) -> Value {
    let (old, new) = setting
        .split_once('=')
        .map_or((None, setting), |(old, new)| (Some(old), new));
    let (tagged, digest) = new
        .split_once('@')
        .map_or((new, None), |(tagged, digest)| (tagged, Some(digest)));
    let tag = tagged
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'));
    let (name, tag) = tag.map_or((tagged, None), |(name, tag)| (name, Some(tag)));
    json!({"name": old.unwrap_or(name), "newName": name, "newTag": tag, "digest": digest})
}

fn directory(job: &mut Job, settings: &Value, tree: &Tree, folder: &Path) -> Result<Vec<Object>> {
    let pattern = |name: &str| text(&settings[name]).map(globs::across_steps).transpose();
    let (include, exclude) = (pattern("include")?, pattern("exclude")?);
    let files = match settings["recurse"] == true {
        true => scratch::files_under(folder, &tree.root)?,
        false => std::fs::read_dir(folder)?
            .flatten()
            .map(|entry| entry.file_name().into())
            .sorted()
            .collect(),
    };
    let mut objects = Vec::new();
    for relative in files {
        let (name, path) = (relative.to_string_lossy(), folder.join(&relative));
        let is_wanted = include
            .as_ref()
            .is_none_or(|pattern| pattern.is_match(&name))
            && !exclude
                .as_ref()
                .is_some_and(|pattern| pattern.is_match(&name));
        if !is_wanted || path.is_dir() || job.deployer.repository.excludes(&path) {
            continue;
        }
        let shown = tree.relative(&path);
        match relative
            .extension()
            .and_then(|extension| extension.to_str())
        {
            Some("yaml" | "yml" | "json") => {
                objects.extend(
                    manifests_in(job, tree.get(folder, &name)?)
                        .with_context(|| format!("in {shown}"))?,
                );
            }
            Some("jsonnet") => job.doubt(format!("{shown} is Jsonnet, which is not rendered")),
            _ => {}
        }
    }
    Ok(objects)
}

/// Argo CD passes over a file that does not look like a manifest.
fn manifests_in(job: &mut Job, file: PathBuf) -> Result<Vec<Object>> {
    let text = read_text(&file)?;
    if text.contains(SKIP_MARK) || !text.contains("apiVersion") {
        return Ok(Vec::new());
    }
    let mut objects = object::parse(&text)?;
    for object in &mut objects {
        object.file = Some(file.clone());
    }
    job.log.used.insert(file);
    Ok(objects)
}
