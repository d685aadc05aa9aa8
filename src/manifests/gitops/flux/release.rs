//! A HelmRelease.

use super::{add_common_metadata, patches_of, sources};
use crate::manifests::charts::sha256;
use crate::manifests::gitops::catalog::Reference;
use crate::manifests::gitops::deployer::DeployerKind;
use crate::manifests::gitops::helm::Release;
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::object::{Object, items, text, texts_in};
use crate::manifests::gitops::secrets::{UNKNOWN, data_of};
use crate::manifests::gitops::{kustomize, values};
use crate::manifests::quoting::pattern;
use crate::manifests::render::LONGEST_RELEASE_NAME;
use anyhow::{Context, Result};
use regex::Regex;
use serde_json::{Value, json};
use std::sync::LazyLock;

/// How much of its hash ends a name that was too long.
const HASH_IN_SHORTENED_NAME: usize = 12;

pub fn render(job: &mut Job) -> Result<Vec<Object>> {
    let (spec, own) = (job.spec(), &job.deployer.object);
    doubt_placeholders(job);
    let chart = sources::chart_of(job)?;
    if job.skips(&chart.folder) {
        return Ok(Vec::new());
    }
    let namespace = text(&spec["targetNamespace"]).or(own.namespace());
    let namespace = namespace.unwrap_or(job.options.default_namespace());
    let values = values_of(job)?;
    let release = Release {
        name: &release_name(own),
        namespace,
        values: &values,
        capabilities: &job.options.render.capabilities,
        skips_schema: ["install", "upgrade"]
            .iter()
            .any(|step| spec[step]["disableSchemaValidation"] == true),
    };
    let rendered = chart.render(job, &release)?;
    let (hooks, mut objects): (Vec<_>, Vec<_>) = rendered
        .into_iter()
        .partition(|one| one.annotation("helm.sh/hook").is_some());
    for renderer in items(&spec["postRenderers"]) {
        let settings = &renderer["kustomize"];
        let kustomization =
            json!({"patches": patches_of(settings), "images": items(&settings["images"])});
        objects =
            kustomize::transform(job, &objects, kustomization).context("in its post-renderer")?;
    }
    add_common_metadata(&mut objects, spec);
    objects.extend(hooks);
    objects
        .iter_mut()
        .for_each(|object| object.default_to_namespace(namespace));
    Ok(objects)
}

/// The Kustomization that would fill them in may lie outside the input.
fn doubt_placeholders(job: &mut Job) {
    static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:^|[^$])\$\{(\w+)"));
    if job
        .deployer
        .chain()
        .any(|one| one.kind == DeployerKind::Kustomization)
    {
        return;
    }
    if let Some(found) = texts_in(job.spec())
        .into_iter()
        .find_map(|text| PLACEHOLDER.captures(text))
        && job.deployer.repository.substitutes_outside_input()
    {
        job.doubt(format!(
            "no Kustomization in the input substitutes ${{{}}}",
            &found[1]
        ));
    }
}

fn release_name(release: &Object) -> String {
    let spec = &release.json["spec"];
    let name = match (text(&spec["releaseName"]), text(&spec["targetNamespace"])) {
        (Some(stated), _) => stated.into(),
        (None, Some(namespace)) => format!("{namespace}-{}", release.name()),
        (None, None) => release.name().to_string(),
    };
    if name.len() <= LONGEST_RELEASE_NAME {
        return name;
    }
    let start =
        &name[..name.floor_char_boundary(LONGEST_RELEASE_NAME - HASH_IN_SHORTENED_NAME - 1)];
    format!("{start}-{}", &sha256(&name)[..HASH_IN_SHORTENED_NAME])
}

/// Each of `valuesFrom` in turn, and then `values`. Only a `targetPath` wins over those.
fn values_of(job: &mut Job) -> Result<Value> {
    let spec = job.spec();
    let mut inline = Some(&spec["values"])
        .filter(|inline| inline.is_object())
        .cloned()
        .unwrap_or(json!({}));
    let mut merged = json!({});
    for source in items(&spec["valuesFrom"]) {
        let reference = Reference::of(source, job.deployer.object.namespace());
        let key = text(&source["valuesKey"]).unwrap_or("values.yaml");
        let held = text_at(job, &reference, key);
        let target = text(&source["targetPath"]);
        let value = match (held, target) {
            (Some(held), Some(_)) if source["literal"] == true => held.into(),
            (Some(held), Some(_)) => single_value(&held),
            (Some(held), None) => {
                values::parse(&held).with_context(|| format!("in {key} of {reference}"))?
            }
            // A chart that requires the value still renders.
            (None, Some(_)) if !reference.is_optional => UNKNOWN.into(),
            (None, _) => continue,
        };
        if reference.kind == "Secret" && value != UNKNOWN {
            job.keep_secret(&value);
        }
        match target {
            Some(path) => {
                values::merge(&mut merged, &inline);
                values::set(&mut merged, path, value.clone())?;
                values::set(&mut inline, path, value)?;
            }
            None => values::merge(&mut merged, &value),
        }
    }
    values::merge(&mut merged, &inline);
    Ok(merged)
}

/// What is not to be had is a doubt.
fn text_at(job: &mut Job, reference: &Reference, key: &str) -> Option<String> {
    let doubt = match job.find(reference) {
        Ok(Some(object)) => match data_of(object).remove(key) {
            Some(Some(text)) => {
                job.log.doubts.extend(object.doubts.iter().cloned());
                return Some(text);
            }
            Some(None) => format!("its values in {reference} are encrypted"),
            None if reference.is_optional => return None,
            None => format!("{reference} has no key {key}"),
        },
        Ok(None) if reference.is_optional => {
            format!("its optional values in {reference} are not in the input")
        }
        Ok(None) => format!("its values in {reference} are not in the repository"),
        Err(error) => error.to_string(),
    };
    job.doubt(doubt);
    None
}

/// Quotes around it make it a text.
fn single_value(text: &str) -> Value {
    const QUOTES: [char; 2] = ['"', '\''];
    if QUOTES
        .iter()
        .any(|quote| text.starts_with(*quote) && text.ends_with(*quote))
    {
        return values::typed(text.trim_matches(QUOTES), true);
    }
    values::typed(text, false)
}
