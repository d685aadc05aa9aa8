//! Makes planned changes in a text, and keeps every other byte. The cost is that of reading the text a few times.

use super::edit::{Change, Edit, pointer};
use crate::manifests::File;
use crate::manifests::objects::{RawObject, objects_in};
use crate::report::Problem;
use crate::yaml::{self, Editor, Node, Replacement};
use serde_json::{Value, json};
use std::borrow::Cow;
use std::collections::BTreeMap;

pub struct Edited<'e> {
    pub text: String,
    pub made: Vec<&'e Edit>,
    pub problems: Vec<Problem>,
}

pub fn edit<'e>(file: &File, edits: &[&'e Edit]) -> Edited<'e> {
    let mut by_document: BTreeMap<usize, Vec<&Edit>> = BTreeMap::new();
    for edit in edits {
        by_document
            .entry(edit.document.start)
            .or_default()
            .push(edit);
    }
    let is_json = !edits.is_empty() && yaml::is_json(&file.text);
    let newline = yaml::newline_of(&file.text);
    let mut replacements = Vec::new();
    let mut made = Vec::new();
    let mut problems = Vec::new();
    for edits in by_document.into_values() {
        let range = edits[0].document.clone();
        let (budgets, flags): (Vec<&Edit>, Vec<&Edit>) =
            edits.iter().partition(|edit| edit.is_budget());
        let mut text = Cow::from(&file.text[range.clone()]);
        match with_flags(&text, &flags, newline) {
            Some(flagged) => {
                text = flagged.into();
                made.extend(flags);
            }
            None => problems.push(flag_problem(file, flags[0])),
        }
        if !budgets.is_empty() {
            let objects = budgets.iter().filter_map(|edit| budget_of(edit));
            text = Cow::from(if is_json {
                with_json_items(&text, objects, newline)
            } else {
                with_documents(&text, objects, &file.text[range.end..], newline)
            });
        }
        made.extend(budgets);
        let text = text.into_owned();
        replacements.push(Replacement { range, text });
    }
    Edited {
        text: yaml::replace_all(&file.text, replacements).unwrap_or_else(|| file.text.clone()),
        made,
        problems,
    }
}

fn budget_of(edit: &Edit) -> Option<Value> {
    match &edit.change {
        Change::Budget(budget) => Some(budget.to_value()),
        Change::Flags { .. } => None,
    }
}

fn flag_problem(file: &File, edit: &Edit) -> Problem {
    let offset = match (file.document(&edit.document), &edit.change) {
        (Some(root), Change::Flags { container, .. }) => {
            root.locate(&format!("{}.{container}", edit.object))
        }
        _ => edit.document.start,
    };
    Problem {
        location: file.location(offset),
        message: "its leader-election flag cannot be added without changing something else, such as a shared \
            anchor; add it by hand"
            .into(),
    }
}

fn parse(text: &str) -> Option<Node> {
    yaml::root_in(text, 0..text.len())
}

/// Edits the text, and reads it back to make sure that the flags are the only difference.
fn with_flags(original: &str, edits: &[&Edit], newline: &'static str) -> Option<String> {
    if edits.is_empty() {
        return Some(original.into());
    }
    let root = parse(original)?;
    let editor = Editor {
        text: original,
        newline,
    };
    let mut replacements = Vec::new();
    let mut additions = Additions::new();
    for edit in edits {
        let Change::Flags { container, flags } = &edit.change else {
            continue;
        };
        let path = format!("{}.{container}", edit.object);
        replacements.push(editor.append_to_list(root.at(&path)?, "args", flags)?);
        additions
            .entry(&edit.object)
            .or_default()
            .push((container, flags));
    }
    let expected = objects_with(root, &additions)?;
    let text = yaml::replace_all(original, replacements)?;
    (objects_with(parse(&text)?, &Additions::new())? == expected).then_some(text)
}

/// The containers that get flags, by the path of their object.
type Additions<'e> = BTreeMap<&'e str, Vec<(&'e str, &'e [String])>>;

/// Each object as JSON. A document may be a whole cluster, so its tree is not kept.
fn objects_with(root: Node, additions: &Additions) -> Option<Vec<String>> {
    let with_flags = |object: RawObject| {
        let mut json = object.node.to_value();
        for (container, flags) in additions.get(object.path.as_str()).into_iter().flatten() {
            let container = json.pointer_mut(&pointer(container))?.as_object_mut()?;
            let args = container
                .entry("args")
                .or_insert(json!([]))
                .as_array_mut()?;
            args.extend(flags.iter().map(|flag| json!(flag)));
        }
        Some(json.to_string())
    };
    objects_in(&root).into_iter().map(with_flags).collect()
}

/// `rest` is what follows the document in its file.
fn with_documents(
    document: &str,
    objects: impl Iterator<Item = Value>,
    rest: &str,
    newline: &str,
) -> String {
    let added: String = objects
        .map(|object| format!("---\n{}", yaml::to_yaml(&object)).replace('\n', newline))
        .collect();
    // A directive may only follow a document that has been ended.
    let before = |next: &str| {
        if next.starts_with('%') {
            format!("{added}...{newline}")
        } else {
            added.clone()
        }
    };
    if document.ends_with('\n') {
        return format!("{document}{}", before(rest));
    }
    // A line break after the last line of a block scalar would become part of its value.
    if !parse(document).is_some_and(|root| root.ends_in_block_scalar()) {
        return format!("{document}{newline}{added}");
    }
    if yaml::has_start_marker(document) {
        format!("{}{document}", before(document))
    } else {
        format!("{added}---{newline}{document}")
    }
}

/// JSON has no second document, so the objects join a list. kubectl refuses a list inside a list.
fn with_json_items(document: &str, objects: impl Iterator<Item = Value>, newline: &str) -> String {
    let added: String = objects
        .map(|object| format!(",\n{object:#}").replace('\n', newline))
        .collect();
    match parse(document).and_then(|root| join_list(document, &root, &added)) {
        Some(list) => list,
        None => format!(
            r#"{{"apiVersion": "v1", "kind": "List", "items": [{newline}{document}{added}{newline}]}}"#
        ),
    }
}

/// `None` if the document is not a list.
fn join_list(document: &str, root: &Node, added: &str) -> Option<String> {
    if let Some(last) = root.items().last() {
        return yaml::replace_all(document, vec![Replacement::insertion(last.end(), added)]);
    }
    let item_kind = root.text_at("kind")?.strip_suffix("List")?;
    let items = root.at("items")?.items();
    let mut replacements = vec![Replacement::insertion(items.last()?.end(), added)];
    if !item_kind.is_empty() {
        // A DeploymentList becomes a List, so its items have to state their own type.
        let api_version = root.at("apiVersion")?;
        let implied = [
            ("apiVersion", api_version.to_value()),
            ("kind", Value::from(item_kind)),
        ];
        for item in items {
            for (key, value) in &implied {
                replacements.extend(state_field(item, key, value));
            }
        }
        replacements.push(Replacement::of(api_version, r#""v1""#));
        replacements.push(Replacement::of(root.at("kind")?, r#""List""#));
    }
    yaml::replace_all(document, replacements)
}

fn state_field(item: &Node, key: &str, value: &Value) -> Option<Replacement> {
    match item.at(key) {
        Some(stated) if stated.is_null() => Some(Replacement::of(stated, &value.to_string())),
        Some(_) => None,
        None if item.children().next().is_none() => None,
        None => Some(Replacement::insertion(
            item.offset() + 1,
            &format!("\"{key}\": {value}, "),
        )),
    }
}
