//! Claims and their volumes.

use super::node::{NodeTerms, ZONE};
use super::{Labels, Name, Node, Strings, json_structs};
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

/// The labels that tie a volume to some nodes. A node may have the second in place of the first.
const TOPOLOGY_LABELS: [(&str, &str); 4] = [
    (ZONE, ZONE),
    (REGION, REGION),
    ("failure-domain.beta.kubernetes.io/zone", ZONE),
    ("failure-domain.beta.kubernetes.io/region", REGION),
];
const REGION: &str = "topology.kubernetes.io/region";

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "ClaimJson")]
pub struct Claim {
    /// ReadWriteOncePod: the scheduler admits one pod.
    pub is_single_pod: bool,
    /// ReadWriteOnce alone: the volume attaches to one node.
    pub is_single_node: bool,
    pub is_being_deleted: bool,
    pub volume: Name,
}

#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(from = "VolumeJson")]
pub struct Volume {
    /// Access modes are enforced only for volumes that are attached to a node.
    pub is_attached: bool,
    /// By its own access modes, if it states any.
    pub is_single_node: Option<bool>,
    pub is_being_deleted: bool,
    pub reach: Option<Box<Reach>>,
}

/// The nodes from which a volume can be reached.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub affinity: Option<NodeTerms>,
    /// Its zone and region labels. A value may list several, as in `a__b`.
    topology: Labels,
}

/// The CSI driver of a volume, or the one to which Kubernetes hands a built-in kind of disk.
#[derive(Deserialize)]
#[serde(from = "VolumeJson")]
pub struct VolumeDriver(pub Option<Name>);

impl Reach {
    pub fn includes(&self, node: &Node) -> bool {
        self.affinity.iter().all(|terms| terms.matches(node)) && self.has_zone_of(&node.labels)
    }

    /// The scheduler lets a node with no such label pass, as one of a cluster with a single zone.
    fn has_zone_of(&self, node: &Labels) -> bool {
        let is_met = |(key, newer_key): &(&str, &str)| {
            self.topology.get(key).is_none_or(|listed| {
                let value = node.get(key).or_else(|| node.get(newer_key));
                listed.split("__").any(|one| Some(one.trim()) == value)
            })
        };
        let is_absent = |(key, _): &(&str, &str)| node.get(key).is_none();
        TOPOLOGY_LABELS.iter().all(is_met) || TOPOLOGY_LABELS.iter().all(is_absent)
    }
}

fn topology_labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    Labels::read(deserializer, |label| {
        TOPOLOGY_LABELS.iter().any(|(key, _)| *key == label)
    })
}

type Stated = Option<IgnoredAny>;

json_structs! {
    MetaJson { deletion_timestamp: Stated, #[serde(deserialize_with = "topology_labels")] labels: Labels }
    ClaimJson { metadata: MetaJson, spec: ClaimSpec }
    ClaimSpec { access_modes: Strings, volume_name: Name }
    VolumeJson { metadata: MetaJson, spec: VolumeSpec }
    VolumeSpec {
        access_modes: Strings, node_affinity: AffinityJson, csi: Option<CsiJson>,
        host_path: Stated, local: Stated, nfs: Stated, azure_file: Stated,
        aws_elastic_block_store: Stated, azure_disk: Stated, cinder: Stated, gce_persistent_disk: Stated,
        vsphere_volume: Stated
    }
    AffinityJson { required: Option<NodeTerms> }
    CsiJson { driver: Name }
}

impl From<ClaimJson> for Claim {
    fn from(ClaimJson { metadata, spec }: ClaimJson) -> Self {
        let modes = &spec.access_modes;
        Self {
            is_single_pod: modes.contains("ReadWriteOncePod"),
            is_single_node: !modes.is_empty() && modes.iter().all(|mode| mode == "ReadWriteOnce"),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            volume: spec.volume_name,
        }
    }
}

impl From<VolumeJson> for Volume {
    fn from(VolumeJson { metadata, spec }: VolumeJson) -> Self {
        let modes = &spec.access_modes;
        let is_for_many = modes.contains("ReadWriteMany") || modes.contains("ReadOnlyMany");
        let only_mounted = [spec.host_path, spec.local, spec.nfs, spec.azure_file];
        let (affinity, topology) = (spec.node_affinity.required, metadata.labels);
        let is_tied = affinity.is_some() || !topology.is_empty();
        Self {
            is_attached: only_mounted.iter().all(Option::is_none),
            is_single_node: (!modes.is_empty()).then_some(!is_for_many),
            is_being_deleted: metadata.deletion_timestamp.is_some(),
            reach: is_tied.then(|| Box::new(Reach { affinity, topology })),
        }
    }
}

impl From<VolumeJson> for VolumeDriver {
    fn from(VolumeJson { spec, .. }: VolumeJson) -> Self {
        let migrated = [
            (spec.aws_elastic_block_store, "ebs.csi.aws.com"),
            (spec.azure_disk, "disk.csi.azure.com"),
            (spec.azure_file, "file.csi.azure.com"),
            (spec.cinder, "cinder.csi.openstack.org"),
            (spec.gce_persistent_disk, "pd.csi.storage.gke.io"),
            (spec.vsphere_volume, "csi.vsphere.vmware.com"),
        ];
        let migrated = migrated.into_iter().find(|(source, _)| source.is_some());
        let own = spec.csi.map(|csi| csi.driver);
        Self(own.or(migrated.map(|(_, driver)| driver.into())))
    }
}
