//! Reads one file of a saved cluster: the output of `keelhold snapshot`, `kubectl get` or `kubectl cluster-info dump`.
//!
//! Such a file is made of lists that can take a gigabyte, so it is never held whole. It is cut into its
//! items as it is read, and those are parsed a batch at a time, on every core.

mod json;
mod logs;
mod piece;
mod yaml;

use super::batches::map_in_parallel;
use super::opening::{Limit, Limited};
use crate::model::{ResourceType, Source};
use crate::store::{Entry, ReadError};
use anyhow::{Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use piece::{Item, Piece};
use std::cell::Cell;
use std::io::{BufReader, Read};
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
const CUT_SHORT: &str = "so it was cut short; save the cluster again";

/// What is known of a file before it is read.
#[derive(Default)]
pub struct Expected {
    /// The type of the objects that state none, and whose list states none either.
    pub item_type: Option<ResourceType>,
    pub may_be_redacted: bool,
}

/// What a file was made of, besides its objects.
#[derive(Default)]
pub struct Outline {
    /// The type of the items of each list that states one, as the API server's lists do.
    pub lists: Vec<ResourceType>,
    pub is_blank: bool,
    /// A list says that it has more pages.
    pub is_paged: bool,
}

/// The fields of a document that say what its items are.
#[derive(Default)]
struct ListHead {
    api_version: Option<String>,
    kind: Option<String>,
}

struct Loader<'a> {
    take: &'a mut dyn FnMut(Entry, &str),
    expected: &'a Expected,
    outline: Outline,
    pieces: Vec<Piece>,
    /// The items that wait to be told their type. In YAML a list states it last.
    untyped: Vec<String>,
    bytes_since_piece: Rc<Cell<u64>>,
}

/// Hands over each object, with its JSON.
pub fn read(
    input: impl Read,
    expected: &Expected,
    take: &mut dyn FnMut(Entry, &str),
) -> Result<Outline> {
    let mut text = decoded(Limited::new(input, WHOLE));
    let mut start = Vec::new();
    text.by_ref().take(START_BYTES).read_to_end(&mut start)?;
    let input = BufReader::new(Limited::new(start.chain(text), ONE_PIECE));
    let mut loader = Loader {
        take,
        expected,
        outline: Outline::default(),
        pieces: Vec::new(),
        untyped: Vec::new(),
        bytes_since_piece: input.get_ref().bytes_read.clone(),
    };
    let first = start.trim_ascii_start().first();
    loader.outline.is_blank = first.is_none();
    if matches!(first, Some(b'{' | b'[')) {
        json::read(&mut loader, input)?;
    } else {
        let has_bare_returns = start.contains(&b'\r') && !start.contains(&b'\n');
        let line_end = if has_bare_returns { b'\r' } else { b'\n' };
        yaml::read(&mut loader, input, line_end)?;
    }
    loader.flush()?;
    loader.outline.require_whole_namespaces()?;
    Ok(loader.outline)
}

/// As UTF-8, without a byte order mark.
pub fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}

impl Outline {
    /// `kubectl cluster-info dump` prints the nodes, and then for each namespace its events first and its pods last.
    pub fn is_cluster_info(&self) -> bool {
        self.count(Source::Nodes.kind()) > 0 && self.count("Event") > 0
    }

    fn count(&self, kind: &str) -> usize {
        self.lists.iter().filter(|list| list.kind == kind).count()
    }

    fn require_whole_namespaces(&self) -> Result<()> {
        ensure!(
            !self.is_cluster_info() || self.count(Source::Pods.kind()) >= self.count("Event"),
            "it ends before the pods of its last namespace, {CUT_SHORT}"
        );
        Ok(())
    }
}

impl ListHead {
    fn item_type(&self) -> Option<ResourceType> {
        let kind = self.kind.as_ref()?.strip_suffix("List")?;
        let api_version = self.api_version.as_ref()?;
        (!kind.is_empty()).then(|| ResourceType::new(api_version, kind))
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

    fn end_document(&mut self, head: ListHead) -> Result<()> {
        let stated = head.item_type();
        self.outline.lists.extend(stated.clone());
        let item_type = stated.or_else(|| self.expected.item_type.clone());
        self.push(Piece::End(item_type))
    }

    fn flush(&mut self) -> Result<()> {
        let mut pieces = std::mem::take(&mut self.pieces);
        if self.expected.may_be_redacted {
            pieces.iter_mut().for_each(Piece::mark_redactions);
        }
        let parsed = map_in_parallel(&pieces, SMALLEST_SHARE, Piece::parse);
        for (piece, items) in pieces.iter().zip(parsed) {
            for item in items? {
                match item {
                    Item::Typed(entry, json) => (self.take)(entry, &json),
                    Item::Untyped(json) => self.untyped.push(json),
                }
            }
            if let Piece::End(item_type) = piece {
                self.take_untyped(item_type.as_ref())?;
            }
        }
        Ok(())
    }

    fn take_untyped(&mut self, item_type: Option<&ResourceType>) -> Result<()> {
        let untyped = std::mem::take(&mut self.untyped);
        for batch in untyped.chunks(BATCH) {
            let item_type = item_type.ok_or(ReadError::Nameless)?;
            let parse = |json: &String| piece::parse_as(item_type, json);
            for parsed in map_in_parallel(batch, SMALLEST_SHARE, parse) {
                let (entry, json) = parsed?;
                (self.take)(entry, &json);
            }
        }
        Ok(())
    }
}
