//! What nodes and the cluster offer to pods: CSI drivers, RuntimeClasses and DeviceClasses.

use super::{Labels, Name, Resources, Toleration, json_structs};
use serde::Deserialize;

/// The CSI drivers that are registered on one node.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "CsiNodeJson")]
pub struct CsiNode {
    /// Each with the most volumes that it can attach there.
    drivers: Vec<(Name, Option<u32>)>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "CsiDriverJson")]
pub struct CsiDriver {
    pub attaches: bool,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "RuntimeClassJson")]
pub struct RuntimeClass {
    pub node_selector: Labels,
    pub tolerations: Vec<Toleration>,
    pub overhead: Option<Box<Resources>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(from = "DeviceClassJson")]
pub struct DeviceClass {
    /// The resource by which containers may ask for its devices.
    pub extended_resource: Name,
}

impl CsiNode {
    pub fn has_driver(&self, driver: &str) -> bool {
        self.drivers.iter().any(|(name, _)| name == driver)
    }

    pub fn attach_limit(&self, driver: &str) -> Option<u32> {
        self.drivers.iter().find(|(name, _)| name == driver)?.1
    }
}

json_structs! {
    CsiNodeJson { spec: CsiNodeSpec }
    CsiNodeSpec { drivers: Vec<NodeDriverJson> }
    NodeDriverJson { name: Name, allocatable: AllocatableJson }
    AllocatableJson { count: Option<u32> }
    CsiDriverJson { spec: CsiDriverSpec }
    CsiDriverSpec { attach_required: Option<bool> }
    RuntimeClassJson { scheduling: SchedulingJson, overhead: OverheadJson }
    SchedulingJson { node_selector: Labels, tolerations: Vec<Toleration> }
    OverheadJson { pod_fixed: Option<Box<Resources>> }
    DeviceClassJson { spec: DeviceClassSpec }
    DeviceClassSpec { extended_resource_name: Name }
}

impl From<CsiNodeJson> for CsiNode {
    fn from(json: CsiNodeJson) -> Self {
        let drivers = json.spec.drivers.into_iter();
        let drivers = drivers.map(|driver| (driver.name, driver.allocatable.count));
        Self {
            drivers: drivers.collect(),
        }
    }
}

impl From<CsiDriverJson> for CsiDriver {
    fn from(json: CsiDriverJson) -> Self {
        Self {
            attaches: json.spec.attach_required.unwrap_or(true),
        }
    }
}

impl From<RuntimeClassJson> for RuntimeClass {
    fn from(json: RuntimeClassJson) -> Self {
        Self {
            node_selector: json.scheduling.node_selector,
            tolerations: json.scheduling.tolerations,
            overhead: json.overhead.pod_fixed,
        }
    }
}

impl From<DeviceClassJson> for DeviceClass {
    fn from(json: DeviceClassJson) -> Self {
        Self {
            extended_resource: json.spec.extended_resource_name,
        }
    }
}
