//! Follows a set of objects for ever, and says when it cannot.
//!
//! kube's own watcher holds each page of a list in memory, waits without limit for a list, and does
//! not tell when a failed watch has resumed. So this one lists and watches by itself.

use super::api::Api;
use super::collection::Collection;
use super::error::{ApiError, ApiResult, timed};
use super::list::Arrival;
use super::raw::Raw;
use crate::model::{Name, ResourceType, stable_hash};
use crate::runtime::Backoff;
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::BoxStream;
use futures::{AsyncBufReadExt, FutureExt, StreamExt, TryStreamExt};
use kube::api::{WatchEvent, WatchParams};
use std::collections::HashSet;
use std::convert::Infallible;
use std::time::Duration;
use tokio::sync::mpsc;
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
        takes_any_version: bool,
    },
}

/// It does its work only while [`Watch::next`] is awaited.
pub struct Watch {
    follower: BoxFuture<'static, Infallible>,
    changes: mpsc::Receiver<Change>,
}

struct Follower {
    watched: WatchedType,
    changes: mpsc::Sender<Change>,
    /// Up to where the objects are known. `None` when they have to be listed.
    resource_version: Option<String>,
    /// For the log.
    url: Option<String>,
    failing_since: Option<Instant>,
    backoff: Backoff,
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
            takes_any_version: false,
        })
    }

    /// Watches a type's kind in all namespaces, at whichever version the cluster serves.
    pub fn watch_kind(&self, resource: &ResourceType) -> Watch {
        Watch::new(WatchedType::Discovered {
            api: self.clone(),
            resource: resource.clone(),
            labels: String::new(),
            takes_any_version: true,
        })
    }
}

impl Watch {
    fn new(watched: WatchedType) -> Self {
        let (sender, changes) = mpsc::channel(1);
        let follower = Follower {
            watched,
            changes: sender,
            resource_version: None,
            url: None,
            failing_since: None,
            backoff: Backoff::default(),
        };
        Self {
            follower: Box::pin(follower.run()),
            changes,
        }
    }

    pub async fn next(&mut self) -> Change {
        tokio::select! {
            biased;
            Some(change) = self.changes.recv() => change,
            never = &mut self.follower => match never {},
        }
    }
}

impl Follower {
    async fn run(mut self) -> Infallible {
        loop {
            let Err(error) = self.follow().await;
            self.recover(error).await;
        }
    }

    async fn tell(&self, change: Change) {
        // The receiver lives as long as this does.
        self.changes.send(change).await.ok();
    }

    async fn follow(&mut self) -> ApiResult<Infallible> {
        let collection = self.watched.collection().await?;
        self.url = Some(collection.requests().url_path);
        loop {
            match &self.resource_version {
                None => self.list(&collection).await?,
                Some(version) => self.receive(open(&collection, version).await?).await?,
            }
        }
    }

    async fn list(&mut self, collection: &Collection) -> ApiResult<()> {
        let mut names = HashSet::new();
        let take = |arrival| {
            let applied = match arrival {
                Arrival::Object(object) => {
                    names.insert(stable_hash(&[object.namespace(), object.name()]));
                    Some(self.tell(Change::Applied(object)))
                }
                Arrival::StartOver => {
                    names.clear();
                    None
                }
            };
            OptionFuture::from(applied).map(drop)
        };
        self.resource_version = Some(collection.list_each(take).await?);
        self.tell(Change::Listed(ListedNames(names))).await;
        Ok(())
    }

    /// Until the API server ends the watch.
    async fn receive(&mut self, mut events: Events) -> ApiResult<()> {
        let opened = Instant::now();
        loop {
            let received = tokio::time::timeout(LONGEST_SILENCE, events.try_next()).await;
            let received = received.map_err(|_| ApiError::Timeout)?;
            let has_settled = opened.elapsed() >= SETTLED_AFTER;
            if has_settled {
                self.failing_since = None;
                self.backoff = Backoff::default();
            }
            match received? {
                Some(WatchEvent::Added(object) | WatchEvent::Modified(object)) => {
                    self.resource_version = Some(object.resource_version().into());
                    self.tell(Change::Applied(object)).await;
                }
                Some(WatchEvent::Deleted(object)) => {
                    self.resource_version = Some(object.resource_version().into());
                    self.tell(Change::Deleted(object)).await;
                }
                Some(WatchEvent::Bookmark(bookmark)) => {
                    self.resource_version = Some(bookmark.metadata.resource_version);
                }
                Some(WatchEvent::Error(status)) => return Err(ApiError::Refused(status)),
                None if has_settled => return Ok(()),
                None => return Err(ApiError::BrokenOff),
            }
        }
    }

    /// Reports a failure that is final or has lasted, and waits until the next try.
    async fn recover(&mut self, error: ApiError) {
        let is_first = self.failing_since.is_none();
        let since = *self.failing_since.get_or_insert_with(Instant::now);
        if error.is_expired() {
            self.resource_version = None;
            if is_first {
                return;
            }
        }
        if let WatchedType::Discovered { api, resource, .. } = &self.watched
            && error.is_not_found()
        {
            api.forget(resource);
        }
        let is_final =
            error.is_forbidden() || error.is_not_found() || matches!(error, ApiError::NotServed);
        // Every timeout is longer than the grace.
        let has_lasted = since.elapsed() >= GRACE || matches!(error, ApiError::Timeout);
        if is_final || has_lasted {
            self.resource_version = None;
            self.tell(Change::Unavailable(error)).await;
        } else if is_first {
            tracing::warn!(%error, url = self.url, "a watch broke off, and will be resumed");
        }
        tokio::time::sleep(self.backoff.after_failure(LONGEST_BACKOFF)).await;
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
                takes_any_version,
            } => {
                let found = match takes_any_version {
                    true => api.find_kind(resource, &api.versions().await?, "").await?,
                    false => api.find(resource, "").await?,
                };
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
    let request = collection.requests().watch(&params, resource_version)?;
    let body = timed(collection.client.request_stream(request)).await?;
    let events = body.lines().map(|line| Ok(serde_json::from_str(&line?)?));
    Ok(events.boxed())
}
