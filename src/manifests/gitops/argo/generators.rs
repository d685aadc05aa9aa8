//! The Applications of an ApplicationSet, from the generators that need only the repository: list, git and matrix.

use super::templates::Syntax;
use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::object::{Object, entries, field, items, text};
use crate::manifests::gitops::repository::{Tree, read_text};
use crate::manifests::gitops::{globs, values};
use crate::model::{self, Labels, Selector};
use crate::yaml;
use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use regex::Regex;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};

const MOST_APPLICATIONS: usize = 2_000;

pub fn generate_applications(job: &mut Job) -> Result<Vec<Object>> {
    let spec = job.spec();
    let syntax = Syntax::of(spec);
    let mut applications = Vec::new();
    let mut failures = Vec::new();
    for generator in items(&spec["generators"]) {
        match applications_of(job, generator, syntax) {
            Ok(more) => applications.extend(more),
            Err(failure) => failures.push(format!("{failure:#}")),
        }
    }
    ensure!(
        failures.is_empty() || !applications.is_empty(),
        failures.iter().unique().join("; ")
    );
    job.log.doubts.extend(
        failures
            .into_iter()
            .map(|why| format!("some of its Applications are missing: {why}")),
    );
    Ok(applications)
}

fn applications_of(job: &mut Job, generator: &Value, syntax: Syntax) -> Result<Vec<Object>> {
    let spec = job.spec();
    let mut template = spec["template"].clone();
    for (_, settings) in entries(generator).filter(|(_, settings)| settings["template"].is_object())
    {
        values::merge(&mut template, &without_blanks(&settings["template"]));
    }
    let all_parameters = parameters_of(job, generator, syntax)?;
    let filled = syntax.fill(
        job,
        &json!([template, spec["templatePatch"]]),
        &all_parameters,
    )?;
    let application = |filled: Value| {
        let mut json = json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": filled[0]["metadata"], "spec": filled[0]["spec"]});
        if let Some(patch) = text(&filled[1]) {
            values::merge(
                &mut json,
                &values::parse(patch).context("in its templatePatch")?,
            );
        }
        *field(&mut json, &["metadata", "namespace"]) = job.deployer.object.namespace().into();
        Ok(Object {
            holds_secret: job.log.holds_secret,
            doubts: job.deployer.object.doubts.clone(),
            ..Object::new(json)
        })
    };
    filled.into_iter().map(application).collect()
}

/// A generator's template has to state some fields, which it leaves blank to keep the ApplicationSet's.
fn without_blanks(value: &Value) -> Value {
    if !value.is_object() {
        return value.clone();
    }
    let stated = entries(value).filter(|(_, value)| !value.is_null() && *value != "");
    stated
        .map(|(key, value)| (key.clone(), without_blanks(value)))
        .collect()
}

/// One map for each Application.
fn parameters_of(job: &mut Job, generator: &Value, syntax: Syntax) -> Result<Vec<Value>> {
    let (kind, settings) = entries(generator)
        .find(|(key, _)| *key != "selector")
        .context("a generator is empty")?;
    let mut all = match kind.as_str() {
        "list" => listed(settings)?,
        "git" => in_repository(job, settings, syntax)?,
        "matrix" => combined(job, settings, syntax)?,
        "merge" => bail!("its merge generator is not rendered"),
        _ => bail!("its {kind} generator needs more than the repository"),
    };
    if generator["selector"].is_object() {
        let selector: Selector = model::parse(&generator["selector"].to_string())
            .context("its selector cannot be read")?;
        all.retain(|parameters| {
            let labels =
                model::parse::<Labels>(&json!(super::templates::flattened(parameters)).to_string());
            labels.is_ok_and(|labels| selector.matches(&labels))
        });
    }
    ensure!(
        all.len() <= MOST_APPLICATIONS,
        "it makes more than {MOST_APPLICATIONS} Applications"
    );
    Ok(all)
}

fn listed(settings: &Value) -> Result<Vec<Value>> {
    let more = text(&settings["elementsYaml"]).map(maps_in).transpose()?;
    Ok([items(&settings["elements"]), &more.unwrap_or_default()].concat())
}

/// The map that a text holds, or the maps of its list.
fn maps_in(text: &str) -> Result<Vec<Value>> {
    let first = yaml::split_documents(text)
        .into_iter()
        .map(|range| yaml::parse_document(text, range).transpose());
    let document = first
        .flatten()
        .next()
        .transpose()
        .ok()
        .context("it is not valid YAML")?;
    Ok(
        match document.map(|document| document.root.to_value_with_nulls()) {
            Some(Value::Array(maps)) => maps,
            Some(map @ Value::Object(_)) => vec![map],
            _ => vec![json!({})],
        },
    )
}

/// The second generator may use the parameters of the first.
fn combined(job: &mut Job, settings: &Value, syntax: Syntax) -> Result<Vec<Value>> {
    let [first, second] = items(&settings["generators"]) else {
        bail!("a matrix needs two generators");
    };
    let of_first = parameters_of(job, first, syntax)?;
    // Its `values` are filled in from its own parameters.
    let own_values = &second["git"]["values"];
    let mut second = second.clone();
    second.pointer_mut("/git/values").map(Value::take);
    let mut all = Vec::new();
    for (mut second, outer) in syntax
        .fill(job, &second, &of_first)?
        .into_iter()
        .zip(&of_first)
    {
        if let Some(place) = second.pointer_mut("/git/values") {
            *place = own_values.clone();
        }
        for mut parameters in parameters_of(job, &second, syntax)? {
            values::merge(&mut parameters, outer);
            all.push(parameters);
        }
        ensure!(
            all.len() <= MOST_APPLICATIONS,
            "it makes more than {MOST_APPLICATIONS} Applications"
        );
    }
    Ok(all)
}

fn in_repository(job: &mut Job, settings: &Value, syntax: Syntax) -> Result<Vec<Value>> {
    let url = text(&settings["repoURL"]).unwrap_or_default();
    let tree = job.tree_unless_other(url)?;
    let paths = paths_in(&tree)?;
    let mut all = Vec::new();
    let mut add = |mut parameters: Value, folder: &Path, file: Option<&str>| {
        let of_path = syntax.of_path(&tree.relative(folder), file);
        match text(&settings["pathParamPrefix"]) {
            Some(prefix) => values::merge(&mut parameters, &json!({prefix: of_path})),
            None => values::merge(&mut parameters, &of_path),
        }
        all.push(parameters);
    };
    for folder in picked(&tree, &paths, &settings["directories"], globs::by_steps)? {
        if folder.is_dir() {
            add(json!({}), folder, None);
        }
    }
    for file in picked(&tree, &paths, &settings["files"], globs::across_steps)? {
        let name = tree.relative(file);
        if file.is_file() {
            let text = read_text(&tree.get(&tree.root, &name)?);
            for parameters in text
                .and_then(|text| maps_in(&text))
                .with_context(|| format!("in {name}"))?
            {
                add(
                    parameters,
                    file.parent().unwrap_or(file),
                    name.rsplit('/').next(),
                );
            }
        }
    }
    ensure!(
        !all.is_empty(),
        "its git generator matches nothing in the repository that is checked"
    );
    if settings["values"].is_object() {
        let filled = syntax.fill(job, &settings["values"], &all)?;
        for (parameters, more) in all.iter_mut().zip(filled) {
            *field(parameters, &["values"]) = more;
        }
    }
    Ok(all)
}

/// Every file and folder, except the hidden folders and what links lead to.
fn paths_in(tree: &Tree) -> Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    let mut pending = vec![tree.root.clone()];
    while let Some(folder) = pending.pop() {
        for entry in std::fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                if entry.file_name().as_encoded_bytes().starts_with(b".") {
                    continue;
                }
                pending.push(entry.path());
            }
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// A rule that excludes wins over every other.
fn picked<'p>(
    tree: &Tree,
    paths: &'p [PathBuf],
    rules: &Value,
    compile: fn(&str) -> Result<Regex>,
) -> Result<Vec<&'p Path>> {
    let rule = |rule: &Value| {
        Ok((
            compile(text(&rule["path"]).unwrap_or_default())?,
            rule["exclude"] == true,
        ))
    };
    let rules: Vec<(Regex, bool)> = items(rules).iter().map(rule).collect::<Result<_>>()?;
    let is_picked = |path: &&Path| {
        let name = tree.relative(path);
        let matching = rules.iter().filter(|(pattern, _)| pattern.is_match(&name));
        matching.map(|(_, excludes)| *excludes).max() == Some(false)
    };
    Ok(paths
        .iter()
        .map(PathBuf::as_path)
        .filter(is_picked)
        .collect())
}
