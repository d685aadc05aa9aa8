//! Reads and writes single objects of one type.

use super::api::Api;
use super::error::{ApiError, ApiResult, timed, unless_missing};
use super::raw::Raw;
use axum::http::Request;
use k8s_openapi::Metadata;
use kube::api::{
    DeleteParams, GetParams, ObjectMeta, Patch, PatchParams, PostParams, Preconditions,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

const FIELD_MANAGER: &str = "keelhold";
/// Owns the fields that `disown` gives up, so that Keelhold keeps its other fields of the same object.
const TEMPORARY_FIELD_MANAGER: &str = "keelhold-temporary";

/// Some objects of one type.
#[derive(Clone)]
pub struct Collection {
    pub(super) client: kube::Client,
    api_version: String,
    plural: String,
    /// Empty for the whole cluster.
    pub namespace: String,
    pub(super) labels: String,
    pub(super) fields: String,
    pub(super) is_metadata_only: bool,
    field_manager: &'static str,
}

/// Names from objects and policies go into request paths, and must not be able to steer them.
pub(super) fn is_path_segment(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:".contains(&byte);
    !matches!(name, "" | "." | "..") && name.bytes().all(is_plain)
}

impl From<kube::core::request::Error> for ApiError {
    fn from(error: kube::core::request::Error) -> Self {
        Self::Transport(error.into())
    }
}

impl Collection {
    pub(super) fn new(api: &Api, api_version: &str, plural: &str, namespace: &str) -> Self {
        Self {
            client: api.client.clone(),
            api_version: api_version.into(),
            plural: plural.into(),
            namespace: namespace.into(),
            labels: String::new(),
            fields: String::new(),
            is_metadata_only: false,
            field_manager: FIELD_MANAGER,
        }
    }

    pub(super) fn requests(&self) -> kube::core::Request {
        let (version, plural) = (&self.api_version, &self.plural);
        let root = if version.contains('/') { "apis" } else { "api" };
        kube::core::Request::new(match self.namespace.as_str() {
            "" => format!("/{root}/{version}/{plural}"),
            namespace => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
        })
    }

    /// Narrows lists and watches by a label selector.
    pub fn labelled(self, selector: &str) -> Self {
        Self {
            labels: selector.into(),
            ..self
        }
    }

    /// Narrows lists and watches by a field selector.
    pub fn with_fields(self, selector: &str) -> Self {
        Self {
            fields: selector.into(),
            ..self
        }
    }

    /// Has lists give each object's metadata alone.
    pub fn metadata_only(self) -> Self {
        Self {
            is_metadata_only: true,
            ..self
        }
    }

    pub fn named(self, name: &str) -> Self {
        self.with_fields(&format!("metadata.name={name}"))
    }

    /// Marks the fields that patches set, for `disown`.
    pub fn owning_temporarily(self) -> Self {
        Self {
            field_manager: TEMPORARY_FIELD_MANAGER,
            ..self
        }
    }

    pub(super) async fn send(&self, request: Request<Vec<u8>>) -> ApiResult<Raw> {
        Ok(Raw::new(timed(self.client.request_text(request)).await?)?)
    }

    pub async fn get_raw(&self, name: &str) -> ApiResult<Option<Raw>> {
        if !is_path_segment(name) {
            return Ok(None);
        }
        let request = self.requests().get(name, &GetParams::default())?;
        unless_missing(self.send(request).await)
    }

    pub async fn get<K: DeserializeOwned>(&self, name: &str) -> ApiResult<Option<K>> {
        Ok(self
            .get_raw(name)
            .await?
            .map(|raw| raw.parse())
            .transpose()?)
    }

    pub async fn create(&self, object: &impl Serialize) -> ApiResult<Raw> {
        self.write(None, false, object).await
    }

    pub async fn dry_run_create(&self, object: &impl Serialize) -> ApiResult<Raw> {
        self.write(None, true, object).await
    }

    /// A compare-and-swap: replaces the version that the object names, or creates the object if it
    /// names none.
    pub async fn swap(
        &self,
        object: &(impl Metadata<Ty = ObjectMeta> + Serialize),
    ) -> ApiResult<Raw> {
        let metadata = object.metadata();
        let replaced = metadata
            .resource_version
            .as_ref()
            .and(metadata.name.as_deref());
        self.write(replaced, false, object).await
    }

    pub(super) async fn write(
        &self,
        replaced: Option<&str>,
        dry_run: bool,
        object: &impl Serialize,
    ) -> ApiResult<Raw> {
        let params = PostParams {
            dry_run,
            field_manager: Some(FIELD_MANAGER.into()),
        };
        let body = serde_json::to_vec(object)?;
        let request = match replaced {
            Some(name) => self.requests().replace(name, &params, body),
            None => self.requests().create(&params, body),
        };
        self.send(request?).await
    }

    async fn patch(&self, name: &str, patch: Patch<&impl Serialize>) -> ApiResult<Raw> {
        let params = PatchParams {
            field_manager: Some(self.field_manager.into()),
            ..PatchParams::default()
        };
        self.send(self.requests().patch(name, &params, &patch)?)
            .await
    }

    pub async fn merge_patch(&self, name: &str, patch: &impl Serialize) -> ApiResult<Raw> {
        self.patch(name, Patch::Merge(patch)).await
    }

    /// `operations` is anything that serializes as a JSON patch.
    pub async fn json_patch(&self, name: &str, operations: &impl Serialize) -> ApiResult<Raw> {
        let operations = serde_json::from_value(serde_json::to_value(operations)?)?;
        self.patch(name, Patch::<&()>::Json(operations)).await
    }

    /// Gives up the fields of an object that are owned temporarily. They keep their values, and a later
    /// server-side apply may change them without a conflict.
    pub async fn disown(&self, object: &ObjectMeta) -> ApiResult<()> {
        let managers = object.managed_fields.as_deref().unwrap_or_default();
        let mut others = managers.to_vec();
        others.retain(|entry| entry.manager.as_deref() != Some(TEMPORARY_FIELD_MANAGER));
        // The API server takes an empty list to mean no change.
        if others.len() == managers.len() || others.is_empty() {
            return Ok(());
        }
        let metadata = ObjectMeta {
            resource_version: object.resource_version.clone(),
            managed_fields: Some(others),
            ..ObjectMeta::default()
        };
        let name = object.name.as_deref().unwrap_or_default();
        self.merge_patch(name, &serde_json::json!({"metadata": metadata}))
            .await?;
        Ok(())
    }

    /// Merges `object` into the stored one, or creates it.
    pub async fn upsert(&self, name: &str, object: &impl Serialize) -> ApiResult<Raw> {
        match unless_missing(self.merge_patch(name, object).await)? {
            Some(patched) => Ok(patched),
            None => self.create(object).await,
        }
    }

    /// Deletes an object, if it is still at `resource_version`. One that is gone counts as deleted.
    pub async fn delete(&self, name: &str, resource_version: Option<&str>) -> ApiResult<()> {
        let preconditions = Preconditions {
            resource_version: resource_version.map(String::from),
            uid: None,
        };
        let params = DeleteParams {
            preconditions: Some(preconditions),
            ..DeleteParams::background()
        };
        unless_missing(self.send(self.requests().delete(name, &params)?).await)?;
        Ok(())
    }

    /// Deletes the objects one by one, which needs no permission to delete a collection.
    pub async fn delete_all(&self) -> ApiResult<()> {
        for meta in self.list(|raw| raw.meta().ok()).await? {
            let mut neighbours = self.clone();
            neighbours.namespace = meta.namespace.to_string();
            neighbours.delete(&meta.name, None).await?;
        }
        Ok(())
    }
}
