//! Makes the writes that an admission decision depends on.

use super::Cluster;
use super::client::ApiResult;
use super::reconcile::change_pod;
use crate::engine::{Effect, RecordWrite};
use crate::runtime::{Backend, CommitError};
use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::api::apps::v1::ReplicaSet;
use k8s_openapi::api::coordination::v1::Lease;

impl Backend for Cluster {
    fn commit<'a>(&'a self, effect: &'a Effect) -> BoxFuture<'a, Result<(), CommitError>> {
        let commit = async move {
            match self.write(effect).await {
                Ok(()) => Ok(()),
                Err(error) if error.is_conflict() => Err(CommitError::Conflict),
                Err(error) => {
                    tracing::warn!(%error, "an admission decision could not be recorded");
                    // A token that has just been rotated is no refusal of the write.
                    let may_pass_later = error.is_temporary() || error.code() == Some(401);
                    Err(if may_pass_later {
                        CommitError::Failed
                    } else {
                        CommitError::Refused
                    })
                }
            }
        };
        commit.boxed()
    }
}

impl Cluster {
    async fn write(&self, effect: &Effect) -> ApiResult<()> {
        match effect {
            Effect::WriteRecord(write) => {
                self.own::<Lease>().swap(&write.to_lease()).await?;
            }
            Effect::RecordDrain(drain) | Effect::RenewDrain(drain) => {
                let lease = RecordWrite::of_drain(drain).to_lease();
                self.own::<Lease>().swap(&lease).await?;
            }
            Effect::Release { replica_set, patch } => {
                let replica_sets = self.api().objects::<ReplicaSet>(&replica_set.namespace);
                replica_sets.merge_patch(&replica_set.name, patch).await?;
            }
            Effect::Detach { marker, change } => {
                let leases = self.own::<Lease>();
                // A conflict means that another request has written the same marker.
                if let Err(error) = leases.create(&marker.to_lease()).await
                    && !error.is_conflict()
                {
                    return Err(error);
                }
                change_pod(self.api(), change).await?;
                let detachments = &self.state.metrics.detachments;
                detachments.get_or_create(&[("change", "detached")]).inc();
            }
            Effect::RenewHold(change) => change_pod(self.api(), change).await?,
            // With a cluster, the watch sees every workload.
            Effect::Remember { .. } => {}
        }
        Ok(())
    }
}
