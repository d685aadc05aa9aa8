//! Follows a `sourceRef` or a `chartRef` to files or to a chart.

use super::artifact;
use crate::manifests::charts::Address;
use crate::manifests::gitops::catalog::Reference;
use crate::manifests::gitops::helm::Chart;
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::object::{Object, items, scalar, text};
use crate::manifests::gitops::repository::Tree;
use crate::manifests::gitops::values;
use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use std::sync::Arc;

/// What `flux bootstrap` and the Flux Operator call the source of the repository that they set a cluster up from.
const BOOTSTRAP_SOURCE: &str = "flux-system";

/// The files of a source, of which `path` is wanted.
pub fn tree_of(job: &mut Job, reference: &Reference, path: &str) -> Result<Arc<Tree>> {
    if reference.kind != "ExternalArtifact" {
        return repository_of(job, reference, path);
    }
    let generator = get(job, reference)?;
    artifact::assemble(job, generator, reference.name)
}

pub fn repository_of(job: &mut Job, reference: &Reference, path: &str) -> Result<Arc<Tree>> {
    ensure!(!reference.name.is_empty(), "it names no source");
    ensure!(
        matches!(reference.kind, "GitRepository" | "OCIRepository"),
        "{reference} is not fetched"
    );
    let own = job.deployer.repository.tree.clone();
    if reference.name == BOOTSTRAP_SOURCE {
        return Ok(own);
    }
    match job.find(reference)? {
        Some(source) => job.tree_at(text(&source.json["spec"]["url"]).unwrap_or_default(), path),
        // A source that is made at bootstrap is not in the repository that it names.
        None if own
            .find(&own.root, path)?
            .is_some_and(|found| found != own.root) =>
        {
            job.log.notes.insert(format!(
                "{reference} is taken to be the repository that is checked"
            ));
            Ok(own)
        }
        None => bail!("{reference} is not in the repository"),
    }
}

fn get<'a>(job: &mut Job<'a>, reference: &Reference) -> Result<&'a Object> {
    let source = job
        .find(reference)?
        .with_context(|| format!("{reference} is not in the repository"))?;
    job.log.doubts.extend(source.doubts.iter().cloned());
    Ok(source)
}

pub fn chart_of(job: &mut Job) -> Result<Chart> {
    let (spec, namespace) = (job.spec(), job.deployer.object.namespace());
    if !spec["chartRef"].is_object() {
        return chart_by_name(job, &spec["chart"]["spec"], namespace);
    }
    let reference = Reference::of(&spec["chartRef"], namespace);
    if reference.kind == "ExternalArtifact" {
        let tree = tree_of(job, &reference, "")?;
        let mut folders = [tree.root.clone()]
            .into_iter()
            .chain(crate::manifests::files::entries(&tree.root)?);
        let folder = folders.find(|folder| crate::manifests::layout::is_chart(folder));
        return Chart::in_tree(
            tree,
            folder.with_context(|| format!("{reference} holds no chart"))?,
        );
    }
    let source = get(job, &reference)?;
    match reference.kind {
        "OCIRepository" => chart_in_registry(job, &source.json["spec"]),
        "HelmChart" => chart_by_name(
            job,
            &source.json["spec"],
            source.namespace().or(reference.namespace),
        ),
        _ => bail!("a chartRef cannot name {reference}"),
    }
}

fn chart_in_registry(job: &mut Job, source: &Value) -> Result<Chart> {
    let stated = |field: &str| scalar(&source["ref"][field]).filter(|value| !value.is_empty());
    let by_range = stated("digest").is_none() && stated("semver").is_some();
    if by_range && stated("semverFilter").is_some() {
        job.doubt("its semverFilter is not applied".into());
    }
    // A tag cannot hold a plus, so Helm writes an underscore.
    let tag = stated("tag")
        .filter(|tag| tag != "latest")
        .map(|tag| tag.replace('_', "+"));
    let version = stated("digest")
        .or(stated("semver"))
        .or(tag)
        .unwrap_or_else(|| {
            job.doubt("the newest version stands for the tag `latest`".into());
            String::new()
        });
    let mut address = Address::of_artifact(text(&source["url"]).unwrap_or_default(), &version)?;
    address.is_insecure = source["insecure"] == true;
    Chart::download(job, &address)
}

/// `spec` is that of a HelmChart.
fn chart_by_name(job: &mut Job, spec: &Value, namespace: Option<&str>) -> Result<Chart> {
    let name = text(&spec["chart"]).context("it names no chart")?;
    let reference = Reference::of(&spec["sourceRef"], namespace);
    let mut chart = if reference.kind == "HelmRepository" {
        let source = &get(job, &reference)?.json["spec"];
        let version = scalar(&spec["version"]).unwrap_or_default();
        let mut address = Address::new(text(&source["url"]).unwrap_or_default(), name, &version)?;
        address.is_insecure = source["insecure"] == true && source["type"] == "oci";
        Chart::download(job, &address)?
    } else {
        let tree = tree_of(job, &reference, name)?;
        let folder = tree.folder(name)?;
        Chart::in_tree(tree, folder)?
    };
    chart.defaults = defaults_of(&chart, spec)?;
    Ok(chart)
}

/// `valuesFiles` take the place of values.yaml. In a Git repository their paths lead from its root.
fn defaults_of(chart: &Chart, spec: &Value) -> Result<Option<Value>> {
    let mut defaults = None;
    for path in [&spec["valuesFile"]]
        .into_iter()
        .chain(items(&spec["valuesFiles"]))
        .filter_map(text)
    {
        match chart.file(&format!("/{path}"))? {
            Some(file) => {
                let more = values::read(&file).with_context(|| format!("in {path}"))?;
                values::merge(defaults.get_or_insert(json!({})), &more);
            }
            None => ensure!(
                spec["ignoreMissingValuesFiles"] == true,
                "its values file {path} does not exist"
            ),
        }
    }
    Ok(defaults)
}
