//! Edits YAML as text, so that comments and layout stay.

use super::emit::quote;
use super::node::Node;
use serde_json::Value;
use std::ops::Range;

/// The replacement that appends `item` to the list under `key` of `map`, making the list if need be.
///
/// An edit of an anchored list reaches its aliases too, so the caller has to check the result.
pub fn append_to_list(text: &str, map: &Node, key: &str, item: &str) -> Option<(Range<usize>, String)> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let whole_list = || {
        let items = map.at(key).map(Node::items).unwrap_or_default().iter().map(Node::to_json);
        format!("[{}]", items.chain([Value::from(item).to_string()]).collect::<Vec<_>>().join(", "))
    };
    let insert = |offset: usize, addition: String| Some((offset..offset, addition));
    let Some(entry) = map.entry(key).filter(|entry| !entry.is_merged) else {
        if map.is_flow {
            return insert(map.offset() + 1, format!("{}: {}, ", Value::from(key), whole_list()));
        }
        // After a one-line field, where nothing nested or merged can follow that would override it.
        let own = map.entries().iter().rev().filter(|entry| !entry.is_merged);
        let last = own.into_iter().find(|entry| entry.value.as_str().is_some_and(|value| !value.contains('\n')))?;
        let indent = " ".repeat(last.key_start as usize - line_start(text, last.key_start as usize));
        return insert(line_end(text, last.value.end as usize), format!("{newline}{indent}{key}: {}", whole_list()));
    };
    let list = &entry.value;
    match list.items().last().filter(|_| !list.is_alias) {
        Some(last) if list.is_flow => insert(last.end as usize, format!(", {}", Value::from(item))),
        Some(last) => {
            let dash = text
                .get(..last.offset())?
                .rmatch_indices('-')
                .map(|(at, _)| at)
                .find(|at| text[line_start(text, *at)..*at].trim().is_empty())?;
            let indent = &text[line_start(text, dash)..dash];
            let written = match text.as_bytes().get(last.offset()) {
                Some(b'"') => Value::from(item).to_string(),
                _ => quote(item),
            };
            let end = text.get(..last.end as usize)?.trim_end().len();
            insert(line_end(text, end), format!("{newline}{indent}- {written}"))
        }
        None if list.start == list.end || text.get(list.offset()..list.end as usize) == Some(":") => {
            let colon = entry.key_start as usize + text.get(entry.key_start as usize..)?.find(':')?;
            insert(colon + 1, format!(" {}", whole_list()))
        }
        None => Some((list.offset()..list.end as usize, whole_list())),
    }
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find(['\r', '\n']).map_or(text.len(), |length| offset + length)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::yaml::parse_document;

    fn appended(text: &str) -> String {
        let root = parse_document(text, 0..text.len()).unwrap().unwrap().root;
        let (range, addition) = append_to_list(text, root.at("c").unwrap(), "args", "--x").unwrap();
        let mut edited = text.to_string();
        edited.replace_range(range, &addition);
        edited
    }

    #[test]
    fn keeps_the_style_that_it_finds() {
        for (before, after) in [
            ("c:\n  args:\n  - -v # why\n  # end\n  z: 1\n", "c:\n  args:\n  - -v # why\n  - --x\n  # end\n  z: 1\n"),
            ("c:\r\n  args:\r\n    - \"-v\"\r\n", "c:\r\n  args:\r\n    - \"-v\"\r\n    - \"--x\"\r\n"),
            ("c:\n  args:\n  - |\n    - a\n  z: 1\n", "c:\n  args:\n  - |\n    - a\n  - --x\n  z: 1\n"),
            ("c:\n  args: [a, b] # why\n", "c:\n  args: [a, b, \"--x\"] # why\n"),
            ("c:\n  args: []\n", "c:\n  args: [\"--x\"]\n"),
            ("c:\n  args:\n  z: 1\n", "c:\n  args: [\"--x\"]\n  z: 1\n"),
            ("c:\n  name: a # why\n  command: [b]\n", "c:\n  name: a # why\n  args: [\"--x\"]\n  command: [b]\n"),
            ("a: &a [v]\nc:\n  args: *a\n", "a: &a [v]\nc:\n  args: [\"v\", \"--x\"]\n"),
            (
                "a: &a {args: [v]}\nc:\n  <<: *a\n  name: b\n",
                "a: &a {args: [v]}\nc:\n  <<: *a\n  name: b\n  args: [\"v\", \"--x\"]\n",
            ),
            ("{\"c\": {\"z\": 1}}", "{\"c\": {\"args\": [\"--x\"], \"z\": 1}}"),
        ] {
            assert_eq!(appended(before), after);
        }
    }
}
