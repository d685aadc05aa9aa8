//! How a snapshot shows that it left something out.

use std::ops::Range;

/// Stands for any text but the empty one. It looks like a variable that is not defined, which rules take as unknown.
/// As a key in a template, it says that the object had more fields.
pub const LEFT_OUT: &str = "$(...)";

/// Whether `text` can be what a snapshot saved as `saved`.
pub fn may_be(saved: &str, text: &str) -> bool {
    let start = saved.split_once(LEFT_OUT).map_or(saved, |(start, _)| start);
    let end = saved.rsplit_once(LEFT_OUT).map_or(saved, |(_, end)| end);
    text.starts_with(start) && text.ends_with(end)
}

/// A text of which only what is chosen is kept.
pub struct Excerpt<'a> {
    text: &'a str,
    is_kept: Vec<bool>,
}

impl<'a> Excerpt<'a> {
    pub fn of(text: &'a str) -> Self {
        Self {
            text,
            is_kept: vec![false; text.len()],
        }
    }

    pub fn keep(&mut self, range: Range<usize>) {
        self.is_kept[range].fill(true);
    }

    pub fn keep_each(&mut self, part: &str) {
        for (start, _) in self.text.match_indices(part) {
            self.keep(start..start + part.len());
        }
    }

    pub fn finish(self) -> String {
        let mut saved = String::new();
        let mut was_kept = true;
        for (offset, character) in self.text.char_indices() {
            if self.is_kept[offset] {
                saved.push(character);
            } else if was_kept {
                saved += LEFT_OUT;
            }
            was_kept = self.is_kept[offset];
        }
        saved
    }
}
