//! Cuts YAML into documents, and a list into its items, by the look of its lines.

use super::{CUT_SHORT, ListHead, Loader, Piece, logs};
use crate::yaml::is_marker;
use anyhow::{Result, anyhow, ensure};
use std::io::BufRead;
use std::mem;

/// One document, from which the entries of a top-level `items:` are taken out as they come.
#[derive(Default)]
struct Document {
    rest: String,
    line: usize,
    /// How many lists have begun, and how many have said that they are one. kubectl says so last.
    lists: usize,
    list_kinds: usize,
    head: ListHead,
    is_in_items: bool,
    /// The indentation of the dash that starts each item, the open item, and its first line.
    indent: Option<usize>,
    item: String,
    item_line: usize,
}

pub fn read(loader: &mut Loader, input: impl BufRead, line_end: u8) -> Result<()> {
    let mut document = Document::starting_at(1);
    let mut lines = input.split(line_end);
    let mut number = 0;
    while let Some(line) = lines.next().transpose()? {
        number += 1;
        if logs::skip(loader, &line, lines.by_ref().inspect(|_| number += 1))? {
            continue;
        }
        let line = String::from_utf8(line)
            .map_err(|_| anyhow!("line {number}: this is not UTF-8 text"))?;
        let line = line.trim_start_matches('\u{feff}').trim_end_matches('\r');
        if is_marker(line) {
            mem::replace(&mut document, Document::starting_at(number)).finish(loader)?;
        }
        document.add(line, number, loader)?;
    }
    document.finish(loader)
}

/// The word that a line such as `kind: "PodList"` gives to a key.
fn value_of(key: &str, line: &str) -> Option<String> {
    let value = line.strip_prefix(key)?.strip_prefix(':')?;
    let word = value.split_whitespace().next()?;
    Some(word.trim_matches(['"', '\'']).into())
}

impl Document {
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
        } else {
            self.add_to_head(line, loader)?;
        }
        self.rest.extend([line, "\n"]);
        Ok(())
    }

    /// Lists that were joined without a `---` show where one ends by repeating a key.
    fn add_to_head(&mut self, line: &str, loader: &mut Loader) -> Result<()> {
        if let Some(api_version) = value_of("apiVersion", line) {
            if self.head.api_version.is_some() {
                loader.end_document(mem::take(&mut self.head))?;
            }
            self.head.api_version = Some(api_version);
        } else if let Some(kind) = value_of("kind", line) {
            if self.head.kind.is_some() {
                loader.end_document(mem::take(&mut self.head))?;
            }
            self.list_kinds += usize::from(kind.contains("List"));
            self.head.kind = Some(kind);
        } else if self.lists > 0
            && let Some(token) = value_of("  continue", line)
        {
            loader.outline.is_paged |= !token.is_empty();
        }
        Ok(())
    }

    fn end_item(&mut self, loader: &mut Loader) -> Result<()> {
        let text = mem::take(&mut self.item);
        loader.push(Piece::YamlItem(text, self.item_line))
    }

    fn finish(mut self, loader: &mut Loader) -> Result<()> {
        ensure!(
            self.lists <= self.list_kinds,
            "it ends before its list does, {CUT_SHORT}"
        );
        if self.lists > 0 {
            self.end_item(loader)?;
        } else {
            loader.push(Piece::YamlDocument(self.rest, self.line))?;
        }
        loader.end_document(self.head)
    }
}
