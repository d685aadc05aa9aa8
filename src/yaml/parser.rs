//! Builds nodes from the parser's events, within limits that no input can exceed.

use super::node::{Content, Entry, Node};
use super::{Error, scalar};
use crate::model::Name;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, Span, StrInput, StructureStyle};
use std::collections::HashMap;
use std::ops::Range;

pub const UNRENDERED: &str = "this is an unrendered template; check the output of `helm template` instead";
const MAX_DEPTH: usize = 100;

#[derive(Debug)]
pub struct Document {
    pub root: Node,
    /// The first key that is written twice, and where. The last value wins, as with kubectl.
    pub duplicate_key: Option<(Name, usize)>,
}

/// Parses one document of `text`. An empty one is `None`.
pub fn parse_document(text: &str, range: Range<usize>) -> Result<Option<Document>, Error> {
    if u32::try_from(text.len()).is_err() {
        return Err(Error { offset: 0, message: "the file is larger than 4 GiB".into() });
    }
    let source = &text[range.clone()];
    let mut builder = Builder {
        events: Parser::new_from_str(source),
        base: range.start,
        anchors: HashMap::new(),
        copy_budget: source.len().clamp(2_000, 100_000).max(source.len() / 16),
        duplicate_key: None,
    };
    let root = builder.document().map_err(|error| blame_template(text, range, error))?;
    Ok(root.filter(|root| !root.is_null()).map(|root| Document { root, duplicate_key: builder.duplicate_key }))
}

/// `{{` on or just before the faulty line is a likelier cause than whatever the parser then tripped over.
fn blame_template(text: &str, range: Range<usize>, error: Error) -> Error {
    let mut offset = range.start;
    for line in text[range].split_inclusive('\n') {
        let value = line.split_once(": ").map_or(line, |(_, value)| value).trim_start_matches([' ', '-']);
        let is_at_fault = (offset..offset + line.len()).contains(&error.offset) && line.contains("{{");
        if is_at_fault || (value.starts_with("{{") && !line.trim_start().starts_with('#')) {
            return Error { offset: offset + line.find("{{").unwrap_or(0), message: UNRENDERED.into() };
        }
        offset += line.len();
        if offset > error.offset {
            break;
        }
    }
    error
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    base: usize,
    /// Each anchored node with its size and height.
    anchors: HashMap<usize, (Node, usize, usize)>,
    /// How many more values anchors and aliases may copy.
    copy_budget: usize,
    duplicate_key: Option<(Name, usize)>,
}

fn fail<T>(offset: u32, message: impl Into<String>) -> Result<T, Error> {
    Err(Error { offset: offset as usize, message: message.into() })
}

impl<'a> Builder<'a> {
    fn next(&mut self) -> Result<Option<(Event<'a>, Range<u32>)>, Error> {
        let range = |span: Span, base: usize| {
            let range = span.byte_range().unwrap_or_default();
            (base + range.start) as u32..(base + range.end) as u32
        };
        loop {
            match self.events.next_event() {
                None | Some(Ok((Event::StreamEnd { .. }, _))) => return Ok(None),
                Some(Ok((event, span)))
                    if event.is_node() || matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) =>
                {
                    return Ok(Some((event, range(span, self.base))));
                }
                Some(Ok(_)) => {}
                Some(Err(error)) => {
                    let offset = self.base + error.marker().byte_offset().unwrap_or_default();
                    return Err(Error { offset, message: format!("this is not valid YAML: {}", error.info()) });
                }
            }
        }
    }

    fn document(&mut self) -> Result<Option<Node>, Error> {
        let root = self.node(0)?.ok();
        match self.node(0)? {
            Ok(extra) => fail(extra.start, "a second document starts here without `---`"),
            Err(_) => Ok(root),
        }
    }

    /// The next node, or the offset at which its collection ends.
    fn node(&mut self, depth: usize) -> Result<Result<Node, u32>, Error> {
        let Some((event, span)) = self.next()? else { return Ok(Err(0)) };
        let too_deep = || fail(span.start, format!("values are nested more than {MAX_DEPTH} deep"));
        if depth > MAX_DEPTH {
            return too_deep();
        }
        let anchor = event.anchor_id().filter(|id| *id != 0);
        let (content, end, is_flow) = match event {
            Event::Scalar { value, style, tag, .. } => {
                let is_text = tag.map_or(!matches!(style, ScalarStyle::Plain { .. }), |tag| {
                    !matches!(tag.core_suffix(), Some("int" | "bool" | "float" | "null"))
                });
                (if is_text { Content::Text(value.into()) } else { scalar::resolve(&value) }, span.end, false)
            }
            Event::SequenceStart { style, .. } => {
                let mut items = Vec::new();
                let end = loop {
                    match self.node(depth + 1)? {
                        Ok(item) => items.push(item),
                        Err(end) => break end,
                    }
                };
                (Content::List(items.into()), end, style == StructureStyle::Flow)
            }
            Event::MappingStart { style, .. } => {
                let (entries, end) = self.entries(depth + 1)?;
                (Content::Map(entries.into()), end, style == StructureStyle::Flow)
            }
            Event::Alias { anchor_id, .. } => {
                let Some((node, size, height)) = self.anchors.get(&anchor_id) else {
                    return fail(span.start, "an alias refers to its own anchor");
                };
                if depth + height > MAX_DEPTH {
                    return too_deep();
                }
                self.copy_budget = spend(self.copy_budget, *size, span.start)?;
                return Ok(Ok(Node { start: span.start, end: span.end, is_alias: true, ..node.clone() }));
            }
            _ => return Ok(Err(span.end)),
        };
        let node = Node { content, start: span.start, end, is_flow, is_alias: false };
        if let Some(id) = anchor {
            let (size, height) = measure(&node);
            self.copy_budget = spend(self.copy_budget, size, span.start)?;
            self.anchors.insert(id, (node.clone(), size, height));
        }
        Ok(Ok(node))
    }

    fn entries(&mut self, depth: usize) -> Result<(Vec<Entry>, u32), Error> {
        let mut entries = Vec::new();
        loop {
            let key = match self.node(depth)? {
                Ok(key) => key,
                Err(end) => return Ok((self.keep_last_of_each(entries), end)),
            };
            let Ok(value) = self.node(depth)? else { return fail(key.start, "a key has no value") };
            let name = match key.content {
                Content::Text(text) => text,
                Content::Bool(_) | Content::Number(_) => key.to_json().into(),
                _ => return fail(key.start, "a key must be text"),
            };
            if name != "<<" {
                entries.push(Entry { key: name, key_start: key.start, is_merged: false, value });
                continue;
            }
            let sources = if matches!(value.content, Content::List(_)) { value.items() } else { std::slice::from_ref(&value) };
            // The first source has the last word.
            for source in sources.iter().rev() {
                if !source.is_map() {
                    return fail(key.start, "`<<` merges maps only");
                }
                entries.extend(source.entries().iter().map(|entry| Entry { is_merged: true, ..entry.clone() }));
            }
        }
    }

    fn keep_last_of_each(&mut self, entries: Vec<Entry>) -> Vec<Entry> {
        let mut order: Vec<usize> = (0..entries.len()).collect();
        order.sort_by_key(|index| &entries[*index].key);
        let mut is_replaced = vec![false; entries.len()];
        for pair in order.windows(2).filter(|pair| entries[pair[0]].key == entries[pair[1]].key) {
            let (earlier, later) = (&entries[pair[0]], &entries[pair[1]]);
            is_replaced[pair[0]] = true;
            if !earlier.is_merged && !later.is_merged {
                self.duplicate_key.get_or_insert((later.key.clone(), later.key_start as usize));
            }
        }
        entries.into_iter().zip(is_replaced).filter(|(_, is_replaced)| !is_replaced).map(|(entry, _)| entry).collect()
    }
}

fn spend(budget: usize, size: usize, offset: u32) -> Result<usize, Error> {
    budget.checked_sub(size).map_or_else(|| fail(offset, "its aliases expand to far more than the document's size"), Ok)
}

/// A node's size, in units of about 64 bytes, and its height.
fn measure(node: &Node) -> (usize, usize) {
    let items = node.items().iter().map(|item| (0, item));
    let children = items.chain(node.entries().iter().map(|entry| (entry.key.len() / 64, &entry.value)));
    children.fold((1 + node.as_str().map_or(0, str::len) / 64, 1), |(size, height), (key_size, child)| {
        let (child_size, child_height) = measure(child);
        (size + key_size + child_size, height.max(child_height + 1))
    })
}
