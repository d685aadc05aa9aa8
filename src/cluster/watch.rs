//! Follows a set of objects for ever, through lost connections, missing permissions and missing types.

use super::api::{MISSING_FOR, PAGE_SIZE, Raw, Scope, status_of};
use crate::model::{Name, stable_hash};
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use std::collections::HashSet;
use std::time::Duration;

pub enum Change<'a> {
    Applied(&'a Raw),
    Deleted(&'a Raw),
    /// A list has ended. Anything that it did not hold is gone.
    Listed(&'a Listed),
    /// The objects may not be read, or their type is not served.
    Unavailable(String),
}

#[derive(Default)]
pub struct Listed(HashSet<u64>);

impl Listed {
    pub fn holds(&self, namespace: &str, name: &str) -> bool {
        self.0.contains(&stable_hash(&[namespace, name]))
    }

    /// The names among `known` that are gone.
    pub fn missing<'a>(&self, known: impl Iterator<Item = (&'a Name, &'a Name)>) -> Vec<(Name, Name)> {
        known
            .filter(|(namespace, name)| !self.holds(namespace, name))
            .map(|(namespace, name)| (namespace.clone(), name.clone()))
            .collect()
    }
}

pub async fn watch(scope: Scope, mut handle: impl FnMut(Change)) {
    loop {
        let why = watch_while_available(&scope, &mut handle).await;
        handle(Change::Unavailable(why));
        tokio::time::sleep(MISSING_FOR).await;
    }
}

/// Returns why the objects became unavailable.
pub(super) async fn watch_while_available(scope: &Scope, handle: &mut dyn FnMut(Change)) -> String {
    let config = watcher::Config::default().labels(&scope.labels).fields(&scope.fields).page_size(PAGE_SIZE);
    let mut events = watcher::watcher(scope.api.clone(), config).boxed();
    let mut listed = Listed::default();
    while let Some(event) = events.next().await {
        match event {
            Ok(Event::Init) => listed = Listed::default(),
            Ok(Event::InitApply(object)) => {
                listed.0.insert(stable_hash(&[object.namespace(), object.name()]));
                handle(Change::Applied(&object));
            }
            Ok(Event::InitDone) => handle(Change::Listed(&std::mem::take(&mut listed))),
            Ok(Event::Apply(object)) => handle(Change::Applied(&object)),
            Ok(Event::Delete(object)) => handle(Change::Deleted(&object)),
            Err(
                watcher::Error::InitialListFailed(error)
                | watcher::Error::WatchStartFailed(error)
                | watcher::Error::WatchFailed(error),
            ) if matches!(status_of(&error), Some(403 | 404)) => {
                return super::api::message_of(&error);
            }
            Err(watcher::Error::WatchError(status)) if matches!(status.code, 403 | 404) => return status.message,
            Err(error) => {
                tracing::debug!(%error, url = scope.api.resource_url(), "a watch broke off, and will be resumed");
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        }
    }
    "the watch ended".into()
}
