//! Where the fields of a value are written, in a tenth of the memory of its tree.

use super::node::{Node, steps};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Default)]
pub struct Outline {
    offset: usize,
    /// The offset of each key and item, sorted by the hash of its path.
    places: Box<[(u64, usize)]>,
}

const ROOT: u64 = 0;

fn below(path: u64, step: &str) -> u64 {
    xxh3_64_with_seed(step.as_bytes(), path)
}

impl Outline {
    /// It locates paths of up to `depth` steps.
    pub fn of(node: &Node, depth: usize) -> Self {
        let mut places = Vec::new();
        collect(node, ROOT, depth, &mut places);
        places.sort_unstable();
        Self {
            offset: node.offset(),
            places: places.as_slice().into(),
        }
    }

    pub fn offset(&self) -> usize {
        self.offset
    }

    /// As [`Node::locate`].
    pub fn locate(&self, path: &str) -> usize {
        let (mut hash, mut offset) = (ROOT, self.offset);
        for step in steps(path) {
            hash = below(hash, step);
            match self.places.binary_search_by_key(&hash, |(path, _)| *path) {
                Ok(index) => offset = self.places[index].1,
                Err(_) => break,
            }
        }
        offset
    }
}

fn collect(node: &Node, path: u64, depth: usize, places: &mut Vec<(u64, usize)>) {
    let Some(depth) = depth.checked_sub(1) else {
        return;
    };
    let mut add = |step: &str, offset, child| {
        let path = below(path, step);
        places.push((path, offset));
        collect(child, path, depth, places);
    };
    for (index, item) in node.items().iter().enumerate() {
        add(&format!("{index}]"), item.offset(), item);
    }
    for entry in node.entries() {
        if entry.key != "managedFields" {
            add(&entry.key, entry.key_offset(), &entry.value);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse_document;

    #[test]
    fn it_locates_as_the_tree_does_down_to_its_depth() {
        let text = "# top\na:\n  b: [x, {c: {d: 1}}]\nb: {a: 2}\n";
        let root = parse_document(text, 0..text.len()).unwrap().unwrap().root;
        let outline = Outline::of(&root, 4);
        for path in ["", "a.b", "b.a", "b.b", "a.b[1].c", "a.b[2].c", "z.a"] {
            assert_eq!(outline.locate(path), root.locate(path), "{path}");
        }
        assert_eq!(outline.locate("a.b[1].c.d"), text.find("c:").unwrap());
    }
}
