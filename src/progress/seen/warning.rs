//! The Events that say what no status does.

use crate::model::{self, Name, json_structs};
use jiff::Timestamp;

const REASONS: [&str; 6] = [
    Warning::NOT_PULLED,
    Warning::NOT_CREATED,
    Warning::NOT_KILLED,
    "FailedMount",
    "FailedAttachVolume",
    "FailedCreatePodSandBox",
];

pub struct Warning {
    /// That of the object.
    pub uid: Name,
    pub reason: Name,
    pub message: String,
    pub last_seen: Option<Timestamp>,
}

json_structs! {
    EventJson { involved_object: ObjectJson, reason: Name, message: String, last_timestamp: Option<Timestamp> }
    ObjectJson { uid: Name }
}

impl Warning {
    pub const NOT_PULLED: &str = "Failed";
    pub const NOT_CREATED: &str = "FailedCreate";
    pub const NOT_KILLED: &str = "FailedKillPod";

    /// `None` for an Event of another reason.
    pub fn parse(json: &str) -> serde_json::Result<Option<Self>> {
        let event: EventJson = model::parse(json)?;
        Ok(REASONS.contains(&&*event.reason).then_some(Self {
            uid: event.involved_object.uid,
            reason: event.reason,
            message: event.message,
            last_seen: event.last_timestamp,
        }))
    }
}
