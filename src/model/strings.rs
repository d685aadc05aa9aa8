//! Lists and maps of strings, packed into one allocation that clones share. A cached object has several of each.

use super::Name;
use arcstr::{ArcStr, Substr};
use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

/// A longer list, in bytes, gets an index. Otherwise looking up each item of one list in another takes quadratic time.
const LONGEST_SCANNED: usize = 2_048;
const USUAL_BYTES: usize = 512;

/// Each item after its length, as in `3:app5:nginx`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Packed(ArcStr);

impl Packed {
    fn append(text: &mut String, item: &str) {
        text.extend([itoa::Buffer::new().format(item.len()), ":", item]);
    }

    fn items(&self) -> impl Iterator<Item = &str> + Clone {
        let mut rest = self.0.as_str();
        std::iter::from_fn(move || {
            let digits = rest.bytes().take_while(u8::is_ascii_digit);
            let (colon, length) = digits.fold((0, 0), |(count, length), digit| {
                (count + 1, length * 10 + usize::from(digit - b'0'))
            });
            let item;
            (item, rest) = rest.get(colon + 1..)?.split_at(length);
            Some(item)
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        let mut items = self.items();
        std::iter::from_fn(move || items.next().zip(items.next()))
    }

    fn is_long(&self) -> bool {
        self.0.len() > LONGEST_SCANNED
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Strings {
    packed: Packed,
    index: Option<Arc<BTreeSet<Substr>>>,
}

impl Strings {
    /// A copy with one more item.
    pub fn with(&self, item: &str) -> Self {
        self.iter().chain([item]).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.packed.items()
    }

    pub fn contains(&self, wanted: &str) -> bool {
        match &self.index {
            Some(index) => index.contains(wanted),
            None => self.iter().any(|item| item == wanted),
        }
    }

    /// Whether it has the item or `*`, as the lists in the rules of roles and webhooks are read.
    pub fn includes(&self, item: &str) -> bool {
        self.contains("*") || self.contains(item)
    }

    pub fn is_empty(&self) -> bool {
        self.packed.0.is_empty()
    }

    pub fn join(&self, separator: &str) -> String {
        self.iter().collect::<Vec<_>>().join(separator)
    }
}

impl<Item: AsRef<str>> FromIterator<Item> for Strings {
    fn from_iter<Items: IntoIterator<Item = Item>>(items: Items) -> Self {
        let mut text = String::with_capacity(USUAL_BYTES);
        for item in items {
            Packed::append(&mut text, item.as_ref());
        }
        let packed = Packed(text.into());
        let items = packed.items().map(|item| packed.0.substr_from(item));
        let index = packed.is_long().then(|| Arc::new(items.collect()));
        Self { packed, index }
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
                std::iter::from_fn(|| items.next_element::<Option<Name>>().transpose())
                    .map(|item| item.map(Option::unwrap_or_default))
                    .collect()
            }
        }
        deserializer.deserialize_seq(List)
    }
}

/// A small string map, such as labels or annotations. Where a key stands twice, the first value counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels {
    packed: Packed,
    index: Option<Arc<BTreeMap<Substr, Substr>>>,
}

impl Labels {
    /// `None` also for a value that is no time.
    pub fn time(&self, key: &str) -> Option<jiff::Timestamp> {
        self.get(key)?.parse().ok()
    }

    /// A copy in which the key has this value.
    pub fn with(&self, key: &str, value: &str) -> Self {
        let others = self.iter().filter(|(other, _)| *other != key);
        others.chain([(key, value)]).collect()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> + Clone {
        self.packed.pairs()
    }

    pub fn get(&self, wanted: &str) -> Option<&str> {
        match &self.index {
            Some(index) => index.get(wanted).map(Substr::as_str),
            None => Some(self.iter().find(|(key, _)| *key == wanted)?.1),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.packed.0.is_empty()
    }

    pub fn has_all(&self, wanted: &Self) -> bool {
        wanted
            .iter()
            .all(|(key, value)| self.get(key) == Some(value))
    }

    /// Reads a map, and skips the values of keys that `keep` turns down.
    pub(super) fn read<'de, D: Deserializer<'de>>(
        deserializer: D,
        keep: fn(&str) -> bool,
    ) -> Result<Self, D::Error> {
        struct Map(fn(&str) -> bool);
        impl<'de> Visitor<'de> for Map {
            type Value = Labels;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a map of strings")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Labels, A::Error> {
                let mut kept = Vec::new();
                while let Some(key) = entries.next_key::<Name>()? {
                    if self.0(&key) {
                        let value: Option<Name> = entries.next_value()?;
                        kept.push((key, value.unwrap_or_default()));
                    } else {
                        entries.next_value::<IgnoredAny>()?;
                    }
                }
                Ok(kept.into_iter().collect())
            }
        }
        deserializer.deserialize_map(Map(keep))
    }
}

impl<Key: AsRef<str>, Value: AsRef<str>> FromIterator<(Key, Value)> for Labels {
    fn from_iter<Entries: IntoIterator<Item = (Key, Value)>>(entries: Entries) -> Self {
        let mut text = String::with_capacity(USUAL_BYTES);
        for (key, value) in entries {
            Packed::append(&mut text, key.as_ref());
            Packed::append(&mut text, value.as_ref());
        }
        let packed = Packed(text.into());
        let index = packed.is_long().then(|| {
            let mut index = BTreeMap::new();
            for (key, value) in packed.pairs() {
                let [key, value] = [key, value].map(|item| packed.0.substr_from(item));
                index.entry(key).or_insert(value);
            }
            Arc::new(index)
        });
        Self { packed, index }
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::read(deserializer, |_| true)
    }
}
