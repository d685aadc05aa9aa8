//! A thin layer over the Kubernetes client: objects as JSON text, and types found by discovery.

use crate::model::{ResourceType, Source};
use anyhow::Context;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::{
    ApiResource, DeleteParams, GroupVersionKind, ListParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::DynamicResourceScope;
use parking_lot::Mutex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Small pages keep the first list from setting the peak of memory.
pub(super) const PAGE_SIZE: u32 = 100;
const CALL_TIMEOUT: Duration = Duration::from_secs(15);
const FIELD_MANAGER: &str = "keelhold";
/// How long discovery's word holds that a type exists, and that it does not.
const FOUND_FOR: Duration = Duration::from_secs(300);
pub(super) const MISSING_FOR: Duration = Duration::from_secs(5);

/// Connects as kubectl would; with neither argument, a pod's own service account is the fallback.
pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> anyhow::Result<kube::Client> {
    let options = KubeConfigOptions { context: context.map(String::from), ..KubeConfigOptions::default() };
    let mut config = match kubeconfig {
        Some(path) => {
            let file = Kubeconfig::read_from(path).with_context(|| format!("cannot read the kubeconfig {}", path.display()))?;
            kube::Config::from_custom_kubeconfig(file, &options).await?
        }
        None if context.is_some() => kube::Config::from_kubeconfig(&options).await?,
        None => kube::Config::infer().await.context("no cluster is configured; set KUBECONFIG or pass --kubeconfig")?,
    };
    config.connect_timeout = Some(Duration::from_secs(10));
    Ok(config.try_into()?)
}

pub fn status_of(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// An object as the API server wrote it. Only the metadata that a watch needs is parsed.
#[derive(Clone, Debug)]
pub struct Raw {
    metadata: Box<ObjectMeta>,
    json: Box<RawValue>,
}

impl Raw {
    pub fn json(&self) -> &str {
        self.json.get()
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(self.json()).unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            namespace: Option<String>,
            resource_version: Option<String>,
        }
        #[derive(Deserialize)]
        struct Object {
            #[serde(default)]
            metadata: Identity,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Identity { name, namespace, resource_version } =
            serde_json::from_str::<Object>(json.get()).map_err(serde::de::Error::custom)?.metadata;
        Ok(Self { metadata: Box::new(ObjectMeta { name, namespace, resource_version, ..ObjectMeta::default() }), json })
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl kube::Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        resource.kind.as_str().into()
    }
    fn group(resource: &ApiResource) -> Cow<'_, str> {
        resource.group.as_str().into()
    }
    fn version(resource: &ApiResource) -> Cow<'_, str> {
        resource.version.as_str().into()
    }
    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        resource.plural.as_str().into()
    }
    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }
    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// A type's API version, kind and plural.
pub(super) type Names<'a> = (&'a str, &'a str, &'a str);
pub(super) const CONFIG_MAPS: Names = ("v1", "ConfigMap", "configmaps");
pub(super) const SECRETS: Names = ("v1", "Secret", "secrets");
pub(super) const PODS: Names = ("v1", "Pod", "pods");
pub(super) const LEASES: Names = ("coordination.k8s.io/v1", "Lease", "leases");
pub(super) const REPLICA_SETS: Names = ("apps/v1", "ReplicaSet", "replicasets");
pub(super) const VALIDATING: Names =
    ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations");
pub(super) const MUTATING: Names =
    ("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations");

/// By API version: when it was asked about, and the types that it had.
type Discovery = HashMap<String, (Instant, Vec<APIResource>)>;

#[derive(Clone)]
pub struct Api {
    client: kube::Client,
    discovered: Arc<Mutex<Discovery>>,
}

/// A type that the cluster serves.
pub(super) struct Discovered {
    pub plural: String,
    pub is_namespaced: bool,
}

impl Api {
    pub fn new(client: kube::Client) -> Self {
        Self { client, discovered: Arc::default() }
    }

    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// The objects of a type in one namespace, or with "" in the whole cluster.
    pub(super) fn scope(&self, (api_version, kind, plural): Names, namespace: &str) -> Scope {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(group, version, kind), plural);
        let client = self.client.clone();
        let api = if namespace.is_empty() {
            kube::Api::all_with(client, &resource)
        } else {
            kube::Api::namespaced_with(client, namespace, &resource)
        };
        Scope { api, labels: String::new(), fields: String::new() }
    }

    pub fn source(&self, source: Source, namespace: &str) -> Scope {
        self.scope(source.names(), if source.is_namespaced() { namespace } else { "" })
    }

    pub(super) async fn discover(&self, resource: &ResourceType) -> kube::Result<Option<Discovered>> {
        let find = |served: &[APIResource]| {
            let found = served.iter().find(|served| served.kind == resource.kind && !served.name.contains('/'))?;
            Some(Discovered { plural: found.name.clone(), is_namespaced: found.namespaced })
        };
        let version = resource.api_version.as_str();
        let cached = self.discovered.lock().get(version).map(|(asked, served)| (asked.elapsed(), find(served)));
        match cached {
            Some((age, found)) if age < if found.is_some() { FOUND_FOR } else { MISSING_FOR } => return Ok(found),
            _ if !version.split('/').all(is_path_segment) => return Ok(None),
            _ => {}
        }
        let listed = match version.contains('/') {
            true => timed(self.client.list_api_group_resources(version)).await,
            false => timed(self.client.list_core_api_resources(version)).await,
        };
        let served = unless_missing(listed)?.map(|list| list.resources).unwrap_or_default();
        let found = find(&served);
        let mut discovered = self.discovered.lock();
        discovered.retain(|_, (asked, _)| asked.elapsed() < FOUND_FOR);
        discovered.insert(version.into(), (Instant::now(), served));
        Ok(found)
    }

    /// Forgets what discovery said of a type, after the API server has said otherwise.
    pub(super) fn forget(&self, resource: &ResourceType) {
        self.discovered.lock().remove(resource.api_version.as_str());
    }

    /// Like [`Self::scope`], for a type that may not be served. A cluster-scoped type ignores the namespace.
    pub(super) async fn find(&self, resource: &ResourceType, namespace: &str) -> kube::Result<Option<Scope>> {
        let scope = |found: Discovered| {
            self.scope((&resource.api_version, &resource.kind, &found.plural), if found.is_namespaced { namespace } else { "" })
        };
        Ok(self.discover(resource).await?.map(scope))
    }
}

/// Names from objects and policies go into request paths, and must not be able to steer them.
fn is_path_segment(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte))
}

/// The client retries some errors for minutes, and a cut connection gives none.
async fn timed<T>(call: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    tokio::time::timeout(CALL_TIMEOUT, call).await.map_err(|elapsed| kube::Error::Service(elapsed.into()))?
}

fn unless_missing<T>(result: kube::Result<T>) -> kube::Result<Option<T>> {
    match result {
        Err(error) if status_of(&error) == Some(404) => Ok(None),
        other => other.map(Some),
    }
}

/// Some objects of one type.
#[derive(Clone)]
pub struct Scope {
    pub(super) api: kube::Api<Raw>,
    pub(super) labels: String,
    pub(super) fields: String,
}

impl Scope {
    pub fn labelled(self, selector: &str) -> Self {
        Self { labels: selector.into(), ..self }
    }

    pub fn named(self, name: &str) -> Self {
        Self { fields: format!("metadata.name={name}"), ..self }
    }

    pub async fn get(&self, name: &str) -> kube::Result<Option<Raw>> {
        if is_path_segment(name) { unless_missing(timed(self.api.get(name)).await) } else { Ok(None) }
    }

    /// Hands over each object, a page at a time.
    pub async fn each(&self, mut take: impl FnMut(Raw)) -> kube::Result<()> {
        let mut params = ListParams::default().labels(&self.labels).fields(&self.fields).limit(PAGE_SIZE);
        loop {
            let page = timed(self.api.list(&params)).await?;
            page.items.into_iter().for_each(&mut take);
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// Lists the objects as summaries, leaving out those that `summarize` turns down.
    pub async fn list<T>(&self, summarize: impl Fn(&Raw) -> Option<T>) -> kube::Result<Vec<T>> {
        let mut summaries = Vec::new();
        self.each(|raw| summaries.extend(summarize(&raw))).await?;
        Ok(summaries)
    }

    async fn post(&self, object: &Value, name: Option<&str>, dry_run: bool) -> kube::Result<Raw> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let raw =
            Raw { metadata: Box::default(), json: serde_json::value::to_raw_value(object).map_err(kube::Error::SerdeError)? };
        match name {
            Some(name) => timed(self.api.replace(name, &params, &raw)).await,
            None => timed(self.api.create(&params, &raw)).await,
        }
    }

    pub async fn create(&self, object: &Value) -> kube::Result<Raw> {
        self.post(object, None, false).await
    }

    pub async fn dry_run_create(&self, object: &Value) -> kube::Result<Raw> {
        self.post(object, None, true).await
    }

    /// A compare-and-swap: replaces the version that the object names, or creates it if it names none.
    pub async fn swap(&self, object: &Value) -> kube::Result<Raw> {
        let metadata = &object["metadata"];
        self.post(object, metadata["name"].as_str().filter(|_| metadata["resourceVersion"].is_string()), false).await
    }

    /// A JSON patch if `patch` is a list, and a merge patch otherwise.
    pub async fn patch(&self, name: &str, patch: &Value) -> kube::Result<Raw> {
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..PatchParams::default() };
        let patch = match patch {
            Value::Array(_) => Patch::Json(serde_json::from_value(patch.clone()).map_err(kube::Error::SerdeError)?),
            _ => Patch::Merge(patch),
        };
        timed(self.api.patch(name, &params, &patch)).await
    }

    /// Merges `object` into the stored one, or creates it.
    pub async fn upsert(&self, object: &Value) -> kube::Result<Raw> {
        match unless_missing(self.patch(object["metadata"]["name"].as_str().unwrap_or_default(), object).await)? {
            Some(patched) => Ok(patched),
            None => self.create(object).await,
        }
    }

    /// Deletes an object, if it is still at `resource_version`. One that is already gone counts as deleted.
    pub async fn delete(&self, name: &str, resource_version: Option<&str>) -> kube::Result<()> {
        let preconditions = Some(Preconditions { resource_version: resource_version.map(String::from), uid: None });
        unless_missing(timed(self.api.delete(name, &DeleteParams { preconditions, ..DeleteParams::background() })).await)
            .map(drop)
    }
}

/// An error in the API server's own words, or with its root cause.
pub fn message_of(error: &kube::Error) -> String {
    let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source()).last();
    match error {
        kube::Error::Api(status) => status.message.clone(),
        _ => root.map(ToString::to_string).unwrap_or_default(),
    }
}
