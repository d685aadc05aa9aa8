//! Lists and maps of strings, packed into one allocation.

use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use std::fmt;

const END: char = '\0';

/// A list of strings. One allocation instead of one per item keeps parsing and caches cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Strings(String);

impl Strings {
    pub fn push(&mut self, item: &str) {
        if item.bytes().fold(false, |found, byte| found | (byte == END as u8)) {
            self.0.push_str(&item.replace(END, "\u{fffd}"));
        } else {
            self.0.push_str(item);
        }
        self.0.push(END);
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        // Items are short, and a plain scan starts faster than `split` does.
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || {
            let (item, following) = rest.split_at(rest.bytes().position(|byte| byte == END as u8)?);
            rest = &following[1..];
            Some(item)
        })
    }

    pub fn contains(&self, wanted: &str) -> bool {
        self.iter().any(|item| item == wanted)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn join(&self, separator: &str) -> String {
        self.iter().collect::<Vec<_>>().join(separator)
    }

    fn with_room() -> Self {
        Self(String::with_capacity(256))
    }

    fn finished(mut self) -> Self {
        self.0.shrink_to_fit();
        self
    }
}

/// Appends a string straight from the parser's buffer.
struct Append<'a>(&'a mut Strings);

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
                let mut list = Strings::with_room();
                while items.next_element_seed(Append(&mut list))?.is_some() {}
                Ok(list.finished())
            }
        }
        deserializer.deserialize_seq(List)
    }
}

/// A small string map, such as labels, annotations or environment variables.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Strings);

impl Labels {
    pub fn push(&mut self, key: &str, value: &str) {
        self.0.push(key);
        self.0.push(value);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let mut items = self.0.iter();
        std::iter::from_fn(move || Some((items.next()?, items.next()?)))
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        self.iter().find(|(key, _)| *key == wanted).map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn finished(self) -> Self {
        Self(self.0.finished())
    }

    /// Reads a map, and skips the values of keys that `keep` turns down.
    pub(super) fn read<'de, D: Deserializer<'de>>(deserializer: D, keep: fn(&str) -> bool) -> Result<Self, D::Error> {
        struct Map(fn(&str) -> bool);
        impl<'de> Visitor<'de> for Map {
            type Value = Labels;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of strings")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Labels, A::Error> {
                let mut pairs = Strings::with_room();
                let mut start = 0;
                while entries.next_key_seed(Append(&mut pairs))?.is_some() {
                    if self.0(pairs.0[start..].trim_end_matches(END)) {
                        entries.next_value_seed(Append(&mut pairs))?;
                    } else {
                        pairs.0.truncate(start);
                        entries.next_value::<serde::de::IgnoredAny>()?;
                    }
                    start = pairs.0.len();
                }
                Ok(Labels(pairs.finished()))
            }
        }
        deserializer.deserialize_map(Map(keep))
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
        assert_eq!((labels.get("a"), labels.get("b"), labels.get("")), (Some(""), Some("a"), None));
    }
}
