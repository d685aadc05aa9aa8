//! What a generated budget looks like.

use super::InstallationId;
use crate::model::{self, Budget, Workload, keys, stable_hash};
use crate::rules::{self, Settings};
use json_patch::PatchOperation;
use json_patch::jsonptr::PointerBuf;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use serde_json::json;

/// A name that no chart would choose, within the length that the API server allows.
pub fn suffixed_name(workload: &Workload, suffix: &str) -> String {
    let name = workload.meta.name.as_str();
    let kind = workload.kind.name().to_lowercase();
    if name.len() <= 220 {
        return format!("{name}-{kind}-{suffix}");
    }
    let start = &name[..name.floor_char_boundary(200)];
    format!("{start}{:016x}-{kind}-{suffix}", stable_hash(&[name]))
}

pub(super) fn budget(
    workload: &Workload,
    name: &str,
    settings: &Settings,
    installation: &InstallationId,
) -> PodDisruptionBudget {
    let owner = OwnerReference {
        api_version: "apps/v1".into(),
        kind: workload.kind.name().into(),
        name: workload.meta.name.to_string(),
        uid: workload.meta.uid.to_string(),
        controller: Some(true),
        // Clusters that police owner references would ask for rights on the workload's finalizers.
        block_owner_deletion: None,
    };
    let labels = [
        (keys::MANAGED_BY.into(), "keelhold".into()),
        (InstallationId::LABEL.into(), installation.label_value()),
    ];
    PodDisruptionBudget {
        metadata: ObjectMeta {
            name: Some(name.into()),
            namespace: Some(workload.meta.namespace.to_string()),
            labels: Some(labels.into()),
            owner_references: Some(vec![owner]),
            ..ObjectMeta::default()
        },
        spec: Some(rules::budget_spec(workload, settings)),
        status: None,
    }
}

/// The JSON patch that makes `stored` what is wanted, if it is not.
pub(super) fn correction(
    stored: &Budget,
    wanted: &PodDisruptionBudget,
) -> Option<Vec<PatchOperation>> {
    let summary: Budget = model::parse(&json!(wanted).to_string()).ok()?;
    let installation = summary.meta.labels.get(InstallationId::LABEL);
    if stored.has_same_spec(&summary)
        && stored.meta.controller() == summary.meta.controller()
        && stored.meta.labels.get(InstallationId::LABEL) == installation
    {
        return None;
    }
    let label = PointerBuf::from_tokens(["metadata", "labels", InstallationId::LABEL]);
    let operations = json!([
        {"op": "test", "path": "/metadata/uid", "value": stored.meta.uid},
        {"op": "add", "path": "/metadata/ownerReferences", "value": wanted.metadata.owner_references},
        {"op": "add", "path": "/spec", "value": wanted.spec},
        {"op": "add", "path": label, "value": installation},
    ]);
    serde_json::from_value(operations).ok()
}
