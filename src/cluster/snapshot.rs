//! Reads a cluster once, for the commands that need no installed webhook.

use super::client::{Api, ApiResult, Collection, Raw};
use super::lookups::Reader;
use super::sync::{Room, follow_source};
use crate::engine::{Context, Options};
use crate::model::{CustomObject, Kind, Name, ResourceType, Source, Workload};
use crate::policy::PolicySet;
use crate::runtime::{Cache, LookupPlan, State};
use crate::store::{History, Origin};
use anyhow::{Context as _, ensure};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

/// What kubectl's `-n`, `-A` and `-l` choose.
pub struct Selection {
    /// Empty for all namespaces.
    pub namespace: String,
    pub labels: Option<String>,
}

pub struct Snapshot {
    pub state: State,
    pub reader: Reader,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
    /// The objects that the label selector takes in, if there is one.
    selected: Option<HashSet<Selected>>,
}

#[derive(PartialEq, Eq, Hash)]
struct Selected {
    kind: Name,
    namespace: Name,
    name: Name,
}

/// A snapshot while it is being read.
struct Loader<'a> {
    api: &'a Api,
    selection: &'a Selection,
    cache: Cache,
    gaps: Vec<String>,
    selected: HashSet<Selected>,
}

impl Snapshot {
    pub async fn take(
        api: Api,
        selection: &Selection,
        policies: PolicySet,
        options: Options,
    ) -> anyhow::Result<Self> {
        let types = policies.watched_types();
        let mut cache = Cache::new(policies, Origin::Cluster);
        cache.history = History::loaded();
        let mut loader = Loader {
            api: &api,
            selection,
            cache,
            gaps: Vec::new(),
            selected: HashSet::new(),
        };
        for source in Source::ALL {
            loader.read_source(source).await?;
        }
        for resource in &types {
            if let Err(error) = loader.read_custom(resource).await {
                loader
                    .gaps
                    .push(format!("{resource} cannot be read: {error}"));
            }
        }
        let Loader {
            cache,
            gaps,
            selected,
            ..
        } = loader;

        let namespace = &selection.namespace;
        let may_exist = namespace.is_empty()
            || cache.inventory.unread.contains(&Source::Namespaces)
            || cache.inventory.namespace(namespace).is_some();
        ensure!(may_exist, "the namespace {namespace} does not exist");
        Ok(Self {
            state: State::start(options, cache)?,
            reader: Reader::new(api),
            gaps,
            selected: selection.labels.is_some().then_some(selected),
        })
    }

    pub fn selects(&self, kind: &str, namespace: &str, name: &str) -> bool {
        let object = Selected {
            kind: kind.into(),
            namespace: namespace.into(),
            name: name.into(),
        };
        self.selected
            .as_ref()
            .is_none_or(|selected| selected.contains(&object))
    }

    /// The selected workloads, by namespace, kind and name.
    pub fn workloads(&self) -> Vec<Arc<Workload>> {
        let inventory = &self.state.cache().inventory;
        let mut workloads = Vec::new();
        for namespace in inventory.judged_namespaces() {
            workloads.extend(inventory.workloads_in(&namespace).cloned());
        }
        workloads.retain(|workload| {
            self.selects(
                workload.kind.name(),
                &workload.meta.namespace,
                &workload.meta.name,
            )
        });
        workloads
    }

    /// Decides, with lookups for up to `patience`.
    pub async fn decide<T>(&self, patience: Duration, decide: impl Fn(Context) -> T) -> T {
        let plan = LookupPlan {
            lookups: &self.reader,
            deadline: tokio::time::Instant::now() + patience,
            reviews_access: false,
        };
        self.state.decide(plan, decide).await.outcome
    }

    /// Keeps the workloads current, for as long as the future runs.
    pub async fn follow_workloads(&self, namespace: &str) {
        let room = Room::within(None);
        let follow = |kind| {
            let source = Source::Workloads(kind);
            follow_source(
                self.reader.api.source(source, namespace),
                source,
                &self.state,
                &room,
            )
        };
        futures::future::join_all(Kind::ALL.map(follow)).await;
    }
}

impl Loader<'_> {
    async fn read_source(&mut self, source: Source) -> anyhow::Result<()> {
        let (_, kind, plural) = source.names();
        // A Lease, and so the Role that grants it, may be in any namespace.
        let namespace = if Source::RBAC.contains(&source) {
            ""
        } else {
            &self.selection.namespace
        };
        let collection = self.api.source(source, namespace);
        let summarize = |raw: &Raw| {
            Some((
                Name::from(raw.namespace()),
                Name::from(raw.name()),
                source.parse(raw.json()),
            ))
        };
        let objects = match collection.list(summarize).await {
            Ok(objects) => objects,
            Err(error) if error.is_forbidden() && !matches!(source, Source::Workloads(_)) => {
                self.gaps.push(format!(
                    "{plural} cannot be read, so findings that depend on them are left out"
                ));
                return Ok(());
            }
            Err(error) => anyhow::bail!("cannot list {plural}: {error}"),
        };
        let inventory = &mut self.cache.inventory;
        for (namespace, name, object) in objects {
            match object {
                Ok(object) => {
                    inventory.set(source, &namespace, &name, Some(object));
                }
                Err(error) => {
                    self.gaps
                        .push(format!("{kind} {namespace}/{name} cannot be read: {error}"));
                    inventory.set_unreadable(source, &namespace, &name);
                }
            }
        }
        self.cache.mark_current(source);

        if let Some(labels) = &self.selection.labels
            && matches!(source, Source::Workloads(_) | Source::Budgets)
        {
            self.select(collection, kind, labels)
                .await
                .with_context(|| format!("cannot select by `{labels}`"))?;
        }
        Ok(())
    }

    async fn read_custom(&mut self, resource: &ResourceType) -> ApiResult<()> {
        let Some(collection) = self.api.find(resource, &self.selection.namespace).await? else {
            return Ok(());
        };
        for object in collection
            .list(|raw| Some(CustomObject::parse(raw.json())))
            .await?
        {
            let object = Arc::new(object?);
            let meta = &object.meta;
            self.cache.inventory.set_custom(
                resource,
                &meta.namespace,
                &meta.name,
                Some(object.clone()),
            );
        }
        match &self.selection.labels {
            Some(labels) => self.select(collection, &resource.kind, labels).await,
            None => Ok(()),
        }
    }

    async fn select(&mut self, collection: Collection, kind: &str, labels: &str) -> ApiResult<()> {
        let identify = |raw: &Raw| {
            Some(Selected {
                kind: kind.into(),
                namespace: raw.namespace().into(),
                name: raw.name().into(),
            })
        };
        self.selected
            .extend(collection.labelled(labels).list(identify).await?);
        Ok(())
    }
}
