//! Writes YAML that kubectl reads back as the same value.

use super::node::Content;
use super::scalar;
use serde_json::Value;

/// Keys that people expect first, in this order. The rest follow by name.
const LEADING_KEYS: [&str; 6] = [
    "apiVersion",
    "kind",
    "metadata",
    "name",
    "namespace",
    "match",
];

pub fn to_yaml(value: &Value) -> String {
    lines(value).join("\n") + "\n"
}

fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => map_lines(fields),
        Value::Array(items) if !items.is_empty() => list_lines(items),
        _ => inline(value).into_iter().collect(),
    }
}

fn map_lines(fields: &serde_json::Map<String, Value>) -> Vec<String> {
    let rank = |key: &str| LEADING_KEYS.iter().position(|leading| *leading == key);
    let mut fields: Vec<_> = fields.iter().collect();
    fields.sort_by_key(|(key, _)| rank(key).unwrap_or(usize::MAX));
    let mut written = Vec::new();
    for (key, value) in fields {
        let key = quote(key);
        if let Some(text) = inline(value) {
            written.push(format!("{key}: {text}"));
        } else {
            written.push(format!("{key}:"));
            written.extend(lines(value).iter().map(|line| format!("  {line}")));
        }
    }
    written
}

fn list_lines(items: &[Value]) -> Vec<String> {
    let mut written = Vec::new();
    for item in items {
        for (index, line) in lines(item).iter().enumerate() {
            let lead = if index == 0 { '-' } else { ' ' };
            written.push(format!("{lead} {line}"));
        }
    }
    written
}

fn inline(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(quote(text)),
        Value::Object(fields) if !fields.is_empty() => None,
        Value::Array(items) if !items.is_empty() => None,
        _ => Some(value.to_string()),
    }
}

/// Plain where that reads back as the same text, and as a JSON string otherwise.
pub(super) fn quote(text: &str) -> String {
    let is_plain = (text.starts_with(|first: char| first.is_ascii_alphabetic())
        || (text.starts_with("--") && !text.starts_with("---")))
        && !text.ends_with(' ')
        && text
            .chars()
            .all(|character| character.is_ascii_alphanumeric() || "-_./= ".contains(character))
        && matches!(scalar::resolve(text), Content::Text(_));
    if is_plain {
        text.into()
    } else {
        Value::from(text).to_string()
    }
}
