//! What matters to a rehearsal about a pod, and to no rule.

use super::pod_fields::unmodelled_fields;
use crate::model::{
    self, AppArmorAnnotations, ConfigReference, Name, PodSecurity, PodTemplate, json_structs,
};
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use std::sync::Arc;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Traits {
    /// The least time from its start to Ready.
    pub start_seconds: i64,
    /// The least time that it takes to end.
    pub stop_seconds: i64,
    /// An `emptyDir` volume, whose data goes with the pod.
    pub local_volume: Option<Name>,
    pub runtime_class: Name,
    pub references: Arc<[ConfigReference]>,
    /// Nearly every real pod does, if only for its token.
    pub mounts_volumes: bool,
    pub security: Arc<PodSecurity>,
    /// The CSI drivers of the volumes that it names without a claim.
    pub inline_drivers: Vec<Name>,
    /// Whether its spec has changed since it was created. Before 1.33 a pod does not say.
    pub was_edited: Option<bool>,
    /// What could decide its outcome, and is not modelled.
    pub unmodelled: Option<String>,
}

json_structs! {
    PodJson { metadata: MetaJson, spec: Option<Box<RawValue>> }
    MetaJson { generation: Option<i64>, annotations: AppArmorAnnotations }
    SpecJson { runtime_class_name: Name, containers: Vec<ContainerJson>, volumes: Vec<VolumeJson> }
    ContainerJson { volume_mounts: Vec<IgnoredAny> }
    VolumeJson { name: Name, empty_dir: Option<IgnoredAny>, csi: Option<CsiJson> }
    CsiJson { driver: Name }
}

impl Traits {
    /// `json` is a pod or a pod template, and `template` its summary.
    pub fn read(json: &str, template: &PodTemplate) -> serde_json::Result<Self> {
        let PodJson { metadata, spec } = model::parse(json)?;
        let text = spec.as_deref().map_or("{}", RawValue::get);
        let spec: SpecJson = model::parse(text)?;
        let local = spec.volumes.iter().find(|one| one.empty_dir.is_some());
        let inline = spec.volumes.iter().filter_map(|one| one.csi.as_ref());
        let unmodelled = unmodelled_fields(text).into_iter().next();
        Ok(Self {
            start_seconds: template.start_seconds(),
            stop_seconds: template.stop_seconds(),
            local_volume: local.map(|volume| volume.name.clone()),
            references: ConfigReference::all_in(text)?.into(),
            mounts_volumes: spec
                .containers
                .iter()
                .any(|one| !one.volume_mounts.is_empty()),
            security: PodSecurity::of(text, &metadata.annotations)?.into(),
            inline_drivers: inline.map(|csi| csi.driver.clone()).collect(),
            was_edited: metadata.generation.map(|generation| generation > 1),
            unmodelled: unmodelled.map(|field| field.cause),
            runtime_class: spec.runtime_class_name,
        })
    }

    /// Those of a template. One that cannot be read is a doubt, since its workload is of use all the same.
    pub fn of_template(json: &str, template: &PodTemplate) -> Self {
        Self::read(json, template).unwrap_or_else(|_| Self {
            unmodelled: Some("a field of its pod template has a value of the wrong type".into()),
            ..Self::default()
        })
    }
}
