//! The cluster as the watches have shown it so far.

mod attachment;
mod node;
mod pod;
mod pods;
mod present;
mod records;
mod warning;

pub use attachment::Attachment;
pub use node::NodeStatus;
pub use pod::{Fault, SeenPod};
pub use warning::Warning;

use crate::model::{self, ConfigKind, Manager, Meta, Name, Source, json_structs};
use crate::store::{Answer, Cluster, Contents, Entry, Fact, Key, Lookup, names_of};
use pods::Pods;
use records::Record;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

/// What one watch delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Feed {
    Objects(Source),
    /// Events of type Warning.
    Warnings,
    Attachments,
    /// Keelhold's own Leases.
    Records,
}

/// What is kept of one object. It is made apart from the rest, so that many can be read at once.
pub enum Sighting {
    Pod(Entry, Arc<SeenPod>),
    Node(Entry, NodeStatus),
    /// With whether some program would put an edit back.
    Webhooks(Entry, bool),
    Object(Entry),
    Warning(Warning),
    Attachment(Attachment),
    Record(Record),
}

pub enum Update {
    Applied(Key, Box<Sighting>),
    Deleted(Key),
    /// A list has ended. This says whether it held an object.
    Listed(Box<dyn Fn(&Key) -> bool + Send>),
    /// An object cannot be summarized, for this reason.
    Unreadable(Key, String),
    Refused(String),
    Unreachable(String),
}

/// What is listed anew before each forecast, and whether that worked.
pub struct Unwatched {
    pub entries: Vec<Entry>,
    pub contents: Contents,
    /// The other objects that decisions have asked for.
    pub answers: HashMap<Lookup, Fact<Answer>>,
}

/// What an update did to a pod or a node.
pub enum Change {
    Pod(Key, Option<Arc<SeenPod>>),
    Node(Name),
}

pub struct Seen {
    pub cluster: Cluster,
    pub(super) pods: Pods,
    pub(super) nodes: BTreeMap<Name, NodeStatus>,
    pub(super) attachments: BTreeMap<Name, Attachment>,
    /// The webhook configurations that a program writes.
    pub(super) kept_webhooks: BTreeSet<(Source, Name)>,
    /// By the Event's name, which starts with that of its object.
    warnings: BTreeMap<Key, Warning>,
    records: BTreeMap<Key, Record>,
    pub(super) keelhold_namespace: Name,
    /// What decisions have asked for and no watch shows, and the answers so far.
    questions: RefCell<HashSet<Lookup>>,
    answers: HashMap<Lookup, Fact<Answer>>,
    listed: BTreeSet<Feed>,
    /// Why each feed is unknown, and why one of its objects is.
    unread: BTreeMap<Feed, String>,
    unreadable: BTreeMap<Feed, String>,
    /// Why each feed that was listed is no longer current.
    stale: BTreeMap<Feed, String>,
}

impl Feed {
    /// Leases are renewed all the time, and only a rehearsal reads them. So it lists them itself.
    pub fn all() -> impl Iterator<Item = Self> {
        let sources = Source::rehearsed().filter(|source| *source != Source::Leases);
        sources
            .map(Self::Objects)
            .chain([Self::Warnings, Self::Attachments, Self::Records])
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::Objects(source) => source.plural(),
            Self::Warnings => "events",
            Self::Attachments => "volumeattachments",
            Self::Records => Source::Drains.plural(),
        }
    }

    /// `None` for an object that is of no use.
    pub fn read(self, json: &str) -> anyhow::Result<Option<Sighting>> {
        let source = match self {
            Self::Objects(source) => source,
            Self::Records => return Ok(Some(Sighting::Record(Record::parse(json)?))),
            Self::Warnings => return Ok(Warning::parse(json)?.map(Sighting::Warning)),
            Self::Attachments => return Ok(Some(Sighting::Attachment(model::parse(json)?))),
        };
        let entry = Entry::parse(json, Some(source))?;
        Ok(Some(match source {
            Source::Pods => Sighting::Pod(entry, SeenPod::parse(json)?.into()),
            Source::Nodes => Sighting::Node(entry, model::parse(json)?),
            _ if Source::WEBHOOKS.contains(&source) => Sighting::Webhooks(entry, is_kept(json)?),
            _ => Sighting::Object(entry),
        }))
    }
}

/// Whether a running program writes the object, and so would put an edit back. Helm writes only when someone runs it.
fn is_kept(json: &str) -> serde_json::Result<bool> {
    json_structs! { ObjectJson { metadata: Meta } }
    let meta = model::parse::<ObjectJson>(json)?.metadata;
    let is_a_programs = matches!(Manager::of(&meta), Some(Manager::Program(_)));
    Ok(is_a_programs || !meta.owner_references.is_empty())
}

impl Default for Seen {
    fn default() -> Self {
        let why = "`keelhold watch` does not ask for them";
        let mut cluster = Cluster::default();
        cluster.contents = Some(Contents {
            unread: ConfigKind::ALL
                .map(|kind| (names_of(kind), why.into()))
                .into(),
            ..Contents::default()
        });
        Self {
            cluster,
            pods: Pods::default(),
            nodes: BTreeMap::new(),
            attachments: BTreeMap::new(),
            kept_webhooks: BTreeSet::new(),
            warnings: BTreeMap::new(),
            records: BTreeMap::new(),
            keelhold_namespace: Name::default(),
            questions: RefCell::default(),
            answers: HashMap::new(),
            listed: BTreeSet::new(),
            unread: BTreeMap::new(),
            unreadable: BTreeMap::new(),
            stale: BTreeMap::new(),
        }
    }
}

impl Seen {
    /// Whether each feed has been listed, or has failed.
    pub fn is_loaded(&self) -> bool {
        Feed::all().all(|feed| self.listed.contains(&feed) || self.unread.contains_key(&feed))
    }

    /// A type without which nothing can be followed, and why it could not be listed.
    pub fn missing_essential(&self) -> Option<(Feed, &str)> {
        let mut feeds = Cluster::ESSENTIAL.map(Feed::Objects).into_iter();
        let feed =
            feeds.find(|feed| !self.listed.contains(feed) && self.unread.contains_key(feed))?;
        Some((feed, self.unread.get(&feed)?))
    }

    pub(super) fn unread(&self) -> impl Iterator<Item = (Feed, &String)> {
        let all = self.unread.iter().chain(&self.unreadable);
        all.map(|(feed, why)| (*feed, why))
    }

    /// Why the nodes or the pods may have changed unseen.
    pub(super) fn why_stale(&self) -> Option<&String> {
        let mut feeds = Cluster::ESSENTIAL.map(Feed::Objects).into_iter();
        feeds.find_map(|feed| self.stale.get(&feed))
    }

    /// The Warning Events about an object, the oldest first.
    pub(super) fn warnings_about<'a>(
        &'a self,
        meta: &'a Meta,
    ) -> impl Iterator<Item = &'a Warning> {
        let start = (
            meta.namespace.clone(),
            Name::from(format!("{}.", meta.name)),
        );
        let later = self.warnings.range(start.clone()..);
        later
            .take_while(move |(key, _)| key.0 == start.0 && key.1.starts_with(&*start.1))
            .map(|(_, warning)| warning)
            .filter(|warning| warning.uid == meta.uid)
    }

    pub fn apply(&mut self, feed: Feed, update: Update) -> Vec<Change> {
        match update {
            Update::Applied(key, sighting) => return Vec::from_iter(self.put(key, *sighting)),
            Update::Deleted(key) => return Vec::from_iter(self.remove(feed, key)),
            Update::Listed(holds) => {
                self.note_listed(feed);
                let gone = self.keys(feed).into_iter().filter(|key| !holds(key));
                return gone.filter_map(|key| self.remove(feed, key)).collect();
            }
            Update::Unreadable(key, why) => {
                if let Feed::Objects(source) = feed {
                    let inventory = &mut self.cluster.inventory;
                    inventory.set_unreadable(source, &key.0, &key.1);
                }
                self.unreadable.insert(feed, why);
            }
            // Someone who may list and not watch gets a new list every few seconds.
            Update::Refused(_) if self.listed.contains(&feed) => {}
            Update::Unreachable(why) if self.listed.contains(&feed) => {
                self.stale.insert(feed, why);
            }
            Update::Refused(why) | Update::Unreachable(why) => self.note_unread(feed, why),
        }
        Vec::new()
    }

    pub fn replace_unwatched(&mut self, unwatched: Unwatched) {
        let Unwatched {
            entries,
            contents,
            answers,
        } = unwatched;
        self.answers = answers;
        self.cluster.forget(Source::Leases);
        self.cluster.forget_resources();
        entries
            .into_iter()
            .for_each(|entry| self.cluster.put(entry));
        let own = self.cluster.contents.get_or_insert_default();
        let is_read = |name: &String| {
            contents.read.contains_key(name) || contents.kept_fields.contains_key(name)
        };
        own.unread.retain(|name, _| !is_read(name));
        own.unread.extend(contents.unread);
        own.read.extend(contents.read);
        own.kept_fields = contents.kept_fields;
    }

    fn note_listed(&mut self, feed: Feed) {
        self.listed.insert(feed);
        self.unread.remove(&feed);
        self.stale.remove(&feed);
        let contents = self.cluster.contents.get_or_insert_default();
        contents.unread.remove(feed.plural());
        contents.read.insert(feed.plural().into(), 0);
    }

    fn note_unread(&mut self, feed: Feed, why: String) {
        let contents = self.cluster.contents.get_or_insert_default();
        contents.unread.insert(feed.plural().into(), why.clone());
        self.unread.insert(feed, why);
    }

    fn keys(&self, feed: Feed) -> Vec<Key> {
        match feed {
            Feed::Objects(source) => self.cluster.keys(source),
            Feed::Records => self.records.keys().cloned().collect(),
            Feed::Warnings => self.warnings.keys().cloned().collect(),
            Feed::Attachments => {
                let names = self.attachments.keys();
                names.map(|name| (Name::default(), name.clone())).collect()
            }
        }
    }

    fn put(&mut self, key: Key, sighting: Sighting) -> Option<Change> {
        match sighting {
            Sighting::Pod(entry, pod) => {
                self.cluster.put(entry);
                let before = self.pods.put(pod);
                return Some(Change::Pod(key, before));
            }
            Sighting::Node(entry, status) => {
                self.cluster.put(entry);
                self.nodes.insert(key.1.clone(), status);
                return Some(Change::Node(key.1));
            }
            Sighting::Webhooks(entry, is_kept) => {
                let id = (entry.source?, key.1);
                match is_kept {
                    true => self.kept_webhooks.insert(id),
                    false => self.kept_webhooks.remove(&id),
                };
                self.cluster.put(entry);
            }
            Sighting::Object(entry) => self.cluster.put(entry),
            Sighting::Record(record) => drop(self.records.insert(key, record)),
            Sighting::Warning(warning) => drop(self.warnings.insert(key, warning)),
            Sighting::Attachment(attachment) => drop(self.attachments.insert(key.1, attachment)),
        }
        None
    }

    fn remove(&mut self, feed: Feed, key: Key) -> Option<Change> {
        match feed {
            Feed::Objects(source) => self.cluster.remove(source, &key),
            Feed::Records => drop(self.records.remove(&key)),
            Feed::Warnings => drop(self.warnings.remove(&key)),
            Feed::Attachments => drop(self.attachments.remove(&key.1)),
        }
        match feed {
            Feed::Objects(Source::Pods) => {
                let before = self.pods.remove(&key);
                Some(Change::Pod(key, before))
            }
            Feed::Objects(Source::Nodes) => {
                self.nodes.remove(&key.1);
                Some(Change::Node(key.1))
            }
            _ => None,
        }
    }
}
