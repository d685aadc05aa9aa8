//! Keeps the cached summaries of one built-in type current.

use super::Room;
use super::sharing::SharedParts;
use super::summary::{self, MOST_SUMMARY_BYTES};
use crate::cluster::client::{Change, Collection, Raw};
use crate::engine::{Identity, Mode};
use crate::model::{Meta, Name, Object, Source, keys, listed, stable_hash};
use crate::runtime::{Notice, ProblemKey, State};
use clap::ValueEnum;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

const MODE_LABEL: &str = "mode label";

pub async fn follow_source(collection: Collection, source: Source, state: &State, room: &Room) {
    let mut follower = Follower {
        source,
        state,
        room,
        cached: HashSet::new(),
        has_left_out: false,
        unreadable: BTreeMap::new(),
        shared: SharedParts::default(),
    };
    let mut watch = collection.watch();
    loop {
        match watch.next().await {
            Change::Applied(raw) => follower.apply(&raw).await,
            Change::Deleted(raw) => {
                follower
                    .delete(raw.namespace().into(), raw.name().into())
                    .await
            }
            Change::Listed(names) => {
                // The cache has to hold the whole list before it can show what the list lacks.
                state.writer.flush().await;
                let gone = {
                    let inventory = &state.cache().inventory;
                    names.missing(inventory.names(source).chain(inventory.unreadable(source)))
                };
                for (namespace, name) in gone {
                    follower.delete(namespace, name).await;
                }
                follower.has_left_out = names.count() > follower.cached.len();
                let problem = follower.has_left_out.then(|| follower.lack_of_room());
                follower.set_failure(problem).await;
            }
            Change::Unavailable(error) => {
                let problem = format!("Keelhold cannot read {}: {error}", source.plural());
                follower.set_failure(Some(problem)).await;
            }
        }
    }
}

struct Follower<'a> {
    source: Source,
    state: &'a State,
    room: &'a Room,
    /// A hash of the namespace and name of each object that has taken room.
    cached: HashSet<u64>,
    /// Some object found no room, so the type is unknown until a list fits whole.
    has_left_out: bool,
    /// Why each object cannot be summarized, by `namespace/name`.
    unreadable: BTreeMap<String, String>,
    shared: SharedParts,
}

impl Follower<'_> {
    async fn apply(&mut self, raw: &Raw) {
        let source = self.source;
        let namespace = Name::from(raw.namespace());
        let name = Name::from(raw.name());
        if !self.find_room(&namespace, &name).await {
            return;
        }
        let writer = &self.state.writer;
        match summary::within(MOST_SUMMARY_BYTES, raw.json(), |json| source.parse(json)) {
            Ok(mut object) => {
                self.set_unreadable(&namespace, &name, None);
                match &mut object {
                    Object::Namespace(meta) => check_mode_label(self.state, meta),
                    Object::Workload(workload) => self.shared.share(Arc::make_mut(workload)),
                    Object::Pod(pod) => self.shared.share_tolerations(Arc::make_mut(pod)),
                    _ => {}
                }
                writer
                    .send(move |batch| batch.set(source, &namespace, &name, Some(object)))
                    .await;
            }
            Err(why) => {
                self.set_unreadable(&namespace, &name, Some(why.to_string()));
                writer
                    .send(move |batch| batch.set_unreadable(source, &namespace, &name))
                    .await;
            }
        }
    }

    async fn find_room(&mut self, namespace: &str, name: &str) -> bool {
        let id = stable_hash(&[namespace, name]);
        if self.cached.contains(&id) || self.room.take(self.source) {
            self.cached.insert(id);
            return true;
        }
        if !self.has_left_out {
            self.has_left_out = true;
            self.set_failure(Some(self.lack_of_room())).await;
        }
        false
    }

    fn lack_of_room(&self) -> String {
        let consequence = match self.source {
            Source::Drains | Source::ReplicaSets | Source::Pods => {
                "It lists pods for each eviction, which a slow API server may not answer in time"
                    .into()
            }
            source => format!(
                "It treats {} as unknown, and denies nothing that depends on them",
                source.plural()
            ),
        };
        format!(
            "Keelhold's memory limit has room for {} objects, and the cluster has more. {consequence}. \
             Raise containerResources.limits.memory",
            self.room.most_objects(),
        )
    }

    async fn delete(&mut self, namespace: Name, name: Name) {
        let source = self.source;
        if self.cached.remove(&stable_hash(&[&namespace, &name])) {
            self.room.give_back(source);
        }
        self.set_unreadable(&namespace, &name, None);
        if source == Source::Namespaces {
            self.state
                .problems
                .set(ProblemKey::new(MODE_LABEL, &name), None);
        }
        self.state
            .writer
            .send(move |batch| batch.set(source, &namespace, &name, None))
            .await;
    }

    /// All of a source's unreadable objects are one problem, which names the first few.
    fn set_unreadable(&mut self, namespace: &str, name: &str, why: Option<String>) {
        if why.is_none() && self.unreadable.is_empty() {
            return;
        }
        let key = format!("{namespace}/{name}");
        let key = key.trim_start_matches('/');
        match why {
            Some(why) => self.unreadable.insert(key.into(), why),
            None => self.unreadable.remove(key),
        };
        let plural = self.source.plural();
        let first_few = self
            .unreadable
            .iter()
            .take(3)
            .map(|(key, why)| format!("{key} ({why})"));
        let problem = (!self.unreadable.is_empty()).then(|| {
            format!(
                "Keelhold cannot read some {plural}, and treats them as unknown: {}",
                listed(first_few)
            )
        });
        self.state
            .problems
            .set(ProblemKey::new("unreadable objects", plural), problem);
    }

    async fn set_failure(&self, problem: Option<String>) {
        let source = self.source;
        let is_current = problem.is_none();
        self.state
            .writer
            .publish(move |batch| batch.set_current(source, is_current))
            .await;
        self.state.problems.set(source.plural(), problem);
        self.state.health.has_loaded(source.plural());
    }
}

/// A misspelt mode turns `enforce` into `warn`, which must not go unnoticed.
fn check_mode_label(state: &State, namespace: &Meta) {
    let label = namespace.labels.get(keys::MODE);
    let misspelt = label.filter(|value| Mode::from_str(value, false).is_err());
    let problem = misspelt.map(|value| {
        format!(
            "The namespace {} has the label {}={value}, which is not enforce, warn or audit. \
             Until it is corrected, Keelhold denies and fixes nothing there, and withdraws its budgets",
            namespace.name,
            keys::MODE
        )
    });
    if let Some(message) = &problem {
        let object = Identity::new("v1", "Namespace", "", &namespace.name, &namespace.uid);
        state
            .notices
            .push(Notice::warning(object, "InvalidMode", message.clone()));
    }
    state
        .problems
        .set(ProblemKey::new(MODE_LABEL, &namespace.name), problem);
}
