//! Finds the collection of a type: by its Rust type, or for any other by discovery.

use super::collection::{Collection, is_path_segment};
use super::error::{ApiResult, timed, unless_missing};
use crate::model::{Drain, ResourceType, Source, WorkloadKey, keys, split_api_version};
use futures::{StreamExt, stream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use parking_lot::Mutex;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long discovery's word holds that a type exists, and that it does not.
const FOUND_FOR: Duration = Duration::from_secs(300);
const MISSING_FOR: Duration = Duration::from_secs(4);
const DISCOVERIES_AT_ONCE: usize = 16;

#[derive(Clone)]
pub struct Api {
    /// The context and the server, for people.
    pub name: String,
    pub(super) client: kube::Client,
    /// By API version.
    discovered: Arc<Mutex<HashMap<String, Served>>>,
}

struct Served {
    asked: Instant,
    types: Vec<APIResource>,
}

impl Served {
    fn find(&self, kind: &str) -> Option<APIResource> {
        let is_wanted = |served: &&APIResource| served.kind == kind && !served.name.contains('/');
        self.types.iter().find(is_wanted).cloned()
    }
}

impl Api {
    pub fn new(client: kube::Client, name: String) -> Self {
        Self {
            name,
            client,
            discovered: Arc::default(),
        }
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// The objects of a built-in type in one namespace or, with "", in the whole cluster.
    pub fn objects<K: k8s_openapi::Resource>(&self, namespace: &str) -> Collection {
        Collection::new(self, K::API_VERSION, K::URL_PATH_SEGMENT, namespace)
    }

    pub fn source(&self, source: Source, namespace: &str) -> Collection {
        let (api_version, _, plural) = source.names();
        let namespace = if source.is_namespaced() {
            namespace
        } else {
            ""
        };
        let objects = Collection::new(self, api_version, plural, namespace);
        match source {
            Source::Drains => objects.labelled(&format!("{}={}", keys::RECORD, Drain::RECORD)),
            _ => objects,
        }
    }

    /// The workloads of this one's kind and namespace.
    pub fn workloads(&self, key: &WorkloadKey) -> Collection {
        self.source(Source::Workloads(key.kind), &key.namespace)
    }

    /// The objects of a type that may not be served. A cluster-scoped type ignores the namespace.
    pub async fn find(
        &self,
        resource: &ResourceType,
        namespace: &str,
    ) -> ApiResult<Option<Collection>> {
        let found = self.discover(resource).await?;
        Ok(found.map(|found| self.served(resource, &found, namespace)))
    }

    /// The objects of a type that discovery has found.
    pub fn served(
        &self,
        resource: &ResourceType,
        found: &APIResource,
        namespace: &str,
    ) -> Collection {
        let namespace = if found.namespaced { namespace } else { "" };
        Collection::new(self, &resource.api_version, &found.name, namespace)
    }

    /// Each API version outside the core group, every group's preferred one first.
    pub async fn versions(&self) -> ApiResult<Vec<String>> {
        let groups = timed(self.client.list_api_groups())
            .await?
            .groups
            .into_iter();
        let versions =
            groups.flat_map(|group| group.preferred_version.into_iter().chain(group.versions));
        Ok(versions.map(|version| version.group_version).collect())
    }

    /// Its release of Kubernetes, and each API version with its kinds. One whose own server is down has none.
    pub async fn capabilities(&self) -> ApiResult<(String, Vec<(String, Vec<String>)>)> {
        let release = timed(self.client.apiserver_version()).await?.git_version;
        let mut versions = BTreeSet::from_iter(self.versions().await?);
        versions.insert("v1".into());
        let served = stream::iter(versions).map(|version| async move {
            let types = self
                .types_of(&version)
                .await
                .unwrap_or_default()
                .into_iter();
            let types = types.filter(|served| !served.name.contains('/'));
            (version, types.map(|served| served.kind).collect())
        });
        Ok((
            release,
            served.buffered(DISCOVERIES_AT_ONCE).collect().await,
        ))
    }

    async fn types_of(&self, version: &str) -> ApiResult<Vec<APIResource>> {
        let listed = if version.contains('/') {
            timed(self.client.list_api_group_resources(version)).await
        } else {
            timed(self.client.list_core_api_resources(version)).await
        };
        Ok(unless_missing(listed)?
            .map(|list| list.resources)
            .unwrap_or_default())
    }

    /// The objects of a type's kind: at its own version, or else at the first of `versions` that serves it.
    pub async fn find_kind(
        &self,
        named: &ResourceType,
        versions: &[String],
        namespace: &str,
    ) -> ApiResult<Option<Collection>> {
        let served = versions
            .iter()
            .map(|version| ResourceType::new(version, &named.kind));
        let mut served: Vec<_> = served
            .filter(|resource| resource.is_kind_of(named))
            .collect();
        served.sort_by_key(|resource| resource != named);
        for resource in served {
            if let Some(collection) = self.find(&resource, namespace).await? {
                return Ok(Some(collection));
            }
        }
        Ok(None)
    }

    pub async fn discover(&self, resource: &ResourceType) -> ApiResult<Option<APIResource>> {
        let version = resource.api_version.as_str();
        if !version.split('/').all(is_path_segment) {
            return Ok(None);
        }
        if let Some(served) = self.discovered.lock().get(version) {
            let found = served.find(&resource.kind);
            let holds_for = if found.is_some() {
                FOUND_FOR
            } else {
                MISSING_FOR
            };
            if served.asked.elapsed() < holds_for {
                return Ok(found);
            }
        }
        let types = self.types_of(version).await?;
        let served = Served {
            asked: Instant::now(),
            types,
        };
        let found = served.find(&resource.kind);

        let mut discovered = self.discovered.lock();
        discovered.retain(|_, served| served.asked.elapsed() < FOUND_FOR);
        discovered.insert(version.into(), served);
        Ok(found)
    }

    /// Forgets what discovery said of a type's group, after the API server has said otherwise.
    pub(super) fn forget(&self, resource: &ResourceType) {
        let is_of_group = |version: &str| split_api_version(version).0 == resource.group();
        self.discovered
            .lock()
            .retain(|version, _| !is_of_group(version));
    }
}
