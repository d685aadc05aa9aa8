//! A case: a cluster file with a command and its expected answer in its first lines.
//!
//! ```yaml
//! # What it shows.
//! # run: rehearse drain n1 --from this-file.yaml
//! # want: {"workload": "shop/web", "outcome": ["safe", "gap"]}
//! ```
//!
//! The command is `check` or `rehearse`, and runs in this process. A word that names a file beside the case stands for
//! that file. Name the manifests of an apply `NAME.new.yaml`. [`Want`] has the keys of `want`.

use anyhow::{Context, Result, bail, ensure};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::path::Path;

/// Runs a case. The error says each way in which the answer is wrong, or what is faulty in the header.
pub fn run(file: &Path) -> Result<()> {
    let text = std::fs::read_to_string(file)?;
    let want: Want = serde_json::from_str(header(&text, "want")?).context("`want:` is faulty")?;
    want.check(&Report::of(header(&text, "run")?, file.parent().unwrap())?)
}

fn header<'a>(text: &'a str, key: &str) -> Result<&'a str> {
    let start = format!("# {key}: ");
    let comments = text.lines().take_while(|line| line.starts_with('#'));
    let values: Vec<&str> = comments
        .filter_map(|line| line.strip_prefix(&start))
        .collect();
    match values[..] {
        [value] => Ok(value),
        _ => bail!("the first comments must have one `{key}:`"),
    }
}

/// What `check` or `rehearse` gave.
pub struct Report {
    pub exit: u8,
    pub json: String,
}

impl Report {
    /// Runs a command in this process with `-o json`. A word that names a file in `folder` stands for that file.
    pub fn of(arguments: &str, folder: &Path) -> Result<Self> {
        let words = arguments.split_whitespace().chain(["-o", "json"]);
        let words = words.map(|word| match folder.join(word) {
            path if path.is_file() => path.into_os_string(),
            _ => word.into(),
        });
        let mut output = Vec::new();
        let exit = keelhold::internals::run_with(words, &mut output)?;
        let json = String::from_utf8(output)?;
        ensure!(exit != 2, "the input is bad: {json}");
        Ok(Self { exit, json })
    }

    /// The JSON of the workload `NAMESPACE/NAME`.
    fn workload(&self, wanted: &str) -> Result<&str> {
        #[derive(Deserialize)]
        struct Rehearsal<'a> {
            #[serde(borrow)]
            workloads: Vec<&'a RawValue>,
        }
        #[derive(Deserialize)]
        struct Named {
            namespace: String,
            name: String,
        }
        for workload in serde_json::from_str::<Rehearsal>(&self.json)?.workloads {
            let Named { namespace, name } = serde_json::from_str(workload.get())?;
            if format!("{namespace}/{name}") == wanted {
                return Ok(workload.get());
            }
        }
        bail!("{wanted} is not in the report\n{}", self.json)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Want {
    /// The `NAMESPACE/NAME` that must be listed, and that `outcome` and `never` are about. Without it, the whole report.
    workload: Option<String>,
    /// Any of these.
    outcome: Option<Vec<String>>,
    /// Every step finishes, or some step does not.
    finishes: Option<bool>,
    /// Some finding is of this rule.
    rule: Option<String>,
    exit: Option<u8>,
    /// A regular expression that is found in the JSON, written as `{"a": [1, 2], "b": 3}`.
    says: Option<String>,
    /// One that is not.
    never: Option<String>,
}

impl Want {
    pub fn check(&self, report: &Report) -> Result<()> {
        ensure!(self.expects_something(), "`want:` expects nothing");
        let faults = self.faults(report)?;
        ensure!(faults.is_empty(), "{}\n{}", faults.join("; "), report.json);
        Ok(())
    }

    fn expects_something(&self) -> bool {
        self.outcome.is_some()
            || self.finishes.is_some()
            || self.rule.is_some()
            || self.exit.is_some()
            || self.says.is_some()
            || self.never.is_some()
    }

    fn faults(&self, report: &Report) -> Result<Vec<String>> {
        let subject = match &self.workload {
            Some(workload) => report.workload(workload)?,
            None => &report.json,
        };
        let mut faults = Vec::new();
        if let Some(wanted) = &self.outcome {
            let outcome: String = field(subject, "outcome")?;
            if !wanted.contains(&outcome) {
                faults.push(format!("{outcome}, not {}", wanted.join(" or ")));
            }
        }
        if let Some(wanted) = self.finishes {
            let steps: Vec<Value> = field(&report.json, "steps")?;
            if steps.iter().all(|step| step["finishes"] == true) != wanted {
                faults.push(format!("`finishes` is not {wanted}"));
            }
        }
        if let Some(rule) = &self.rule {
            let findings: Vec<Value> = field(&report.json, "findings")?;
            if !findings.iter().any(|finding| finding["rule"] == *rule) {
                faults.push(format!("no {rule}"));
            }
        }
        if self.exit.is_some_and(|wanted| wanted != report.exit) {
            faults.push(format!("exit status {}", report.exit));
        }
        if let Some(pattern) = &self.says
            && !Regex::new(pattern)?.is_match(&on_one_line(&report.json))
        {
            faults.push(format!("does not say {pattern}"));
        }
        if let Some(pattern) = &self.never
            && let Some(said) = Regex::new(pattern)?.find(&on_one_line(subject))
        {
            faults.push(format!("says '{}'", said.as_str()));
        }
        Ok(faults)
    }
}

fn field<T: for<'a> Deserialize<'a>>(json: &str, name: &str) -> Result<T> {
    let document: Value = serde_json::from_str(json)?;
    T::deserialize(&document[name]).with_context(|| format!("the report has no `{name}`"))
}

/// As `{"a": [1, 2], "b": 3}`, so that a pattern need not know of indentation.
fn on_one_line(pretty_json: &str) -> String {
    let lines = pretty_json.lines().map(str::trim);
    lines
        .flat_map(|line| [line, if line.ends_with(',') { " " } else { "" }])
        .collect()
}
