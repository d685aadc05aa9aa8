//! The watches of an upgrade that is followed. None of them is on Secrets.

use super::client::{Api, ApiError, Change, Collection, Raw};
use super::described::list_described;
use super::everything::collection;
use super::lookups::Reader;
use crate::model::{Source, keys};
use crate::policy::PolicySet;
use crate::progress::{Feed, Unwatched, Update};
use crate::runtime::Lookups;
use crate::store::{Contents, Entry, Lookup};
use k8s_openapi::api::core::v1::Event;
use k8s_openapi::api::storage::v1::VolumeAttachment;
use std::collections::HashMap;
use tokio::sync::mpsc;
use tokio::task::JoinSet;

/// While the receiver is busy, the watches read only this far ahead.
const UPDATES_IN_FLIGHT: usize = 1_024;

/// The watches end when this is dropped.
pub struct Feeds {
    pub updates: mpsc::Receiver<(Feed, Update)>,
    _tasks: JoinSet<()>,
}

impl Feeds {
    pub fn start(api: &Api) -> Self {
        let (sender, updates) = mpsc::channel(UPDATES_IN_FLIGHT);
        let mut tasks = JoinSet::new();
        for feed in Feed::all() {
            tasks.spawn(follow(feed, collection_of(api, feed), sender.clone()));
        }
        Self {
            updates,
            _tasks: tasks,
        }
    }
}

fn collection_of(api: &Api, feed: Feed) -> Collection {
    match feed {
        Feed::Objects(source) => collection(api, source, ""),
        Feed::Records => api.source(Source::Leases, "").labelled(keys::RECORD),
        Feed::Warnings => api.objects::<Event>("").with_fields("type=Warning"),
        Feed::Attachments => api.objects::<VolumeAttachment>(""),
    }
}

async fn follow(feed: Feed, collection: Collection, updates: mpsc::Sender<(Feed, Update)>) {
    let mut watch = collection.watch();
    loop {
        if let Some(update) = update_for(feed, watch.next().await)
            && updates.send((feed, update)).await.is_err()
        {
            return;
        }
    }
}

fn update_for(feed: Feed, change: Change) -> Option<Update> {
    Some(match change {
        Change::Applied(raw) => {
            let key = (raw.namespace().into(), raw.name().into());
            match feed.read(raw.json()) {
                Ok(sighting) => Update::Applied(key, Box::new(sighting?)),
                Err(error) => Update::Unreadable(key, error.to_string()),
            }
        }
        Change::Deleted(raw) => Update::Deleted((raw.namespace().into(), raw.name().into())),
        Change::Listed(names) => Update::Listed(Box::new(move |key| names.holds(&key.0, &key.1))),
        Change::Unavailable(error) => update_for_failure(feed, &error),
    })
}

fn update_for_failure(feed: Feed, error: &ApiError) -> Update {
    // Only clusters from 1.34 on serve these.
    if feed == Feed::Objects(Source::DeviceClasses) && error.is_not_found() {
        Update::Listed(Box::new(|_| false))
    } else if error.is_forbidden() {
        Update::Refused(error.to_string())
    } else {
        Update::Unreachable(error.to_string())
    }
}

/// Lists what changes too often to be watched, or has too many types: Leases, the resources of operators and
/// upgraders, and the objects that gates read.
pub async fn list_unwatched(api: &Api, policies: &PolicySet, questions: Vec<Lookup>) -> Unwatched {
    let mut contents = Contents::default();
    let described = list_described(api, policies, &mut contents).await;
    let described = described.iter();
    let mut entries: Vec<Entry> = described
        .flat_map(|object| Entry::parse(&object.to_string(), None))
        .collect();
    let (source, plural) = (Source::Leases, Source::Leases.plural().to_string());
    let leases = collection(api, source, "");
    let read = |raw: &Raw| Entry::parse(raw.json(), Some(source)).ok();
    match leases.list(read).await {
        Ok(leases) => {
            contents.read.insert(plural, leases.len());
            entries.extend(leases);
        }
        Err(error) => drop(contents.unread.insert(plural, error.to_string())),
    }
    let (reader, mut answers) = (Reader::new(api.clone()), HashMap::new());
    for question in questions {
        let answer = reader.look_up(&question).await;
        answers.insert(question, answer);
    }
    Unwatched {
        entries,
        contents,
        answers,
    }
}
