//! A parsed value that knows where it was written.

use crate::model::Name;
use serde::ser::{Serialize, Serializer};
use serde_json::{Number, Value};

#[derive(Clone, Debug)]
pub struct Node {
    pub(super) content: Content,
    pub(super) start: u32,
    pub(super) end: u32,
    pub(super) style: Style,
    /// Written as `*name`: the span is the alias's, and the children's are the anchor's.
    pub(super) is_alias: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Style {
    /// A list or a map that is written with indents.
    Block,
    /// A list or a map in brackets, or an ordinary scalar.
    Flow,
    /// Text after `|` or `>`.
    BlockScalar,
}

#[derive(Clone, Debug)]
pub(super) enum Content {
    Null,
    Bool(bool),
    Number(Number),
    Text(Name),
    List(Box<[Node]>),
    Map(Box<[Entry]>),
}

#[derive(Clone, Debug)]
pub(super) struct Entry {
    pub key: Name,
    pub key_start: u32,
    pub is_merged: bool,
    pub value: Node,
}

impl Entry {
    pub fn key_offset(&self) -> usize {
        self.key_start as usize
    }
}

impl Node {
    pub fn offset(&self) -> usize {
        self.start as usize
    }

    pub fn end(&self) -> usize {
        self.end as usize
    }

    pub fn is_map(&self) -> bool {
        matches!(self.content, Content::Map(_))
    }

    pub fn is_null(&self) -> bool {
        matches!(self.content, Content::Null)
    }

    pub(super) fn entries(&self) -> &[Entry] {
        if let Content::Map(entries) = &self.content {
            entries
        } else {
            &[]
        }
    }

    pub(super) fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn has_key(&self, key: &str) -> bool {
        self.entry(key).is_some()
    }

    pub fn items(&self) -> &[Node] {
        if let Content::List(items) = &self.content {
            items
        } else {
            &[]
        }
    }

    /// The items of a list, or the values of a map.
    pub fn children(&self) -> impl DoubleEndedIterator<Item = &Node> {
        let values = self.entries().iter().map(|entry| &entry.value);
        self.items().iter().chain(values)
    }

    /// Whether the last thing written is text after `|` or `>`.
    pub fn ends_in_block_scalar(&self) -> bool {
        match self.children().next_back() {
            Some(last) => last.ends_in_block_scalar(),
            None => self.style == Style::BlockScalar,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Content::Text(text) = &self.content {
            Some(text)
        } else {
            None
        }
    }

    /// The node at a path such as `spec.containers[0].args`.
    pub fn at(&self, path: &str) -> Option<&Node> {
        steps(path).try_fold(self, |node, step| node.step(step).map(|(_, child)| child))
    }

    pub fn text_at(&self, path: &str) -> Option<&str> {
        self.at(path)?.as_str()
    }

    /// The offset of the path's last key or item, or of the nearest one above it that is written.
    pub fn locate(&self, path: &str) -> usize {
        let mut offset = self.offset();
        let mut node = self;
        for step in steps(path) {
            let Some(next) = node.step(step) else {
                break;
            };
            (offset, node) = next;
        }
        offset
    }

    fn step(&self, step: &str) -> Option<(usize, &Node)> {
        match step.strip_suffix(']') {
            Some(index) => self
                .items()
                .get(index.parse::<usize>().ok()?)
                .map(|item| (item.offset(), item)),
            None => self
                .entry(step)
                .map(|entry| (entry.key_offset(), &entry.value)),
        }
    }

    /// Appends texts to the list under `key` of the map at `path`, making the list if need be. They have no place in the text.
    pub fn append_to_list(&mut self, path: &str, key: &str, items: &[String]) -> Option<()> {
        let map = steps(path).try_fold(self, Self::step_mut)?;
        let unwritten = |content| Node {
            content,
            start: 0,
            end: 0,
            style: Style::Flow,
            is_alias: false,
        };
        let Content::Map(entries) = &mut map.content else {
            return None;
        };
        let (own, mut others): (Vec<_>, Vec<_>) =
            (std::mem::take(entries).into_iter()).partition(|entry| entry.key == key);
        let present = own.iter().flat_map(|entry| entry.value.items()).cloned();
        let added = items
            .iter()
            .map(|item| unwritten(Content::Text(item.into())));
        others.push(Entry {
            key: key.into(),
            key_start: 0,
            is_merged: false,
            value: unwritten(Content::List(present.chain(added).collect())),
        });
        *entries = others.into();
        Some(())
    }

    fn step_mut(&mut self, step: &str) -> Option<&mut Node> {
        match (&mut self.content, step.strip_suffix(']')) {
            (Content::List(items), Some(index)) => items.get_mut(index.parse::<usize>().ok()?),
            (Content::Map(entries), None) => {
                let entry = entries.iter_mut().find(|entry| entry.key == step)?;
                Some(&mut entry.value)
            }
            _ => None,
        }
    }

    /// The same text for any two nodes of the same value, in a fraction of the memory of a [`Value`].
    pub fn into_canonical_json(mut self) -> String {
        self.sort_keys();
        self.to_json()
    }

    fn sort_keys(&mut self) {
        match &mut self.content {
            Content::List(items) => items.iter_mut().for_each(Self::sort_keys),
            Content::Map(entries) => {
                entries.sort_unstable_by(|a, b| a.key.cmp(&b.key));
                entries.iter_mut().for_each(|entry| entry.value.sort_keys());
            }
            _ => {}
        }
    }

    /// As JSON, without the null fields that Kubernetes treats as absent.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    pub fn to_value(&self) -> Value {
        serde_json::to_value(self).unwrap_or_default()
    }

    /// Like [`Self::to_json`], with the name and namespace that a client would fill in.
    pub fn to_json_with_metadata(&self, name: &str, namespace: &str) -> String {
        #[derive(serde::Serialize)]
        struct Object<'a> {
            metadata: Metadata<'a>,
            #[serde(flatten)]
            rest: Fields<'a>,
        }
        #[derive(serde::Serialize)]
        struct Metadata<'a> {
            name: &'a str,
            namespace: &'a str,
            #[serde(flatten)]
            rest: Fields<'a>,
        }
        let rest = Fields {
            entries: self.at("metadata").map(Node::entries).unwrap_or_default(),
            except: &["name", "namespace"],
        };
        let object = Object {
            metadata: Metadata {
                name,
                namespace,
                rest,
            },
            rest: Fields {
                entries: self.entries(),
                except: &["metadata"],
            },
        };
        serde_json::to_string(&object).unwrap_or_default()
    }
}

struct Fields<'a> {
    entries: &'a [Entry],
    except: &'a [&'a str],
}

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let kept = self
            .entries
            .iter()
            .filter(|entry| !entry.value.is_null() && !self.except.contains(&entry.key.as_str()));
        serializer.collect_map(kept.map(|entry| (&entry.key, &entry.value)))
    }
}

pub(super) fn steps(path: &str) -> impl Iterator<Item = &str> {
    path.split(['.', '[']).filter(|step| !step.is_empty())
}

impl Serialize for Node {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.content {
            Content::Null => serializer.serialize_unit(),
            Content::Bool(value) => serializer.serialize_bool(*value),
            Content::Number(number) => number.serialize(serializer),
            Content::Text(text) => serializer.serialize_str(text),
            Content::List(items) => serializer.collect_seq(items),
            Content::Map(entries) => Fields {
                entries,
                except: &[],
            }
            .serialize(serializer),
        }
    }
}
