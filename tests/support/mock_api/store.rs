//! The mock's objects, and the log of their changes.

use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub plural: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(plural: &str, namespace: &str, name: &str) -> Self {
        Self {
            plural: plural.into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    pub fn of(object: &Value, namespace: &str) -> Self {
        let name = object["metadata"]["name"].as_str().unwrap_or_default();
        Self::new(
            &plural_of(object["kind"].as_str().unwrap()),
            namespace,
            name,
        )
    }
}

pub fn plural_of(kind: &str) -> String {
    let kind = kind.to_lowercase();
    if kind.ends_with('s') {
        kind + "es"
    } else if let Some(start) = kind.strip_suffix("policy") {
        format!("{start}policies")
    } else {
        kind + "s"
    }
}

/// Objects are kept as text, so that a very large cluster fits.
#[derive(Clone)]
pub struct Stored {
    pub json: Arc<str>,
    pub labels: Arc<Value>,
}

impl Stored {
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap()
    }
}

pub struct Event {
    pub kind: &'static str,
    pub key: Key,
    pub object: Stored,
}

#[derive(Default)]
pub struct Store {
    objects: BTreeMap<Key, Stored>,
    /// The event at position N has the resource version N + 1.
    pub events: Vec<Event>,
    /// A watch from before this version has expired.
    pub compacted: usize,
    /// The API version and the kind of each type that has had an object.
    pub types: BTreeSet<(String, String)>,
}

impl Store {
    pub fn get(&self, key: &Key) -> Option<Value> {
        self.objects.get(key).map(Stored::value)
    }

    /// The objects of a type that come after this one.
    pub fn after<'a>(&'a self, key: &Key) -> impl Iterator<Item = (&'a Key, &'a Stored)> + use<'a> {
        let plural = key.plural.clone();
        let later = self
            .objects
            .range((Bound::Excluded(key.clone()), Bound::Unbounded));
        later.take_while(move |(key, _)| key.plural == plural)
    }

    pub fn put(&mut self, key: Key, mut object: Value) -> Value {
        let before = self.get(&key);
        let version = self.events.len() + 1;
        let generation = before.as_ref().map_or(1, |before| {
            before["metadata"]["generation"].as_i64().unwrap()
                + i64::from(before["spec"] != object["spec"])
        });
        let metadata = &mut object["metadata"];
        if metadata["uid"].is_null() {
            metadata["uid"] = before.as_ref().map_or(
                json!(format!("00000000-0000-4000-8000-{version:0>12}")),
                |before| before["metadata"]["uid"].clone(),
            );
        }
        metadata["resourceVersion"] = json!(version.to_string());
        metadata["generation"] = json!(generation);
        if !key.namespace.is_empty() {
            metadata["namespace"] = json!(key.namespace);
        }
        let text = |field: &str| object[field].as_str().unwrap_or_default().to_string();
        self.types.insert((text("apiVersion"), text("kind")));
        let stored = self.log(
            if before.is_some() {
                "MODIFIED"
            } else {
                "ADDED"
            },
            &key,
            &object,
        );
        self.objects.insert(key, stored);
        object
    }

    pub fn remove(&mut self, key: &Key) -> Option<Value> {
        let mut object = self.objects.remove(key)?.value();
        object["metadata"]["resourceVersion"] = json!((self.events.len() + 1).to_string());
        self.log("DELETED", key, &object);
        Some(object)
    }

    pub fn delete(&mut self, plural: &str, namespace: &str, name: &str) {
        self.remove(&Key::new(plural, namespace, name)).unwrap();
    }

    pub fn compact(&mut self) {
        self.compacted = self.events.len();
    }

    fn log(&mut self, kind: &'static str, key: &Key, object: &Value) -> Stored {
        let stored = Stored {
            json: object.to_string().into(),
            labels: object["metadata"]["labels"].clone().into(),
        };
        self.events.push(Event {
            kind,
            key: key.clone(),
            object: stored.clone(),
        });
        stored
    }
}
