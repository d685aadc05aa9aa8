//! Reads and writes single objects of one type.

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
    pub(super) requests: kube::core::Request,
    pub(super) labels: String,
    pub(super) fields: String,
    pub(super) field_manager: &'static str,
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

fn post_params(dry_run: bool) -> PostParams {
    PostParams {
        dry_run,
        field_manager: Some(FIELD_MANAGER.into()),
    }
}

impl Collection {
    pub(super) fn new(
        client: kube::Client,
        api_version: &str,
        plural: &str,
        namespace: &str,
    ) -> Self {
        let root = if api_version.contains('/') {
            "apis"
        } else {
            "api"
        };
        let path = if namespace.is_empty() {
            format!("/{root}/{api_version}/{plural}")
        } else {
            format!("/{root}/{api_version}/namespaces/{namespace}/{plural}")
        };
        Self {
            client,
            requests: kube::core::Request::new(path),
            labels: String::new(),
            fields: String::new(),
            field_manager: FIELD_MANAGER,
        }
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

    async fn send(&self, request: Request<Vec<u8>>) -> ApiResult<Raw> {
        Ok(Raw::new(timed(self.client.request_text(request)).await?)?)
    }

    pub async fn get_raw(&self, name: &str) -> ApiResult<Option<Raw>> {
        if !is_path_segment(name) {
            return Ok(None);
        }
        let request = self.requests.get(name, &GetParams::default())?;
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
        self.send(
            self.requests
                .create(&post_params(false), serde_json::to_vec(object)?)?,
        )
        .await
    }

    pub async fn dry_run_create(&self, object: &impl Serialize) -> ApiResult<Raw> {
        self.send(
            self.requests
                .create(&post_params(true), serde_json::to_vec(object)?)?,
        )
        .await
    }

    /// A compare-and-swap: replaces the version that the object names, or creates the object if it
    /// names none.
    pub async fn swap(
        &self,
        object: &(impl Metadata<Ty = ObjectMeta> + Serialize),
    ) -> ApiResult<Raw> {
        let metadata = object.metadata();
        let (Some(name), Some(_)) = (&metadata.name, &metadata.resource_version) else {
            return self.create(object).await;
        };
        self.send(
            self.requests
                .replace(name, &post_params(false), serde_json::to_vec(object)?)?,
        )
        .await
    }

    async fn patch(&self, name: &str, patch: Patch<&impl Serialize>) -> ApiResult<Raw> {
        let params = PatchParams {
            field_manager: Some(self.field_manager.into()),
            ..PatchParams::default()
        };
        self.send(self.requests.patch(name, &params, &patch)?).await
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
        unless_missing(self.send(self.requests.delete(name, &params)?).await)?;
        Ok(())
    }
}
