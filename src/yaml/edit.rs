//! Edits YAML as text, so that comments and layout stay.

use super::emit::quote;
use super::node::{Entry, Node, Style};
use serde_json::Value;
use std::ops::Range;

/// New text for a part of a text.
#[derive(Debug, PartialEq)]
pub struct Replacement {
    pub range: Range<usize>,
    pub text: String,
}

impl Replacement {
    pub fn insertion(offset: usize, text: &str) -> Self {
        Self {
            range: offset..offset,
            text: text.into(),
        }
    }

    pub fn of(node: &Node, text: &str) -> Self {
        Self {
            range: node.offset()..node.end(),
            text: text.into(),
        }
    }
}

/// Makes all replacements in one pass. One that is asked for twice is made once. `None` if two overlap.
pub fn replace_all(text: &str, mut replacements: Vec<Replacement>) -> Option<String> {
    replacements.sort_by_key(|replacement| replacement.range.start);
    replacements.dedup();
    let mut edited = String::with_capacity(text.len());
    let mut copied = 0;
    for replacement in replacements {
        edited += text.get(copied..replacement.range.start)?;
        edited += &replacement.text;
        copied = replacement.range.end;
    }
    Some(edited + text.get(copied..)?)
}

pub fn newline_of(text: &str) -> &'static str {
    if text.contains("\r\n") { "\r\n" } else { "\n" }
}

/// Works out replacements in the style of the text around them.
pub struct Editor<'a> {
    pub text: &'a str,
    pub newline: &'static str,
}

impl Editor<'_> {
    /// The replacement that appends `items` to the list under `key` of `map`, making the list if need be.
    ///
    /// An edit of an anchored list reaches its aliases too, so the caller has to check the result.
    pub fn append_to_list(&self, map: &Node, key: &str, items: &[String]) -> Option<Replacement> {
        let present = map.at(key).map(Node::items).unwrap_or_default();
        let added: Vec<String> = items.iter().map(|item| json_string(item)).collect();
        let mut all: Vec<String> = present.iter().map(Node::to_json).collect();
        all.extend_from_slice(&added);
        let whole_list = format!("[{}]", all.join(", "));
        let Some(entry) = map.entry(key).filter(|entry| !entry.is_merged) else {
            return self.add_field(map, key, &whole_list);
        };
        let list = &entry.value;
        let (Some(last), false) = (present.last(), list.is_alias) else {
            return self.set_value(entry, &whole_list);
        };
        if list.style == Style::Flow {
            let addition = format!(", {}", added.join(", "));
            return Some(Replacement::insertion(last.end(), &addition));
        }
        self.add_lines_after(last, items)
    }

    fn add_field(&self, map: &Node, key: &str, value: &str) -> Option<Replacement> {
        if map.style == Style::Flow {
            let field = format!("{}: {value}, ", json_string(key));
            return Some(Replacement::insertion(map.offset() + 1, &field));
        }
        // After a one-line field, where nothing nested or merged can follow that would override it.
        let is_one_line = |entry: &&Entry| {
            let text = entry.value.as_str();
            !entry.is_merged && text.is_some_and(|text| !text.contains('\n'))
        };
        let last = map.entries().iter().rfind(is_one_line)?;
        let indent = " ".repeat(last.key_offset() - self.line_start(last.key_offset()));
        let field = format!("{}{indent}{key}: {value}", self.newline);
        let end = self.line_end(last.value.end());
        Some(Replacement::insertion(end, &field))
    }

    fn set_value(&self, entry: &Entry, value: &str) -> Option<Replacement> {
        let written = self.text.get(entry.value.offset()..entry.value.end())?;
        // The parser puts a value that is not written at all on or after the colon.
        if !matches!(written, "" | ":") {
            return Some(Replacement::of(&entry.value, value));
        }
        let colon = entry.key_offset() + self.text.get(entry.key_offset()..)?.find(':')?;
        Some(Replacement::insertion(colon + 1, &format!(" {value}")))
    }

    /// Adds to a block list, with the indent and the quotes of its last item.
    fn add_lines_after(&self, last: &Node, items: &[String]) -> Option<Replacement> {
        let indent_before = |offset: usize| &self.text[self.line_start(offset)..offset];
        let dashes = self.text.get(..last.offset())?.rmatch_indices('-');
        let mut indents = dashes.map(|(dash, _)| indent_before(dash));
        let indent = indents.find(|indent| indent.trim().is_empty())?;
        let is_quoted = self.text.get(last.offset()..)?.starts_with('"');
        let mut lines = String::new();
        for item in items {
            let item = if is_quoted {
                json_string(item)
            } else {
                quote(item)
            };
            lines += &format!("{}{indent}- {item}", self.newline);
        }
        let end = self.text.get(..last.end())?.trim_end().len();
        Some(Replacement::insertion(self.line_end(end), &lines))
    }

    fn line_start(&self, offset: usize) -> usize {
        let newline = self.text[..offset].rfind('\n');
        newline.map_or(0, |newline| newline + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        let length = self.text[offset..].find(['\r', '\n']);
        length.map_or(self.text.len(), |length| offset + length)
    }
}

fn json_string(text: &str) -> String {
    Value::from(text).to_string()
}
