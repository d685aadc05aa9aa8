//! Lets the commands decide on a cluster that was read once, as the webhook does on its cache.

use super::client::{Api, ApiResult};
use super::lookups::Reader;
use super::sync::{Room, follow_source};
use crate::engine::{Context, Options};
use crate::model::{
    CustomObject, Kind, Meta, Name, Object, Pod, ResourceType, Selector, Source, Workload,
};
use crate::policy::{Description, Owners, PolicySet};
use crate::runtime::{Cache, LookupPlan, State};
use crate::store::{Cluster, Inventory};
use anyhow::ensure;
use std::sync::Arc;
use std::time::Duration;

/// What kubectl's `-n`, `-A` and `-l` choose.
pub struct Selection {
    /// Empty for all namespaces.
    pub namespace: String,
    pub labels: Selector,
}

pub struct Snapshot {
    pub state: State,
    pub reader: Reader,
    pub selection: Selection,
    /// What could not be read, and why.
    pub gaps: Vec<String>,
}

impl Selection {
    /// Cluster-scoped objects, which are in "", belong to every selection.
    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespace.is_empty() || namespace.is_empty() || self.namespace == namespace
    }
}

impl Snapshot {
    /// Adds the custom resources that the policies name. `pods` are all those of the selected namespace.
    /// An audit also judges described resources, which no other command needs to list.
    pub async fn of(
        cluster: &Cluster,
        pods: Option<Vec<Pod>>,
        api: Api,
        selection: Selection,
        policies: PolicySet,
        options: Options,
        is_for_audit: bool,
    ) -> anyhow::Result<Self> {
        let mut inventory = cluster.inventory.clone();
        let mut gaps = Vec::new();
        for source in Source::ALL {
            if !cluster.has_all(source) {
                inventory.unread.insert(source);
                let plural = source.plural();
                gaps.push(format!(
                    "{plural} cannot be read, so findings that depend on them are left out"
                ));
            } else {
                gaps.extend(cluster.why_unread(source));
            }
        }
        (inventory.knows_pods, inventory.has_finished_pods) = (pods.is_some(), pods.is_some());
        for pod in pods.into_iter().flatten().map(Arc::new) {
            let (meta, object) = (&pod.meta, Object::Pod(pod.clone()));
            inventory.set(Source::Pods, &meta.namespace, &meta.name, Some(object));
        }
        let namespace = &selection.namespace;
        for resource in &policies.watched_types() {
            if let Err(error) = read_custom(&api, resource, namespace, &mut inventory).await {
                gaps.push(format!("{resource} cannot be read: {error}"));
            }
        }
        if is_for_audit {
            gaps.extend(read_described(&api, &policies.owners, namespace, &mut inventory).await);
        }
        let may_exist = namespace.is_empty()
            || inventory.unread.contains(&Source::Namespaces)
            || inventory.namespace(namespace).is_some();
        ensure!(may_exist, "the namespace {namespace} does not exist");
        Ok(Self {
            state: State::start(options, Cache::of_listed(policies, inventory))?,
            reader: Reader::new(api),
            selection,
            gaps,
        })
    }

    /// The selected namespaces that hold something to judge.
    pub fn namespaces(&self) -> Vec<Name> {
        let mut namespaces = Vec::from_iter(self.state.cache().inventory.judged_namespaces());
        namespaces.retain(|namespace| self.selection.has_namespace(namespace));
        namespaces
    }

    /// Whether the label selector takes in an object. One that is gone has no labels.
    pub fn selects(&self, kind: &str, namespace: &str, name: &str) -> bool {
        let (cache, gone) = (self.state.cache(), Meta::default());
        let inventory = &cache.inventory;
        let meta =
            match Source::of_kind(kind).and_then(|source| inventory.get(source, namespace, name)) {
                Some(Object::Workload(workload)) => &workload.meta,
                Some(Object::Budget(budget)) => &budget.meta,
                _ => {
                    let resources = cache.policies.judged_types();
                    let mut of_kind = resources.filter(|resource| resource.kind == kind);
                    let custom = of_kind
                        .find_map(|resource| inventory.custom_object(resource, namespace, name));
                    custom.map_or(&gone, |object| &object.meta)
                }
            };
        self.selection.labels.matches(&meta.labels)
    }

    /// The selected workloads, by namespace, kind and name.
    pub fn workloads(&self) -> Vec<Arc<Workload>> {
        let inventory = &self.state.cache().inventory;
        let mut workloads = Vec::new();
        for namespace in self.namespaces() {
            workloads.extend(inventory.workloads_in(&namespace).cloned());
        }
        workloads.retain(|workload| self.selection.labels.matches(&workload.meta.labels));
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
    pub async fn follow_workloads(&self) {
        let room = Room::within(None);
        let follow = |kind| {
            let source = Source::Workloads(kind);
            follow_source(
                self.reader.api.source(source, &self.selection.namespace),
                source,
                &self.state,
                &room,
            )
        };
        futures::future::join_all(Kind::ALL.map(follow)).await;
    }
}

async fn read_custom(
    api: &Api,
    resource: &ResourceType,
    namespace: &str,
    inventory: &mut Inventory,
) -> ApiResult<()> {
    let Some(collection) = api.find(resource, namespace).await? else {
        return Ok(());
    };
    for object in collection.list_every(CustomObject::parse).await? {
        let object = Arc::new(object);
        let meta = &object.meta;
        inventory.set_custom(resource, &meta.namespace, &meta.name, Some(object.clone()));
    }
    Ok(())
}

/// Stores the described resources that rules judge, and says which could not be read.
async fn read_described(
    api: &Api,
    owners: &Owners,
    namespace: &str,
    inventory: &mut Inventory,
) -> Vec<String> {
    let versions = match api.versions().await {
        Ok(versions) => versions,
        Err(error) => {
            return vec![format!(
                "operators' resources cannot be looked for: {error}"
            )];
        }
    };
    let mut gaps = Vec::new();
    for description in owners.iter().filter(|one| one.has_findings()) {
        match list_whole(api, &versions, description, namespace).await {
            Ok(objects) => {
                for object in objects {
                    description.store(&Arc::new(object), inventory);
                }
            }
            // Few roles grant every operator's types, and a definition often outlasts its operator.
            Err(error) if error.is_forbidden() && !owners.is_in_use(description, inventory) => {}
            Err(error) => gaps.push(format!(
                "{} cannot be read: {error}",
                description.managed.resource
            )),
        }
    }
    gaps
}

async fn list_whole(
    api: &Api,
    versions: &[String],
    description: Description<'_>,
    namespace: &str,
) -> ApiResult<Vec<CustomObject>> {
    match api
        .find_kind(&description.managed.resource, versions, namespace)
        .await?
    {
        Some(collection) => collection.list_every(CustomObject::parse).await,
        None => Ok(Vec::new()),
    }
}
