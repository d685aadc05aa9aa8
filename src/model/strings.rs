//! Lists and maps of strings, packed into one allocation.

use super::keys;
use arcstr::ArcStr;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

const END: char = '\0';
/// A longer list, in bytes, gets an index. Otherwise looking up each item of one list in another takes quadratic time.
const LONGEST_SCANNED: usize = 2_048;

/// A list of strings. One allocation instead of one per item keeps parsing and caches cheap, and
/// clones share it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strings {
    packed: ArcStr,
    index: Option<Arc<Index>>,
}

/// Where each key of a long list starts, sorted by key and then by position.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Index(Box<[usize]>);

/// The items that a list is searched by.
#[derive(Clone, Copy)]
enum Keys {
    EveryItem = 1,
    FirstOfEachPair = 2,
}

impl Index {
    fn of(packed: &str, keys: Keys) -> Self {
        let mut next = 0;
        let items = packed.split_terminator(END).map(|item| {
            let start = next;
            next += item.len() + 1;
            (item, start)
        });
        let mut sorted: Vec<_> = items.step_by(keys as usize).collect();
        sorted.sort_unstable();
        Self(sorted.into_iter().map(|(_, start)| start).collect())
    }

    /// Where each occurrence of a key starts.
    fn find(&self, packed: &str, key: &str) -> &[usize] {
        let first = self.0.partition_point(|at| item_at(packed, *at) < key);
        let rest = &self.0[first..];
        &rest[..rest.partition_point(|at| item_at(packed, *at) == key)]
    }
}

fn item_at(packed: &str, start: usize) -> &str {
    let rest = &packed[start..];
    rest.split_once(END).map_or(rest, |(item, _)| item)
}

impl Strings {
    /// A copy with one more item.
    pub fn with(&self, item: &str) -> Self {
        self.iter().chain([item]).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        // Items are short, and a plain scan starts faster than `split` does.
        let mut rest = self.packed.as_str();
        std::iter::from_fn(move || {
            let (item, following) = rest.split_at(rest.bytes().position(|byte| byte == END as u8)?);
            rest = &following[1..];
            Some(item)
        })
    }

    pub fn contains(&self, wanted: &str) -> bool {
        match &self.index {
            Some(index) => !index.find(&self.packed, wanted).is_empty(),
            None => self.iter().any(|item| item == wanted),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.packed.is_empty()
    }

    pub fn join(&self, separator: &str) -> String {
        self.iter().collect::<Vec<_>>().join(separator)
    }
}

impl<Item: AsRef<str>> FromIterator<Item> for Strings {
    fn from_iter<Items: IntoIterator<Item = Item>>(items: Items) -> Self {
        let mut packer = Packer::new();
        for item in items {
            packer.push(item.as_ref());
        }
        packer.finish(Keys::EveryItem)
    }
}

/// A list that is being built.
struct Packer(String);

impl Packer {
    fn new() -> Self {
        Self(String::with_capacity(256))
    }

    fn push(&mut self, item: &str) {
        if item
            .bytes()
            .fold(false, |found, byte| found | (byte == END as u8))
        {
            self.0.push_str(&item.replace(END, "\u{fffd}"));
        } else {
            self.0.push_str(item);
        }
        self.0.push(END);
    }

    fn finish(self, keys: Keys) -> Strings {
        let is_long = self.0.len() > LONGEST_SCANNED;
        Strings {
            index: is_long.then(|| Arc::new(Index::of(&self.0, keys))),
            packed: self.0.into(),
        }
    }
}

/// Appends a string straight from the parser's buffer.
struct Append<'a>(&'a mut Packer);

impl<'de> DeserializeSeed<'de> for Append<'_> {
    type Value = ();
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl Visitor<'_> for Append<'_> {
    type Value = ();
    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }
    fn visit_str<E>(self, item: &str) -> Result<(), E> {
        self.0.push(item);
        Ok(())
    }
    fn visit_unit<E>(self) -> Result<(), E> {
        self.0.push("");
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Strings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct List;
        impl<'de> Visitor<'de> for List {
            type Value = Strings;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a list of strings")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Strings, A::Error> {
                let mut list = Packer::new();
                while items.next_element_seed(Append(&mut list))?.is_some() {}
                Ok(list.finish(Keys::EveryItem))
            }
        }
        deserializer.deserialize_seq(List)
    }
}

/// Keys that most objects have are stored as one control character, which no valid key holds.
const ABBREVIATIONS: [(&str, &str); 8] = [
    ("app.kubernetes.io/component", "\x01"),
    ("app.kubernetes.io/instance", "\x02"),
    (keys::MANAGED_BY, "\x03"),
    ("app.kubernetes.io/name", "\x04"),
    ("app.kubernetes.io/part-of", "\x05"),
    ("app.kubernetes.io/version", "\x06"),
    (keys::REVISION, "\x07"),
    (keys::CONTROLLER, "\x08"),
];

fn abbreviated(key: &str) -> &str {
    let known = ABBREVIATIONS.iter().find(|(long, _)| *long == key);
    known.map_or(key, |(_, short)| short)
}

fn spelt_out(key: &str) -> &str {
    let known = ABBREVIATIONS.iter().find(|(_, short)| *short == key);
    known.map_or(key, |(long, _)| long)
}

/// A small string map, such as labels, annotations or environment variables.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Strings);

impl Labels {
    /// A copy with one more entry. If the key is there already, `get` still finds the old value.
    pub fn with(&self, key: &str, value: &str) -> Self {
        self.iter().chain([(key, value)]).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let mut items = self.0.iter();
        std::iter::from_fn(move || Some((spelt_out(items.next()?), items.next()?)))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        match &self.0.index {
            Some(index) => self.indexed_values(index, key).next(),
            None => self.scanned_values(key).next(),
        }
    }

    /// Where a key stands twice, the later value.
    pub(super) fn get_last(&self, key: &str) -> Option<&str> {
        match &self.0.index {
            Some(index) => self.indexed_values(index, key).next_back(),
            None => self.scanned_values(key).last(),
        }
    }

    fn indexed_values<'a>(
        &'a self,
        index: &'a Index,
        key: &str,
    ) -> impl DoubleEndedIterator<Item = &'a str> {
        let (packed, key) = (self.0.packed.as_str(), abbreviated(key));
        let starts = index.find(packed, key).iter();
        starts.map(move |start| item_at(packed, start + key.len() + 1))
    }

    fn scanned_values<'a>(&'a self, wanted: &str) -> impl Iterator<Item = &'a str> {
        self.iter()
            .filter_map(move |(key, value)| (key == wanted).then_some(value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Reads a map, and skips the values of keys that `keep` turns down.
    pub(super) fn read<'de, D: Deserializer<'de>>(
        deserializer: D,
        keep: fn(&str) -> bool,
    ) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        struct Key<'a>(#[serde(borrow)] Cow<'a, str>);
        struct Map(fn(&str) -> bool);
        impl<'de> Visitor<'de> for Map {
            type Value = Labels;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of strings")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Labels, A::Error> {
                let mut pairs = Packer::new();
                while let Some(Key(key)) = entries.next_key()? {
                    if self.0(&key) {
                        pairs.push(abbreviated(&key));
                        entries.next_value_seed(Append(&mut pairs))?;
                    } else {
                        entries.next_value::<serde::de::IgnoredAny>()?;
                    }
                }
                Ok(Labels(pairs.finish(Keys::FirstOfEachPair)))
            }
        }
        deserializer.deserialize_map(Map(keep))
    }
}

impl<Key: AsRef<str>, Value: AsRef<str>> FromIterator<(Key, Value)> for Labels {
    fn from_iter<Entries: IntoIterator<Item = (Key, Value)>>(entries: Entries) -> Self {
        let mut packer = Packer::new();
        for (key, value) in entries {
            packer.push(abbreviated(key.as_ref()));
            packer.push(value.as_ref());
        }
        Self(packer.finish(Keys::FirstOfEachPair))
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer, |_| true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn empty_items_and_separators_survive_packing() {
        let list: Strings = serde_json::from_str(r#"["", "a\u0000b", ""]"#).unwrap();
        assert_eq!(list.iter().collect::<Vec<_>>(), ["", "a\u{fffd}b", ""]);
        let labels: Labels = serde_json::from_str(r#"{"a": "", "b": "a"}"#).unwrap();
        assert_eq!(
            (labels.get("a"), labels.get("b"), labels.get("")),
            (Some(""), Some("a"), None)
        );
    }

    #[test]
    fn a_long_list_answers_as_a_short_one_does() {
        for length in [0, LONGEST_SCANNED] {
            let filler = (0..length).map(|number| number.to_string());
            let list: Strings = filler.clone().chain(["b".into(), "".into()]).collect();
            assert!(list.contains("b") && list.contains("") && !list.contains("bb"));

            let name = "app.kubernetes.io/name";
            let own = [("b", "first"), (name, "é"), ("a", ""), ("b", "last")];
            let own = own.map(|(key, value)| (key.to_string(), value));
            let labels: Labels = filler.map(|key| (key, "value")).chain(own).collect();
            assert_eq!(labels.0.index.is_some(), length > 0);
            assert_eq!(
                ["b", name, "a", "value", "", "z"].map(|key| labels.get(key)),
                [Some("first"), Some("é"), Some(""), None, None, None]
            );
            assert_eq!(labels.get_last("b"), Some("last"));
        }
    }

    #[test]
    fn abbreviated_keys_read_as_they_were_written() {
        for (key, _) in ABBREVIATIONS {
            let parsed: Labels = serde_json::from_value(serde_json::json!({key: key})).unwrap();
            assert_eq!(parsed.iter().collect::<Vec<_>>(), [(key, key)]);
            assert_eq!(parsed, Labels::default().with(key, key));
        }
    }
}
