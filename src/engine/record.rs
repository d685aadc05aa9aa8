//! A compare-and-swap of a Lease in Keelhold's own namespace, by which replicas agree.

use super::Finding;
use crate::model::{Drain, Duration, Name, keys};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};

/// The API server gives up on a write after 34 s, so by then an admitted request is stored or never will be.
pub(super) const LONGEST_REQUEST: Duration = Duration::seconds(35);

#[derive(Debug)]
pub struct RecordWrite {
    pub lease: String,
    /// The value of its label [`keys::RECORD`].
    pub purpose: &'static str,
    /// The annotation that holds `state`.
    pub annotation: &'static str,
    pub state: String,
    /// The version that the decision read; `None` if there was no Lease.
    pub resource_version: Option<Name>,
    /// The record with which it is deleted.
    pub owner: Option<OwnerReference>,
    pub denial_if_unwritten: Option<Finding>,
}

impl RecordWrite {
    pub fn of_drain(drain: &Drain) -> Self {
        Self {
            lease: drain.lease_name(),
            purpose: Drain::RECORD,
            annotation: Drain::ANNOTATION,
            state: serde_json::json!(drain).to_string(),
            resource_version: Some(drain.resource_version.clone()).filter(|read| !read.is_empty()),
            owner: None,
            denial_if_unwritten: None,
        }
    }

    pub fn to_lease(&self) -> Lease {
        Lease {
            metadata: ObjectMeta {
                name: Some(self.lease.clone()),
                labels: Some(keys::record_labels(self.purpose).into()),
                annotations: Some([(self.annotation.into(), self.state.clone())].into()),
                resource_version: self.resource_version.as_deref().map(String::from),
                owner_references: self.owner.clone().map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            spec: None,
        }
    }
}
