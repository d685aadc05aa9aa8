//! A source of an Application that is a chart.

use super::application::sources_of;
use crate::manifests::Capabilities;
use crate::manifests::charts::Address;
use crate::manifests::gitops::helm::{Chart, Release};
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::object::{Object, items, scalar, text};
use crate::manifests::gitops::repository::{Tree, read_text};
use crate::manifests::gitops::values;
use crate::manifests::quoting::pattern;
use anyhow::{Context, Result, ensure};
use regex::{Captures, Regex};
use serde_json::{Value, json};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

pub fn render_downloaded(job: &mut Job, source: &Value, url: &str) -> Result<Vec<Object>> {
    let version = scalar(&source["targetRevision"])
        .filter(|version| version != "HEAD")
        .unwrap_or_default();
    let address = match text(&source["chart"]) {
        // A registry is written without a scheme.
        Some(name) if !url.contains("://") => Address::new(&format!("oci://{url}"), name, &version),
        Some(name) if !(url.starts_with("oci://") && url.ends_with(&format!("/{name}"))) => {
            Address::new(url, name, &version)
        }
        _ => Address::of_artifact(url, &version),
    };
    let chart = Chart::download(job, &address?)?;
    render(job, source, &chart)
}

pub fn render_in_tree(
    job: &mut Job,
    source: &Value,
    tree: Arc<Tree>,
    folder: PathBuf,
) -> Result<Vec<Object>> {
    render(job, source, &Chart::in_tree(tree, folder)?)
}

fn render(job: &mut Job, source: &Value, chart: &Chart) -> Result<Vec<Object>> {
    let settings = &source["helm"];
    let namespace = text(&settings["namespace"]).or(text(&job.spec()["destination"]["namespace"]));
    let release = Release {
        name: text(&settings["releaseName"]).unwrap_or(job.deployer.object.name()),
        namespace: namespace.unwrap_or(job.options.default_namespace()),
        values: &values_of(job, source, chart)?,
        capabilities: &capabilities_of(settings, &job.options.render.capabilities)?,
        skips_schema: settings["skipSchemaValidation"] == true,
    };
    chart.render(job, &release)
}

/// The files in turn, then `valuesObject` or else `values`, and then the parameters.
fn values_of(job: &mut Job, source: &Value, chart: &Chart) -> Result<Value> {
    let settings = &source["helm"];
    let mut merged = json!({});
    for path in items(&settings["valueFiles"]).iter().filter_map(text) {
        let path = with_environment(job, source, path);
        match file_at(job, chart, &path)? {
            Some(file) => values::merge(
                &mut merged,
                &values::read(&file).with_context(|| format!("in {path}"))?,
            ),
            None => ensure!(
                settings["ignoreMissingValueFiles"] == true,
                "its values file {path} does not exist"
            ),
        }
    }
    if settings["valuesObject"].is_object() {
        values::merge(&mut merged, &settings["valuesObject"]);
    } else if let Some(inline) = text(&settings["values"]) {
        values::merge(
            &mut merged,
            &values::parse(inline).context("in its values")?,
        );
    }
    for parameter in items(&settings["parameters"]) {
        let value = with_environment(
            job,
            source,
            &scalar(&parameter["value"]).unwrap_or_default(),
        );
        let value = values::typed(&value, parameter["forceString"] == true);
        values::set(
            &mut merged,
            text(&parameter["name"]).unwrap_or_default(),
            value,
        )?;
    }
    for parameter in items(&settings["fileParameters"]) {
        let path = text(&parameter["path"]).unwrap_or_default();
        let file = file_at(job, chart, path)?.with_context(|| format!("{path} does not exist"))?;
        values::set(
            &mut merged,
            text(&parameter["name"]).unwrap_or_default(),
            read_text(&file)?.into(),
        )?;
    }
    Ok(merged)
}

/// `$NAME/PATH` is in the source with that `ref`.
fn file_at(job: &mut Job, chart: &Chart, path: &str) -> Result<Option<PathBuf>> {
    ensure!(
        !path.contains("://"),
        "a values file at a URL is not fetched"
    );
    let Some((name, path)) = path.strip_prefix('$').and_then(|rest| rest.split_once('/')) else {
        return chart.file(path);
    };
    let source = sources_of(job.spec())
        .into_iter()
        .find(|source| source["ref"] == name);
    let source = source.with_context(|| format!("no source has the ref `{name}`"))?;
    // The file may be missing on purpose, so its topmost folder shows which repository this is.
    let first_step = path.split_once('/').map_or(path, |(first, _)| first);
    let tree = job.tree_at(text(&source["repoURL"]).unwrap_or_default(), first_step)?;
    tree.find(&tree.root, path)
}

/// Fills in the variables of Argo CD's build environment that a repository can tell.
fn with_environment(job: &Job, source: &Value, text: &str) -> String {
    static VARIABLE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\$\{ARGOCD_APP_(\w+)\}|\$ARGOCD_APP_(\w+)"));
    let value = |found: &Captures| {
        let known = match found.get(1).or(found.get(2)).map(|name| name.as_str()) {
            Some("NAME") => &job.deployer.object.json["metadata"]["name"],
            Some("NAMESPACE") => &job.spec()["destination"]["namespace"],
            Some("PROJECT_NAME") => &job.spec()["project"],
            Some("SOURCE_PATH") => &source["path"],
            Some("SOURCE_REPO_URL") => &source["repoURL"],
            _ => &source["targetRevision"],
        };
        scalar(known).unwrap_or_default()
    };
    VARIABLE.replace_all(text, value).into()
}

fn capabilities_of(settings: &Value, usual: &Capabilities) -> Result<Capabilities> {
    static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[[:alnum:]][[:word:]./+-]*$"));
    let checked = |version: String| {
        ensure!(VERSION.is_match(&version), "`{version}` is not a version");
        Ok(version)
    };
    let mut capabilities = usual.clone();
    if let Some(version) = scalar(&settings["kubeVersion"]).filter(|version| !version.is_empty()) {
        capabilities.kubernetes = checked(version)?;
    }
    for version in items(&settings["apiVersions"]).iter().filter_map(scalar) {
        capabilities.served.push((checked(version)?, Vec::new()));
    }
    Ok(capabilities)
}
