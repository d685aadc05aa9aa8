//! Reads YAML and JSON as kubectl does, keeping the position of every value.

mod edit;
mod emit;
mod encoding;
mod node;
mod parser;
mod scalar;

pub use edit::append_to_list;
pub use emit::to_yaml;
pub use encoding::{Encoding, decode};
pub use node::Node;
pub use parser::{UNRENDERED, parse_document};

use std::ops::Range;

/// A fault in a text, at a byte offset.
#[derive(Clone, Debug, PartialEq)]
pub struct Error {
    pub offset: usize,
    pub message: String,
}

/// Finds the line of an offset.
#[derive(Debug)]
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        Self([0].into_iter().chain(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1)).collect())
    }

    /// Counted from 1.
    pub fn number(&self, offset: usize) -> usize {
        self.0.partition_point(|start| *start <= offset)
    }

    pub fn start(&self, offset: usize) -> usize {
        self.0[self.number(offset) - 1]
    }
}

/// Where each document is. They are parsed one by one, so that a broken one does not hide the others.
pub fn split_documents(text: &str) -> Vec<Range<usize>> {
    if let Some(values) = split_json(text) {
        return values;
    }
    let mut documents = Vec::new();
    let mut start = 0;
    for newline in memchr::memmem::find_iter(text.as_bytes(), b"\n---") {
        let is_marker = text[newline + 4..].chars().next().is_none_or(char::is_whitespace);
        let is_preamble = || text[start..newline].lines().any(|line| line.starts_with("%YAML"));
        if is_marker && !(start == 0 && is_preamble()) {
            documents.push(start..newline + 1);
            start = newline + 1;
        }
    }
    documents.push(start..text.len());
    documents
}

/// JSON objects may follow one another without a separator.
pub fn split_json(text: &str) -> Option<Vec<Range<usize>>> {
    if !text.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<serde::de::IgnoredAny>();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    while let Some(value) = values.next() {
        value.ok()?;
        let after_previous = ranges.last().map_or(0, |previous| previous.end);
        ranges.push(text.len() - text[after_previous..].trim_start().len()..values.byte_offset());
    }
    Some(ranges)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    fn read(text: &str) -> Result<Vec<Value>, Error> {
        let documents = split_documents(text).into_iter().map(|range| parse_document(text, range));
        Ok(documents.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().map(|document| document.root.to_value()).collect())
    }

    #[test]
    fn scalars_follow_yaml_1_1() {
        let text = "a: [yes, Off, y, 0644, 0x1F, 1_000, 2.0, ~, '010', !!str 5, yEs, 1.2.3, 09, 1e3, +7]\non: 1";
        let list = json!([true, false, true, 420, 31, 1000, 2, null, "010", "5", "yEs", "1.2.3", 9, 1000, 7]);
        assert_eq!(read(text).unwrap(), [json!({"a": list, "true": 1})]);
    }

    #[test]
    fn merges_apply_where_they_stand() {
        let text = "a: &a {x: 1, z: 1}\nb: &b {x: 2}\nafter: {<<: [*a, *b], z: 3}\nbefore: {z: 3, <<: *a}";
        let value = &read(text).unwrap()[0];
        assert_eq!((&value["after"], &value["before"]), (&json!({"x": 1, "z": 3}), &json!({"x": 1, "z": 1})));
    }

    #[test]
    fn empty_documents_are_skipped_and_json_may_be_concatenated() {
        assert_eq!(read("---\n# none\n---\na: 1\r\n--- # more\r\nb: 2\n...\n---").unwrap(), [json!({"a": 1}), json!({"b": 2})]);
        assert_eq!(read("{\n\t\"a\": \"\\ud83d\\ude00\"\n}\n{\"b\": 2}").unwrap(), [json!({"a": "😀"}), json!({"b": 2})]);
    }

    #[test]
    fn an_alias_bomb_is_refused() {
        let mut text = String::from("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");
        for level in 1..30 {
            text += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
        }
        assert!(read(&text).unwrap_err().message.contains("aliases expand"));
    }

    #[test]
    fn deep_nesting_is_refused_also_through_aliases() {
        assert!(read(&"[".repeat(100_000)).is_err());
        let mut text = String::from("a0: &a0 x\n");
        for level in 1..40 {
            text += &format!("a{level}: &a{level} [[[[[*a{}]]]]]\n", level - 1);
        }
        assert!(read(&text).unwrap_err().message.contains("nested"));
    }

    #[test]
    fn a_template_is_named_at_its_line() {
        let text = "kind: Deployment\nspec:\n  replicas: {{ .Values.replicas }}\n";
        let error = read(text).unwrap_err();
        assert_eq!(Lines::of(text).number(error.offset), 3);
        assert!(error.message.contains("template"), "{error:?}");
    }
}
