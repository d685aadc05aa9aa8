//! Lists the custom resources that descriptions of operators read, and keeps only the fields that they read.

use super::client::{Api, ApiResult};
use crate::policy::PolicySet;
use crate::store::{Contents, ResourceNeed};
use serde_json::Value;

/// `contents` is told what was kept, and what could not be read. That makes only the type's own pods unknown.
pub async fn list_described(
    api: &Api,
    policies: &PolicySet,
    contents: &mut Contents,
) -> Vec<Value> {
    let versions = api.versions().await;
    let mut objects = Vec::new();
    for (kind, needs) in policies.resource_needs() {
        let listed = match &versions {
            Ok(versions) => list(api, versions, &needs)
                .await
                .map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        match listed {
            Ok(listed) => {
                objects.extend(listed);
                contents
                    .kept_fields
                    .insert(kind, needs.iter().map(ResourceNeed::record).collect());
            }
            Err(why) => {
                contents.unread.insert(kind, why);
            }
        }
    }
    objects
}

/// At the version that a description names, or else at the one that the cluster prefers.
async fn list(api: &Api, versions: &[String], needs: &[ResourceNeed<'_>]) -> ApiResult<Vec<Value>> {
    let Some(named) = needs.first().map(|need| need.resource) else {
        return Ok(Vec::new());
    };
    let Some(collection) = api.find_kind(named, versions, "").await? else {
        return Ok(Vec::new());
    };
    collection
        .list(|raw| ResourceNeed::cut_down(needs, &raw.parse().ok()?))
        .await
}
