//! What is left to know of a workload that has been deleted.

use crate::model::{Kind, Name, Owner, Pod, Workload};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Enough to find its pods and its owner, and for policies to match it.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Departed {
    owner: Option<Owner>,
    /// Labels that all of its pods have.
    labels: BTreeMap<Name, Name>,
    images: Vec<Name>,
}

/// The name of a deleted workload, and when it went.
pub struct Departure<'a> {
    pub kind: Kind,
    pub namespace: &'a str,
    pub name: &'a str,
    pub uid: &'a str,
    pub deleted: Timestamp,
}

impl Departed {
    pub fn of(workload: &Workload) -> Self {
        let labels = workload.selector.match_labels.iter();
        let containers = workload.pod.containers.iter();
        Self {
            owner: workload.meta.operator().cloned(),
            labels: labels
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            images: containers
                .map(|container| container.image.clone())
                .collect(),
        }
    }

    /// As far as one of its pods tells.
    pub fn of_pod(pod: &Pod) -> Self {
        let labels = pod.meta.labels.iter();
        Self {
            owner: None,
            labels: labels
                .map(|(key, value)| (key.into(), value.into()))
                .collect(),
            images: pod.images.iter().map(Name::from).collect(),
        }
    }

    /// A terminating workload that rules can judge in its place.
    pub fn stand_in(&self, departure: &Departure) -> Option<Workload> {
        let containers: Value = self
            .images
            .iter()
            .map(|image| json!({"image": image}))
            .collect();
        let object = json!({
            "metadata": {
                "namespace": departure.namespace,
                "name": departure.name,
                "uid": departure.uid,
                "labels": self.labels,
                "deletionTimestamp": departure.deleted,
                "ownerReferences": self.owner.as_slice(),
            },
            "spec": {
                "selector": {"matchLabels": self.labels},
                "template": {"metadata": {"labels": self.labels}, "spec": {"containers": containers}},
            },
        });
        Workload::parse(departure.kind, &object.to_string()).ok()
    }
}
