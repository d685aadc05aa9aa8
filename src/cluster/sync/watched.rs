//! Follows one named object.

use crate::cluster::client::{ApiError, Change, Collection};
use serde::de::DeserializeOwned;
use std::sync::Arc;
use tokio::sync::watch;

#[derive(Clone)]
pub enum Seen<K> {
    NotYet,
    Present(Arc<K>),
    Missing,
    Unreadable(Arc<ApiError>),
}

impl<K> Seen<K> {
    pub fn present(&self) -> Option<&K> {
        match self {
            Self::Present(object) => Some(object),
            _ => None,
        }
    }

    pub fn is_pending(&self) -> bool {
        matches!(self, Self::NotYet)
    }
}

pub struct Watched<K> {
    pub collection: Collection,
    pub name: String,
    seen: watch::Sender<Seen<K>>,
}

impl<K: Clone + DeserializeOwned> Watched<K> {
    pub fn new(collection: Collection, name: &str) -> Self {
        Self {
            collection,
            name: name.into(),
            seen: watch::Sender::new(Seen::NotYet),
        }
    }

    pub fn get(&self) -> Seen<K> {
        self.seen.borrow().clone()
    }

    pub async fn follow(&self) {
        let (namespace, name) = (&self.collection.namespace, &self.name);
        let mut watch = self.collection.clone().named(name).watch();
        loop {
            let seen = match watch.next().await {
                Change::Applied(raw) => match raw.parse() {
                    Ok(object) => Seen::Present(Arc::new(object)),
                    Err(error) => Seen::Unreadable(Arc::new(error.into())),
                },
                Change::Listed(names) if names.holds(namespace, name) => continue,
                Change::Listed(_) | Change::Deleted(_) => Seen::Missing,
                Change::Unavailable(error) => Seen::Unreadable(Arc::new(error)),
            };
            self.seen.send_replace(seen);
        }
    }

    /// Calls `changed` now, and after each change.
    pub async fn on_change(&self, changed: impl Fn()) {
        let mut changes = self.seen.subscribe();
        changed();
        while changes.changed().await.is_ok() {
            changed();
        }
    }
}
