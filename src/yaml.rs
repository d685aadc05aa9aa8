//! Reads YAML and JSON as kubectl does, keeping the position of every value.
//!
//! [`decode`] turns bytes into text, [`split_documents`] finds the documents, and [`parse_document`] turns each into a
//! tree of [`Node`]s. An [`Editor`] changes the text by those positions, and [`to_yaml`] writes new documents.

mod edit;
mod emit;
mod encoding;
mod node;
mod parser;
mod scalar;

pub use edit::{Editor, Replacement, newline_of, replace_all};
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

impl Error {
    pub fn new(offset: usize, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { offset, message }
    }

    pub fn is_about_template(&self) -> bool {
        self.message == UNRENDERED
    }
}

/// serde's message without the value that it quotes, which may be a credential.
pub fn without_values(error: &impl ToString) -> String {
    let message = error.to_string();
    if !message.starts_with("invalid type: ") && !message.starts_with("invalid value: ") {
        return message;
    }
    let (found, expected) = message.split_at(message.rfind(", expected ").unwrap_or(message.len()));
    let sort = found.split(['"', '`']).next().unwrap_or_default();
    format!("{}{expected}", sort.trim_end())
}

/// Finds the line of an offset.
#[derive(Debug)]
pub struct Lines(Vec<usize>);

impl Lines {
    pub fn of(text: &str) -> Self {
        let mut starts = vec![0];
        starts.extend(memchr::memchr_iter(b'\n', text.as_bytes()).map(|end| end + 1));
        Self(starts)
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
        let marker = newline + 1;
        if !is_marker(&text[marker..]) {
            continue;
        }
        let next = marker - directives_length(&text[start..marker]);
        if next > start {
            documents.push(start..next);
            start = next;
        }
    }
    documents.push(start..text.len());
    documents
}

/// The documents that can be parsed, each with its range.
pub fn readable_documents(text: &str) -> impl Iterator<Item = (Range<usize>, Node)> {
    let parse = |range: Range<usize>| Some((range.clone(), root_in(text, range)?));
    split_documents(text).into_iter().filter_map(parse)
}

/// `None` for a document that is empty or faulty.
pub fn root_in(text: &str, document: Range<usize>) -> Option<Node> {
    Some(parse_document(text, document).ok()??.root)
}

pub fn is_marker(line: &str) -> bool {
    let rest = line.strip_prefix("---");
    rest.is_some_and(|rest| rest.chars().next().is_none_or(char::is_whitespace))
}

fn is_directive(line: &str) -> bool {
    line.starts_with("%YAML") || line.starts_with("%TAG")
}

/// How much of the end of `text` is directives such as `%YAML 1.1`, which belong to the next document.
fn directives_length(text: &str) -> usize {
    let mut passed = 0;
    let mut length = 0;
    for line in text.split_inclusive('\n').rev() {
        passed += line.len();
        if is_directive(line) {
            length = passed;
        } else if !line.trim().is_empty() && !line.starts_with('#') {
            break;
        }
    }
    length
}

/// Whether a document opens with `---`, or with the directives before one.
pub fn has_start_marker(document: &str) -> bool {
    is_marker(document) || is_directive(document)
}

/// Whether a whole text is JSON: objects, or one array.
pub fn is_json(text: &str) -> bool {
    if text.trim_start().starts_with('[') {
        return serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
    }
    split_json(text).is_some()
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
