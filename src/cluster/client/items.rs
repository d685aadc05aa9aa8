//! Cuts the items out of a JSON list while it arrives, so that only one is in memory at a time.

/// A list is an object whose one array holds its items, so an item opens at this depth.
const ITEM_DEPTH: usize = 3;

#[derive(Default)]
pub(super) struct ItemSplitter {
    /// The list without its items.
    pub envelope: Vec<u8>,
    item: Vec<u8>,
    depth: usize,
    is_in_array: bool,
    is_in_string: bool,
    is_escaped: bool,
}

impl ItemSplitter {
    /// Reads up to the end of the next item. Returns how many bytes it read, and the item if it has
    /// ended.
    pub fn read(&mut self, bytes: &[u8]) -> (usize, Option<Vec<u8>>) {
        let mut position = 0;
        while position < bytes.len() {
            let rest = &bytes[position..];
            if self.is_in_string {
                let length = self.read_string(rest);
                self.keep(&rest[..length]);
                position += length;
                continue;
            }
            position += 1;
            if self.read_structure(rest[0]) {
                return (position, Some(std::mem::take(&mut self.item)));
            }
        }
        (position, None)
    }

    /// Returns how many bytes belong to the string, up to its next quote or backslash.
    fn read_string(&mut self, bytes: &[u8]) -> usize {
        if std::mem::take(&mut self.is_escaped) {
            return 1;
        }
        let Some(position) = memchr::memchr2(b'"', b'\\', bytes) else {
            return bytes.len();
        };
        self.is_escaped = bytes[position] == b'\\';
        self.is_in_string = self.is_escaped;
        position + 1
    }

    /// Reads a byte outside strings, and says whether it ends an item.
    fn read_structure(&mut self, byte: u8) -> bool {
        let is_between_items = self.is_in_array && self.depth == ITEM_DEPTH - 1;
        match byte {
            b',' if is_between_items => {}
            b'{' | b'[' => {
                self.depth += 1;
                if self.depth == ITEM_DEPTH - 1 {
                    self.is_in_array = byte == b'[';
                }
                self.keep(&[byte]);
            }
            b'}' | b']' => {
                self.keep(&[byte]);
                let ends_item = self.is_in_array && self.depth == ITEM_DEPTH;
                self.depth = self.depth.saturating_sub(1);
                return ends_item;
            }
            _ => {
                self.is_in_string = byte == b'"';
                self.keep(&[byte]);
            }
        }
        false
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.is_in_array && self.depth >= ITEM_DEPTH {
            self.item.extend_from_slice(bytes);
        } else {
            self.envelope.extend_from_slice(bytes);
        }
    }
}
