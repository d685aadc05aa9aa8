//! Builds nodes from the parser's events, within limits that no input can exceed.

use super::node::{Content, Entry, Node, Style};
use super::{Error, scalar};
use crate::model::Name;
use granit_parser::{Event, Parser, ScalarStyle, StrInput, StructureStyle};
use itertools::Itertools;
use std::collections::HashMap;
use std::ops::Range;

pub const UNRENDERED: &str =
    "this is an unrendered template; check the output of `helm template` instead";
const NO_BREAK_SPACE: &str =
    "this is not valid YAML: it has a no-break space (U+00A0) where a space belongs";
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
        return fail(0, "the file is larger than 4 GiB");
    }
    let source = &text[range.clone()];
    let mut builder = Builder {
        events: Parser::new_from_str(source),
        base: range.start,
        anchors: HashMap::new(),
        copy_budget: source.len().clamp(2_000, 100_000).max(source.len() / 16),
        duplicate_key: None,
    };
    match builder.document() {
        Ok(Some(root)) if !root.is_null() => Ok(Some(Document {
            root,
            duplicate_key: builder.duplicate_key,
        })),
        Ok(_) => Ok(None),
        Err(error) => Err(likelier_cause(text, range, &error).unwrap_or(error)),
    }
}

/// What on or before the faulty line explains more than whatever the parser then tripped over.
fn likelier_cause(text: &str, range: Range<usize>, error: &Error) -> Option<Error> {
    let mut start = range.start;
    let mut template = None;
    for line in text[range].split_inclusive('\n') {
        let at = move |column, message| Error::new(start + column, message);
        if let Some(column) = no_break_space(line) {
            return Some(at(column, NO_BREAK_SPACE));
        }
        start += line.len();
        let is_faulty = start > error.offset;
        if template.is_none() && (is_faulty || has_template_value(line)) {
            template = line.find("{{").map(|column| at(column, UNRENDERED));
        }
        if is_faulty {
            break;
        }
    }
    template
}

/// Text that was pasted from a web page has these in place of spaces, and they cannot be seen.
fn no_break_space(line: &str) -> Option<usize> {
    let indent = line.len() - line.trim_start_matches([' ', '-']).len();
    let in_indent = line[indent..].starts_with('\u{a0}').then_some(indent);
    in_indent.or(line.find(":\u{a0}").map(|colon| colon + 1))
}

fn has_template_value(line: &str) -> bool {
    let value = line.split_once(": ").map_or(line, |(_, value)| value);
    value.trim_start_matches([' ', '-']).starts_with("{{") && !line.trim_start().starts_with('#')
}

struct Builder<'a> {
    events: Parser<'a, StrInput<'a>>,
    base: usize,
    anchors: HashMap<usize, Anchored>,
    /// How many more values anchors and aliases may copy.
    copy_budget: usize,
    duplicate_key: Option<(Name, usize)>,
}

struct Anchored {
    node: Node,
    extent: Extent,
}

#[derive(Clone, Copy)]
struct Extent {
    /// In units of about 64 bytes.
    size: usize,
    height: usize,
}

/// What comes next in a list or a map.
enum Next {
    Node(Node),
    /// The collection ends, at this offset.
    End(u32),
}

fn fail<T>(offset: u32, message: impl Into<String>) -> Result<T, Error> {
    Err(Error::new(offset as usize, message))
}

impl<'a> Builder<'a> {
    /// The next event that starts a node or ends a collection, and where it is written.
    fn next(&mut self) -> Result<Option<(Event<'a>, Range<u32>)>, Error> {
        while let Some(next) = self.events.next_event() {
            let (event, span) = next.map_err(|error| {
                let offset = self.base + error.marker().byte_offset().unwrap_or_default();
                Error::new(offset, format!("this is not valid YAML: {}", error.info()))
            })?;
            let is_end = matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. });
            if is_end || event.is_node() {
                let range = span.byte_range().unwrap_or_default();
                let (start, end) = (self.base + range.start, self.base + range.end);
                return Ok(Some((event, start as u32..end as u32)));
            }
        }
        Ok(None)
    }

    fn document(&mut self) -> Result<Option<Node>, Error> {
        let Next::Node(root) = self.node(0)? else {
            return Ok(None);
        };
        match self.node(0)? {
            Next::Node(extra) => fail(extra.start, "a second document starts here without `---`"),
            Next::End(_) => Ok(Some(root)),
        }
    }

    fn node(&mut self, depth: usize) -> Result<Next, Error> {
        let Some((event, span)) = self.next()? else {
            return Ok(Next::End(0));
        };
        refuse_too_deep(depth, span.start)?;
        let anchor = event.anchor_id().filter(|id| *id != 0);
        let mut node = Node {
            content: Content::Null,
            start: span.start,
            end: span.end,
            style: style_of(&event),
            is_alias: false,
        };
        match event {
            Event::Scalar {
                value, style, tag, ..
            } => {
                let is_text = match tag {
                    Some(tag) => {
                        !matches!(tag.core_suffix(), Some("int" | "bool" | "float" | "null"))
                    }
                    None => !matches!(style, ScalarStyle::Plain { .. }),
                };
                node.content = if is_text {
                    Content::Text(value.into())
                } else {
                    scalar::resolve(&value)
                };
            }
            Event::SequenceStart { .. } => {
                let (items, end) = self.items(depth + 1)?;
                node.content = Content::List(items.into());
                node.end = end;
            }
            Event::MappingStart { .. } => {
                let (entries, end) = self.entries(depth + 1)?;
                node.content = Content::Map(entries.into());
                node.end = end;
            }
            Event::Alias { anchor_id, .. } => return self.alias(anchor_id, span, depth),
            _ => return Ok(Next::End(span.end)),
        }
        if let Some(id) = anchor {
            let extent = measure(&node);
            self.copy_budget = spend(self.copy_budget, extent.size, span.start)?;
            let node = node.clone();
            self.anchors.insert(id, Anchored { node, extent });
        }
        Ok(Next::Node(node))
    }

    fn alias(&mut self, anchor: usize, span: Range<u32>, depth: usize) -> Result<Next, Error> {
        let Some(Anchored { node, extent }) = self.anchors.get(&anchor) else {
            return fail(span.start, "an alias refers to its own anchor");
        };
        refuse_too_deep(depth + extent.height, span.start)?;
        self.copy_budget = spend(self.copy_budget, extent.size, span.start)?;
        Ok(Next::Node(Node {
            start: span.start,
            end: span.end,
            is_alias: true,
            ..node.clone()
        }))
    }

    /// A list's items, and where it ends.
    fn items(&mut self, depth: usize) -> Result<(Vec<Node>, u32), Error> {
        let mut items = Vec::new();
        loop {
            match self.node(depth)? {
                Next::Node(item) => items.push(item),
                Next::End(end) => return Ok((items, end)),
            }
        }
    }

    /// A map's entries, and where it ends.
    fn entries(&mut self, depth: usize) -> Result<(Vec<Entry>, u32), Error> {
        let mut entries = Vec::new();
        loop {
            let key = match self.node(depth)? {
                Next::Node(key) => key,
                Next::End(end) => return Ok((self.keep_last_of_each(entries), end)),
            };
            let Next::Node(value) = self.node(depth)? else {
                return fail(key.start, "a key has no value");
            };
            let name = match key.content {
                Content::Text(text) => text,
                Content::Bool(_) | Content::Number(_) => key.to_json().into(),
                _ => return fail(key.start, "a key must be text"),
            };
            if name != "<<" {
                entries.push(Entry {
                    key: name,
                    key_start: key.start,
                    is_merged: false,
                    value,
                });
                continue;
            }
            let sources = if matches!(value.content, Content::List(_)) {
                value.items()
            } else {
                std::slice::from_ref(&value)
            };
            // The first source has the last word.
            for source in sources.iter().rev() {
                if !source.is_map() {
                    return fail(key.start, "`<<` merges maps only");
                }
                entries.extend(source.entries().iter().map(|entry| Entry {
                    is_merged: true,
                    ..entry.clone()
                }));
            }
        }
    }

    fn keep_last_of_each(&mut self, mut entries: Vec<Entry>) -> Vec<Entry> {
        let by_key = entries
            .iter()
            .enumerate()
            .sorted_by_key(|(_, one)| &one.key);
        let mut is_kept = vec![true; entries.len()];
        for ((index, earlier), (_, later)) in by_key.tuple_windows() {
            is_kept[index] = earlier.key != later.key;
            if !is_kept[index] && !earlier.is_merged && !later.is_merged {
                self.duplicate_key
                    .get_or_insert((later.key.clone(), later.key_offset()));
            }
        }
        let mut is_kept = is_kept.into_iter();
        entries.retain(|_| is_kept.next() == Some(true));
        entries
    }
}

fn style_of(event: &Event) -> Style {
    match event {
        Event::Scalar {
            style: ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. },
            ..
        } => Style::BlockScalar,
        Event::SequenceStart { style, .. } | Event::MappingStart { style, .. }
            if *style != StructureStyle::Flow =>
        {
            Style::Block
        }
        _ => Style::Flow,
    }
}

fn refuse_too_deep(depth: usize, offset: u32) -> Result<(), Error> {
    if depth > MAX_DEPTH {
        return fail(
            offset,
            format!("values are nested more than {MAX_DEPTH} deep"),
        );
    }
    Ok(())
}

fn spend(budget: usize, size: usize, offset: u32) -> Result<usize, Error> {
    match budget.checked_sub(size) {
        Some(left) => Ok(left),
        None => fail(
            offset,
            "its aliases expand to far more than the document's size",
        ),
    }
}

fn measure(node: &Node) -> Extent {
    let mut extent = Extent {
        size: 1 + node.as_str().map_or(0, str::len) / 64,
        height: 1,
    };
    for entry in node.entries() {
        extent.size += entry.key.len() / 64;
    }
    for child in node.children().map(measure) {
        extent.size += child.size;
        extent.height = extent.height.max(child.height + 1);
    }
    extent
}
