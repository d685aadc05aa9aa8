//! Keeps a summary of each object of a watch, for a reconciler whose objects are not in the cache.

use super::error::ApiError;
use super::raw::Raw;
use super::watch::{Change, Watch};
use crate::model::Name;
use parking_lot::Mutex;
use std::collections::BTreeMap;

/// A namespace and a name.
pub type ObjectKey = (Name, Name);

pub struct Mirror<T> {
    pub summaries: Mutex<BTreeMap<ObjectKey, T>>,
    summarize: fn(&Raw) -> Option<T>,
}

impl<T: Clone + PartialEq> Mirror<T> {
    pub fn new(summarize: fn(&Raw) -> Option<T>) -> Self {
        Self {
            summaries: Mutex::default(),
            summarize,
        }
    }

    pub fn get(&self, key: &ObjectKey) -> Option<T> {
        self.summaries.lock().get(key).cloned()
    }

    /// `changed` hears of each summary that changes, and after a list of all of them.
    /// `listed` hears when a list has ended, and when the objects cannot be read.
    pub async fn follow(
        &self,
        mut watch: Watch,
        changed: impl Fn(ObjectKey),
        listed: impl Fn(Result<(), ApiError>),
    ) {
        let set = |raw: &Raw, summary: Option<T>| {
            let key: ObjectKey = (raw.namespace().into(), raw.name().into());
            let before = match summary.clone() {
                Some(summary) => self.summaries.lock().insert(key.clone(), summary),
                None => self.summaries.lock().remove(&key),
            };
            if before != summary {
                changed(key);
            }
        };
        loop {
            match watch.next().await {
                Change::Applied(raw) => set(&raw, (self.summarize)(&raw)),
                Change::Deleted(raw) => set(&raw, None),
                Change::Listed(names) => {
                    let mut summaries = self.summaries.lock();
                    summaries.retain(|(namespace, name), _| names.holds(namespace, name));
                    summaries.keys().cloned().for_each(&changed);
                    drop(summaries);
                    listed(Ok(()));
                }
                Change::Unavailable(error) => listed(Err(error)),
            }
        }
    }
}
