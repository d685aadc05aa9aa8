//! The Secrets and ConfigMaps without which the kubelet starts no pod.

use super::{Name, json_structs, parse};
use itertools::Itertools;
use std::collections::HashSet;
use strum::{Display, EnumString, IntoStaticStr};

/// Kubernetes keeps this ConfigMap in every namespace, and mounts it in nearly every pod.
const ROOT_CA: &str = "kube-root-ca.crt";

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, EnumString, IntoStaticStr,
)]
pub enum ConfigKind {
    Secret,
    ConfigMap,
}

impl ConfigKind {
    pub const ALL: [Self; 2] = [Self::Secret, Self::ConfigMap];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// One that is not optional.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigReference {
    pub kind: ConfigKind,
    pub name: Name,
    /// Those that it must have.
    pub keys: Vec<Name>,
}

json_structs! {
    SpecJson { containers: Vec<ContainerJson>, init_containers: Vec<ContainerJson>, volumes: Vec<VolumeJson> }
    ContainerJson {
        env: Vec<VariableJson>,
        env_from: Vec<SourceJson>,
        volume_mounts: Vec<MountJson>
    }
    MountJson { name: Name }
    VariableJson { value_from: Option<Box<SourceJson>> }
    SourceJson {
        #[serde(alias = "secretRef", alias = "secretKeyRef")] secret: Option<ReferenceJson>,
        #[serde(alias = "configMapRef", alias = "configMapKeyRef")] config_map: Option<ReferenceJson>
    }
    VolumeJson {
        name: Name,
        secret: Option<ReferenceJson>,
        config_map: Option<ReferenceJson>,
        projected: ProjectedJson,
        csi: CsiJson
    }
    ProjectedJson { sources: Vec<SourceJson> }
    CsiJson { node_publish_secret_ref: Option<ReferenceJson> }
    ReferenceJson { #[serde(alias = "secretName")] name: Name, key: Name, items: Vec<ItemJson>, optional: bool }
    ItemJson { key: Name }
}

impl VolumeJson {
    fn sources(self) -> impl Iterator<Item = SourceJson> {
        let own = SourceJson {
            secret: self.secret.or(self.csi.node_publish_secret_ref),
            config_map: self.config_map,
        };
        self.projected.sources.into_iter().chain([own])
    }
}

impl SourceJson {
    fn required(self) -> impl Iterator<Item = ConfigReference> {
        let stated = ConfigKind::ALL
            .into_iter()
            .zip([self.secret, self.config_map]);
        stated.filter_map(|(kind, reference)| {
            let reference = reference.filter(|one| !one.optional && !one.name.is_empty())?;
            let items = reference.items.into_iter().map(|item| item.key);
            let keys = items.chain([reference.key]).filter(|key| !key.is_empty());
            (kind == ConfigKind::Secret || reference.name != ROOT_CA).then(|| ConfigReference {
                kind,
                name: reference.name,
                keys: keys.collect(),
            })
        })
    }
}

impl ConfigReference {
    /// Those of a pod's spec, each object once. Without an image's pull Secret the kubelet still tries the pull.
    pub fn all_in(spec: &str) -> serde_json::Result<Vec<Self>> {
        let spec: SpecJson = parse(spec)?;
        let mut containers = spec.containers;
        containers.extend(spec.init_containers);
        let mounts = containers.iter().flat_map(|one| &one.volume_mounts);
        let mounted: HashSet<&Name> = mounts.map(|mount| &mount.name).collect();
        // The kubelet skips a volume that nothing mounts. A spec with no mount at all is taken to be abridged.
        let mut volumes = spec.volumes;
        volumes.retain(|volume| mounted.is_empty() || mounted.contains(&volume.name));
        let in_environment = containers.into_iter().flat_map(|container| {
            let variables = container.env.into_iter();
            let sources = variables.filter_map(|variable| Some(*variable.value_from?));
            sources.chain(container.env_from)
        });
        let in_volumes = volumes.into_iter().flat_map(VolumeJson::sources);
        let mut references: Vec<Self> = in_environment
            .chain(in_volumes)
            .flat_map(SourceJson::required)
            .sorted_by(|a, b| (a.kind, &a.name).cmp(&(b.kind, &b.name)))
            .collect();
        references.dedup_by(|later, first| {
            let is_same = later.kind == first.kind && later.name == first.name;
            if is_same {
                first.keys.append(&mut later.keys);
            }
            is_same
        });
        Ok(references)
    }
}
