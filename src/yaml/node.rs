//! A parsed value that knows where it was written.

use crate::model::Name;
use serde::ser::{Serialize, Serializer};
use serde_json::{Number, Value};

#[derive(Clone, Debug)]
pub struct Node {
    pub(super) content: Content,
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) style: Style,
    /// Written as `*name`: the span is the alias's, and the children's are the anchor's.
    pub(super) is_alias: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// A list or a map that is written with indents.
    Block,
    /// A list or a map in brackets, or an ordinary scalar.
    Flow,
    /// Text after `|` or `>`.
    BlockScalar,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Null,
    Bool(bool),
    Number(Number),
    Text(Name),
    List(Box<[Node]>),
    Map(Box<[Entry]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: Name,
    pub key_start: u32,
    pub is_merged: bool,
    pub value: Node,
}

impl Entry {
    pub fn key_offset(&self) -> usize {
        self.key_start as usize
    }
}

impl Node {
    pub fn offset(&self) -> usize {
        self.start as usize
    }

    pub fn end(&self) -> usize {
        self.end as usize
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub(super) fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content {
            entries
        } else {
            &[]
        }
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content {
            items
        } else {
            &[]
        }
    }

    /// The items of a list, or the values of a map.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Node> {
        let values = self.entries().iter().map(|entry| &entry.value);
        self.items().iter().chain(values)
    }

    /// Whether the last thing written is text after `|` or `>`.
    pub fn ends_in_block_scalar(&self) -> bool {
        match self.children().next_back() {
            Some(last) => last.ends_in_block_scalar(),
            None => self.style == Style::BlockScalar,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content {
            Some(text)
        } else {
            None
        }
    }

    /// The node at a path such as `spec.containers[0].args`.
    pub fn at(&self, path: &str) -> Option<&Node> {
        steps(path).try_fold(self, |node, step| node.step(step).map(|(_, child)| child))
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.as_str()
    }

    /// The offset of the path's last key or item, or of the nearest one above it that is written.
    pub fn locate(&self, path: &str) -> usize {
        let mut offset = self.offset();
        let mut node = self;
        for step in steps(path) {
            let Some(next) = node.step(step) else {
                break;
            };
            (offset, node) = next;
        }
        offset
    }

    fn step(&self, step: &str) -> Option<(usize, &Node)> {
        match step.strip_suffix(']') {
            Some(index) => self
                .items()
                .get(index.parse::<usize>().ok()?)
                .map(|item| (item.offset(), item)),
            None => self
                .entry(step)
                .map(|entry| (entry.key_offset(), &entry.value)),
        }
    }

    /// As JSON, without the null fields that Kubernetes treats as absent.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// With the null fields, which in a chart's values take a default away.
    pub fn to_value_with_nulls(&self) -> Value {
        let field = |entry: &Entry| (entry.key.to_string(), entry.value.to_value_with_nulls());
        match &self.content {
            Content::List(items) => items.iter().map(Self::to_value_with_nulls).collect(),
            Content::Map(entries) => entries.iter().map(field).collect(),
            _ => self.to_value(),
        }
    }
}

fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[']).filter(|step| !step.is_empty())
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Null => serializer.serialize_unit(),
            Content::Bool(value) => serializer.serialize_bool(*value),
            Content::Number(number) => number.serialize(serializer),
            Content::Text(text) => serializer.serialize_str(text),
            Content::List(items) => serializer.collect_seq(items),
            Content::Map(entries) => {
                let stated = entries.iter().filter(|entry| !entry.value.is_null());
                serializer.collect_map(stated.map(|entry| (&entry.key, &entry.value)))
            }
        }
    }
}
