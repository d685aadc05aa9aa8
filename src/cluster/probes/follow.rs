//! Patches the field that a `Follow` names to what its probe reports.

use crate::cluster::{ApiError, Cluster};
use crate::engine::{self, Identity, Mode};
use crate::model::{CustomObject, ResourceType};
use crate::policy::Follow;
use crate::runtime::Notice;
use crate::store::ProbeReading;
use std::sync::Arc;

/// One `Follow` on one object.
pub struct Followed<'a> {
    pub name: &'a str,
    pub follow: &'a Follow,
    pub resource: &'a ResourceType,
    pub object: &'a CustomObject,
}

impl Followed<'_> {
    pub async fn apply(&self, cluster: &Cluster, reading: &ProbeReading) {
        if let Some(notice) = self.patch(cluster, reading).await {
            cluster.state.notices.push(notice);
        }
    }

    async fn patch(&self, cluster: &Cluster, reading: &ProbeReading) -> Option<Notice> {
        let planned = match reading {
            Ok(reply) => engine::follow_patch(self.follow, self.object, reply),
            Err(why) => Err(why.clone()),
        };
        let planned = match planned {
            Ok(planned) => planned?,
            Err(why) => {
                return Some(self.standing("FollowUnknown", &format!("changes nothing: {why}")));
            }
        };
        let change = &planned.description;
        let meta = &self.object.meta;
        let mode = cluster
            .decide(|context| context.mode_in(&meta.namespace))
            .await
            .outcome;
        if mode != Mode::Enforce || cluster.state.options.excludes(&meta.namespace) {
            return Some(self.standing("WouldFollow", &format!("would have {change}")));
        }
        let patched = async {
            let objects = cluster.api().find(self.resource, &meta.namespace).await?;
            objects
                .ok_or(ApiError::NotServed)?
                .json_patch(&meta.name, &planned.operations)
                .await
        };
        if let Err(error) = patched.await {
            return Some(self.standing(
                "FollowFailed",
                &format!("could not patch {}: {error}", self.follow.field),
            ));
        }
        let message = format!("Follow {} {change}", self.name);
        tracing::info!(object = %self.identity(), "{message}");
        Some(Notice::normal(self.identity(), "Followed", message))
    }

    /// These repeat at every reading, and one Event for each is enough.
    fn standing(&self, reason: &'static str, what: &str) -> Notice {
        let message = format!("Follow {} {what}", self.name);
        Notice {
            counts_repeats: false,
            ..Notice::warning(self.identity(), reason, message)
        }
    }

    fn identity(&self) -> Arc<Identity> {
        let meta = &self.object.meta;
        let ResourceType { api_version, kind } = self.resource;
        Identity::new(api_version, kind, &meta.namespace, &meta.name, &meta.uid)
    }
}
