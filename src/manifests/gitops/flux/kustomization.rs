//! A Kustomization of Flux's.

use super::variables::Variables;
use super::{add_common_metadata, patches_of, sources};
use crate::manifests::gitops::catalog::Reference;
use crate::manifests::gitops::deployer::Deployer;
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::kustomize::{Build, Built, take_origin};
use crate::manifests::gitops::object::{self, Object, entries, items, scalar, text};
use crate::manifests::gitops::repository::Tree;
use crate::manifests::gitops::secrets::data_of;
use anyhow::{Context, Result};
use std::path::PathBuf;
use std::sync::Arc;

/// As a label or an annotation, with the value `disabled`.
const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";

pub fn folder_of(job: &mut Job) -> Result<(Arc<Tree>, PathBuf)> {
    let spec = job.spec();
    let path = text(&spec["path"]).unwrap_or(".");
    let source = Reference::of(&spec["sourceRef"], job.deployer.object.namespace());
    let tree = sources::tree_of(job, &source, path)?;
    let folder = tree.folder(path)?;
    Ok((tree, folder))
}

/// The ConfigMaps and Secrets that it takes variables from.
pub fn variable_sources(deployer: &Deployer) -> impl Iterator<Item = Reference<'_>> {
    let sources = items(&deployer.object.json["spec"]["postBuild"]["substituteFrom"]).iter();
    sources.map(|source| Reference::of(source, deployer.object.namespace()))
}

pub fn render(job: &mut Job) -> Result<Vec<Object>> {
    let spec = job.spec();
    let (tree, folder) = folder_of(job)?;
    if job.skips(&folder) {
        return Ok(Vec::new());
    }
    let mut build = Build::of_any_folder(job, &tree, &folder)?;
    build.set("namespace", &spec["targetNamespace"]);
    build.set("namePrefix", &spec["namePrefix"]);
    build.set("nameSuffix", &spec["nameSuffix"]);
    build.append("patches", patches_of(spec));
    build.replace_named("images", items(&spec["images"]));
    build.append_components(spec);
    let built = build.run(job)?;
    let variables = variables_of(job, &built);
    let mut objects = Vec::new();
    for one in built {
        objects.push(substituted(job, one, &variables)?);
    }
    add_common_metadata(&mut objects, spec);
    Ok(objects)
}

/// Each of `substituteFrom` in turn, and then `substitute`.
fn variables_of(job: &mut Job, built: &[Built]) -> Variables {
    let mut variables = Variables::default();
    for reference in variable_sources(job.deployer) {
        // A Kustomization may deploy its own variables, once they have been put in by hand.
        let own = built.iter().map(|one| &one.object).find(|object| {
            (object.kind(), object.name()) == (reference.kind, reference.name)
                && object.may_be_in(reference.namespace)
        });
        let found = own.map_or_else(|| job.find(&reference), |own| Ok(Some(own)));
        match found {
            Ok(Some(object)) => {
                job.log.doubts.extend(object.doubts.iter().cloned());
                for (name, value) in data_of(object) {
                    match value {
                        Some(value) => variables.set(
                            name,
                            &value,
                            reference.kind == "Secret" || object.holds_secret,
                        ),
                        None => variables.set_unknown(name, format!("is encrypted in {reference}")),
                    }
                }
            }
            Ok(None) => variables.add_unread(format!(
                "may be in {reference}, which is not in the repository"
            )),
            Err(error) => variables.add_unread(format!("is not known: {error}")),
        }
    }
    for (name, value) in entries(&job.spec()["postBuild"]["substitute"]) {
        variables.set(
            name,
            &scalar(value).unwrap_or_default(),
            job.deployer.object.holds_secret,
        );
    }
    variables
}

/// Flux substitutes in each object's YAML, so a variable may become a number or a list.
fn substituted(
    job: &mut Job,
    Built { object, yaml }: Built,
    variables: &Variables,
) -> Result<Object> {
    let metadata = &object.json["metadata"];
    let is_disabled = ["labels", "annotations"]
        .iter()
        .any(|part| metadata[part][SUBSTITUTE] == "disabled");
    let holds_secret = job.deployer.object.holds_secret;
    if is_disabled || variables.is_empty() || !yaml.contains('$') {
        return Ok(Object {
            holds_secret,
            ..object
        });
    }
    let result = variables.substitute(&yaml)?;
    // What the Kustomization itself states is no secret, though something else in it is.
    for secret in &result.secrets {
        if !entries(&job.spec()["postBuild"]["substitute"]).any(|(_, value)| value == secret) {
            job.keep_secret(&secret.as_str().into());
        }
    }
    let parsed = object::parse(&result.text)
        .ok()
        .and_then(|objects| objects.into_iter().next());
    let mut parsed = parsed.with_context(|| {
        format!(
            "{} {} is not valid once its variables are substituted",
            object.kind(),
            object.name()
        )
    })?;
    take_origin(&mut parsed);
    Ok(Object {
        json: parsed.json,
        doubts: result.doubts.into_iter().collect(),
        holds_secret: holds_secret || !result.secrets.is_empty(),
        ..object
    })
}
