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

pub struct Watched<K>(watch::Sender<Seen<K>>);

impl<K> Default for Watched<K> {
    fn default() -> Self {
        Self(watch::Sender::new(Seen::NotYet))
    }
}

impl<K: Clone + DeserializeOwned> Watched<K> {
    pub fn get(&self) -> Seen<K> {
        self.0.borrow().clone()
    }

    /// `namespace` is empty for a cluster-scoped object.
    pub async fn follow(&self, collection: Collection, namespace: &str, name: &str) {
        let mut watch = collection.named(name).watch();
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
            self.0.send_replace(seen);
        }
    }

    /// Calls `changed` now, and after each change.
    pub async fn on_change(&self, changed: impl Fn()) {
        let mut changes = self.0.subscribe();
        changed();
        while changes.changed().await.is_ok() {
            changed();
        }
    }
}
