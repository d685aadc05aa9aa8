//! Fills a generator's parameters into an ApplicationSet's template.

use crate::manifests::gitops::job::Job;
use crate::manifests::gitops::object::{self, entries, items, scalar};
use crate::manifests::quoting::pattern;
use crate::manifests::render::Installation;
use crate::manifests::scratch;
use anyhow::{Context, Result};
use itertools::Itertools;
use regex::{Captures, Regex};
use serde_json::{Value, json};
use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

/// Helm has the same template language and nearly the same functions, so a chart does the work.
const CHART: &str = "{apiVersion: v2, name: application-set, version: 1.0.0}";
const TEMPLATE: &str = r#"
{{- $input := .Files.Get "input.json" | fromJson }}
{{- range $parameters := $input.parameters }}
  {{- $filled := dict }}
  {{- range $text := $input.texts }}
    {{- $_ := set $filled $text (tpl $text (merge (dict "Template" $.Template) $parameters)) }}
  {{- end }}
---
{{ dict "apiVersion" "v1" "kind" "ConfigMap" "data" $filled | toJson }}
{{- end }}
"#;

#[derive(Clone, Copy)]
pub enum Syntax {
    /// `{{path.basename}}`
    Plain,
    /// `{{.path.basename | upper}}`
    Go,
}

impl Syntax {
    pub fn of(spec: &Value) -> Self {
        if spec["goTemplate"] == true {
            Self::Go
        } else {
            Self::Plain
        }
    }

    /// The template, once for each map of parameters.
    pub fn fill(self, job: &Job, template: &Value, all_parameters: &[Value]) -> Result<Vec<Value>> {
        let texts: Vec<&str> = templates_in(template).into_iter().unique().collect();
        let filled = match self {
            Self::Go if !texts.is_empty() && !all_parameters.is_empty() => {
                by_helm(job, &texts, all_parameters)?
            }
            _ => all_parameters
                .iter()
                .map(|parameters| by_name(&texts, parameters))
                .collect(),
        };
        Ok(filled
            .iter()
            .map(|filled| replaced(template, filled))
            .collect())
    }

    /// The parameters that a git generator gives for a folder, or for a file in it.
    pub fn of_path(self, folder: &str, file: Option<&str>) -> Value {
        let folder = if folder.is_empty() { "." } else { folder };
        let steps: Vec<&str> = folder.split('/').collect();
        let mut names = BTreeMap::new();
        for (key, name) in [("basename", steps.last().copied()), ("filename", file)] {
            names.extend(name.map(|name| (key.to_string(), name.to_string())));
            names.extend(name.map(|name| (format!("{key}Normalized"), normalized(name))));
        }
        match self {
            Self::Go => {
                let mut path = json!(names);
                (path["path"], path["segments"]) = (folder.into(), steps.into());
                json!({ "path": path })
            }
            Self::Plain => {
                let names = names
                    .into_iter()
                    .map(|(key, name)| (format!("path.{key}"), name));
                let steps = steps
                    .iter()
                    .enumerate()
                    .map(|(index, step)| (format!("path[{index}]"), step.to_string()));
                names
                    .chain(steps)
                    .chain([("path".into(), folder.into())])
                    .collect()
            }
        }
    }
}

fn normalized(name: &str) -> String {
    let is_allowed = |one: char| one.is_ascii_alphanumeric() || one == '.';
    let name = name.to_lowercase().replace(|one| !is_allowed(one), "-");
    name.trim_matches(['-', '.']).into()
}

/// The keys and the texts that have something to fill in.
fn templates_in(value: &Value) -> Vec<&str> {
    let in_map =
        entries(value).flat_map(|(key, value)| [vec![key.as_str()], templates_in(value)].concat());
    let in_list = items(value).iter().flat_map(templates_in);
    let all = value.as_str().into_iter().chain(in_map).chain(in_list);
    all.filter(|text| text.contains("{{")).collect()
}

fn replaced(value: &Value, filled: &HashMap<String, String>) -> Value {
    let text = |text: &String| filled.get(text).unwrap_or(text).clone();
    match value {
        Value::String(template) => text(template).into(),
        Value::Array(items) => items.iter().map(|item| replaced(item, filled)).collect(),
        Value::Object(fields) => fields
            .iter()
            .map(|(key, value)| (text(key), replaced(value, filled)))
            .collect(),
        _ => value.clone(),
    }
}

/// By paths such as `cluster.name`.
pub fn flattened(parameters: &Value) -> BTreeMap<String, String> {
    let in_list = items(parameters)
        .iter()
        .enumerate()
        .map(|(index, item)| (index.to_string(), item));
    let mut flat = BTreeMap::new();
    for (key, value) in entries(parameters)
        .map(|(key, value)| (key.clone(), value))
        .chain(in_list)
    {
        flat.extend(
            flattened(value)
                .into_iter()
                .map(|(inner, text)| (format!("{key}.{inner}"), text)),
        );
        flat.extend(scalar(value).map(|text| (key, text)));
    }
    flat
}

/// A name that is no parameter stays as it is.
fn by_name(texts: &[&str], parameters: &Value) -> HashMap<String, String> {
    static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{\{([^{}]*)\}\}"));
    let parameters = flattened(parameters);
    let value = |tag: &Captures| {
        parameters
            .get(tag[1].trim())
            .map_or(&tag[0], String::as_str)
            .to_string()
    };
    texts
        .iter()
        .map(|text| (text.to_string(), TAG.replace_all(text, value).into()))
        .collect()
}

fn by_helm(
    job: &Job,
    texts: &[&str],
    all_parameters: &[Value],
) -> Result<Vec<HashMap<String, String>>> {
    let chart = scratch::folder()?;
    let input = json!({"texts": texts, "parameters": all_parameters});
    std::fs::create_dir(chart.path().join("templates"))?;
    for (name, text) in [
        ("Chart.yaml", CHART),
        ("templates/filled.yaml", TEMPLATE),
        ("input.json", &input.to_string()),
    ] {
        std::fs::write(chart.path().join(name), text)?;
    }
    let installation = Installation {
        name: "application-set",
        namespace: job.options.default_namespace(),
        values: &[],
        capabilities: &job.options.render.capabilities,
        flags: &[],
    };
    let output = installation
        .render(chart.path(), &job.options.render)
        .map_err(|error| job.discreet(error));
    let filled = object::parse(&output.context("in its template")?)?.into_iter();
    filled
        .map(|mut one| Ok(serde_json::from_value(one.json["data"].take())?))
        .collect()
}
