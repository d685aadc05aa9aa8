//! Writes that the API server judges and does not store.

use super::collection::{Collection, is_path_segment};
use super::error::{ApiResult, unless_missing};
use kube::api::{GetParams, Patch, PatchParams};
use serde_json::Value;

impl Collection {
    /// Whether a path with this name leads to an object of this collection, and to nothing else.
    pub fn can_address(&self, name: &str) -> bool {
        is_path_segment(name) && (self.namespace.is_empty() || is_path_segment(&self.namespace))
    }

    pub async fn get_metadata(&self, name: &str) -> ApiResult<Option<Value>> {
        let request = self.requests().get_metadata(name, &GetParams::default())?;
        let Some(raw) = unless_missing(self.send(request).await)? else {
            return Ok(None);
        };
        Ok(Some(raw.parse::<Value>()?["metadata"].take()))
    }

    /// A server-side apply that takes over the fields of other managers, as deployment tools do.
    pub async fn dry_run_apply(
        &self,
        name: &str,
        manager: &str,
        object: &Value,
    ) -> ApiResult<Value> {
        let params = PatchParams::apply(manager).force().dry_run();
        let request = self
            .requests()
            .patch(name, &params, &Patch::Apply(object))?;
        Ok(self.send(request).await?.parse()?)
    }

    /// Replaces the object of this name, or without one creates it.
    pub async fn dry_run_write(&self, replaced: Option<&str>, object: &Value) -> ApiResult<Value> {
        Ok(self.write(replaced, true, object).await?.parse()?)
    }
}
