//! Reads a saved cluster: the output of `keelhold snapshot`, or of `kubectl get` as YAML or JSON.
//!
//! Such a file is one `List` that can take a gigabyte, so it is never held whole. It is cut into its
//! items as it is read, and those are parsed a batch at a time, on every core.

use super::batches::map_in_parallel;
use super::objects::objects_in;
use super::opening::{Limit, Limited};
use crate::store::{Cluster, Entry};
use crate::yaml::{self, Node};
use anyhow::{Result, anyhow, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;

const BATCH: usize = 2048;
/// Enough of a file to tell its format and its line ends.
const START_BYTES: u64 = 1 << 16;
const SMALLEST_SHARE: usize = 64;
/// Room for the 150,000 pods that Kubernetes supports, as kubectl saves them.
const WHOLE: Limit = Limit {
    of: "it",
    mebibytes: 4096,
};
const ONE_PIECE: Limit = Limit {
    of: "one object in it",
    mebibytes: 64,
};

/// A piece of the file that can be parsed by itself.
enum Piece {
    Json(Box<str>),
    /// One entry of a list, and the line on which it starts.
    YamlItem(String, usize),
    YamlDocument(String, usize),
}

struct Loader<'c> {
    cluster: &'c mut Cluster,
    pieces: Vec<Piece>,
    bytes_since_piece: Rc<Cell<u64>>,
    /// Kept here while serde unwinds, since its errors can hold only text.
    failure: Option<anyhow::Error>,
}

pub fn read_into(cluster: &mut Cluster, input: impl Read) -> Result<()> {
    let mut text = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(Limited::new(input, WHOLE));
    let mut start = Vec::new();
    text.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    let input = BufReader::new(Limited::new(start.chain(text), ONE_PIECE));
    let mut loader = Loader {
        cluster,
        pieces: Vec::new(),
        bytes_since_piece: input.get_ref().bytes_read.clone(),
        failure: None,
    };
    if start.trim_ascii_start().starts_with(b"{") {
        loader.read_json(input)?;
    } else {
        let has_bare_returns = start.contains(&b'\r') && !start.contains(&b'\n');
        loader.read_yaml(input, if has_bare_returns { b'\r' } else { b'\n' })?;
    }
    loader.flush()
}

impl Piece {
    /// Each object in it, with its JSON.
    fn parse(&self) -> Result<Vec<(Entry, String)>> {
        let objects = match self {
            Self::Json(json) => vec![json.to_string()],
            Self::YamlItem(text, line) => match parse_yaml(text, *line)? {
                None => Vec::new(),
                Some(list) => list.items().iter().map(Node::to_json).collect(),
            },
            Self::YamlDocument(text, line) => match &parse_yaml(text, *line)? {
                None => Vec::new(),
                Some(root) if root.text_at("kind").is_none() => vec![root.to_json()],
                Some(root) => objects_in(root)
                    .iter()
                    .map(|one| one.node.to_json())
                    .collect(),
            },
        };
        let parse = |json: String| Ok((Entry::parse(&json, None)?, json));
        objects.into_iter().map(parse).collect()
    }
}

fn parse_yaml(text: &str, first_line: usize) -> Result<Option<Node>> {
    match yaml::parse_document(text, 0..text.len()) {
        Ok(document) => Ok(document.map(|document| document.root)),
        Err(yaml::Error { offset, message }) => {
            let line = first_line + yaml::Lines::of(text).number(offset) - 1;
            bail!("line {line}: {message}")
        }
    }
}

impl Loader<'_> {
    fn push(&mut self, piece: Piece) -> Result<()> {
        self.bytes_since_piece.set(0);
        self.pieces.push(piece);
        if self.pieces.len() >= BATCH {
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let pieces = std::mem::take(&mut self.pieces);
        for parsed in map_in_parallel(&pieces, SMALLEST_SHARE, Piece::parse) {
            for (entry, json) in parsed? {
                self.cluster.add(entry, &json);
            }
        }
        Ok(())
    }

    fn read_json(&mut self, mut input: BufReader<impl Read>) -> Result<()> {
        // The outputs of several commands may follow one another.
        while skip_space(&mut input)? {
            let read = serde_json::Deserializer::from_reader(&mut input)
                .deserialize_map(JsonDocument(self));
            if let Some(failure) = self.failure.take() {
                return Err(failure);
            }
            let object = read.map_err(|error| {
                let why = yaml::without_values(&error);
                anyhow!("it is not valid JSON, or was cut short: {why}")
            })?;
            if let Some(object) = object {
                self.push(Piece::Json(object.into()))?;
            }
        }
        Ok(())
    }

    fn read_yaml(&mut self, input: impl BufRead, line_end: u8) -> Result<()> {
        let mut document = YamlDocument::starting_at(1);
        for (line, number) in input.split(line_end).zip(1..) {
            let line = String::from_utf8(line?)
                .map_err(|_| anyhow!("line {number}: this is not UTF-8 text"))?;
            let line = line.trim_start_matches('\u{feff}').trim_end_matches('\r');
            if yaml::is_marker(line) {
                std::mem::replace(&mut document, YamlDocument::starting_at(number)).finish(self)?;
            }
            document.add(line, number, self)?;
        }
        document.finish(self)
    }
}

/// Returns whether anything follows. Files that were joined keep their byte order marks.
fn skip_space(input: &mut impl BufRead) -> io::Result<bool> {
    while let Some(byte) = input.fill_buf()?.first() {
        if !" \t\r\n\u{feff}".as_bytes().contains(byte) {
            return Ok(true);
        }
        input.consume(1);
    }
    Ok(false)
}

/// One YAML document, from which the entries of a top-level `items:` are taken out as they come.
#[derive(Default)]
struct YamlDocument {
    rest: String,
    line: usize,
    /// How many lists have begun, and how many have said that they are one. kubectl says so last.
    lists: usize,
    list_kinds: usize,
    is_in_items: bool,
    /// The indentation of the dash that starts each item, the open item, and its first line.
    indent: Option<usize>,
    item: String,
    item_line: usize,
}

impl YamlDocument {
    fn starting_at(line: usize) -> Self {
        Self {
            line,
            item_line: line,
            ..Self::default()
        }
    }

    fn add(&mut self, line: &str, number: usize, loader: &mut Loader) -> Result<()> {
        if self.is_in_items {
            let content = line.trim_start_matches(' ');
            let indent = line.len() - content.len();
            let is_dash = content == "-" || content.starts_with("- ");
            if is_dash && *self.indent.get_or_insert(indent) == indent {
                self.end_item(loader)?;
                self.item_line = number;
            }
            if is_dash || indent > 0 || content.is_empty() || content.starts_with('#') {
                self.item.extend([line, "\n"]);
                return Ok(());
            }
            self.end_item(loader)?;
            self.is_in_items = false;
        }
        if line.trim_end() == "items:" {
            (self.is_in_items, self.indent) = (true, None);
            self.lists += 1;
        } else if line.starts_with("kind:") && line.contains("List") {
            self.list_kinds += 1;
        }
        self.rest.extend([line, "\n"]);
        Ok(())
    }

    fn end_item(&mut self, loader: &mut Loader) -> Result<()> {
        let text = std::mem::take(&mut self.item);
        loader.push(Piece::YamlItem(text, self.item_line))
    }

    fn finish(mut self, loader: &mut Loader) -> Result<()> {
        if self.lists > self.list_kinds {
            bail!("it ends before its list does, so it was cut short; save the cluster again");
        }
        if self.lists > 0 {
            return self.end_item(loader);
        }
        loader.push(Piece::YamlDocument(self.rest, self.line))
    }
}

/// Hands a list's items to the loader. For any other object, returns its JSON.
struct JsonDocument<'l, 'c>(&'l mut Loader<'c>);

struct JsonItems<'l, 'c>(&'l mut Loader<'c>);

impl<'de> Visitor<'de> for JsonDocument<'_, '_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a Kubernetes object or list")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut others: BTreeMap<String, Box<RawValue>> = BTreeMap::new();
        let mut is_list = false;
        while let Some(field) = fields.next_key::<String>()? {
            if field == "items" {
                fields.next_value_seed(JsonItems(self.0))?;
                is_list = true;
            } else {
                others.insert(field, fields.next_value()?);
            }
        }
        if is_list {
            return Ok(None);
        }
        serde_json::to_string(&others)
            .map(Some)
            .map_err(de::Error::custom)
    }
}

impl<'de> DeserializeSeed<'de> for JsonItems<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for JsonItems<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list of objects")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element::<Box<RawValue>>()? {
            if let Err(failure) = self.0.push(Piece::Json(item.into())) {
                self.0.failure = Some(failure);
                return Err(de::Error::custom("an item cannot be read"));
            }
        }
        Ok(())
    }
}
