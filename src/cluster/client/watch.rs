//! Follows a set of objects for ever, and says when it cannot.
//!
//! kube's own watcher holds each page of a list in memory, waits without limit for a list, and does
//! not tell when a failed watch has resumed. So this one lists and watches by itself.

use super::api::Api;
use super::collection::Collection;
use super::error::{ApiError, ApiResult, timed};
use super::list::{Listed, Listing};
use super::raw::Raw;
use crate::model::{Name, ResourceType, stable_hash};
use crate::runtime::Backoff;
use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, StreamExt, TryStreamExt};
use kube::api::{WatchEvent, WatchParams};
use std::collections::HashSet;
use std::time::Duration;
use tokio::time::Instant;

/// The API server ends each watch after this many seconds, so a silent one shows a dead connection.
const WATCH_SECONDS: u32 = 45;
const LONGEST_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);
/// A watch that has stayed open for this long counts as working.
const SETTLED_AFTER: Duration = Duration::from_secs(1);
/// How long a watch may fail before its objects count as unknown. It bridges a short restart of
/// the API server.
const GRACE: Duration = Duration::from_secs(5);
/// While a watch is down Keelhold protects less, so it never waits for long.
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

type Events = BoxStream<'static, ApiResult<WatchEvent<Raw>>>;

pub enum Change {
    Applied(Raw),
    Deleted(Raw),
    /// A list has ended. Anything that it did not hold is gone.
    Listed(ListedNames),
    /// The objects may not be read, are not served, or have not been reachable for a while. They
    /// are unknown until the next `Listed`.
    Unavailable(ApiError),
}

#[derive(Default)]
pub struct ListedNames(HashSet<u64>);

impl ListedNames {
    pub fn holds(&self, namespace: &str, name: &str) -> bool {
        self.0.contains(&stable_hash(&[namespace, name]))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The namespaces and names among `known` that are gone.
    pub fn missing<'a>(
        &self,
        known: impl Iterator<Item = (&'a Name, &'a Name)>,
    ) -> Vec<(Name, Name)> {
        let gone = known.filter(|(namespace, name)| !self.holds(namespace, name));
        gone.map(|(namespace, name)| (namespace.clone(), name.clone()))
            .collect()
    }
}

enum WatchedType {
    Known(Collection),
    /// A type that may come and go, and is looked up before each list.
    Discovered {
        api: Api,
        resource: ResourceType,
        labels: String,
    },
}

enum Phase {
    Unlisted,
    Listing {
        listing: Box<Listing>,
        names: ListedNames,
    },
    /// The objects are known up to `Watch::resource_version`, and no request is open.
    Listed,
    Watching {
        events: Events,
        opened: Instant,
    },
}

pub struct Watch {
    target: WatchedType,
    collection: Option<Collection>,
    phase: Phase,
    resource_version: String,
    backoff: Backoff,
    retry_at: Option<Instant>,
    failing_since: Option<Instant>,
}

impl Collection {
    pub fn watch(self) -> Watch {
        Watch::new(WatchedType::Known(self))
    }
}

impl Api {
    /// Watches a type in all namespaces, whenever the cluster serves it.
    pub fn watch_type(&self, resource: &ResourceType, labels: &str) -> Watch {
        Watch::new(WatchedType::Discovered {
            api: self.clone(),
            resource: resource.clone(),
            labels: labels.into(),
        })
    }
}

impl Watch {
    fn new(target: WatchedType) -> Self {
        Self {
            target,
            collection: None,
            phase: Phase::Unlisted,
            resource_version: String::new(),
            backoff: Backoff::default(),
            retry_at: None,
            failing_since: None,
        }
    }

    /// Waits for the next change. A call that is cancelled costs a new list, so give each watch a
    /// loop of its own instead of a place in a `select!`.
    pub async fn next(&mut self) -> Change {
        loop {
            if let Some(retry_at) = self.retry_at.take() {
                tokio::time::sleep_until(retry_at).await;
            }
            let began = Instant::now();
            let was_listed = matches!(self.phase, Phase::Listed | Phase::Watching { .. });
            let change = match self.step().await {
                Ok(change) => change,
                Err(error) => self.fail(error, began, was_listed),
            };
            if let Some(change) = change {
                return change;
            }
        }
    }

    /// Takes one step. An error leaves the phase at `Unlisted`.
    async fn step(&mut self) -> ApiResult<Option<Change>> {
        match std::mem::replace(&mut self.phase, Phase::Unlisted) {
            Phase::Unlisted => {
                let collection = self.target.collection().await?;
                self.collection = Some(collection.clone());
                self.phase = Phase::Listing {
                    listing: Box::new(Listing::new(collection)),
                    names: ListedNames::default(),
                };
                Ok(None)
            }
            Phase::Listing { listing, names } => self.list(listing, names).await,
            Phase::Listed => {
                let collection = self.collection.as_ref().ok_or(ApiError::NotServed)?;
                let events = open(collection, &self.resource_version).await?;
                self.phase = Phase::Watching {
                    events,
                    opened: Instant::now(),
                };
                Ok(None)
            }
            Phase::Watching { events, opened } => self.receive(events, opened).await,
        }
    }

    async fn list(
        &mut self,
        mut listing: Box<Listing>,
        mut names: ListedNames,
    ) -> ApiResult<Option<Change>> {
        let change = match listing.next().await? {
            Listed::Object(object) => {
                names
                    .0
                    .insert(stable_hash(&[object.namespace(), object.name()]));
                Some(Change::Applied(object))
            }
            Listed::Restarted => {
                names.0.clear();
                None
            }
            Listed::Ended { resource_version } => {
                self.resource_version = resource_version;
                self.phase = Phase::Listed;
                return Ok(Some(Change::Listed(names)));
            }
        };
        self.phase = Phase::Listing { listing, names };
        Ok(change)
    }

    async fn receive(&mut self, mut events: Events, opened: Instant) -> ApiResult<Option<Change>> {
        let received = tokio::time::timeout(LONGEST_SILENCE, events.try_next()).await;
        let has_settled = opened.elapsed() >= SETTLED_AFTER;
        let received = received.map_err(|_| ApiError::Timeout)?;
        if has_settled {
            self.failing_since = None;
            self.backoff = Backoff::default();
        }
        let change = match received? {
            Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                self.resource_version = object.resource_version().into();
                Some(Change::Applied(object))
            }
            Some(WatchEvent::Deleted(object)) => {
                self.resource_version = object.resource_version().into();
                Some(Change::Deleted(object))
            }
            Some(WatchEvent::Bookmark(bookmark)) => {
                self.resource_version = bookmark.metadata.resource_version;
                None
            }
            Some(WatchEvent::Error(status)) => return Err(ApiError::Refused(status)),
            None if has_settled => {
                self.phase = Phase::Listed;
                return Ok(None);
            }
            None => return Err(ApiError::BrokenOff),
        };
        self.phase = Phase::Watching { events, opened };
        Ok(change)
    }

    /// Plans the next try, and reports a failure that has lasted. `began` is when the step that
    /// failed began.
    fn fail(&mut self, error: ApiError, began: Instant, was_listed: bool) -> Option<Change> {
        let now = Instant::now();
        // A step that timed out was failing all along; any other may have been a healthy wait.
        let since = if matches!(error, ApiError::Timeout) {
            began
        } else {
            now
        };
        let is_first = self.failing_since.is_none();
        let since = *self.failing_since.get_or_insert(since);
        if error.is_expired() && is_first {
            return None;
        }
        self.retry_at = Some(now + self.backoff.after_failure(LONGEST_BACKOFF));

        let is_final =
            error.is_forbidden() || error.is_not_found() || matches!(error, ApiError::NotServed);
        if let WatchedType::Discovered { api, resource, .. } = &self.target
            && error.is_not_found()
        {
            api.forget(resource);
        }
        if is_final || now - since >= GRACE {
            return Some(Change::Unavailable(error));
        }
        if is_first {
            let url = self
                .collection
                .as_ref()
                .map(|collection| collection.requests.url_path.as_str());
            tracing::warn!(%error, url, "a watch broke off, and will be resumed");
        }
        if was_listed && !error.is_expired() {
            self.phase = Phase::Listed;
        }
        None
    }
}

impl WatchedType {
    async fn collection(&self) -> ApiResult<Collection> {
        match self {
            Self::Known(collection) => Ok(collection.clone()),
            Self::Discovered {
                api,
                resource,
                labels,
            } => {
                let found = api.find(resource, "").await?;
                Ok(found.ok_or(ApiError::NotServed)?.labelled(labels))
            }
        }
    }
}

async fn open(collection: &Collection, resource_version: &str) -> ApiResult<Events> {
    let params = WatchParams::default()
        .labels(&collection.labels)
        .fields(&collection.fields)
        .timeout(WATCH_SECONDS);
    let request = collection.requests.watch(&params, resource_version)?;
    let body = timed(collection.client.request_stream(request)).await?;
    let events = body.lines().map(|line| Ok(serde_json::from_str(&line?)?));
    Ok(events.boxed())
}
