//! Writes YAML that kubectl reads back as the same value.

use super::node::Content;
use super::scalar;
use serde_json::Value;

/// Keys that people expect first, in this order. The rest follow by name.
const LEADING_KEYS: [&str; 6] = ["apiVersion", "kind", "metadata", "name", "namespace", "match"];

pub fn to_yaml(value: &Value) -> String {
    lines(value).join("\n") + "\n"
}

fn lines(value: &Value) -> Vec<String> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            let mut fields: Vec<_> = fields.iter().collect();
            fields.sort_by_key(|(key, _)| LEADING_KEYS.iter().position(|leading| leading == key).unwrap_or(usize::MAX));
            let field = |(key, value): (&String, &Value)| match inline(value) {
                Some(text) => vec![format!("{}: {text}", quote(key))],
                None => [format!("{}:", quote(key))]
                    .into_iter()
                    .chain(lines(value).into_iter().map(|line| format!("  {line}")))
                    .collect(),
            };
            fields.into_iter().flat_map(field).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            let item = |item| {
                lines(item).into_iter().enumerate().map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' }))
            };
            items.iter().flat_map(item).collect()
        }
        _ => inline(value).into_iter().collect(),
    }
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
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "-_./= ".contains(character))
        && matches!(scalar::resolve(text), Content::Text(_));
    if is_plain { text.into() } else { Value::from(text).to_string() }
}
