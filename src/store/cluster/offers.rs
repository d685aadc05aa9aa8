//! The storage drivers, runtimes and devices that a cluster offers to pods. Only a rehearsal reads them.

use crate::model::{self, CsiDriver, CsiNode, DeviceClass, Name, RuntimeClass, Source};
use compact_str::format_compact;
use std::collections::{BTreeMap, HashMap};

#[derive(Clone, Default)]
pub struct Offers {
    pub csi_nodes: HashMap<Name, CsiNode>,
    /// By the name of a volume.
    pub volume_drivers: HashMap<Name, Name>,
    pub runtime_classes: HashMap<Name, RuntimeClass>,
    csi_drivers: HashMap<Name, CsiDriver>,
    device_classes: BTreeMap<Name, DeviceClass>,
}

pub enum Offer {
    CsiNode(CsiNode),
    CsiDriver(CsiDriver),
    RuntimeClass(RuntimeClass),
    DeviceClass(DeviceClass),
}

impl Offer {
    /// `None` for a type that is no offer.
    pub(super) fn parse(source: Source, json: &str) -> Option<serde_json::Result<Self>> {
        Some(match source {
            Source::CsiNodes => model::parse(json).map(Self::CsiNode),
            Source::CsiDrivers => model::parse(json).map(Self::CsiDriver),
            Source::RuntimeClasses => model::parse(json).map(Self::RuntimeClass),
            Source::DeviceClasses => model::parse(json).map(Self::DeviceClass),
            _ => return None,
        })
    }
}

impl Offers {
    pub(super) fn put(&mut self, name: Name, offer: Offer) {
        match offer {
            Offer::CsiNode(node) => drop(self.csi_nodes.insert(name, node)),
            Offer::CsiDriver(driver) => drop(self.csi_drivers.insert(name, driver)),
            Offer::RuntimeClass(class) => drop(self.runtime_classes.insert(name, class)),
            Offer::DeviceClass(class) => drop(self.device_classes.insert(name, class)),
        }
    }

    pub(super) fn remove(&mut self, source: Source, name: &str) {
        match source {
            Source::CsiNodes => drop(self.csi_nodes.remove(name)),
            Source::CsiDrivers => drop(self.csi_drivers.remove(name)),
            Source::RuntimeClasses => drop(self.runtime_classes.remove(name)),
            Source::DeviceClasses => drop(self.device_classes.remove(name)),
            Source::Volumes => drop(self.volume_drivers.remove(name)),
            _ => {}
        }
    }

    pub(super) fn names(&self, source: Source) -> Vec<&Name> {
        match source {
            Source::CsiNodes => self.csi_nodes.keys().collect(),
            Source::CsiDrivers => self.csi_drivers.keys().collect(),
            Source::RuntimeClasses => self.runtime_classes.keys().collect(),
            Source::DeviceClasses => self.device_classes.keys().collect(),
            _ => Vec::new(),
        }
    }

    pub(super) fn forget(&mut self, source: Source) {
        match source {
            Source::CsiNodes => self.csi_nodes.clear(),
            Source::CsiDrivers => self.csi_drivers.clear(),
            Source::RuntimeClasses => self.runtime_classes.clear(),
            Source::DeviceClasses => self.device_classes.clear(),
            Source::Volumes => self.volume_drivers.clear(),
            _ => {}
        }
    }

    /// Kubernetes attaches a driver's volumes unless its CSIDriver says otherwise.
    pub fn attaches(&self, driver: &str) -> bool {
        let described = self.csi_drivers.get(driver);
        described.is_none_or(|driver| driver.attaches)
    }

    /// Each DeviceClass's name, with each resource by which a container may ask for its devices.
    pub fn device_resources(&self) -> impl Iterator<Item = (&Name, Name)> {
        self.device_classes.iter().flat_map(|(name, class)| {
            let implied = format_compact!("deviceclass.resource.kubernetes.io/{name}");
            [(name, class.extended_resource.clone()), (name, implied)]
        })
    }
}
