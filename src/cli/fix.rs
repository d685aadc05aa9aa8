//! `keelhold fix`

use super::manifests::{File, InputOptions, Manifests, Summary};
use super::{Status, output};
use crate::engine::{self, Mode, Verdict};
use crate::model::Object;
use crate::report::{Problem, Results, Row};
use crate::rules::Fix;
use crate::yaml::{self, Node};
use anyhow::Context;
use serde_json::Value;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    input: InputOptions,
    /// Rewrite the files instead of printing them.
    #[arg(short, long)]
    write: bool,
}

/// What one document needs.
#[derive(Default)]
struct Edits {
    /// The path of a container, and its flag.
    flags: Vec<(String, String)>,
    budgets: Vec<Value>,
}

/// By the start and end of the document.
type FileEdits = BTreeMap<(usize, usize), Edits>;

pub fn run(arguments: &Arguments) -> anyhow::Result<Status> {
    let mut manifests = Manifests::read(&arguments.input)?;
    let (texts, results) = fixed(&mut manifests);
    let mut printed = Vec::new();
    for (file, text) in manifests.files.iter().zip(texts) {
        match file.path.as_ref().filter(|_| arguments.write) {
            Some(_) if text == file.text => {}
            Some(path) => {
                replace_file(path, &file.encoding.encode(&text)).with_context(|| format!("cannot write {}", file.name))?
            }
            None => printed.push(text),
        }
    }
    output::print_plain(&joined(printed))?;
    output::print_problems(&results);
    results
        .listed(false)
        .for_each(|row| output::note(&format!("{}: {}", row.finding.verdict.name(), row.finding.text(Mode::Enforce))));
    Ok(output::status(&results, Some(Verdict::Deny)))
}

/// Each file's text with its fixes made, and the findings that are left.
pub fn fixed(manifests: &mut Manifests) -> (Vec<String>, Results) {
    let mut results = Results { problems: std::mem::take(&mut manifests.problems), ..Results::default() };
    let mut edits: HashMap<String, FileEdits> = HashMap::new();
    manifests.judge(|context, file, manifest, findings| {
        for finding in findings {
            let (Some(fix), Summary::BuiltIn(_, Object::Workload(workload))) = (&finding.fix, &manifest.summary) else {
                results.rows.push(Row { finding, location: None });
                continue;
            };
            let edits =
                edits.entry(file.name.clone()).or_default().entry((manifest.document.start, manifest.document.end)).or_default();
            if let Fix::InjectFlag { container, flag } = fix {
                edits.flags.push((format!("{}.{}", manifest.path, workload.pod.containers[*container].path()), flag.clone()));
                if finding.message.ends_with("not checked)") {
                    output::note(&format!(
                        "note: {}: {flag} is added, but with no RBAC to read its Lease access was not checked",
                        finding.object
                    ));
                }
            } else {
                let mut budget = engine::budget_for_manifest(context, workload);
                if manifest.states_namespace {
                    budget["metadata"]["namespace"] = workload.meta.namespace.as_str().into();
                }
                edits.budgets.push(budget);
            }
        }
    });
    let texts =
        manifests.files.iter().map(|file| edit_file(file, edits.remove(&file.name).unwrap_or_default(), &mut results.problems));
    (texts.collect(), results)
}

fn edit_file(file: &File, edits: FileEdits, problems: &mut Vec<Problem>) -> String {
    let is_json = yaml::split_json(&file.text).is_some();
    let newline = if file.text.contains("\r\n") { "\r\n" } else { "\n" };
    let (mut text, mut copied) = (String::new(), 0);
    for ((start, end), Edits { flags, budgets }) in edits {
        let original = &file.text[start..end];
        let mut document = with_flags(original, &flags).unwrap_or_else(|| {
            let message = "its leader-election flag cannot be added without changing something else, such as a shared anchor; add it by hand".into();
            let offset = file.document(&(start..end)).zip(flags.first()).map_or(start, |(root, (path, _))| root.locate(path));
            problems.push(Problem { location: file.location(offset), message });
            original.into()
        });
        if is_json && !budgets.is_empty() {
            document = with_json_items(&document, &budgets);
        }
        for budget in budgets.iter().filter(|_| !is_json) {
            let separator = if document.ends_with('\n') { "---\n" } else { "\n---\n" };
            document += &format!("{separator}{}", yaml::to_yaml(budget)).replace('\n', newline);
        }
        text.extend([&file.text[copied..start], &document]);
        copied = end;
    }
    text + &file.text[copied..]
}

fn parse(text: &str) -> Option<Node> {
    Some(yaml::parse_document(text, 0..text.len()).ok()??.root)
}

/// Edits the text, and reads it back to make sure that the flags are the only difference.
fn with_flags(original: &str, flags: &[(String, String)]) -> Option<String> {
    if flags.is_empty() {
        return Some(original.into());
    }
    let root = parse(original)?;
    let mut expected = root.to_value();
    let mut replacements: Vec<(Range<usize>, String)> = Vec::new();
    for (path, flag) in flags {
        let pointer: String =
            path.split(['.', '[', ']']).filter(|step| !step.is_empty()).map(|step| format!("/{step}")).collect();
        let args = expected.pointer_mut(&pointer)?.as_object_mut()?.entry("args").or_insert_with(|| Value::Array(Vec::new()));
        args.as_array_mut()?.push(flag.as_str().into());
        replacements.push(yaml::append_to_list(original, root.at(path)?, "args", flag)?);
    }
    // Containers that share an anchor ask for the same edit.
    replacements.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    replacements.dedup();
    let mut text = original.to_string();
    for (range, addition) in replacements {
        text.get(range.clone())?;
        text.replace_range(range, &addition);
    }
    (parse(&text)?.to_value() == expected).then_some(text)
}

/// JSON has no second document, so the budgets join a list.
fn with_json_items(document: &str, budgets: &[Value]) -> String {
    let added: String = budgets.iter().map(|budget| format!(",\n{budget:#}")).collect();
    let root = parse(document);
    let last_item =
        root.as_ref().filter(|root| root.text_at("kind") == Some("List")).and_then(|root| root.at("items")?.items().last());
    match last_item {
        Some(item) => [&document[..item.end()], &added, &document[item.end()..]].concat(),
        None => format!("{{\"apiVersion\": \"v1\", \"kind\": \"List\", \"items\": [\n{document}{added}\n]}}"),
    }
}

/// Several files as one YAML stream.
fn joined(mut texts: Vec<String>) -> String {
    if texts.len() == 1 {
        return texts.remove(0);
    }
    let documents = texts.iter().flat_map(|text| {
        yaml::split_json(text)
            .map_or_else(|| vec![text.as_str()], |values| values.into_iter().map(|range| &text[range]).collect())
    });
    documents
        .map(|text| {
            format!(
                "{}{text}{}",
                if text.starts_with("---") { "" } else { "---\n" },
                if text.ends_with('\n') { "" } else { "\n" }
            )
        })
        .collect()
}

/// Through a second file, so that a full disk cannot leave half of the first.
fn replace_file(path: &std::path::Path, bytes: &[u8]) -> std::io::Result<()> {
    let path = path.canonicalize()?;
    let draft = path.with_added_extension("keelhold-new");
    let written = std::fs::write(&draft, bytes).and_then(|()| std::fs::set_permissions(&draft, path.metadata()?.permissions()));
    written.and_then(|()| std::fs::rename(&draft, &path)).inspect_err(|_| drop(std::fs::remove_file(&draft)))
}
