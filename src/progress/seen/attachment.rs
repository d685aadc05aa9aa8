//! VolumeAttachments.

use crate::model::{Meta, Name, Strings, json_structs};
use jiff::Timestamp;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(from = "AttachmentJson")]
pub struct Attachment {
    pub node: Name,
    pub volume: Name,
    pub driver: Name,
    /// When Kubernetes asked the driver to detach it.
    pub detaching_since: Option<Timestamp>,
    pub finalizers: Strings,
    pub detach_error: Option<String>,
}

json_structs! {
    AttachmentJson { metadata: Meta, spec: SpecJson, status: StatusJson }
    SpecJson { node_name: Name, attacher: Name, source: SourceJson }
    SourceJson { persistent_volume_name: Name }
    StatusJson { detach_error: Option<ErrorJson> }
    ErrorJson { message: String }
}

impl From<AttachmentJson> for Attachment {
    fn from(attachment: AttachmentJson) -> Self {
        Self {
            node: attachment.spec.node_name,
            volume: attachment.spec.source.persistent_volume_name,
            driver: attachment.spec.attacher,
            detaching_since: attachment.metadata.deletion_timestamp,
            finalizers: attachment.metadata.finalizers,
            detach_error: attachment.status.detach_error.map(|error| error.message),
        }
    }
}
